"""`cutis models`: the models on this machine and, if one is set up here, on the platform."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cutis.errors import CutisError

if TYPE_CHECKING:
    from cutis.models.card import Card
    from cutis.services.access import Servers

app = typer.Typer(help="List, add and activate models.")


def _platform() -> "Servers | None":
    from cutis.services.access import Servers

    with suppress(CutisError):
        return Servers.load()
    return None


def _describe(place: str, card: "Card", scores: bool) -> None:
    from cutis.evaluation.score_tables import score_lines

    facts = {"Data": card.data, "Licence": card.licence, "Training": card.budget}
    lines = [f"{name}: {text}" for name, text in facts.items() if text] + [f"Limit: {one}" for one in card.limits]
    lines += ["\n    ".join([name, *score_lines(found)]) for name, found in card.scores.items() if scores]
    typer.echo("\n  ".join([f"{card.label}, for {card.task}; {place}", *lines]))


@app.callback(invoke_without_command=True)
def _by_default(context: typer.Context) -> None:
    if not context.invoked_subcommand:
        list_models(scores=True)


@app.command("list")
def list_models(scores: Annotated[bool, typer.Option("--scores", help="With every recorded score.")] = False) -> None:
    """List the models with their data, licences and limits."""
    from cutis.models import library
    from cutis.models.card import Card
    from cutis.services.models import stored_models

    for name, folder in (*library.shipped("segmentation").items(), *library.shipped("classification").items()):
        _describe(f"shipped as {name}", Card.read(folder), scores)
    for model in library.installed().values():
        _describe(f"in {model.folder}", model.card, scores)
    for card, active in stored_models(servers) if (servers := _platform()) else ():
        _describe(f"on the platform, {'active' if active else 'not active'}", card, scores)
    typer.echo(f"Without weights: {', '.join(library.WITHOUT_WEIGHTS)}.")


@app.command()
def add(
    model: Annotated[str, typer.Argument(help="A folder from cutis train, or the name of one on this machine.")],
    name: Annotated[str | None, typer.Option(help="In place of its recipe's.")] = None,
) -> None:
    """Install a model on this machine, and store it on the platform if that is running."""
    from cutis.models import library
    from cutis.services.models import add_model

    source = library.installed().get(model) or library.Model.read(Path(model))
    installed = library.install(source, name or source.card.name)
    typer.echo(f"{installed.card.label} is in {installed.folder}.")
    if servers := _platform():
        add_model(servers, installed)
        typer.echo(f"It is stored on the platform. To offer it to clinics: cutis models activate {installed.card.name}")
    else:
        typer.echo("No platform is running here, so it was not stored on one.")


@app.command()
def activate(model: Annotated[str, typer.Argument(help="A name, for its newest version, or NAME:HASH.")]) -> None:
    """Offer a stored model to the clinics, in place of any other version with its name."""
    from cutis.services import audit, models
    from cutis.services.access import Servers

    servers = Servers.load()
    card = models.activate(servers, model)
    audit.record_command(servers, f"cutis models activate {card.label}")
    typer.echo(f"{card.label} is active. A clinic's administrator can now choose {card.name} in the settings.")
