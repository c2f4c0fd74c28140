"""Commands that run the platform, whole or in parts."""

import os
from typing import Annotated, Literal

import typer

from cutis.cli.training import require_training

Host = Annotated[str, typer.Option(help="The address to listen on. Beyond this machine, put TLS in front.")]
Processes = Annotated[int | None, typer.Option(min=1, help="[default: by the machine's cores and GPUs]")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The portal's port.")]


def up(port: Port = 8000, host: Host = "127.0.0.1") -> None:
    """Run the whole platform on this machine, with its data in CUTIS_HOME."""
    from cutis.folders import home
    from cutis.local.up import up as run_platform

    run_platform(home(), host, port)


def worker(
    queue: Annotated[
        Literal["cpu", "gpu", "training"], typer.Argument(help="gpu segments, on the CPU if there is no CUDA.")
    ],
    processes: Processes = None,
) -> None:
    """Run one worker against the servers in the settings. On SIGTERM it finishes its work first."""
    from cutis.local.commands import worker_command

    if queue == "training":
        require_training()
    _become(worker_command(queue, processes))


def web(port: Port = 8000, host: Host = "127.0.0.1", processes: Processes = None) -> None:
    """Run the portal and the API against the servers in the settings."""
    from cutis.local.commands import web_command

    _become(web_command(host, port, processes))


def _become(command: list[str]) -> None:
    from cutis.settings import Settings

    Settings.load()  # Here a missing setting gets a plain message; in the child it would get a traceback.
    os.execv(command[0], command)
