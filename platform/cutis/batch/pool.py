"""Spreads a batch over processes. A file that crashes or hangs its process is rejected, and no other is lost."""

import logging
import multiprocessing
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from pebble import ProcessPool

from cutis.batch.steps import Item, Outcome, Steps
from cutis.concerns import FAILED_ALONE
from cutis.cores import usable_cores
from cutis.errors import UnavailableError
from cutis.models.runtime import cuda_available

T = TypeVar("T")
_CHUNK = 16
_CHUNK_SECONDS = 300
_log = logging.getLogger(__name__)


def run_batch(steps: Steps, items: list[Item], jobs: int | None = None) -> Generator[Outcome, None, None]:
    """One outcome for each item, in order. Only a few chunks are under way at once, so memory stays flat."""
    jobs = max(1, min(jobs or usable_cores(), len(items)))
    on_gpu = cuda_available()
    # Forking saves importing everything again, but is unsafe on macOS and once CUDA has started.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" and not on_gpu else "spawn")
    pool = ProcessPool(jobs, context=context)
    runner = _ChunkRunner(steps, pool, on_gpu)
    threads = ThreadPoolExecutor(2 * jobs)
    under_way: deque[Future[list[Outcome]]] = deque()
    try:
        _ = pool.active  # Asking starts the processes, which must fork before any thread does work.
        for chunk in _chunks(items, jobs):
            under_way.append(threads.submit(runner.run, chunk))
            if len(under_way) > 4 * jobs:
                yield from under_way.popleft().result()
        while under_way:
            yield from under_way.popleft().result()
    finally:
        runner.abandon()
        threads.shutdown(cancel_futures=True)
        pool.stop()
        pool.join()


def _chunks(items: list[Item], jobs: int) -> Iterator[list[Item]]:
    """Smaller towards the end, so that the processes finish together."""
    start = 0
    while start < len(items):
        size = max(1, min(_CHUNK, (len(items) - start) // (3 * jobs)))
        yield items[start : start + size]
        start += size


class _ChunkRunner:
    def __init__(self, steps: Steps, pool: ProcessPool, on_gpu: bool) -> None:
        self._steps, self._pool, self._on_gpu = steps, pool, on_gpu
        self._gpu = threading.Lock()
        self._abandoned: Future[None] = Future()

    def abandon(self) -> None:
        self._abandoned.set_result(None)

    def run(self, chunk: list[Item]) -> list[Outcome]:
        try:
            if not self._on_gpu:
                return self._in_process(self._steps.whole, chunk)
            begun = self._in_process(self._steps.begin, chunk)
            with self._gpu:
                outputs = self._steps.segment(begun)
            return self._in_process(self._steps.finish, begun, outputs)
        except UnavailableError:
            raise
        except Exception:
            if self._abandoned.done():
                return []
            if len(chunk) > 1:
                return [outcome for item in chunk for outcome in self.run([item])]
            _log.exception("%s could not be analysed", chunk[0].entry.name)
            return [Outcome.rejected(FAILED_ALONE)]

    def _in_process(self, function: Callable[..., T], *arguments: object) -> T:
        task: Future[T] = self._pool.schedule(function, list(arguments), timeout=_CHUNK_SECONDS)
        either: list[Future[Any]] = [task, self._abandoned]
        wait(either, return_when=FIRST_COMPLETED)
        return task.result(timeout=0)
