"""Merging and erasing."""

import pytest
from sqlalchemy import func, select

from cutis import pipeline
from cutis.demo import draw_lesion
from cutis.errors import UnavailableError
from cutis.services import stages, sweeper
from cutis.services.queues import Queue
from cutis.storage import tables
from tests.helpers import encoded, lesion_jpeg, lesion_mask, zipped
from tests.services.test_studies import STOLZ

LARGE = encoded(draw_lesion(0, (1200, 900))[0])


def remains(clinic, owner):
    """The tables that still hold a row of the clinic's."""
    counts = {
        name: owner.scalar(select(func.count()).where(table.c.clinic_id == clinic.account.clinic_id))
        for name, table in tables.metadata.tables.items()
        if "clinic_id" in table.c
    }
    return {name for name, count in counts.items() if count} - {"users", "api_tokens", "audit_log"}


def test_merging_joins_lesions_and_keeps_consent_only_if_both_gave_it(clinic):
    clinic.sheet(clinic.send_lesions(3), "file,patient,lesion\n00,7,A\n01,007,A\n02,007,B\n")
    patient = clinic.images()[0]["patient_id"]
    clinic.call("PATCH", f"/patients/{patient}", json={"research_consent": True})
    merged = clinic.call("POST", f"/patients/{patient}/merge", json={"duplicate": "007"})
    assert clinic.call("GET", "/patients")["patients"] == [merged]
    assert (merged["images"], merged["research_consent"]) == (3, False)
    first, _ = lesions = clinic.call("GET", "/lesions")["lesions"]
    assert [(one["code"], one["images"]) for one in lesions] == [("A", 2), ("B", 1)]
    clinic.call("PUT", f"/lesions/{first['id']}/diagnosis", json={"diagnosis": "Nevus", "diagnosis_basis": "follow-up"})
    assert len(clinic.images(diagnosis="nevus", diagnosis_basis="Follow-up")) == 2


def test_patients_whose_codes_differ_only_in_case_are_asked_about(clinic):
    study = clinic.send_lesions(2)
    assert "Müller and müller" in clinic.sheet(study, "file,patient\n00,Müller\n01,müller\n", 422)["message"]
    clinic.sheet(study, "file,patient\n00,p1\n")
    assert "p1 and P1" in clinic.sheet(study, "file,patient\n01,P1\n", 422)["message"]
    clinic.call("PATCH", f"/images/{clinic.images()[1]['id']}", 422, json={"patient": "P1"})
    assert [one["code"] for one in clinic.call("GET", "/patients")["patients"]] == ["p1"]


@pytest.mark.parametrize("patient", ["P1", ""])
def test_lesions_whose_codes_differ_only_in_case_are_asked_about_within_a_patient(clinic, patient):
    study = clinic.send_lesions(2)
    first, second = f"00,{patient},Back\n", f"01,{patient},back\n"
    header = "file,patient,lesion\n"
    assert "lesions Back and back" in clinic.sheet(study, header + first + second, 422)["message"]
    clinic.sheet(study, header + first)
    assert "lesions Back and back" in clinic.sheet(study, header + second, 422)["message"]
    clinic.sheet(study, header + "01,P2,back\n")
    assert sorted(one["code"] for one in clinic.call("GET", "/lesions")["lesions"]) == ["Back", "back"]


def test_erasing_a_patient_keeps_only_what_others_use(clinic):
    files = {"a.jpg": lesion_jpeg(0), "a_mask.png": lesion_mask(), "b.jpg": lesion_jpeg(1), "c.jpg": lesion_jpeg(1)}
    study, _ = clinic.send(files)
    clinic.sheet(study, "file,patient,lesion\na,Gone,1\nb,Gone,2\nc,Stays,1\n")
    assert clinic.call("DELETE", f"/patients/{clinic.images()[0]['patient_id']}") == {"files": 3}
    [left] = clinic.images()
    assert (left["file"], left["duplicate_of"], len(clinic.objects())) == ("c.jpg", None, 1)
    assert clinic.call("GET", f"/images/{left['id']}/original") == lesion_jpeg(1)


def test_erasing_a_patient_reaches_work_that_is_under_way(clinic, servers):
    study, _ = clinic.send({"a.jpg": lesion_jpeg(0), "a.json": b"{not LabelMe", "b.jpg": lesion_jpeg(1)})
    clinic.sheet(study, "file,patient\na,Gone\n")
    stages.work_on_one_chunk(servers, Queue.CPU)
    clinic.call("DELETE", f"/patients/{clinic.call('GET', '/patients')['patients'][0]['id']}")
    assert (len(clinic.objects()), servers.objects.keys("work/")) == (1, [])
    assert [(image["file"], image["status"]) for image in clinic.images()] == [("b.jpg", "ok")]


def test_erasing_a_study_leaves_no_row_and_no_object(clinic, servers, owner):
    study, _ = clinic.send({"a.jpg": LARGE, "b.zip": zipped({"b.jpg": lesion_jpeg(), "b_mask.png": lesion_mask()})})
    image = clinic.images()[0]
    clinic.sheet(study, "file,patient,lesion,Room\na,P,L,4\n")
    clinic.call("PUT", f"/images/{image['id']}/stolz", json=STOLZ)
    clinic.call("POST", f"/images/{image['id']}/notes", json={"text": "A note"})
    clinic.judge(image, "approved")
    clinic.send({"c.jpg": lesion_jpeg(2)})
    stages.work_on_one_chunk(servers, Queue.CPU)
    clinic.send({"d.zip": zipped({"d.jpg": lesion_jpeg(3)})})
    clinic.call("DELETE", f"/studies/{study}")
    assert (remains(clinic, owner), clinic.objects()) == (set(), [])
    assert servers.objects.keys("work/") + servers.objects.keys(f"parts/{clinic.account.clinic_id}/") == []


def test_an_erasure_finishes_although_the_store_was_away_or_a_worker_busy(clinic, servers, owner, monkeypatch):
    study, _ = clinic.send({"a.jpg": LARGE})
    prepare = pipeline.prepare

    def away(_):
        raise UnavailableError("away")

    def erase_meanwhile(photo):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(servers.objects, "delete", away)
            clinic.call("DELETE", f"/studies/{study}")
        assert clinic.objects()
        sweeper.tidy(servers)
        assert clinic.objects() == []
        return prepare(photo)

    monkeypatch.setattr(pipeline, "prepare", erase_meanwhile)
    stages.work_on_one_chunk(servers, Queue.CPU)
    assert [key.rpartition(".")[2] for key in clinic.objects()] == ["preview"]
    sweeper.tidy(servers)
    assert (remains(clinic, owner), clinic.objects(), servers.objects.keys("work/")) == (set(), [], [])
