"""The `cutis` command."""

import signal
import sys

import typer

from cutis.cli import admin, analysis, models, remote, serving, training
from cutis.errors import CutisError

app = typer.Typer(
    help="Cutis outlines and measures skin lesions. It does not diagnose.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(
        serving.up,
        analysis.analyze,
        analysis.demo,
        remote.upload,
        remote.download,
        remote.query,
        remote.export,
        analysis.stats,
    ),
    *(training.train, training.tune, training.evaluate, serving.worker, serving.web),
):
    app.command()(command)
app.add_typer(models.app, name="models")
app.add_typer(admin.app, name="admin")


def main() -> None:
    # Leave as on Ctrl-C, so that worker processes end and unpacked images are deleted.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="cutis")
    except CutisError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror}: {error.filename}" if error.filename else f"Error: {error}")
