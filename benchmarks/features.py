"""Do the features hold still when the camera moves, and do they tell melanomas from nevi?

python -m benchmarks.features [DATA]
"""

import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from benchmarks.lesions import DEFAULT_DATA, load, measured
from cutis.arrays import Pixels
from cutis.evaluation.datasets import Example, read_examples
from cutis.evaluation.metrics import auc
from cutis.features.catalogue import FEATURES
from cutis.segmentation.checks import is_cut_off

COUNTS = ("asymmetry_axes", "abrupt_eighths", "colour_count")
SCALE_FREE = [
    name
    for name, feature in FEATURES.items()
    if feature.group != "Size" and name not in (*COUNTS, "axis_angle_deg") and not name.startswith("abrupt")
]


def turned(picture: Pixels, degrees: float = 30) -> Pixels:
    """On a larger canvas with black corners, as an image editor does it."""
    height, width = picture.shape[:2]
    cos, sin = abs(np.cos(np.radians(degrees))), abs(np.sin(np.radians(degrees)))
    size = np.array([width * cos + height * sin, width * sin + height * cos]).round()
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    turn[:, 2] += (size - (width, height)) / 2
    return cv2.warpAffine(picture, turn, size.astype(int).tolist(), flags=cv2.INTER_CUBIC)


MOVES: dict[str, Callable[[Pixels], Pixels]] = {
    "90°": lambda picture: np.rot90(picture).copy(),
    "30°": turned,
    "mirror": lambda picture: picture[:, ::-1].copy(),
    "double": lambda picture: cv2.resize(picture, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC),
}


def column(rows: list[dict[str, float]], name: str) -> np.ndarray:
    return np.array([row.get(name, np.nan) for row in rows])


def steadiness(examples: list[Example]) -> dict[str, dict[str, float]]:
    """By feature and move: the median change over the standard deviation across lesions, or the share unchanged."""
    lesions = [pair for pair in map(load, examples) if not is_cut_off(*pair)]
    before = [measured(*pair) for pair in lesions]
    figures: dict[str, dict[str, float]] = {name: {} for name in (*SCALE_FREE, *COUNTS)}
    for label, move in MOVES.items():
        after = [measured(move(pixels), move(mask.astype(np.uint8) * 255) > 127) for pixels, mask in lesions]
        for name, by_move in figures.items():
            change = abs(column(after, name) - column(before, name))
            spread = np.nanstd(column(before, name))
            by_move[label] = np.mean(change == 0) if name in COUNTS else np.nanmedian(change) / max(spread, 1e-9)
    return figures


def melanoma_against_nevus(examples: list[Example]) -> tuple[list[dict[str, float]], np.ndarray]:
    kinds = {"melanoma": True, "MEL": True, "nevus": False, "NV": False}
    chosen = [example for example in examples if example.labels["diagnosis"] in kinds]
    return [measured(*load(one)) for one in chosen], np.array([kinds[one.labels["diagnosis"]] for one in chosen])


def main(data: Path) -> None:
    sets = {name: read_examples(data / name / "validation") for name in ("isic2017", "ham10000")}
    figures = steadiness(sets["isic2017"])
    cohorts = {name: melanoma_against_nevus(examples) for name, examples in sets.items()}
    print("feature", *(f"AUC {name}" for name in sets), *MOVES, sep=" | ")
    for name in FEATURES:
        aucs = []
        for rows, melanoma in cohorts.values():
            known = ~np.isnan(values := column(rows, name))
            aucs.append(f"{auc(melanoma[known], values[known]):.2f}")
        print(name, *aucs, *(f"{figure:.1%}" for figure in figures.get(name, {}).values()), sep=" | ")
    for name, (rows, melanoma) in cohorts.items():
        for label, chosen in (("nevi", ~melanoma), ("melanomas", melanoma)):
            axes, colours = (column(rows, feature)[chosen] for feature in ("asymmetry_axes", "colour_count"))
            shares = ", ".join(f"{np.mean(axes == count):.0%}" for count in range(3))
            print(
                f"{name}, {chosen.sum()} {label}: 0, 1, 2 asymmetric axes {shares}; {np.nanmean(colours):.2f} colours"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA)
