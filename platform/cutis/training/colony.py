"""Paper 3's ant colony search. It knows nothing of networks: an executor runs the ants."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from cutis.errors import CutisError

Choice = dict[str, int | float]
Space = Mapping[str, Sequence[int | float]]
PAPER_SPACE: Space = {"learning_rate": (0.001, 0.01, 0.1), "batch_size": (16, 32, 64), "depth": (3, 5, 7)}
_MOST_DRAWS = 100


class Ant(BaseModel):
    round: int
    choice: Choice
    fitness: float


class _Journal(BaseModel):
    settings: str
    ants: list[Ant] = []


@dataclass(frozen=True)
class Colony:
    space: Space
    ants: int = 4
    rounds: int = 3
    evaporation: float = 0.5
    guided: bool = True
    """Otherwise no pheromone is laid, and it is a random search of the same size."""
    seed: int = 0

    def search(
        self,
        fitness: Callable[[Choice], float],
        executor: Executor,
        journal: Path | None = None,
        context: str = "",
        report: Callable[[Ant], None] = lambda ant: None,
    ) -> list[Ant]:
        """Every ant, best first. Those already in `journal` do not run again; `context` says what they measured."""
        record = _Journal(settings=f"{self} {context}")
        if journal and journal.exists():
            wanted, record = record.settings, _Journal.model_validate_json(journal.read_bytes())
            if record.settings != wanted:
                raise CutisError(f"{journal} belongs to a search with other settings. Choose another --out.")
        pheromone = {name: np.ones(len(options)) for name, options in self.space.items()}
        for number in range(1, self.rounds + 1):
            walked = self._walk(pheromone, [ant.choice for ant in record.ants if ant.round < number], number)
            known = [ant.choice for ant in record.ants]
            running = {executor.submit(fitness, choice): choice for choice in walked if choice not in known}
            for future in as_completed(running):
                record.ants.append(Ant(round=number, choice=running[future], fitness=future.result()))
                if journal:
                    journal.with_suffix(".partial").write_text(record.model_dump_json(indent=1), encoding="utf-8")
                    journal.with_suffix(".partial").replace(journal)
                report(record.ants[-1])
            if self.guided:
                self._lay(pheromone, [ant for choice in walked for ant in record.ants if ant.choice == choice])
        return sorted(record.ants, key=lambda ant: (-ant.fitness, str(ant.choice)))

    def _walk(self, pheromone: dict[str, np.ndarray], tried: list[Choice], number: int) -> list[Choice]:
        """No path is walked twice, since training is seeded and would give the same fitness."""
        random = np.random.default_rng([self.seed, number])
        fresh: list[Choice] = []
        for _ in range(_MOST_DRAWS * self.ants):
            choice = {
                name: options[random.choice(len(options), p=pheromone[name] / pheromone[name].sum())]
                for name, options in self.space.items()
            }
            if choice not in tried + fresh:
                fresh.append(choice)
            if len(fresh) == self.ants:
                break
        return fresh

    def _lay(self, pheromone: dict[str, np.ndarray], ants: list[Ant]) -> None:
        """Equation 3. An ant lays by its place between the round's worst and best, as raw fitnesses differ little."""
        fitnesses = np.array([ant.fitness for ant in ants])
        for name, trail in pheromone.items():
            trail *= 1 - self.evaporation
            for ant in ants:
                share = (ant.fitness - fitnesses.min()) / max(np.ptp(fitnesses), 1e-9)
                trail[list(self.space[name]).index(ant.choice[name])] += share
