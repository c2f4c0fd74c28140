"""Redis only wakes workers and tells which are alive. It holds no work, so it may lose everything."""

import logging
from contextlib import suppress
from enum import StrEnum
from typing import Literal, cast

from celery import Celery
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

HEARTBEAT_SECONDS = 3
TRAINING = "cutis.training"
_ALIVE = "cutis.alive."
_ENOUGH_MESSAGES = 2
_log = logging.getLogger(__name__)


class Queue(StrEnum):
    CPU = "cpu"
    GPU = "gpu"

    @property
    def celery_name(self) -> str:
        """Of the queue, and of its one task."""
        return f"cutis.{self}"

    @property
    def warm_group(self) -> str:
        """A worker's process beats in it once, when it is ready for work."""
        return f"warm.{self}"


def celery_app(redis_url: str) -> Celery:
    app = Celery("cutis", broker=redis_url, set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_connect_timeout": 3, "socket_timeout": 10},
    )
    return app


class Queues:
    def __init__(self, redis_url: str) -> None:
        self._celery = celery_app(redis_url)
        # A sender gives up at once, where a worker reconnects for ever.
        self._celery.conf.broker_transport_options["max_retries"] = 0
        self._redis = Redis.from_url(redis_url, socket_connect_timeout=3, socket_timeout=3)

    def wake(self, queue: Queue) -> None:
        """Call it after the commit that made the work."""
        try:
            # Whoever takes a waiting message finds this work too, and wakes another if there is more.
            if self._redis.llen(queue.celery_name) < _ENOUGH_MESSAGES:
                self._celery.send_task(queue.celery_name, queue=queue.celery_name, ignore_result=True)
        except (OperationalError, RedisError):
            _log.warning("Redis is not available; the sweeper will wake the %s workers", queue)

    def send_ant(self, prefix: str) -> None:
        with suppress(OperationalError, RedisError):
            self._celery.send_task(TRAINING, (prefix,), queue=TRAINING, ignore_result=True)

    def waiting(self, celery_name: str) -> int | None:
        """How many messages nobody has taken; None while Redis is away."""
        with suppress(RedisError):
            return self._redis.llen(celery_name)
        return None

    def beat(self, group: str, name: str) -> None:
        with suppress(RedisError):
            self._redis.set(f"{_ALIVE}{group}.{name}", 1, ex=5 * HEARTBEAT_SECONDS)

    def beating(self, group: str) -> int:
        with suppress(RedisError):
            return len(set(self._redis.scan_iter(f"{_ALIVE}{group}.*", count=1000)))
        return 0

    def alive(self) -> dict[str, bool]:
        try:
            self._redis.ping()
        except RedisError:
            return {"redis": False}
        return {"redis": True, **{f"{queue}_worker": bool(self.beating(queue)) for queue in Queue}}

    def count(self, stage: str, jobs: int, seconds: float) -> None:
        """Here, so that the portal can report for workers that come and go."""
        with suppress(RedisError), self._redis.pipeline(transaction=False) as batch:
            batch.hincrbyfloat("cutis.jobs", stage, jobs)
            batch.hincrbyfloat("cutis.seconds", stage, seconds)
            batch.execute()

    def counted(self, what: Literal["jobs", "seconds"]) -> dict[str, float]:
        with suppress(RedisError):
            totals = cast(dict[bytes, bytes], self._redis.hgetall(f"cutis.{what}"))
            return {stage.decode(): float(total) for stage, total in totals.items()}
        return {}
