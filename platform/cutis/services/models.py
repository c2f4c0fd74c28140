"""The models that the platform serves: the built-in ones, and those that an operator added to the object store."""

import shutil
import tempfile
from functools import lru_cache
from pathlib import Path

from sqlalchemy import Connection, select, update
from sqlalchemy.dialects.postgresql import insert

from cutis import folders
from cutis.errors import CutisError, NotFoundError, UnavailableError
from cutis.models.card import CARD_FILE, FILES, Card
from cutis.models.design import Task
from cutis.models.library import DEFAULT, WITHOUT_WEIGHTS, Model, shipped
from cutis.pipeline import Pipeline
from cutis.schemas.clinic import Offer, Offers
from cutis.services.access import Servers
from cutis.storage.objects import model_key
from cutis.storage.tables import models

_TASKS: tuple[Task, ...] = ("segmentation", "classification")


def add_model(servers: Servers, model: Model) -> None:
    card = model.card
    with servers.database.dispatcher() as connection:
        if any(other.name == card.name and other.task != card.task for other, _ in _stored(connection)):
            raise CutisError(f"{card.name} is the name of a model for another task. Choose another --name.")
    for name in set(FILES) - {CARD_FILE}:
        with (model.folder / name).open("rb") as file:
            servers.objects.put_file(model_key(card.sha256, name), file, (model.folder / name).stat().st_size)
    added = insert(models).values(name=card.name, sha256=card.sha256, card=card.model_dump_json())
    with servers.database.dispatcher() as connection:
        connection.execute(added.on_conflict_do_nothing())


def activate(servers: Servers, wanted: str) -> Card:
    """`wanted` is a name, for its newest version, or a label. From now on that name means this version."""
    with servers.database.dispatcher() as connection:
        if not (found := [card for card, _ in _stored(connection) if wanted in (card.name, card.label)]):
            raise NotFoundError(f"The platform has no model {wanted}. Add it with `cutis models add FOLDER`.")
        card = found[-1]
        card.require_all_classes()
        versions = update(models).where(models.c.name == card.name)
        connection.execute(versions.values(active=False))
        connection.execute(versions.where(models.c.sha256 == card.sha256).values(active=True))
    return card


def stored_models(servers: Servers) -> list[tuple[Card, bool]]:
    """Oldest first, each with whether it is active."""
    with servers.database.dispatcher() as connection:
        return _stored(connection)


def offers(servers: Servers) -> Offers:
    cards = {(task, name): Card.read(folder) for task in _TASKS for name, folder in shipped(task).items()}
    cards |= {(card.task, card.name): card for card, active in stored_models(servers) if active}
    networks = [
        Offer(name=name, task=task, label=card.label, calibrated=card.refinement == "calibrated", licence=card.licence)
        for (task, name), card in cards.items()
    ]
    plain = [
        Offer(name=n, task="segmentation", label=n, calibrated=False, licence="No weights") for n in WITHOUT_WEIGHTS
    ]
    return Offers(models=networks + plain)


def active_versions(servers: Servers) -> dict[str, str]:
    """What a job records for each stored model's name. A built-in one's name stands for itself."""
    with servers.database.dispatcher() as connection:
        rows = connection.execute(select(models.c.name, models.c.sha256).where(models.c.active))
        return {name: f"{name}:{sha256}" for name, sha256 in rows}


@lru_cache(maxsize=16)
def pipeline_for(servers: Servers, method: str, classifier: str | None) -> Pipeline:
    return Pipeline(_place(servers, method, "segmentation"), _place(servers, classifier or DEFAULT, "classification"))


def _place(servers: Servers, version: str, task: Task) -> str | Path:
    name, _, sha256 = version.partition(":")
    if not sha256:
        return shipped(task).get(name, name)
    folder = folders.home() / "fetched" / f"{name}-{sha256}"
    if not folder.is_dir():
        try:
            _fetch(servers, name, sha256, folder)
        except CutisError as error:
            raise UnavailableError(f"The model {name} cannot be fetched: {error}") from error
    return folder


def _fetch(servers: Servers, name: str, sha256: str, folder: Path) -> None:
    with servers.database.dispatcher() as connection:
        card = connection.execute(select(models.c.card).filter_by(name=name, sha256=sha256)).scalar_one()
    folder.parent.mkdir(parents=True, exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        (unfinished / CARD_FILE).write_text(card, encoding="utf-8")
        for file in set(FILES) - {CARD_FILE}:
            with (unfinished / file).open("wb") as copy:
                copy.writelines(servers.objects.stream(model_key(sha256, file)))
        Model.read(unfinished).check()
        unfinished.rename(folder)
    except OSError as error:
        if not folder.is_dir():  # Otherwise another process was quicker.
            raise UnavailableError(str(error)) from error
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _stored(connection: Connection) -> list[tuple[Card, bool]]:
    rows = connection.execute(select(models.c.card, models.c.active).order_by(models.c.created_at))
    return [(Card.model_validate_json(card), active) for card, active in rows]
