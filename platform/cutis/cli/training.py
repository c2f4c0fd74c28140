"""Commands that make and score models."""

import importlib.util
import json
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cutis.cli.options import Classifier, Jobs, progress_bar
from cutis.cores import share_cores_among
from cutis.errors import CutisError

DataSet = Annotated[Path, typer.Option(exists=True, help="A folder or zip of images with masks or labels.")]
Reduced = Annotated[bool, typer.Option("--reduced", help="A paper's recipe, cut down to run on a CPU.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting, such as batch_size=8.")
]
Seed = Annotated[int, typer.Option(min=0)]


def require_training() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "timm", "onnxscript"))):
        raise CutisError('Training needs the train extra: in a checkout, pip install ".[train]".')


def _changes(settings: list[str] | None) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for name, _, text in (setting.partition("=") for setting in settings or ()):
        changes[name] = text
        with suppress(ValueError):
            changes[name] = json.loads(text)
    return changes


def train(
    recipe: Annotated[
        str,
        typer.Argument(
            help="segmenter, classifier, hybrid, deeplabv3plus, resunet, ensemble, ensemble-classifier, "
            "ensemble-classifier-3, or a member of an ensemble."
        ),
    ],
    data: DataSet,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="A run resumes here. [default: CUTIS_HOME/models/RECIPE]")
    ] = None,
    source: Annotated[str, typer.Option(help="The data's name and credit, for the card.")] = "Not stated",
    licence: Annotated[str, typer.Option(help="The terms that follow from the data's, for the card.")] = "Not stated",
    reduced: Reduced = False,
    steps: Annotated[int | None, typer.Option(min=1, help="In place of the recipe's.")] = None,
    seed: Seed = 0,
    pretrained: Annotated[bool, typer.Option(help="Start from ImageNet weights, fetched from huggingface.co.")] = True,
    settings: Settings = None,
) -> None:
    """Train a model, and export it with its card and learning curves."""
    require_training()
    from cutis.models.library import folder_for
    from cutis.training import run
    from cutis.training.cookbook import ENSEMBLES, find_recipe
    from cutis.training.loop import Check

    changes = {"seed": seed, "pretrained": pretrained} | ({"steps": steps} if steps else {}) | _changes(settings)
    recipes = {name: find_recipe(name, reduced).changed(**changes) for name in ENSEMBLES.get(recipe, [recipe])}
    folder, given = out or folder_for(recipe), run.Data(data, source, licence)
    with progress_bar("Training") as progress:

        def report(step: int, planned: int, check: Check | None) -> None:
            progress(step, planned)
            if check:
                typer.echo(f"step {step} of {planned}: loss {check.loss:.3f}, held-out score {check.score:.4f}")

        if recipe in ENSEMBLES:
            card = run.train_ensemble(recipe, recipes, given, folder, report)
        else:
            card = run.train(recipe, recipes[recipe], given, folder, report)
    typer.echo(f"Wrote {card.label} to {folder}. {card.budget}")


def tune(
    data: DataSet,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for search.json. A search resumes from it.")],
    ants: Annotated[int, typer.Option(min=1, help="In each round.")] = 4,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    images: Annotated[int | None, typer.Option(min=1, help="How many each ant trains on, repeats included.")] = None,
    search: Literal["colony", "random"] = "colony",
    on_queue: Annotated[bool, typer.Option("--on-queue", help="Run the ants on `cutis worker training`.")] = False,
    jobs: Annotated[int, typer.Option(min=1, help="Ants at once on this machine.")] = 1,
    reduced: Reduced = False,
    seed: Seed = 0,
    settings: Settings = None,
) -> None:
    """Search ResUNet's learning rate, batch size and depth with an ant colony."""
    require_training()
    import multiprocessing
    import tempfile
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

    from cutis.hashes import file_sha256
    from cutis.training.colony import PAPER_SPACE, Ant, Colony
    from cutis.training.cookbook import ANT_IMAGES, ant_recipe
    from cutis.training.run import Data
    from cutis.training.tuning import Trial, write_samples

    def report(ant: Ant) -> None:
        typer.echo(f"round {ant.round}: fitness {ant.fitness:.4f} with {ant.choice}")

    recipe = ant_recipe(reduced).changed(**{"seed": seed} | _changes(settings))
    colony = Colony(PAPER_SPACE, ants, rounds, guided=search == "colony", seed=seed)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(recipe, Path(scratch, "samples"), images or ANT_IMAGES[reduced])
        trial.recipe_for({"depth": max(PAPER_SPACE["depth"])})  # An input too small for it is refused now.
        write_samples(recipe, Data(data), trial.samples)
        context = f"{trial.images} {recipe} {file_sha256(trial.samples)}"
        if on_queue:
            from cutis.services.access import Servers
            from cutis.services.tuning import on_training_queue

            with ThreadPoolExecutor(ants) as threads, on_training_queue(Servers.load(), trial) as remote:
                best, *_ = colony.search(remote, threads, out / "search.json", context, report)
        else:
            share_cores_among(jobs)
            with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as processes:
                best, *_ = colony.search(trial, processes, out / "search.json", context, report)
    size = {"width": recipe.width, "input_size": "[{},{}]".format(*recipe.input_size)} if reduced else {}
    changes = [*(f"{name}={value}" for name, value in (size | best.choice).items()), *(settings or ())]
    chosen = shlex.join([str(data), *["--reduced"] * reduced, *(f"--set={change}" for change in changes)])
    typer.echo(f"The best fitness is {best.fitness:.4f}. Train it with:\n  cutis train resunet --data {chosen}")


def evaluate(
    data: Annotated[Path, typer.Argument(exists=True, help="A folder or zip of images with masks or labels.")],
    method: Annotated[list[str] | None, typer.Option(help="A name or a folder. Repeat it to compare methods.")] = None,
    classify: Annotated[bool, typer.Option("--classify", help="Score the classifier instead.")] = False,
    classifier: Classifier = None,
    split: Literal["train", "validation", "test"] | None = None,
    out: Annotated[Path | None, typer.Option(file_okay=False, help="For report.html, images.csv, scores.json.")] = None,
    record: Annotated[str | None, typer.Option(help="Write the scores into the model's card under this name.")] = None,
    jobs: Jobs = None,
) -> None:
    """Score methods against reference masks, or a classifier against labels, through the path of cutis analyze."""
    from cutis.evaluation.evaluate import Evaluation
    from cutis.evaluation.score_tables import figure, score_lines
    from cutis.models.library import DEFAULT, WITHOUT_WEIGHTS, find_model

    classifier = classifier or (DEFAULT if classify else None)
    with progress_bar("Scoring") as progress:
        evaluation = Evaluation(data, split, out, jobs, progress)
        if classifier:
            scores, comparisons = {classifier: evaluation.of_classifier(classifier)}, list[dict[str, Any]]()
        else:
            scores, comparisons = evaluation.of_methods(method or [DEFAULT])
    for name, found in scores.items():
        typer.echo("\n  ".join([name, *score_lines(found)]))
        if record and name not in WITHOUT_WEIGHTS:
            model = find_model(name, "classification" if classifier else "segmentation")
            model.card.scores[record] = found
            model.card.write(model.folder)
    for one in comparisons:
        gap = figure(one | {"value": one["difference"]})
        typer.echo(
            f"{one['first']} less {one['second']}, {one['score']}: {gap}, Wilcoxon p {figure(one['wilcoxon_p'])}"
        )
    if out:
        typer.echo(f"See {out / 'report.html'}")
