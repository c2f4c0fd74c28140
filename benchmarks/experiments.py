"""The papers' experiments, cut down for a CPU. Each prints a table of docs/papers.md, and resumes from FOLDER.

python -m benchmarks.experiments ablation|resolution|augmentation|balancing|search|clusters|level-set FOLDER [DATA]
"""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.lesions import DEFAULT_DATA
from cutis import pipeline
from cutis.arrays import Mask, Pixels
from cutis.enhancement.fusion import chroma_fusion
from cutis.evaluation.datasets import class_index, read_examples
from cutis.evaluation.metrics import balanced_accuracy
from cutis.grids import WORKING_SIDE, fit, from_network, resize_mask, size_of
from cutis.segmentation.classical import hk_ls
from cutis.segmentation.level_set import evolve_plainly
from cutis.segmentation.methods import probabilities
from cutis.segmentation.overlap import jaccard
from cutis.segmentation.refinement import REFINEMENTS
from cutis.training import loop
from cutis.training.colony import PAPER_SPACE, Choice, Colony
from cutis.training.cookbook import ANT_IMAGES, ant_recipe, find_recipe
from cutis.training.objectives import Sample
from cutis.training.recipes import Recipe
from cutis.training.run import Data
from cutis.training.tuning import Trial, write_samples

_REPLAYS = 300


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


class Experiments:
    def __init__(self, folder: Path, data: Path) -> None:
        self.folder, self.isic, self.ham = folder, data / "isic2017", data / "ham10000"
        folder.mkdir(parents=True, exist_ok=True)

    def ablation(self) -> None:
        for enhanced in (False, True):
            recipe = find_recipe("hybrid", reduced=True).changed(enhanced=enhanced)
            self._outlines(f"enhanced-{enhanced}", recipe, 400, ("none", "hysteresis"))

    def resolution(self) -> None:
        for side in (32, 64, 128):
            self._outlines(f"side-{side}", ant_recipe(reduced=True).changed(input_size=(side, side)), 1200)

    def augmentation(self) -> None:
        for kinds in ((), ("rotate",), ("scale",), ("mirror",), ("rotate", "scale", "mirror")):
            recipe = ant_recipe(reduced=True).changed(augmentation=dict.fromkeys(kinds, 0.5))
            self._outlines("-".join(("with", *kinds)), recipe, 1400)

    def balancing(self) -> None:
        paper = find_recipe("resnet50-3", reduced=True).changed(input_size=(64, 64))
        for sampling, augmented in product(("natural", "oversampled"), (False, True)):
            recipe = paper.changed(sampling=sampling, augmentation=paper.augmentation if augmented else {})
            samples, evidence, minutes = self._trained(f"{sampling}-{augmented}", recipe, 220, self.ham)
            truth = np.array([class_index(sample.labels, recipe.classes) for sample in samples])
            predicted = evidence.mean((2, 3)).argmax(1)
            recalls = (np.mean(predicted[truth == index] == index) for index in range(len(recipe.classes)))
            row(
                sampling, augmented, np.mean(truth == predicted), balanced_accuracy(truth, predicted), *recalls, minutes
            )

    def search(self) -> None:
        """One search proves little. So every path is trained once, and both searches are replayed on the results."""
        trial = Trial(ant_recipe(reduced=True), self.folder / "samples", ANT_IMAGES[True])
        write_samples(trial.recipe, Data(self.isic), trial.samples)
        known = self.folder / "paths.json"
        table = json.loads(known.read_text()) if known.exists() else {}
        for values in product(*PAPER_SPACE.values()):
            if str(choice := dict(zip(PAPER_SPACE, values, strict=True))) not in table:
                began = time.process_time()
                table[str(choice)] = trial(choice), time.process_time() - began
                known.write_text(json.dumps(table))

        def fitness(choice: Choice) -> float:
            return table[str(choice)][0]

        best = max(table, key=table.get)
        row("best path", best, table[best][0], "seconds an ant", np.mean([cost for _, cost in table.values()]))
        with ThreadPoolExecutor(1) as executor:
            for guided in (True, False):
                colonies = (Colony(PAPER_SPACE, guided=guided, seed=seed) for seed in range(_REPLAYS))
                found = np.array([colony.search(fitness, executor)[0].fitness for colony in colonies])
                error = found.std() / np.sqrt(_REPLAYS)
                row("colony" if guided else "random", found.mean(), error, np.mean(found == table[best][0]))

    def clusters(self) -> None:
        sets = self._validation(self.isic, 1), self._validation(self.ham, 7)
        variants = {str(pair): partial(hk_ls, branches=pair) for pair in ((2, 2), (2, 3), (3, 2), (3, 3), (4, 3))}
        for name, method in (variants | {"a/b only": partial(hk_ls, fusion=chroma_fusion)}).items():
            row(name, *(figure for cases in sets for figure in _scored(method, cases)))

    def level_set(self) -> None:
        cases = self._validation(self.isic, 1)
        fast, plain = _scored(hk_ls, cases), _scored(partial(hk_ls, solver=evolve_plainly), cases)
        row("hk-ls", *fast, "plain", *plain, "times faster", plain[1] / fast[1])

    def _trained(self, name: str, recipe: Recipe, steps: int, data: Path) -> tuple[list[Sample], np.ndarray, str]:
        """The test images, the network's outputs for them, and what it cost."""
        recipe = recipe.changed(steps=steps, check_every=steps, patience=None)
        training, validation, _ = Data(data).split(recipe)
        test = read_examples(data / "test", None if recipe.task == "segmentation" else recipe.classes)
        seen, watched, unseen = (
            [Sample.load(one, recipe) for one in part] for part in (training, validation[:8], test)
        )
        network, checks = loop.fit(recipe, seen, watched, self.folder / f"{name}.pt", lambda *_: None)
        return unseen, loop.predict(network.eval(), unseen).numpy(), f"{checks[-1].cpu_seconds / 60:.1f} minutes"

    def _outlines(self, name: str, recipe: Recipe, steps: int, refinements: tuple[str, ...] = ("none",)) -> None:
        _, maps, minutes = self._trained(name, recipe, steps, self.isic)
        references = [one.read_mask(one.read_photo().size) for one in read_examples(self.isic / "test")]
        for refinement in refinements:
            overlaps = []
            for logits, reference in zip(maps, references, strict=True):
                mask = REFINEMENTS[refinement](
                    probabilities(from_network(logits, fit(size_of(reference), WORKING_SIDE)))
                )
                overlaps.append(jaccard(resize_mask(mask, size_of(reference)), reference))
            row(name, refinement, np.mean(overlaps), minutes)

    def _validation(self, data: Path, stride: int) -> list[tuple[Pixels, Mask]]:
        cases = []
        for example in read_examples(data / "validation")[::stride]:
            prepared = pipeline.prepare(example.read_photo())
            cases.append((prepared.working, resize_mask(example.read_mask(prepared.size), size_of(prepared.working))))
        return cases


def _scored(method: Callable[[Pixels], Mask], cases: list[tuple[Pixels, Mask]]) -> tuple[float, float]:
    """The mean Jaccard, and CPU milliseconds an image."""
    began = time.process_time()
    overlap = np.mean([jaccard(method(pixels), reference) for pixels, reference in cases])
    return float(overlap), 1000 * (time.process_time() - began) / len(cases)


if __name__ == "__main__":
    experiments = Experiments(Path(sys.argv[2]), Path(sys.argv[3]) if sys.argv[3:] else DEFAULT_DATA)
    getattr(experiments, sys.argv[1].replace("-", "_"))()
