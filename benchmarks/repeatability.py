"""How much do measurements of an unchanged lesion differ? It gives the limits in cutis/features/change.py.

python -m benchmarks.repeatability [DATA]
"""

import itertools
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks.lesions import DEFAULT_DATA
from cutis.arrays import Pixels
from cutis.concerns import Status
from cutis.evaluation.datasets import read_examples
from cutis.exports.pictures import encode_jpeg
from cutis.features.change import RELATIVE, REPEATABILITY
from cutis.intake.facts import Facts
from cutis.pipeline import Context, Pipeline, Result


def retaken(pixels: Pixels, random: np.random.Generator) -> tuple[Pixels, float]:
    """As if photographed again: turned, moved, zoomed and lit a little differently. Also gives the zoom."""
    height, width = pixels.shape[:2]
    zoom = random.uniform(0.95, 1.2)
    move = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, 15) + random.choice([0, 180]), zoom)
    move[:, 2] += random.normal(0, 0.03 * height, 2)
    moved = cv2.warpAffine(pixels, move, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    light = np.exp(random.normal(0, 0.08) + random.normal(0, 0.03, 3))
    return (moved * light + random.normal(0, 2, moved.shape)).clip(0, 255).astype(np.uint8), zoom


def limit(pairs: list[tuple[Result, Result]], name: str) -> str:
    """The 95th percentile of the difference, over pairs in which neither outline needs review."""
    values = [[one.features.get(name, np.nan) for one in pair] for pair in pairs]
    first, second = np.array(values).T
    if np.isnan(first).all():
        return "–"
    return f"{np.nanpercentile(abs(first - second) / ((first + second) / 2 if name in RELATIVE else 1), 95):.3g}"


def main(data: Path) -> None:
    pipeline, random = Pipeline(), np.random.default_rng(0)
    copies = []
    for example in read_examples(data / "isic2017/validation"):
        pixels = example.read_photo().pixels
        views = [retaken(pixels, random) for _ in range(3)]
        results = [
            pipeline.analyze(encode_jpeg(view), Context(Facts(mm_per_pixel=0.05 / zoom))) for view, zoom in views
        ]
        copies += itertools.combinations(results, 2)

    # HAM10000's repeats are at other, unknown magnifications, so they say nothing about size.
    by_lesion = defaultdict(list)
    for example in read_examples(data / "ham10000/validation"):
        by_lesion[example.labels["lesion"]].append(example.image)
    repeats = [
        (pipeline.analyze(first.read_bytes()), pipeline.analyze(second.read_bytes()))
        for first, second, *_ in (images for images in by_lesion.values() if len(images) > 1)
    ]
    sets = [[pair for pair in pairs if {one.status for one in pair} == {Status.OK}] for pairs in (copies, repeats)]
    print(f"feature | {len(sets[0])} pairs of copies | {len(sets[1])} pairs of repeats | limit in use")
    for name, in_use in REPEATABILITY.items():
        print(name, *(limit(pairs, name) for pairs in sets), in_use, sep=" | ")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA)
