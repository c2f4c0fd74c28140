"""The command lines of the portal and the workers, which run as processes of their own."""

import sys

from cutis.cores import usable_cores
from cutis.models.runtime import gpu_count

WEB_DRAIN_SECONDS = 8


def web_command(host: str, port: int, processes: int | None = None) -> list[str]:
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    processes = processes or min(8, max(1, usable_cores() // 2))
    return [
        *(sys.executable, "-P", "-m", "gunicorn", "cutis_web.app:create_app()", f"--bind={address}"),
        *(f"--workers={processes}", "--worker-class=gthread", "--threads=8", f"--graceful-timeout={WEB_DRAIN_SECONDS}"),
        *("--no-control-socket", "--config=python:cutis_web.server", "--log-level=warning"),
    ]


def worker_command(queue: str, processes: int | None = None) -> list[str]:
    if processes is None and queue == "cpu":
        processes = usable_cores()
    elif processes is None and queue == "gpu":
        # One process feeds each GPU. On a CPU the network is about a third of an image's work.
        processes = gpu_count() or max(1, round(usable_cores() / 3))
    return [sys.executable, "-P", "-m", "cutis_workers", queue, str(processes or 1)]
