"""The Celery app. A message to a cpu or gpu worker carries no work: it tells the worker to look in the ledger."""

import os
import threading
from functools import cache

from celery import signals
from celery.utils.log import current_process_index  # type: ignore[attr-defined]

from cutis.cores import share_cores_among
from cutis.errors import UnavailableError
from cutis.logs import configure_logs
from cutis.models.runtime import gpu_count
from cutis.services import sweeper
from cutis.services.access import Servers
from cutis.services.queues import TRAINING, Queue, celery_app
from cutis.services.stages import warm_up, work_on_one_chunk
from cutis.settings import Settings
from cutis_workers import watchdog

_KIND = "CUTIS_WORKER_KIND"
"""Tells a worker's processes, which start afresh, what they are."""
_settings = Settings.load()
app = celery_app(_settings.redis_url.get_secret_value())
app.conf.update(
    # CUDA does not survive a fork, and neither do the sweeper's connections.
    worker_pool_start_method="spawn",
    worker_proc_alive_timeout=120,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
)
signals.setup_logging.connect(configure_logs)


@cache
def servers() -> Servers:
    return Servers(_settings)


@cache
def _take_a_gpu() -> None:
    if gpus := gpu_count():
        import torch

        torch.cuda.set_device(current_process_index(base=0) % gpus)


@app.task(name=Queue.CPU.celery_name, throws=(UnavailableError,), time_limit=_settings.chunk_seconds)
def work_on_cpu_queue() -> None:
    work_on_one_chunk(servers(), Queue.CPU)


@app.task(name=Queue.GPU.celery_name, throws=(UnavailableError,), time_limit=_settings.chunk_seconds)
def work_on_gpu_queue() -> None:
    _take_a_gpu()
    work_on_one_chunk(servers(), Queue.GPU)


@app.task(name=TRAINING)
def run_ant(ant: str) -> None:
    from cutis.services import tuning  # Only training workers have torch.

    _take_a_gpu()
    tuning.run_ant(servers(), ant)


def _queues_of(kind: str) -> list[Queue]:
    return [queue for queue in Queue if queue == kind or (kind == Queue.CPU and _settings.cpu_workers_segment)]


@signals.worker_process_init.connect
def _warm_up(**_: object) -> None:
    for queue in _queues_of(os.environ[_KIND]):
        if queue == Queue.GPU:
            _take_a_gpu()
        warm_up(servers(), queue)


def run(kind: str, processes: int) -> None:
    configure_logs()  # Celery warns before it asks for this.
    os.environ[_KIND] = kind
    names = [queue.celery_name for queue in _queues_of(kind)] or [TRAINING]

    def start_sweeping(**_: object) -> None:
        watchdog.start(lambda: any(map(servers().queues.waiting, names)))
        for queue in _queues_of(kind):
            threading.Thread(target=sweeper.sweep, args=(servers(), queue), daemon=True).start()
        if kind == Queue.CPU:
            threading.Thread(target=sweeper.keep_tidy, args=(servers(),), daemon=True).start()

    share_cores_among(processes)
    signals.worker_ready.connect(start_sweeping, weak=False)
    app.worker_main(
        [
            *("--quiet", "worker", "--loglevel=WARNING", "--pool=prefork", f"--concurrency={processes}"),
            *(f"--queues={','.join(names)}", f"--hostname={kind}-{os.getpid()}@%h"),
            *("--without-gossip", "--without-mingle", "--without-heartbeat"),
        ]
    )
