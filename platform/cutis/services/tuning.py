"""Ants as Celery tasks. Their data, settings and results pass through the object store, so no disk is shared."""

import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cutis.errors import CutisError, NotFoundError, UnavailableError
from cutis.services.access import Servers
from cutis.services.queues import HEARTBEAT_SECONDS, TRAINING
from cutis.training.colony import Choice
from cutis.training.recipes import Recipe
from cutis.training.tuning import Trial, fitness

_MOST_SENDINGS = 4
_SILENT_SECONDS = 30


@contextmanager
def on_training_queue(servers: Servers, trial: Trial) -> Iterator[Callable[[Choice], float]]:
    """The trial as a function that waits for a worker's answer, and asks again if the worker or the message is lost."""
    search, over = f"tuning/{uuid.uuid4().hex}/", threading.Event()

    def remotely(choice: Choice) -> float:
        ant = search + uuid.uuid4().hex
        servers.objects.put(f"{ant}.recipe", trial.recipe_for(choice).model_dump_json().encode())
        for _ in range(_MOST_SENDINGS):
            servers.queues.send_ant(ant)
            heard = time.monotonic()
            while time.monotonic() < heard + _SILENT_SECONDS and not over.wait(0.5):
                with suppress(NotFoundError, UnavailableError):
                    return float(servers.objects.get(f"{ant}.fitness"))
                if servers.queues.waiting(TRAINING) != 0 or servers.queues.beating(ant):
                    heard = time.monotonic()
        raise CutisError(f"The ant {choice} failed {_MOST_SENDINGS} times. See the training workers' logs.")

    try:
        with trial.samples.open("rb") as file:
            servers.objects.put_file(f"{search}samples", file, trial.samples.stat().st_size)
        yield remotely
    finally:
        over.set()
        for key in servers.objects.keys(search):
            servers.objects.delete(key)


def run_ant(servers: Servers, ant: str) -> None:
    done = threading.Event()

    def beat() -> None:
        while not done.is_set():
            servers.queues.beat(ant, "worker")
            done.wait(HEARTBEAT_SECONDS)

    threading.Thread(target=beat, daemon=True).start()
    try:
        # Its files are gone if the search has ended.
        with suppress(NotFoundError), tempfile.NamedTemporaryFile() as samples:
            recipe = Recipe.model_validate_json(servers.objects.get(f"{ant}.recipe"))
            samples.writelines(servers.objects.stream(f"{ant.rpartition('/')[0]}/samples"))
            samples.flush()
            servers.objects.put(f"{ant}.fitness", str(fitness(recipe, Path(samples.name))).encode())
    finally:
        done.set()
