import numpy as np
import pytest

from cutis import pipeline
from cutis.errors import CutisError
from cutis.models.card import Card
from cutis.models.library import Model
from cutis.services import models, stages
from cutis.services.queues import Queue
from tests.helpers import encoded, lesion_jpeg, mask_of, rows_of, unzipped
from tests.models.test_checks import two_lesions


def square(side):
    mask = np.zeros((300, 400), bool)
    mask[50 : 50 + side, 100 : 100 + side] = True
    return encoded(mask, "PNG")


@pytest.fixture
def image(clinic):
    clinic.send_lesions(1)
    return clinic.images()[0]


def test_the_queue_is_least_confident_first_and_a_verdict_leaves_it(clinic):
    study = clinic.send_lesions(4)
    clinic.sheet(study, "file,skin_type\n00,6\n01,6\n02,6\n")
    clinic.images()
    queue = clinic.call("GET", "/reviews")["images"]
    assert [one["confidence"] for one in queue] == sorted(one["confidence"] for one in clinic.images()[:3])
    assert clinic.judge(queue[0], "approved")["status"] == "ok"
    assert clinic.judge(queue[1], "rejected")["features"] == {}
    assert clinic.call("GET", "/reviews")["images"] == queue[2:]
    rows = rows_of(clinic.call("GET", "/exports/results.csv"))
    assert [rows[queue[0]["file"]][name] for name in ("review", "reviewer")] == ["approved", clinic.name]
    assert len(unzipped(clinic.call("GET", "/exports/masks.zip"))) == 3


def test_a_correction_is_a_new_measured_version_that_no_analysis_displaces(clinic, image):
    assert clinic.correct(image, square(100))["features"] == {}
    clinic.images()
    clinic.call("POST", f"/studies/{image['study_id']}/reanalysis")
    clinic.send_lesions(1)
    [now] = clinic.images()
    assert (now["mask_version"], now["review"], now["model"], now["status"]) == (2, "corrected", None, "ok")
    assert now["features"]["area_px"] == pytest.approx(100**2, rel=0.01)
    first = mask_of(clinic.call("GET", f"/images/{image['id']}/mask?version=1"))
    assert first.sum() == pytest.approx(image["features"]["area_px"], rel=0.01)


@pytest.mark.usefixtures("either_way")
def test_a_correction_during_a_reanalysis_wins(clinic, image, monkeypatch):
    measure = pipeline.measure

    def correct_meanwhile(*arguments):
        monkeypatch.undo()
        clinic.correct(image, square(100))
        return measure(*arguments)

    clinic.call("POST", f"/studies/{image['study_id']}/reanalysis")
    monkeypatch.setattr(pipeline, "measure", correct_meanwhile)
    [now] = clinic.images()
    assert (now["mask_version"], now["features"]["area_px"]) == (2, pytest.approx(100**2, rel=0.01))


def test_two_people_at_once_lose_nothing(clinic, image):
    clinic.correct(image, square(100))
    assert "now version 2" in clinic.correct(image, square(50), 409)["message"]
    clinic.judge(image, "approved", 409)
    clinic.correct(image, square(50), version=2)
    areas = [mask_of(clinic.call("GET", f"/images/{image['id']}/mask?version={n}")).sum() for n in (2, 3)]
    assert areas == pytest.approx([100**2, 50**2], rel=0.03)
    assert "must be 400 × 300" in clinic.correct(image, encoded(np.eye(40, dtype=bool), "PNG"), 422)["message"]


def test_a_rejection_outlasts_a_resumed_upload_and_can_be_taken_back(clinic, image):
    clinic.judge(image, "rejected")
    assert clinic.send({"00.jpg": lesion_jpeg()})[1] == ["already stored"]
    assert clinic.images()[0]["status"] == "rejected"
    clinic.judge(image, "approved")
    assert clinic.images()[0]["features"] == image["features"]


def test_either_of_two_lesions_can_be_picked(clinic):
    clinic.send({"two.jpg": encoded(two_lesions())})
    for x in (700, 60):
        [image] = clinic.images()
        assert image["can_pick"]
        clinic.call(
            "POST", f"/images/{image['id']}/pick", json={"x": x, "y": 288, "mask_version": image["mask_version"]}
        )
        columns = np.nonzero(mask_of(clinic.call("GET", f"/images/{image['id']}/mask")))[1]
        assert ((columns > 384) == (x > 384)).all()
    assert [clinic.images()[0][name] for name in ("status", "review", "concerns")] == ["needs_review", None, ["picked"]]


@pytest.mark.usefixtures("either_way")
def test_a_rejected_outline_does_not_come_back_unreviewed(clinic, image):
    clinic.judge(image, "rejected")
    for _ in range(2):
        clinic.call("POST", f"/studies/{image['study_id']}/reanalysis")
        assert clinic.images()[0]["concerns"] == ["rejected_before"]


def test_a_study_uses_only_enabled_methods_and_one_without_a_network_needs_no_gpu(clinic, servers):
    wanted = {"name": "Study", "method": "hk-ls"}
    assert "administrator can enable" in clinic.call("POST", "/studies", 422, json=wanted)["message"]
    clinic.call("PUT", "/clinic", json={"methods": ["hk-ls"]})
    study = clinic.call("POST", "/studies", json=wanted)["id"]
    clinic.send_lesions(1)
    assert clinic.call("GET", "/operations")["backlog"] == {"cpu": 1, "gpu": 0}
    while stages.work_on_one_chunk(servers, Queue.CPU):
        pass
    [image] = clinic.call("GET", "/reviews")["images"]
    assert (image["model"], image["confidence"]) == ("hk-ls", None)
    clinic.call("POST", f"/studies/{study}/reanalysis?method=default")
    assert clinic.images()[0]["status"] == "ok"


def test_workers_fetch_an_activated_model_and_the_three_cancer_one_never_is(clinic, servers, trained):
    for name in ("resunet", "ensemble-classifier-3"):
        models.add_model(servers, Model.read(trained(name)))
    clinic.call("PUT", "/clinic", 422, json={"method": "resunet"})
    models.activate(servers, "resunet")
    clinic.call("PUT", "/clinic", json={"method": "resunet", "classify": True})
    clinic.send_lesions(1)
    [image] = clinic.images()
    assert (image["model"], len(image["probabilities"])) == (Card.read(trained("resunet")).label, 7)
    with pytest.raises(CutisError, match="every mole a cancer"):
        models.activate(servers, "ensemble-classifier-3")
    clinic.call("PUT", "/clinic", 422, json={"classifier": "ensemble-classifier-3"})
