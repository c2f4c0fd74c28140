"""The Celery app. A message carries no work: it tells a worker to look in the ledger."""

import os
import threading
from functools import cache

from celery import signals

from cutis.errors import UnavailableError
from cutis.services.access import Servers
from cutis.services.queues import Queue, celery_app
from cutis.services.stages import work_on_one_chunk
from cutis.services.sweeper import sweep
from cutis.settings import Settings

_CHUNK_SECONDS = 300

app = celery_app(Settings.load().redis_url.get_secret_value())
app.conf.update(
    # CUDA does not survive a fork, and neither do the sweeper's connections.
    worker_pool_start_method="spawn",
    worker_proc_alive_timeout=120,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    task_time_limit=_CHUNK_SECONDS,
)


@cache
def servers() -> Servers:
    return Servers(Settings.load())


@app.task(name=Queue.CPU.celery_name, throws=(UnavailableError,))
def work_on_cpu_queue() -> None:
    work_on_one_chunk(servers(), Queue.CPU)


@app.task(name=Queue.GPU.celery_name, throws=(UnavailableError,))
def work_on_gpu_queue() -> None:
    work_on_one_chunk(servers(), Queue.GPU)


def run(queue: Queue, processes: int) -> None:
    def start_sweeper(**_: object) -> None:
        threading.Thread(target=sweep, args=(servers(), queue), daemon=True).start()

    signals.worker_ready.connect(start_sweeper, weak=False)
    app.worker_main(
        [
            *("--quiet", "worker", "--loglevel=WARNING", "--pool=prefork", f"--concurrency={processes}"),
            *(f"--queues={queue.celery_name}", f"--hostname={queue}-{os.getpid()}@%h"),
            *("--without-gossip", "--without-mingle", "--without-heartbeat"),
        ]
    )
