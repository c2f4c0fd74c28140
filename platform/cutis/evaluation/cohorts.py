"""Do measurements differ between groups? Shapiro-Wilk, Levene, Kruskal-Wallis, then Dunn's test between pairs."""

import itertools
import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from cutis.concerns import Concern, Status, in_words
from cutis.errors import CutisError
from cutis.evaluation.cohort_figures import CohortReport, FeatureTests, GroupSummary, Pair
from cutis.evaluation.metrics import auc
from cutis.exports.table import CONTENT
from cutis.features.catalogue import FEATURES

Samples = dict[str, NDArray[np.float64]]
"""One feature's values, by group."""

DEFAULT_FEATURES = (
    *("e_factor", "area_perimeter_ratio_px", "smoothness", "area_perimeter_product_px3", "fractal_dimension"),
    *("mean_diameter_px", "equivalent_diameter_px", "axis_ratio", "circularity", "axis_difference_px"),
    *("diameter_mm", "asymmetry", "border_irregularity", "colour_count"),
)
MOST_GROUPS = 20
_LEAST_IN_GROUP = 3


@dataclass(frozen=True)
class Cohorts:
    report: CohortReport
    samples: dict[str, Samples]


def compare_groups(
    rows: Iterable[Mapping[str, object]], group_by: str, features: Sequence[str] = (), all_images: bool = False
) -> Cohorts:
    """`rows` are those of results.csv, with numbers as numbers and None for what is empty."""
    if unknown := [name for name in features if name not in FEATURES]:
        raise CutisError(f"There is no feature {unknown[0]}. docs/features.md lists them.")
    wanted = dict.fromkeys(features or DEFAULT_FEATURES)
    values: dict[str, defaultdict[str, list[float]]] = {name: defaultdict(list) for name in wanted}
    sizes: Counter[str] = Counter()
    tally: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    seen: set[object] = set()
    partial = in_words([Concern.CUT_OFF])
    for row in rows:
        label = row.get(group_by)
        identities = _identities(row, all_images)
        if label in (None, "") or row.get("status") == Status.PENDING or all(row.get(name) is None for name in wanted):
            tally["without a group or without measurements were left out"] += 1
        elif identities & seen:
            tally["were left out as repeats of an image or a lesion, which are not independent"] += 1
        else:
            seen |= identities
            text = f"{label:g}" if isinstance(label, float) else str(label)
            group = spellings.setdefault(text.casefold(), text)
            sizes[group] += 1
            tally["of those compared have outlines that need review"] += row.get("status") == Status.NEEDS_REVIEW
            tally["of those compared are cut off by the frame, so their measurements are partial"] += partial in str(
                row.get("reason")
            )
            for name in wanted:
                if isinstance(value := row.get(name), float | int):
                    values[name][group].append(value)
    if len(sizes) > MOST_GROUPS:
        raise CutisError(f"{group_by} has {len(sizes)} different values. Choose a column with at most {MOST_GROUPS}.")

    large = {
        name: {g: np.array(v) for g, v in sorted(groups.items()) if len(v) >= _LEAST_IN_GROUP}
        for name, groups in values.items()
    }
    samples = {name: groups for name, groups in large.items() if len(groups) > 1 and np.ptp(_pooled(groups)) > 0}
    if not samples:
        raise CutisError(f"By {group_by}, fewer than two groups have {_LEAST_IN_GROUP} measured images that differ.")
    small = [group for group, size in sizes.items() if size < _LEAST_IN_GROUP]
    report = CohortReport(
        group_by=group_by,
        images=sum(size for group, size in sizes.items() if group not in small),
        notes=_notes(tally, small, samples, all_images),
        features=[feature_tests(name, groups) for name, groups in samples.items()],
    )
    return Cohorts(report, samples)


def _identities(row: Mapping[str, object], all_images: bool) -> set[object]:
    """A row that shares any of these with an earlier one is a repeat."""
    found: set[object] = set()
    if file := row.get("duplicate_of") or row.get("file"):
        found.add(row.get(CONTENT) or ("file", row.get("study"), str(file).removeprefix("'")))
    if row.get("lesion") and not all_images:
        found.add(("lesion", *(str(row.get(name) or "").casefold() for name in ("patient", "lesion"))))
    return found


def _notes(tally: Counter[str], small: list[str], samples: Mapping[str, Samples], all_images: bool) -> list[str]:
    notes = [f"{count:,} images {words}." for words, count in tally.items() if count]
    if small:
        notes.append(f"Groups of fewer than {_LEAST_IN_GROUP} were left out: {', '.join(sorted(small))}.")
    if all_images:
        notes.append("Repeat images of a lesion all count, so the p-values are too small.")
    if any(FEATURES[name].unit.startswith("px") for name in samples):
        notes.append(
            "Sizes in pixels depend on the device and its zoom. Where groups were photographed with different devices, "
            "the two are confounded: compare millimetres, or compare within one device."
        )
    return [*notes, "Dunn's p-values are Holm-corrected within each feature, and not across features."]


def effect_sizes(h: float, groups: int, n: int) -> tuple[float, float]:
    """Eta squared and epsilon squared of a Kruskal-Wallis H."""
    return (h - groups + 1) / (n - groups), h / (n - 1)


def feature_tests(feature: str, samples: Samples) -> FeatureTests:
    kruskal = stats.kruskal(*samples.values())
    eta, epsilon = effect_sizes(kruskal.statistic, len(samples), len(_pooled(samples)))
    # SciPy warns of constant groups, which get None here, and of Shapiro-Wilk's p being approximate beyond 5,000.
    with warnings.catch_warnings(action="ignore"):
        levene = stats.levene(*samples.values()).pvalue
        summaries = [
            GroupSummary(
                group=group,
                n=len(values),
                median=float(np.median(values)),
                quartiles=tuple(np.percentile(values, [25, 75])),
                shapiro_p=stats.shapiro(values).pvalue if np.ptp(values) else None,
            )
            for group, values in samples.items()
        ]
    return FeatureTests(
        feature=feature,
        groups=summaries,
        levene_p=levene if math.isfinite(levene) else None,
        kruskal_h=kruskal.statistic,
        kruskal_p=kruskal.pvalue,
        eta_squared=eta,
        epsilon_squared=epsilon,
        pairs=_dunn(samples),
    )


def _dunn(samples: Samples) -> list[Pair]:
    ranks = stats.rankdata(_pooled(samples))
    by_group = dict(zip(samples, np.split(ranks, np.cumsum([len(v) for v in samples.values()])[:-1]), strict=True))
    # The variance of the ranks themselves is Dunn's, with its correction for ties.
    variance = ranks.var(ddof=1)
    names = list(itertools.combinations(samples, 2))
    z = [
        (by_group[a].mean() - by_group[b].mean()) / np.sqrt(variance * (1 / len(samples[a]) + 1 / len(samples[b])))
        for a, b in names
    ]
    p = 2 * stats.norm.sf(np.abs(z))
    order = np.argsort(p)
    holm = np.empty_like(p)
    holm[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return [
        Pair(first=a, second=b, z=z[i], p=p[i], p_holm=holm[i], cliffs_delta=_cliffs_delta(samples[a], samples[b]))
        for i, (a, b) in enumerate(names)
    ]


def _cliffs_delta(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    return 2 * auc(np.arange(len(first) + len(second)) < len(first), np.concatenate([first, second])) - 1


def _pooled(samples: Samples) -> NDArray[np.float64]:
    return np.concatenate(list(samples.values()))
