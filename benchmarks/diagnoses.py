"""The comparison of six diagnoses by ten shape features, on HAM10000 with its experts' masks.

python -m benchmarks.diagnoses [DATA]
"""

import sys
from pathlib import Path

from benchmarks.lesions import DEFAULT_DATA
from cutis.evaluation.cohorts import DEFAULT_FEATURES, compare_groups
from cutis.evaluation.datasets import Example, read_examples
from cutis.features.geometry import Geometry
from cutis.features.lesion import LEAST_AREA
from cutis.features.shape import shape_features
from cutis.grids import WORKING_SIDE, fit, resize_mask, size_of
from cutis.segmentation.outline import largest_part

DIAGNOSES = ("AK", "BCC", "BKL", "MEL", "NV", "SCC")
TEN_FEATURES = DEFAULT_FEATURES[:10]


def row(example: Example) -> dict[str, object]:
    original = example.read_mask(example.read_photo().size)
    mask, _ = largest_part(resize_mask(original, fit(size_of(original), WORKING_SIDE)))
    features = shape_features(Geometry.of(mask), len(original) / len(mask)) if mask.sum() >= LEAST_AREA else {}
    return {**example.labels, **features}


def main(data: Path) -> None:
    examples = [one for split in ("train", "validation", "test") for one in read_examples(data / "ham10000" / split)]
    rows = [row(one) for one in examples if one.labels["diagnosis"] in DIAGNOSES]
    clinics = sorted({one["clinic"] for one in rows})
    parts = {"all": rows} | {clinic: [one for one in rows if one["clinic"] == clinic] for clinic in clinics}
    reports = {name: compare_groups(part, "diagnosis", TEN_FEATURES).report for name, part in parts.items()}
    titles = (f"{name}, n = {one.images}, k = {len(one.features[0].groups)}" for name, one in reports.items())
    print("eta squared (p)", *titles, sep=" | ")
    for tests in zip(*(report.features for report in reports.values()), strict=True):
        print(tests[0].feature, *(f"{one.eta_squared:.3f} ({one.kruskal_p:.0e})" for one in tests), sep=" | ")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA)
