"""Scores as text for a terminal, and as a table of images."""

from collections.abc import Iterator

from cutis.evaluation.scoring import Scored, Scores
from cutis.exports.table import csv_chunks
from cutis.models.classes import PROBABILITY_COLUMNS


def score_lines(scores: Scores) -> Iterator[str]:
    yield from (_figure(name, value) for name, value in scores.items() if name != "by")
    for kind, groups in scores["by"].items():
        for group, figures in groups.items():
            yield f"{kind} {group}: {', '.join(_figure(name, value) for name, value in figures.items())}"


def _figure(name: str, value: int | dict[str, float | None] | None) -> str:
    label = name.replace("_", " ")
    if isinstance(value, int):
        return f"{label} {value}"
    if not value or value["value"] is None:
        return f"{label} undefined"
    return f"{label} {value['value']:.3f} (95% {value['low']:.3f} to {value['high']:.3f})"


def image_table(scored: list[Scored], classified: bool) -> bytes:
    columns = ["file", "jaccard", "confidence", "status", "reason", *(PROBABILITY_COLUMNS if classified else ())]
    rows = ({"file": row.example.image.name, "jaccard": round(row.jaccard, 4), **row.cells} for row in scored)
    return b"".join(csv_chunks(columns, rows))
