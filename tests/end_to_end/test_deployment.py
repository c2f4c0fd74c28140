"""The Compose file and the Helm chart: through their own tools, and then their commands as plain processes."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import httpx
import psycopg
import pytest
import yaml

from benchmarks.running import CUTIS, clean_environment
from cutis.local.install import programs
from cutis.local.servers import free_ports, start_servers
from cutis.local.supervisor import Supervisor
from cutis.settings import Settings
from tests.helpers import cutis, lesion_jpeg, write_files

ROOT = Path(__file__).parents[2]
SECRETS = dict.fromkeys(
    ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "S3_ACCESS_KEY", "S3_SECRET_KEY", "SECRET_KEY", "DOMAIN"), "x" * 20
)


def tool(name, *arguments, **variables):
    folder = programs("Compose and Helm", ("docker-compose", "kubernetes-helm"))
    program = next(path for path in folder.parent.rglob(name) if path.is_file() and os.access(path, os.X_OK))
    return subprocess.run(
        [program, *arguments], cwd=ROOT, env=os.environ | variables, capture_output=True, text=True, check=False
    )


def compose(**variables):
    return tool("docker-compose", "--env-file", os.devnull, "--profile=gpu", "config", "--format=json", **variables)


@pytest.fixture(scope="module")
def chart():
    assert tool("helm", "lint", "--strict", "deploy/helm").returncode == 0
    parts = yaml.safe_load_all(tool("helm", "template", "x", "deploy/helm").stdout)
    return {(part["kind"], part["metadata"]["name"]): part for part in parts}


def from_compose(_):
    services = json.loads(compose(**SECRETS).stdout)["services"]
    assert services["gpu-worker"]["command"] == services["segmenter"]["command"]
    ours = (services[name] for name in ("migrate", "web", "cpu-worker", "segmenter"))
    commands = [(one["command"], one["environment"]) for one in ours]
    return commands, [word.replace("$$", "$") for word in services["cpu-worker"]["healthcheck"]["test"][1:]]


def from_chart(chart):
    keys = ("Job", "x-migrate"), *(("Deployment", f"x-{name}") for name in ("web", "cpu", "gpu"))
    containers = [chart[key]["spec"]["template"]["spec"]["containers"][0] for key in keys]
    commands = [(one["args"], {entry["name"]: entry["value"] for entry in one["env"]}) for one in containers]
    return commands, containers[2]["livenessProbe"]["exec"]["command"]


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(missing):
    assert missing in compose(**SECRETS | {missing: ""}).stderr


@pytest.mark.parametrize("source", [from_compose, from_chart])
def test_the_commands_make_a_working_platform_whose_backlog_keda_can_read(source, chart, tmp_path):
    (migrate, web, *workers), probe = source(chart)
    assert {name.removeprefix("CUTIS_").lower() for name in web[1]} <= set(Settings.model_fields)
    [port], supervisor = free_ports(1), Supervisor(tmp_path / "logs")
    with ExitStack() as stack:
        stack.callback(supervisor.stop)
        with mock.patch.dict(os.environ, clean_environment(), clear=True):
            here = start_servers(tmp_path, supervisor) | {
                "CUTIS_HEARTBEAT_FILE": tmp_path / "beat",
                "CUTIS_HOME": tmp_path,
            }

        def start(arguments, variables):
            local = [{"8000": str(port), "0.0.0.0": "127.0.0.1"}.get(word, word) for word in arguments]
            process = stack.enter_context(subprocess.Popen([*CUTIS, *local], env=clean_environment(**variables | here)))
            stack.callback(process.terminate)
            return process

        def alive():
            return (
                subprocess.run(probe, env=clean_environment(**here), capture_output=True, check=False).returncode == 0
            )

        assert start(*migrate).wait() == 0
        start(*web)
        cutis("admin", "add-clinic", "A", "--administrator=a", **here)
        client = {"CUTIS_URL": f"http://127.0.0.1:{port}", "CUTIS_TOKEN": cutis("admin", "token", **here)}
        cutis("upload", write_files(tmp_path / "in", {"a.jpg": lesion_jpeg()}), "--study=A", **client)
        ready = chart["Deployment", "x-web"]["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["httpGet"]
        assert httpx.get(client["CUTIS_URL"] + ready["path"], trust_env=False).status_code == 200

        keda = stack.enter_context(psycopg.connect(here["CUTIS_DATABASE_URL"], autocommit=True))
        keda.execute("CREATE ROLE keda; GRANT SELECT ON backlog TO keda; SET ROLE keda")
        pools = [chart["ScaledObject", f"x-{queue}"]["spec"] for queue in ("cpu", "gpu")]

        def backlog():
            return [keda.execute(pool["triggers"][0]["metadata"]["query"]).fetchone()[0] for pool in pools]

        assert (backlog(), alive(), pools[1]["minReplicaCount"]) == ([1, 1], False, 0)
        for worker in workers:
            start(*worker)
        assert "1 outlined" in cutis("download", "--study=A", "--wait", "--out", tmp_path / "out", **client)
        assert (backlog(), alive()) == ([0, 0], True)
