"""A run's learning curves, as a table and a picture."""

from pathlib import Path

from matplotlib.figure import Figure

from cutis.exports.table import csv_chunks
from cutis.models.design import Task
from cutis.training.loop import Check


def write_curves(checks: list[Check], task: Task, out: Path) -> None:
    (out / "curves.csv").write_bytes(b"".join(csv_chunks(list(Check.model_fields), map(dict, checks))))
    figure = Figure(figsize=(8, 3), layout="constrained")
    score = "Held-out Jaccard" if task == "segmentation" else "Held-out balanced accuracy"
    for axes, field, label in zip(figure.subplots(1, 2), ("loss", "score"), ("Training loss", score), strict=True):
        axes.plot([check.step for check in checks], [getattr(check, field) for check in checks], marker=".")
        axes.set(xlabel="Step", ylabel=label)
    figure.savefig(out / "curves.png")
