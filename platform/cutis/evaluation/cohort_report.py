"""A comparison of groups as HTML, with box plots and significance brackets."""

import textwrap
from collections.abc import Collection

from matplotlib.figure import Figure

from cutis.evaluation.cohort_figures import FeatureTests
from cutis.evaluation.cohorts import Cohorts, Samples
from cutis.evaluation.rendering import png_of, templates
from cutis.features.catalogue import FEATURES

_LEVELS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))
_MOST_BRACKETS = 15
_INK = "#1d4e6b"


def report_html(cohorts: Cohorts, detailed: Collection[str] | None = None, whole_page: bool = True) -> str:
    """`detailed` limits which features get a plot and their pairs."""
    plots = {
        tests.feature: box_plot(tests, cohorts.samples[tests.feature])
        for tests in cohorts.report.features
        if detailed is None or tests.feature in detailed
    }
    template = templates.get_template("page.html" if whole_page else "cohorts.html")
    return template.render(
        body="cohorts.html",
        title=f"Measurements by {cohorts.report.group_by}",
        report=cohorts.report,
        plots=plots,
        features=FEATURES,
    )


def box_plot(tests: FeatureTests, samples: Samples) -> bytes:
    feature = FEATURES[tests.feature]
    figure = Figure(figsize=(max(5.5, 0.9 * len(samples) + 1.5), 4.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.boxplot(
        list(samples.values()),
        tick_labels=[f"{textwrap.fill(group[:40], 14)}\nn = {len(values):,}" for group, values in samples.items()],
        patch_artist=True,
        showfliers=False,
        boxprops={"facecolor": "#d7e8f1", "edgecolor": _INK},
        medianprops={"color": _INK, "linewidth": 2},
    )
    axes.set_ylabel(f"{feature.label} ({feature.unit})" if feature.unit else feature.label)
    axes.spines[["top", "right"]].set_visible(False)

    place = {group: index for index, group in enumerate(samples, 1)}
    significant = sorted((pair for pair in tests.pairs if pair.p_holm < _LEVELS[-1][0]), key=lambda pair: pair.p_holm)
    bottom, top = axes.get_ylim()
    step = (top - bottom) * 0.075
    shown = sorted(significant[:_MOST_BRACKETS], key=lambda pair: place[pair.second] - place[pair.first])
    for level, pair in enumerate(shown):
        left, right, height = place[pair.first], place[pair.second], top + step * level
        axes.plot(
            [left, left, right, right], [height - step / 4, height, height, height - step / 4], color="#444", lw=0.8
        )
        stars = next(stars for limit, stars in _LEVELS if pair.p_holm < limit)
        axes.text(
            (left + right) / 2,
            height,
            stars,
            ha="center",
            va="center_baseline",
            fontsize=9,
            bbox={"fc": "w", "ec": "none", "pad": 0},
        )
    return png_of(figure)
