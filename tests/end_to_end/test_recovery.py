import json
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

from benchmarks.faults import fault_run
from benchmarks.running import CUTIS, clean_environment
from cutis.services.access import Servers
from tests.end_to_end.conftest import Platform
from tests.helpers import cutis, files_in, lesion_jpeg, lesion_mask, rows_of, write_files

STORED = Path(__file__).parents[1] / "stored"
HANGING_DECODER = b"""
import time
from cutis import pipeline
read = pipeline.read_photo
pipeline.read_photo = lambda content: time.sleep(999) if content.endswith(b"hang") else read(content)
"""


@pytest.mark.timeout(480)
def test_a_short_fault_run(tmp_path):
    images = write_files(tmp_path / "images", {f"{n}.jpg": lesion_jpeg(n % 20) + bytes(n) for n in range(84)})
    waits = fault_run(images, tmp_path, faults=14, CUTIS_LEASE_SECONDS=3)
    assert len(waits) >= 13


def test_it_starts_after_a_kill_while_the_last_portal_still_waits_on_a_request(platform):
    with socket.create_connection(("127.0.0.1", platform.port)) as stalled:
        stalled.sendall(b"GET /healthz HTTP/1.1\r\n")
        # Connections are accepted in order, so the stalled one is being served once this is answered.
        assert httpx.get(f"{platform.url}/healthz", trust_env=False).is_success
        platform.stop(signal.SIGKILL)
        assert "Cutis is running" in platform.start()


def test_a_hung_worker_is_ended_and_its_images_are_finished(tmp_path):
    batch = write_files(tmp_path / "in", {f"{n}.jpg": lesion_jpeg(n) for n in range(3)})
    write_files(tmp_path, {"in/hang.jpg": lesion_jpeg() + b"hang", "hook/sitecustomize.py": HANGING_DECODER})
    with Platform(
        tmp_path / "home", CUTIS_CHUNK_SECONDS=5, CUTIS_LEASE_SECONDS=2, PYTHONPATH=tmp_path / "hook"
    ) as platform:
        platform.run("upload", batch, "--wait", "--out", tmp_path / "out")
    assert [row["status"] for row in rows_of(tmp_path / "out").values()] == ["ok", "ok", "ok", "rejected"]
    assert "hang.jpg" not in "".join(log.read_text() for log in (tmp_path / "home/logs").iterdir())


def test_a_worker_that_takes_no_more_messages_starts_afresh(platform, tmp_path):
    batch = write_files(tmp_path, {"a.jpg": lesion_jpeg()})
    platform.run("upload", batch, "--wait")
    for process in platform.part("cpu")[1:]:
        process.suspend()
    assert "1 outlined" in platform.run("upload", batch, "--wait")
    assert "starts afresh" in (platform.home / "logs/cpu-worker.log").read_text()


def operators_entries(platform):
    headers = {"Authorization": f"Bearer {platform.token}"}
    entries = httpx.get(f"{platform.url}/api/v1/audit", headers=headers, trust_env=False).json()["entries"]
    return [(one["kind"], one["request"]) for one in entries if one["login"] is None]


def test_backup_wipe_and_restore_give_the_same_results_and_originals(tmp_path):
    files = {"a.jpg": lesion_jpeg(0), "a_mask.png": lesion_mask(), "b.jpg": lesion_jpeg(1), "c.jpg": b"text"}
    home, backup = tmp_path / "home", tmp_path / "backup"
    made_token = "change", "cutis admin token --user admin"
    with Platform(home) as first:
        first.run("upload", write_files(tmp_path / "in", files), "--study=Kept", "--wait")
        first.client.correct(next(first.client.images()), lesion_mask())
        first.run("download", "--study=Kept", "--wait", "--out", tmp_path / "before")
        first.run("admin", "backup", backup)
        assert "has studies" in first.run("admin", "restore", backup, fails=True)
        assert operators_entries(first) == [("export", "cutis admin backup"), made_token]
    shutil.rmtree(home)

    cutis("admin", "restore", backup, CUTIS_HOME=home)
    with Platform(home) as second:
        second.run("download", "--study=Kept", "--out", tmp_path / "after", CUTIS_TOKEN=first.token)
        assert files_in(tmp_path / "after") == files_in(tmp_path / "before")
        second.run("admin", "add-clinic", "Other", "--administrator=theirs")
        assert operators_entries(second) == [made_token, ("change", "cutis admin restore"), made_token]
        store = Servers(second.settings).objects
        assert sorted(map(store.get, store.keys("1/"))) == sorted(files.values())
        assert "1 outlined" in second.run("upload", tmp_path / "in/b.jpg", "--wait")
        assert "in order" in second.run("admin", "verify")

        first_key, second_key, *_ = store.keys("1/")
        store.delete(first_key)
        store.put(second_key, b"other bytes")
        problems = second.run("admin", "verify", fails=True)
        assert f"{first_key} is missing" in problems
        assert f"{second_key} is damaged" in problems
        (backup / "objects" / first_key).write_bytes(b"")
        assert "missing or damaged" in second.run("admin", "restore", backup, fails=True)


@pytest.mark.parametrize("version", sorted(path.name for path in STORED.iterdir()))
def test_what_each_version_stored_still_opens(version, tmp_path):
    cutis("admin", "restore", STORED / version, CUTIS_HOME=tmp_path)
    with Platform(tmp_path) as platform:
        platform.run("download", "--study=Stored", "--wait", "--out", tmp_path / "out")
        assert "in order" in platform.run("admin", "verify")
    expected, found = rows_of((STORED / version / "expected.csv").read_bytes()), rows_of(tmp_path / "out")
    assert {file: {name: row[name] for name in expected[file]} for file, row in found.items()} == expected


def test_ants_run_on_the_training_queue_as_they_do_here(platform, drawn, tmp_path):
    search = "tune", "--data", drawn, "--reduced", "--ants=2", "--rounds=1", "--images=64", "--set=width=2"
    with subprocess.Popen([*CUTIS, "worker", "training"], env=clean_environment(**platform.variables)) as worker:
        try:
            platform.run(*search, "--on-queue", "--out", tmp_path / "queued")
        finally:
            worker.terminate()
    assert "--set=learning_rate=" in cutis(*search, "--out", tmp_path / "here")
    queued, here = (json.loads((tmp_path / name / "search.json").read_text())["ants"] for name in ("queued", "here"))
    assert sorted(queued, key=str) == sorted(here, key=str)
    assert len(here) == 2
