"""Scores methods or a classifier on a data set, and writes the report."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from cutis.batch.steps import Steps
from cutis.errors import CutisError
from cutis.evaluation import summaries
from cutis.evaluation.datasets import Example, read_examples
from cutis.evaluation.examples import exhibit, telling
from cutis.evaluation.score_report import classification_report, segmentation_report
from cutis.evaluation.score_tables import image_table
from cutis.evaluation.scoring import score_examples
from cutis.evaluation.summaries import Scores
from cutis.pipeline import Pipeline


@dataclass(frozen=True)
class Evaluation:
    data: Path
    split: str | None = None
    out: Path | None = None
    jobs: int | None = None
    progress: Callable[[int, int], None] = lambda done, total: None

    def of_methods(self, methods: Sequence[str]) -> tuple[dict[str, Scores], list[Scores]]:
        """Each method's scores, and the paired tests between them."""
        pipelines = {name: Pipeline(name) for name in methods}
        examples = self._examples(None)
        runs = [
            score_examples(name, Steps(pipeline, keep_outputs=True), examples, self.jobs, self.progress)
            for name, pipeline in pipelines.items()
        ]
        scores = {run.name: summaries.segmentation_scores(run) for run in runs}
        comparisons = [one for pair in combinations(runs, 2) for one in summaries.compare_runs(*pair)]
        if self.out:
            exhibits = {
                run.name: [exhibit(pipelines[run.name], examples[at], words) for at, words in telling(run.rows).items()]
                for run in runs
            }
            report = segmentation_report(self._title("Outlines"), runs, scores, comparisons, exhibits)
            table = image_table((row for run in runs for row in run.rows), None)
            _write(self.out, {"scores": scores, "comparisons": comparisons}, table, report)
        return scores, comparisons

    def of_classifier(self, name: str) -> Scores:
        pipeline = Pipeline(classifier=name)
        classes = pipeline.classifier.card.classes
        run = score_examples(name, Steps(pipeline, classify=True), self._examples(classes), self.jobs, self.progress)
        scores = summaries.classification_scores(run, classes)
        if self.out:
            report = classification_report(self._title(pipeline.classifier.card.label), run, scores, classes)
            _write(self.out, {"scores": {name: scores}}, image_table(run.rows, classes), report)
        return scores

    def _examples(self, classes: tuple[str, ...] | None) -> list[Example]:
        if not (found := [one for one in read_examples(self.data, classes) if self.split in (None, one.split)]):
            raise CutisError(f"{self.data} has no {self.split} split.")
        if len({one.split for one in found} - {None}) > 1:
            raise CutisError(f"{self.data} holds several splits, which must not be scored together. Choose a --split.")
        return found

    def _title(self, subject: str) -> str:
        return f"{subject} on {'/'.join(self.data.resolve().parts[-2:])}{f', {self.split}' if self.split else ''}"


def _write(out: Path, figures: Scores, table: bytes, report: str) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "scores.json").write_text(json.dumps(figures, indent=1), encoding="utf-8")
    (out / "images.csv").write_bytes(table)
    (out / "report.html").write_text(report, encoding="utf-8")
