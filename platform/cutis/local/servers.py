"""Starts whichever of PostgreSQL, Redis and MinIO the settings do not place elsewhere."""

import json
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
import redis

from cutis.errors import CutisError
from cutis.local.install import server_programs
from cutis.local.postgres import postgres_child, postgres_url
from cutis.local.supervisor import Child, Supervisor

_SECRETS = ("postgres", "redis", "s3_access_key", "s3_secret_key", "secret_key")


def start_servers(home: Path, supervisor: Supervisor) -> dict[str, str]:
    """Returns the environment variables that lead to them."""
    keys = _secrets(home)
    postgres_port, redis_port, minio_port = free_ports(3)
    found = {"CUTIS_SECRET_KEY": os.environ.get("CUTIS_SECRET_KEY") or keys["secret_key"]}
    children: list[Child] = []
    probes: list[Callable[[], object]] = []

    if not os.environ.get("CUTIS_DATABASE_URL"):
        database = found["CUTIS_DATABASE_URL"] = postgres_url(postgres_port, keys["postgres"])
        children.append(postgres_child(server_programs(), home / "postgres", postgres_port, keys["postgres"]))
        probes.append(lambda: psycopg.connect(database, connect_timeout=2).close())
    if not os.environ.get("CUTIS_REDIS_URL"):
        broker = found["CUTIS_REDIS_URL"] = f"redis://:{keys['redis']}@127.0.0.1:{redis_port}/0"
        children.append(_redis_child(home, redis_port, keys["redis"]))
        probes.append(lambda: redis.Redis.from_url(broker).ping())
    if not os.environ.get("CUTIS_S3_URL"):
        store = found["CUTIS_S3_URL"] = f"http://127.0.0.1:{minio_port}"
        found |= {"CUTIS_S3_ACCESS_KEY": keys["s3_access_key"], "CUTIS_S3_SECRET_KEY": keys["s3_secret_key"]}
        children.append(_minio_child(home, minio_port, keys))
        probes.append(lambda: httpx.get(f"{store}/minio/health/cluster", trust_env=False).raise_for_status())

    def ready() -> bool:
        try:
            while probes:
                probes[-1]()
                probes.pop()
        except (psycopg.OperationalError, redis.RedisError, httpx.HTTPError):
            return False
        return True

    supervisor.start(children, ready)
    return found


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def write_private(path: Path, text: str) -> None:
    unfinished = path.with_suffix(".new")
    with os.fdopen(os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


def _secrets(home: Path) -> dict[str, str]:
    file = home / "secrets.json"
    if not file.exists():
        if (home / "postgres").exists():
            raise CutisError(f"{file} is missing, and the database beside it opens only with it. Restore it.")
        write_private(file, json.dumps({name: secrets.token_hex(20) for name in _SECRETS}))
    keys: dict[str, str] = json.loads(file.read_text())
    return keys


def _redis_child(home: Path, port: int, password: str) -> Child:
    # In a file, because every user of the machine can read a command line.
    config = home / "redis.conf"
    write_private(config, f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\nloglevel warning\n')
    return Child("redis", [server_programs() / "valkey-server", config], options={"cwd": home})


def _minio_child(home: Path, port: int, keys: dict[str, str]) -> Child:
    environment = {
        "MINIO_ROOT_USER": keys["s3_access_key"],
        "MINIO_ROOT_PASSWORD": keys["s3_secret_key"],
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    address = f"--address=127.0.0.1:{port}"
    command: list[str | Path] = [
        server_programs() / "minio",
        "server",
        home / "minio",
        address,
        f"--certs-dir={home / 'certs'}",
    ]
    return Child("minio", [*command, "--quiet", "--anonymous"], environment)
