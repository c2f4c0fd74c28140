"""Commands that make, score and describe models."""

import importlib.util
import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from cutis.cli.options import Jobs, Method, progress_bar
from cutis.errors import CutisError


def train(
    recipe: Literal["segmenter", "classifier"],
    data: Annotated[Path, typer.Option(exists=True, file_okay=False, help="Holds train/, validation/ and labels.csv.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="The model's folder. A run resumes from its checkpoint.")],
    source: Annotated[str, typer.Option(help="The data's name and credit, for the card.")] = "Not stated",
    licence: Annotated[str, typer.Option(help="The terms that follow from the data's, for the card.")] = "Not stated",
    steps: Annotated[int | None, typer.Option(min=1, help="In place of the recipe's.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    pretrained: Annotated[bool, typer.Option(help="Start from ImageNet weights, fetched from huggingface.co.")] = True,
) -> None:
    """Train, export and calibrate a model."""
    if not all(map(importlib.util.find_spec, ("torch", "timm", "onnxscript"))):
        raise CutisError('Training needs the train extra: in a checkout, pip install ".[train]".')
    from cutis.training.loop import Step
    from cutis.training.recipes import RECIPES
    from cutis.training.run import train as run_training

    changes = {"steps": steps or RECIPES[recipe].steps, "seed": seed, "pretrained": pretrained}
    settings = RECIPES[recipe].model_copy(update=changes)
    with progress_bar("Training") as progress:

        def report(step: Step) -> None:
            progress(step.number, settings.steps)
            if step.validation_score is not None:
                typer.echo(f"step {step.number}: loss {step.loss:.3f}, held-out score {step.validation_score:.4f}")

        card = run_training(recipe, settings, data, out, source=source, licence=licence, report=report)
    typer.echo(f"Wrote {card.label} to {out}.")


def evaluate(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds images/ and masks/.")],
    method: Method = "default",
    classify: Annotated[bool, typer.Option("--classify", help="Score the classifier instead, by labels.csv.")] = False,
    classifier: Annotated[Path | None, typer.Option(help="With --classify, a folder from cutis train.")] = None,
    out: Annotated[Path | None, typer.Option(file_okay=False, help="Write scores.json and images.csv here.")] = None,
    record: Annotated[str | None, typer.Option(help="Write the scores into the model's card under this name.")] = None,
    jobs: Jobs = None,
) -> None:
    """Score a model on images with reference masks, through the same path as cutis analyze."""
    from cutis.batch.steps import Steps
    from cutis.evaluation import scoring
    from cutis.evaluation.datasets import read_examples
    from cutis.evaluation.score_tables import image_table, score_lines
    from cutis.models.card import Card
    from cutis.pipeline import CLASSIFIER, Pipeline

    pipeline = Pipeline(method, classifier or CLASSIFIER)
    with progress_bar("Scoring") as progress:
        scored = scoring.score_examples(Steps(pipeline, classify), read_examples(data), jobs, progress)
    scores = scoring.classification_scores(scored) if classify else scoring.segmentation_scores(scored)
    typer.echo("\n".join(score_lines(scores)))
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "scores.json").write_text(json.dumps(scores, indent=1), encoding="utf-8")
        (out / "images.csv").write_bytes(image_table(scored, classify))
    if record:
        folder = pipeline.classifier_folder if classify else pipeline.segmenter_folder
        card = Card.read(folder)
        card.scores[record] = scores
        card.write(folder)


def models() -> None:
    """Show the shipped models' cards: data, licence, limits and scores."""
    from cutis.evaluation.score_tables import score_lines
    from cutis.pipeline import Pipeline

    pipeline = Pipeline()
    for card in (pipeline.card, pipeline.classifier_card):
        typer.echo(f"{card.label}\n  Data: {card.data}\n  Licence: {card.licence}")
        for limit in card.limits:
            typer.echo(f"  Limit: {limit}")
        for name, scores in card.scores.items():
            typer.echo("\n    ".join([f"  {name}", *score_lines(scores)]))
