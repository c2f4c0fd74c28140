"""Starts a worker afresh if it has gone deaf.

When Redis dies during an acknowledgement, Celery can go on running without ever reading its queue again.
"""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable

import billiard
from celery.worker import state

_PATIENCE_SECONDS = 15
_FIRST_PATIENCE_SECONDS = 45
"""Its processes may still be loading."""
_log = logging.getLogger(__name__)


def start(messages_wait: Callable[[], bool]) -> None:
    """From the main thread, which must also be the one to start afresh: only it is told when its supervisor dies."""
    signal.signal(signal.SIGUSR2, _start_afresh)
    threading.Thread(target=_watch, args=(messages_wait,), daemon=True).start()


def _watch(messages_wait: Callable[[], bool]) -> None:
    heard, taken = time.monotonic(), 0
    while time.monotonic() < heard + (_PATIENCE_SECONDS if taken else _FIRST_PATIENCE_SECONDS):
        time.sleep(1)
        stopping = state.should_stop is not None
        if stopping or state.active_requests or taken != state.all_total_count[0] or not messages_wait():
            heard, taken = time.monotonic(), state.all_total_count[0]
    _log.warning("Messages wait and this worker is idle, so it starts afresh")
    os.kill(os.getpid(), signal.SIGUSR2)


def _start_afresh(*_: object) -> None:
    for child in billiard.active_children():
        if child.pid:
            os.kill(child.pid, signal.SIGKILL)
            child.join()
    os.execv(sys.executable, sys.orig_argv)
