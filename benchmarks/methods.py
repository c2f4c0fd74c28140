"""A row of the table in docs/papers.md: one method's scores on both test sets, its size, memory and time by stage.

python -m benchmarks.methods METHOD [DATA]        (a name, or a folder from cutis train)

For a classifier's folder it gives the memory and time; its scores are by `cutis evaluate`.
"""

import resource
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.lesions import DEFAULT_DATA
from cutis import pipeline
from cutis.models.card import Card


def stage_milliseconds(analyser: pipeline.Pipeline, files: list[Path], classify: bool) -> np.ndarray:
    """CPU time for the network's input, for the network, and from its output to the outline or the probabilities."""
    spent = []
    for file in files:
        photo = pipeline.read_photo(file.read_bytes())
        prepared, marks = pipeline.prepare(photo), [time.process_time()]
        inputs = analyser.inputs(photo, prepared, classify)
        marks.append(time.process_time())
        [outputs] = analyser.segment([inputs])
        marks.append(time.process_time())
        analyser.estimate(outputs) if classify else analyser.method.outline(outputs, prepared.working)
        spent.append([end - start for start, end in pairwise([*marks, time.process_time()])])
    return 1000 * np.mean(spent[1:], axis=0)


def main(method: str, data: Path) -> None:
    classify = Path(method).is_dir() and Card.read(Path(method)).task == "classification"
    analyser = pipeline.Pipeline("otsu", method) if classify else pipeline.Pipeline(method)
    stages = stage_milliseconds(analyser, sorted((data / "isic2017/validation/images").iterdir())[::6], classify)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    costs = [megabytes, " + ".join(f"{one:.0f}" for one in stages)]
    if classify:
        print("|", analyser.classifier.card.label, "|", *(f"{cost} |" for cost in costs))
        return

    # Only now, or SciPy and matplotlib would count as the method's memory.
    from cutis.evaluation.evaluate import Evaluation
    from cutis.evaluation.score_tables import figure

    scores = [Evaluation(data / name / "test").of_methods([method])[0][method] for name in ("isic2017", "ham10000")]
    card = analyser.method.model.card if analyser.method.model else None
    size = f"{card.parameters / 1e6:.1f} M" if card and card.parameters else "–"
    cells = [*(figure(one["jaccard"]) for one in scores), size, *costs]
    print("|", analyser.method.label, "|", " | ".join(map(str, cells)), "|", card and card.budget)
    print("two-class mean IoU:", *(figure(one["mean_iou"]) for one in scores))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]) if sys.argv[2:] else DEFAULT_DATA)
