"""A run's figures with their intervals, and paired tests between two runs."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from cutis.concerns import Status
from cutis.errors import CutisError
from cutis.evaluation.datasets import class_index
from cutis.evaluation.metrics import auc, balanced_accuracy, calibration_error, with_interval
from cutis.evaluation.scoring import Run
from cutis.segmentation.overlap import FAILED_JACCARD, OVERLAPS

Scores = dict[str, Any]
Rows = list[dict[str, Any]]
_SIZE_BANDS = ((0.05, "under 5% of the image"), (0.25, "5% to 25%"), (np.inf, "over 25%"))
_BY_GROUP = ("jaccard", "sensitivity", "specificity")
_COMPARED = ("jaccard", "dice", "accuracy")


def column(rows: Rows, name: str) -> np.ndarray:
    return np.array([row.get(name) for row in rows], float)


def segmentation_scores(run: Run) -> Scores:
    overlap, confidence = column(run.rows, "jaccard"), column(run.rows, "confidence")
    flagged = np.array([row["status"] != Status.OK for row in run.rows])
    failed = overlap < FAILED_JACCARD
    scores: Scores = {"images": len(overlap), **{name: _mean(column(run.rows, name)) for name in OVERLAPS}}
    if run.pixels.sum(1).all():
        scores["pixel_auc"] = round(float(np.trapezoid(*roc_curve(*run.pixels)[::-1])), 4)
    if np.isfinite(confidence).all():
        scores |= {
            "failure_auc": with_interval(lambda rows: auc(failed[rows], -confidence[rows]), len(overlap)),
            "mean_confidence": _mean(confidence),
            "needs_review": _mean(flagged),
            "failures_flagged": _mean(flagged[failed]),
        }
    groups = _by_group(run.rows, lambda rows: {name: _mean(column(rows, name)) for name in _BY_GROUP})
    return scores | {"areas": area_agreement(run.rows), "by": groups}


def roc_curve(negatives: np.ndarray, positives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from counts in rising order of score."""
    false, true = (np.append(0, counts[::-1].cumsum()) / counts.sum() for counts in (negatives, positives))
    return false, true


def area_agreement(rows: Rows) -> dict[str, float]:
    """Bland and Altman's bias and 95% limits, and the regression of the outline's area on the reference's."""
    ours, theirs = column(rows, "outline_area_px"), column(rows, "reference_area_px")
    if not (np.ptp(ours) and np.ptp(theirs)):
        return {}
    bias, reach, line = np.mean(ours - theirs), 1.96 * np.std(ours - theirs, ddof=1), stats.linregress(theirs, ours)
    found = {"bias_px": bias, "low_px": bias - reach, "high_px": bias + reach}
    found |= {"slope": line.slope, "intercept_px": line.intercept, "r": line.rvalue}
    return {name: round(float(value), 4) for name, value in found.items()}


def compare_runs(first: Run, second: Run) -> list[Scores]:
    """On the images that both have. A p-value is None where the differences are too few, or all the same."""
    others = {row["file"]: row for row in second.rows}
    if not (shared := [row for row in first.rows if row["file"] in others]):
        return []
    comparisons = []
    for name in _COMPARED:
        gaps = column(shared, name) - column([others[row["file"]] for row in shared], name)
        found: Scores = {"first": first.name, "second": second.name, "score": name, "images": len(shared)}
        found |= {"difference": float(gaps.mean())} | dict.fromkeys(("low", "high", "shapiro_p", "t_p", "wilcoxon_p"))
        if len(gaps) > 2 and np.ptp(gaps):
            paired = stats.ttest_1samp(gaps, 0)
            low, high = map(float, paired.confidence_interval())
            # SciPy warns that Shapiro and Wilk's p is approximate beyond 5,000 values.
            with warnings.catch_warnings(action="ignore"):
                tests = {"shapiro_p": stats.shapiro(gaps), "t_p": paired, "wilcoxon_p": stats.wilcoxon(gaps)}
            found |= {"low": low, "high": high} | {key: float(test.pvalue) for key, test in tests.items()}
        comparisons.append(found)
    return comparisons


def classified(run: Run, classes: tuple[str, ...]) -> tuple[Rows, np.ndarray, np.ndarray]:
    """The rows, true classes and probabilities. The pipeline declines images in which it finds no lesion."""
    kept = [row for row in run.rows if f"p_{classes[0]}" in row]
    if not kept:
        raise CutisError("None of the images was classified.")
    truth = np.array([class_index({key: row[key] or "" for key in ("dx", "diagnosis")}, classes) for row in kept])
    return kept, truth, np.column_stack([column(kept, f"p_{name}") for name in classes])


def classification_scores(run: Run, classes: tuple[str, ...]) -> Scores:
    kept, truth, probabilities = classified(run, classes)
    predicted, melanoma = probabilities.argmax(1), classes.index("mel")
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (truth, predicted), 1)
    marked = [row | {"right": right} for row, right in zip(kept, truth == predicted, strict=True)]

    def of_class(index: int) -> Scores:
        hits, said, present = confusion[index, index], confusion[:, index].sum(), confusion[index].sum()
        shares = {"precision": (hits, said), "recall": (hits, present), "f1": (2 * hits, said + present)}
        return {
            "images": int(present),
            **{name: round(float(part / whole), 4) if whole else None for name, (part, whole) in shares.items()},
            "auc": with_interval(lambda rows: auc(truth[rows] == index, probabilities[rows, index]), len(kept)),
        }

    by_class = {name: of_class(index) for index, name in enumerate(classes)}
    return {
        "images": len(kept),
        "not_classified": len(run.rows) - len(kept),
        "balanced_accuracy": with_interval(lambda rows: balanced_accuracy(truth[rows], predicted[rows]), len(kept)),
        "accuracy": _mean(truth == predicted),
        "melanoma_auc": by_class[classes[melanoma]]["auc"],
        "calibration_error": with_interval(
            lambda rows: calibration_error(truth[rows], probabilities[rows]), len(kept), is_distance=True
        ),
        "confusion": confusion.tolist(),
        "by": {"class": by_class} | _by_group(marked, lambda rows: {"accuracy": _mean(column(rows, "right"))}),
    }


def _mean(values: ArrayLike) -> dict[str, float | None]:
    known = np.asarray(values, float)
    known = known[np.isfinite(known)]
    return with_interval(lambda rows: float(known[rows].mean()) if len(rows) else np.nan, len(known))


def _in_order(group: str) -> tuple[float, str]:
    return next((limit for limit, words in _SIZE_BANDS if words == group), 0), group


def _by_group(rows: Rows, score: Callable[[Rows], Scores]) -> Scores:
    members: defaultdict[str, defaultdict[str, Rows]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        area = row.get("reference_area_px", row.get("area_px")) or 0
        size = next(words for limit, words in _SIZE_BANDS if area / row["width_px"] / row["height_px"] < limit)
        for kind, group in (("diagnosis", row.get("diagnosis")), ("lesion size", size), ("source", row.get("clinic"))):
            if group:
                members[kind][group].append(row)
    return {
        kind: {group: {"images": len(groups[group]), **score(groups[group])} for group in sorted(groups, key=_in_order)}
        for kind, groups in members.items()
    }
