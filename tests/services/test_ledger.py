import errno
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select, update

from cutis import pipeline
from cutis.concerns import FAILED_ALONE
from cutis.errors import UnavailableError
from cutis.logs import Formatter
from cutis.models import runtime
from cutis.services import analysis, ledger, models, packs, stages
from cutis.services.chunks import Chunk
from cutis.services.queues import Queue
from cutis.storage.tables import jobs
from tests.helpers import lesion_jpeg


def expire_leases(owner):
    owner.execute(update(jobs).values(lease_until=func.now()))


def up_to_measuring(servers):
    for queue in (Queue.CPU, Queue.GPU):
        assert stages.work_on_one_chunk(servers, queue)


def test_workers_at_once_never_claim_the_same_job(clinic, servers):
    clinic.send_lesions(40)
    with ThreadPoolExecutor(6) as threads:
        claims = threads.map(lambda _: ledger.claim(servers, Queue.CPU), range(6))
    ids = [job.id for claim in claims if claim for job in claim.jobs]
    assert len(ids) == len(set(ids)) == 40


def test_a_dead_workers_jobs_are_taken_over_and_its_late_commit_is_dropped(clinic, servers, owner, monkeypatch):
    clinic.send_lesions(3)
    up_to_measuring(servers)
    slow = Chunk(servers, ledger.claim(servers, Queue.CPU))
    rows, working = slow.rows(), packs.read_packs(servers, "working", slow.claim.jobs)
    assert ledger.claim(servers, Queue.CPU) is None
    expire_leases(owner)
    assert [image["status"] for image in clinic.images()] == ["ok"] * 3

    slow.rows = lambda: rows
    monkeypatch.setattr(packs, "read_packs", lambda *_: working)
    analysis.measure(slow)
    assert [image["mask_version"] for image in clinic.images()] == [1] * 3


@pytest.mark.usefixtures("either_way")
def test_an_image_that_keeps_failing_is_set_aside_without_its_chunk(clinic, monkeypatch):
    poison, read_photo = lesion_jpeg(9), pipeline.read_photo
    monkeypatch.setattr(pipeline, "read_photo", lambda content: 1 / 0 if content == poison else read_photo(content))
    clinic.send({"a.jpg": lesion_jpeg(0), "b.jpg": poison, "c.jpg": lesion_jpeg(1)})
    assert [image["reason"] for image in clinic.images()] == ["", FAILED_ALONE, ""]


@pytest.mark.parametrize("outage", [UnavailableError("down"), OSError(errno.ENOSPC, "full")], ids=str)
def test_an_outage_does_not_count_against_an_image(clinic, servers, owner, outage):
    def down(key):
        raise outage

    clinic.send_lesions(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(servers.objects, "get", down)
        for _ in range(2 * ledger.MOST_FAILURES):
            assert stages.work_on_one_chunk(servers, Queue.CPU)
            expire_leases(owner)
    assert clinic.images()[0]["status"] == "ok"


def test_a_small_batch_does_not_wait_behind_another_clinics_large_one(clinic, other_clinic, servers):
    clinic.send_lesions(50)
    other_clinic.send_lesions(2)
    served = [ledger.claim(servers, Queue.CPU).clinic_id for _ in range(2)]
    assert set(served) == {clinic.account.clinic_id, other_clinic.account.clinic_id}


def test_preparing_pauses_while_nothing_segments(clinic, servers, owner, monkeypatch):
    monkeypatch.setattr(ledger, "MOST_WAITING", ledger.CHUNK)
    clinic.send_lesions(20)
    while stages.work_on_one_chunk(servers, Queue.CPU):
        pass
    assert owner.scalar(select(func.count()).where(jobs.c.stage == "segment")) == ledger.CHUNK
    assert {image["status"] for image in clinic.images()} == {"ok"}


def test_intermediates_are_remade_if_lost_and_deleted_when_done(clinic, servers):
    clinic.send_lesions(2)
    packs.delete_orphans(servers)
    up_to_measuring(servers)
    packs.delete_orphans(servers)
    first, second = servers.objects.keys("work/")
    servers.objects.delete(first)
    servers.objects.delete(second)
    assert {image["status"] for image in clinic.images()} == {"ok"}
    assert servers.objects.keys("work/") == []


@pytest.mark.usefixtures("either_way")
def test_a_calibration_that_arrives_while_measuring_is_not_lost(clinic, monkeypatch):
    study, measure = clinic.send_lesions(1), pipeline.measure

    def measure_as_the_sheet_arrives(*arguments):
        monkeypatch.undo()
        clinic.sheet(study, "file,mm_per_pixel\n00,0.05\n")
        return measure(*arguments)

    monkeypatch.setattr(pipeline, "measure", measure_as_the_sheet_arrives)
    assert clinic.images()[0]["calibration"] == "sheet"


@pytest.mark.usefixtures("either_way")
def test_a_model_that_does_not_run_does_not_count_against_an_image(clinic, servers, owner):
    clinic.send_lesions(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime, "load_runner", lambda *_: 1 / 0)
        for _ in range(2 * ledger.MOST_FAILURES):
            assert any(stages.work_on_one_chunk(servers, queue) for queue in Queue)
            expire_leases(owner)
    assert clinic.images()[0]["status"] == "ok"


@pytest.mark.usefixtures("either_way")
def test_a_model_that_cannot_be_fetched_holds_up_only_its_own_images(clinic, monkeypatch):
    def fetch(servers, method, classifier, real=models.pipeline_for):
        if method == "hybrid":
            raise UnavailableError("Gone.")
        return real(servers, method, classifier)

    monkeypatch.setattr(models, "pipeline_for", fetch)
    for method in ("hybrid", "default"):
        clinic.call("PUT", "/clinic", json={"method": method})
        clinic.send({f"{method}.jpg": lesion_jpeg()}, method)
    assert {image["file"]: image["status"] for image in clinic.images()} == {
        "hybrid.jpg": "pending",
        "default.jpg": "ok",
    }


def test_cancelling_keeps_files_and_earlier_results_and_a_retry_finishes(clinic, servers):
    study = clinic.send_lesions(2)
    before = clinic.images()
    clinic.send({"new.jpg": lesion_jpeg(3)})
    clinic.call("POST", f"/studies/{study}/reanalysis")
    stages.work_on_one_chunk(servers, Queue.CPU)
    clinic.sheet(study, "file,mm_per_pixel\n01,0.05\n")
    clinic.call("POST", f"/studies/{study}/cancellation")
    same, calibrated, new = clinic.images()
    assert (same, calibrated["mask_version"], calibrated["calibration"]) == (before[0], 1, "sheet")
    assert "cancelled" in new["reason"]
    assert clinic.send({"new.jpg": lesion_jpeg(2)})[1] == ["name taken"]
    clinic.call("POST", f"/studies/{study}/retry")
    assert [(image["status"], image["mask_version"]) for image in clinic.images()] == [("ok", 1)] * 3


def test_a_failure_is_logged_with_ids_and_without_the_errors_words(clinic, servers, monkeypatch, caplog):
    patient = "".join(("Nov", "ak"))
    study, _ = clinic.send({f"{patient}.jpg": lesion_jpeg()})
    monkeypatch.setattr(pipeline, "read_photo", lambda content: int(patient))
    stages.work_on_one_chunk(servers, Queue.CPU)
    [line] = (Formatter().format(record) for record in caplog.records if record.exc_info)
    assert (json.loads(line)["study_ids"], "ValueError" in line, patient in line) == ([study], True, False)
