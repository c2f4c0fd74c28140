"""Options and output that several commands share."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

Paths = Annotated[list[Path], typer.Argument(help="Image files, folders or zips.", metavar="PATH...")]
Classifier = Annotated[str | None, typer.Option(help="Another classifier, by name or folder. It implies --classify.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes to use. [default: one for each core]")]
Metadata = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="A CSV, TSV or xlsx sheet with a row for each image.")
]
DateOrder = Annotated[
    Literal["day-first", "month-first"] | None, typer.Option(help="How to read a sheet's dates, such as 01/02/2024.")
]


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """On standard error, and only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    # No refreshing thread: a batch forks its processes while the bar is up.
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False) as bar:
        task = bar.add_task(label, total=None)
        drawn_at = 0.0

        def advance(done: int, total: int) -> None:
            nonlocal drawn_at
            if due := time.monotonic() > drawn_at + 0.1:
                drawn_at = time.monotonic()
            bar.update(task, completed=done, total=total, refresh=due)

        yield advance


def describe(counts: Mapping[str, int]) -> str:
    words = {"ok": "outlined", "needs_review": "to review", "rejected": "rejected", "pending": "pending"}
    total = sum(counts.values())
    parts = [f"{counts[status]:,} {label}" for status, label in words.items() if counts.get(status)]
    return f"{total:,} {'file' if total == 1 else 'files'}: {', '.join(parts) or 'none yet'}."


def note_unmatched(rows: int) -> None:
    if rows:
        typer.echo(f"{rows:,} of the sheet's rows matched no file of this batch.", err=True)
