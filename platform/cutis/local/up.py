"""`cutis up`: the whole platform on this machine."""

import os
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import httpx

from cutis.errors import CutisError
from cutis.local.commands import WEB_DRAIN_SECONDS, web_command, worker_command
from cutis.local.instance import only_instance
from cutis.local.servers import start_servers, write_private
from cutis.local.supervisor import Child, StopRequestedError, Supervisor
from cutis.models.runtime import cuda_available
from cutis.services import accounts
from cutis.services.access import Servers
from cutis.services.queues import Queue
from cutis.services.setup import migrate
from cutis.settings import RUNNING_FILE, Settings

_PORT_SECONDS = WEB_DRAIN_SECONDS + 3


def up(home: Path, host: str, port: int) -> None:
    with only_instance(home), suppress(StopRequestedError):
        _check_port(host, port)
        supervisor = Supervisor(home / "logs")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup, or as a shell's background job, a hang-up is meant to be ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: supervisor.stop_requested.set())
        try:
            _start(home, host, port, supervisor)
            supervisor.watch()
            print("Stopping.", flush=True)
        finally:
            (home / RUNNING_FILE).unlink(missing_ok=True)
            supervisor.stop()


def _start(home: Path, host: str, port: int, supervisor: Supervisor) -> None:
    (home / RUNNING_FILE).unlink(missing_ok=True)
    os.environ.update(start_servers(home, supervisor))
    os.environ.setdefault("CUTIS_CPU_WORKERS_SEGMENT", str(not cuda_available()))
    settings = Settings.load()
    write_private(home / RUNNING_FILE, settings.as_env_file())
    servers = Servers(settings)
    migrate(servers)
    password = accounts.create_first_clinic(servers)
    servers.database.close()
    if password:
        print(f"First login: {accounts.FIRST_LOGIN}  Password: {password}  (shown only this once)", flush=True)

    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = httpx.URL(scheme="http", host=reachable, port=port)
    children = [Child("web", web_command(host, port))]
    workers = [Queue.CPU] if settings.cpu_workers_segment else list(Queue)
    children += [Child(f"{queue}-worker", worker_command(queue)) for queue in workers]
    cold = set(Queue)

    def warm() -> bool:
        cold.difference_update([queue for queue in cold if servers.queues.beating(queue.warm_group)])
        return not cold

    with httpx.Client(base_url=url, trust_env=False) as client:
        supervisor.start(children, lambda: warm() and _healthy(client))
    if not password:
        print(f"Log in as before. `cutis admin password {accounts.FIRST_LOGIN}` makes a new password.")
    print(f"Cutis is running at {url} with its data in {home}. Ctrl-C stops it.", flush=True)


def _healthy(client: httpx.Client) -> bool:
    try:
        return client.get("/healthz").is_success
    except httpx.HTTPError:
        return False


def _check_port(host: str, port: int) -> None:
    """Otherwise another program's answers could pass for the portal's."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + _PORT_SECONDS
    while True:
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            # After a kill -9 the last portal holds the port until it has drained its requests.
            if time.monotonic() > deadline:
                raise CutisError(
                    f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --port."
                ) from error
            time.sleep(0.2)
        else:
            return
