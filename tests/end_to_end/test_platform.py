import os
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import httpx
import psycopg
import pytest

from benchmarks.running import clean_environment
from cutis.local.servers import start_servers
from cutis.local.supervisor import Supervisor
from cutis.settings import RUNNING_FILE, Settings
from tests.end_to_end.conftest import Platform
from tests.helpers import cutis, files_in, lesion_jpeg, lesion_mask, rows_of, write_files


def test_the_platform_gives_exactly_what_analyze_gives(platform, tmp_path):
    files = {f"{n}.jpg": lesion_jpeg(n) for n in range(20)}
    files |= {
        "0.png": lesion_jpeg(1),
        'süb/"a" b.jpg': lesion_jpeg(2),
        "cut.jpg": lesion_jpeg()[:2000],
        "empty.jpg": b"",
        "5_mask.png": lesion_mask(5),
        "nobodys_mask.png": lesion_mask(5),
    }
    batch = write_files(tmp_path / "in", files)
    (batch / "gone.jpg").symlink_to("nowhere")
    write_files(
        tmp_path,
        {"sheet.csv": b'file,patient,age,date,mm_per_pixel,Room\n3,007,41,2025-01-31,0.0004,=B\n4,-7,,,,"-a,""b"\n'},
    )
    options = batch, "--metadata", tmp_path / "sheet.csv", "--out"
    platform.run("upload", *options, tmp_path / "uploaded", "--study", "Equal", "--wait")
    cutis("analyze", *options, tmp_path / "analysed")
    assert len(rows_of(tmp_path / "uploaded")) == 26
    assert files_in(tmp_path / "uploaded") == files_in(tmp_path / "analysed")
    assert "23 already stored" in platform.run("upload", batch, "--study", "Equal")


def test_real_images_too(platform, data, tmp_path):
    batch = data / "isic2017/validation/images", data / "dicom"
    platform.run("upload", *batch, "--wait", "--out", tmp_path / "uploaded")
    cutis("analyze", *batch, "--out", tmp_path / "analysed")
    assert len(files_in(tmp_path / "uploaded/masks")) == 153
    assert files_in(tmp_path / "uploaded") == files_in(tmp_path / "analysed")


def test_mistakes_get_plain_messages(platform, tmp_path):
    assert "no study named" in platform.run("download", "--study", "Unheard of", "--out", tmp_path, fails=True)
    assert "wrong or revoked" in platform.run(
        "download", "--study", "x", "--out", tmp_path, fails=True, CUTIS_TOKEN="x"
    )
    assert "must be an address" in platform.run(
        "download", "--study", "x", "--out", tmp_path, fails=True, CUTIS_URL="x"
    )
    assert "already running" in cutis("up", fails=True, CUTIS_HOME=platform.home)
    assert "another --port" in cutis("up", "--port", platform.port, fails=True, CUTIS_HOME=tmp_path)
    assert "Start `cutis up`" in cutis("admin", "token", fails=True, CUTIS_HOME=tmp_path)


def test_secrets_are_private(platform):
    assert {(platform.home / name).stat().st_mode & 0o077 for name in ("secrets.json", RUNNING_FILE, "minio")} == {0}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_a_stop_in_mid_study_loses_nothing(platform, tmp_path, how):
    batch = write_files(tmp_path / "in", {f"{n}.jpg": lesion_jpeg(n % 20) for n in range(100)})
    store = Settings(_env_file=platform.home / RUNNING_FILE).s3_url
    platform.run("upload", batch, "--study", how.name)
    code = platform.stop(how)
    if how == signal.SIGINT:
        assert code == 0
        for port in (platform.port, store.port):
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", port))

    assert "Password" not in platform.start()
    assert httpx.get(f"{platform.url}/healthz").status_code == 200
    platform.run("download", "--study", how.name, "--wait", "--out", tmp_path / "out")
    assert len(files_in(tmp_path / "out/masks")) == 100


def test_the_wheel_holds_everything_that_runs(tmp_path):
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True)
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    for top in ("platform", "workers", "web", "migrations"):
        assert {name for name in files_in(root / top) if "__pycache__" not in name} <= packed


def test_settings_point_it_at_outside_servers_and_an_unprivileged_login(tmp_path):
    supervisor = Supervisor(tmp_path / "logs")
    try:
        with mock.patch.dict(os.environ, clean_environment(), clear=True):
            outside = start_servers(tmp_path, supervisor)
        with psycopg.connect(outside["CUTIS_DATABASE_URL"], autocommit=True) as superuser:
            superuser.execute("CREATE ROLE plain LOGIN CREATEROLE PASSWORD 'a$b'")
            superuser.execute("CREATE DATABASE theirs OWNER plain")
            outside["CUTIS_DATABASE_URL"] = f"postgresql://plain:a%24b@127.0.0.1:{superuser.info.port}/theirs"
        platform = Platform(tmp_path / "home", **outside)
        try:
            write_files(tmp_path, {"a.jpg": lesion_jpeg()})
            assert "1 outlined" in platform.run("upload", tmp_path / "a.jpg", "--wait")
            assert not {"postgres", "minio", "redis.conf"} & {path.name for path in platform.home.iterdir()}
        finally:
            platform.stop()
    finally:
        supervisor.stop()
