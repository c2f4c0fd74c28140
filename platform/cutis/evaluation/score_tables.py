"""Scores as text, and as a table of images."""

from collections.abc import Iterable, Iterator
from typing import Any

from cutis.exports.table import csv_chunks
from cutis.segmentation.overlap import SCORES


def score_lines(scores: dict[str, Any]) -> Iterator[str]:
    yield from (_named(name, value) for name, value in scores.items() if name not in ("by", "areas", "confusion"))
    for kind, groups in scores["by"].items():
        for group, figures in groups.items():
            yield f"{kind} {group}: {', '.join(_named(name, value) for name, value in figures.items())}"


def _named(name: str, value: Any) -> str:
    return f"{name.replace('_', ' ')} {figure(value)}"


def figure(value: float | dict[str, float | None] | None) -> str:
    """With its 95% interval, if it has one."""
    if isinstance(value, dict):
        middle, low, high = (figure(value[key]) for key in ("value", "low", "high"))
        return middle if value["value"] is None else f"{middle} ({low} to {high})"
    return "undefined" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.3f}"


def image_table(rows: Iterable[dict[str, Any]], classes: tuple[str, ...] | None) -> bytes:
    scores = [f"p_{name}" for name in classes] if classes else [*SCORES, "confidence"]
    return b"".join(csv_chunks(["method", "file", "diagnosis", *scores, "status", "reason"], rows))
