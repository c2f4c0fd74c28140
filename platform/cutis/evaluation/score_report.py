"""The report of `cutis evaluate`, which the portal also shows for a study with reference masks."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from cutis.evaluation.examples import Exhibit
from cutis.evaluation.rendering import png_of, templates
from cutis.evaluation.scoring import Run
from cutis.evaluation.summaries import Scores, classified, column, roc_curve
from cutis.segmentation.overlap import OVERLAPS


def segmentation_report(
    title: str,
    runs: Sequence[Run],
    scores: Mapping[str, Scores],
    comparisons: list[Scores],
    exhibits: Mapping[str, list[Exhibit]],
    whole_page: bool = True,
) -> str:
    return templates.get_template("page.html" if whole_page else "outlines.html").render(
        body="outlines.html",
        title=title,
        labels=OVERLAPS,
        scores=scores,
        comparisons=comparisons,
        exhibits=exhibits,
        overview=_overview(runs, scores),
        areas={run.name: _areas(run, scores[run.name]["areas"]) for run in runs if scores[run.name]["areas"]},
    )


def classification_report(title: str, run: Run, scores: Scores, classes: tuple[str, ...]) -> str:
    _, truth, probabilities = classified(run, classes)
    plot = Figure(figsize=(5, 4.2), dpi=110, layout="constrained")
    axes = plot.subplots()
    for index, name in enumerate(classes):
        if 0 < np.mean(truth == index) < 1:
            _, levels = np.unique(probabilities[:, index], return_inverse=True)
            counts = (np.bincount(levels, side) for side in (truth != index, truth == index))
            axes.plot(*roc_curve(*counts), label=name)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", title="Each class against the rest")
    axes.legend(loc="lower right")
    page = templates.get_template("page.html")
    return page.render(body="classes.html", title=title, scores=scores, classes=classes, roc=png_of(plot))


def _overview(runs: Sequence[Run], scores: Mapping[str, Scores]) -> bytes:
    plot = Figure(figsize=(9, 3.8), dpi=110, layout="constrained")
    roc, spread = plot.subplots(1, 2)
    for run in runs:
        overlaps = np.sort(column(run.rows, "jaccard"))
        [line] = spread.plot(np.linspace(0, 100, len(overlaps)), overlaps, label=run.name)
        found = scores[run.name]
        roc.plot(1 - found["specificity"]["value"], found["sensitivity"]["value"], "o", color=line.get_color())
        if "pixel_auc" in found:
            roc.plot(*roc_curve(*run.pixels), color=line.get_color())
    roc.set(xlabel="1 − specificity", ylabel="Sensitivity", title="ROC over pixels", xlim=(-0.02, 1), ylim=(0, 1.02))
    spread.set(xlabel="Percentile of images", ylabel="Jaccard", title="Jaccard, image by image", ylim=(0, 1))
    spread.legend(loc="lower right")
    return png_of(plot)


def _areas(run: Run, agreement: Mapping[str, float]) -> bytes:
    ours, theirs = column(run.rows, "outline_area_px"), column(run.rows, "reference_area_px")
    plot = Figure(figsize=(9, 3.6), dpi=110, layout="constrained")
    differences, regression = plot.subplots(1, 2)
    differences.plot((ours + theirs) / 2, ours - theirs, ".", alpha=0.5)
    for name in ("low_px", "bias_px", "high_px"):
        differences.axhline(agreement[name], color="#444", lw=1, ls="-" if name == "bias_px" else "--")
    differences.set(xlabel="Mean of both areas, px²", ylabel="Outline less reference, px²", title="Bland-Altman")
    regression.plot(theirs, ours, ".", alpha=0.5)
    regression.axline((0, agreement["intercept_px"]), slope=agreement["slope"], color="#444", lw=1)
    regression.set(xlabel="Reference's area, px²", ylabel="Outline's area, px²", title="Regression")
    for axes in (differences, regression):
        axes.locator_params(nbins=5)
    return png_of(plot)
