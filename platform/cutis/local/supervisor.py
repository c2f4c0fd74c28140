"""Keeps a few processes running, and stops them in order."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cutis.errors import CutisError

_PR_SET_PDEATHSIG = 1
_RESTART_PAUSE = 1
_START_SECONDS = 120
_MOST_FAILED_STARTS = 5
_LOG_BYTES = 20 * 2**20


class StopRequestedError(Exception):
    """A signal came while something was starting."""


@dataclass
class Child:
    name: str
    command: Sequence[str | Path]
    environment: dict[str, str] = field(default_factory=dict)
    stop_signal: signal.Signals = signal.SIGTERM
    options: dict[str, Any] = field(default_factory=dict)
    """For Popen: the user and the working folder."""
    process: "subprocess.Popen[bytes] | None" = None
    started_at: float = 0
    restarts: int = 0


class Supervisor:
    def __init__(self, logs: Path) -> None:
        self.stop_requested = threading.Event()
        self._logs = logs
        self._tiers: list[list[Child]] = []
        logs.mkdir(exist_ok=True)

    def start(self, children: list[Child], ready: Callable[[], bool]) -> None:
        """Adds a tier, which will stop before the earlier ones, and waits until it is ready."""
        self._tiers.append(children)
        for child in children:
            self._launch(child)
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            if self.stop_requested.wait(0.1):
                raise StopRequestedError
            self._revive()
            if failed := [child for child in children if child.restarts >= _MOST_FAILED_STARTS]:
                tail = self._log(failed[0]).read_text(errors="replace").splitlines()[-8:]
                raise CutisError("\n".join([f"{failed[0].name} does not start. {self._log(failed[0])} ends:", *tail]))
            if time.monotonic() > deadline:
                raise CutisError(f"Not ready after {_START_SECONDS} seconds. The logs are in {self._logs}.")

    def watch(self) -> None:
        while not self.stop_requested.wait(0.5):
            for child in self._revive():
                print(f"{child.name} ended and was started again; see {self._log(child)}", file=sys.stderr)

    def stop(self, seconds_a_tier: float = 12) -> None:
        while self._tiers:
            running = [(child, child.process) for child in self._tiers.pop() if child.process]
            for child, process in running:
                process.send_signal(child.stop_signal)
            deadline = time.monotonic() + seconds_a_tier
            for _, process in running:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(max(0, deadline - time.monotonic()))
                _end_group(process)

    def _revive(self) -> list[Child]:
        revived = []
        for child in (child for tier in self._tiers for child in tier):
            if (
                child.process
                and child.process.poll() is not None
                and time.monotonic() > child.started_at + _RESTART_PAUSE
            ):
                _end_group(child.process)
                child.restarts += 1
                self._launch(child)
                revived.append(child)
        return revived

    def _launch(self, child: Child) -> None:
        log = self._log(child)
        if log.exists() and log.stat().st_size > _LOG_BYTES:
            log.replace(log.with_suffix(".old.log"))
        with log.open("ab") as output:
            child.process = subprocess.Popen(
                child.command,
                env=os.environ | child.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                # Its own group, so that Ctrl-C reaches only the supervisor, which keeps the order.
                start_new_session=True,
                preexec_fn=_signal_on_orphaning(child.stop_signal),
                **child.options,
            )
        child.started_at = time.monotonic()

    def _log(self, child: Child) -> Path:
        return self._logs / f"{child.name}.log"


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _signal_on_orphaning(stop_signal: signal.Signals) -> Callable[[], object] | None:
    """So that killing the supervisor outright leaves no server holding the data."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, stop_signal.value)
