"""The training loop: seeded step by step, so that a resumed run equals an unbroken one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from cutis.errors import CutisError
from cutis.training.augmentation import random_view
from cutis.training.objectives import OBJECTIVES, Sample
from cutis.training.recipes import Recipe

_CHECKPOINT_EVERY = 250
_WARM_UP_SHARE = 0.04
_AVERAGED_SHARE = 0.04


@dataclass(frozen=True)
class Step:
    number: int
    loss: float
    validation_score: float | None
    """Set at checkpoints only."""


def fit(
    recipe: Recipe, training: list[Sample], validation: list[Sample], checkpoint: Path, report: Callable[[Step], None]
) -> nn.Module:
    """Train, or go on from `checkpoint`, and return the running average of the weights, on the CPU."""
    objective = OBJECTIVES[recipe.task]
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(recipe.seed)
    network = objective.network(recipe).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    decay = 1 - 1 / max(1, _AVERAGED_SHARE * recipe.steps)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True).eval()
    optimiser = torch.optim.AdamW(_parameter_groups(network, recipe.weight_decay), fused=True)
    parts = {"network": network, "average": average, "optimiser": optimiser}

    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        if Recipe.model_validate_json(saved["recipe"]) != recipe:
            raise CutisError(f"{checkpoint} belongs to a run with other settings. Choose another --out, or delete it.")
        done = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    weights = np.array(objective.sampling_weights(training), float)
    for number in range(done + 1, recipe.steps + 1):
        random = np.random.default_rng([recipe.seed, number])
        torch.manual_seed(int(random.integers(2**62)))
        samples = [training[i] for i in random.choice(len(training), recipe.batch_size, p=weights / weights.sum())]
        size = recipe.early_size if number <= recipe.early_share * recipe.steps else recipe.input_size
        views = [random_view(sample.pixels, sample.mask, size, recipe.augmentation, random) for sample in samples]
        pixels, masks = (torch.from_numpy(np.stack(arrays)).to(device) for arrays in zip(*views, strict=True))

        for group in optimiser.param_groups:
            group["lr"] = recipe.learning_rate * _one_cycle(number / (recipe.steps + 1))
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = objective.loss(network(pixels)[0], masks, samples)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        average.update_parameters(network)

        score = None
        if number % _CHECKPOINT_EVERY == 0 or number == recipe.steps:
            score = objective.score(_predict(average, validation, device), validation)
            state = {name: part.state_dict() for name, part in parts.items()}
            unfinished = checkpoint.with_suffix(".partial")
            torch.save({**state, "step": number, "recipe": recipe.model_dump_json()}, unfinished)
            unfinished.replace(checkpoint)
        report(Step(number, loss.item(), score))
    return average.module.cpu()


def _parameter_groups(network: nn.Module, weight_decay: float) -> list[dict[str, object]]:
    return [
        {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in network.parameters() if p.ndim <= 1], "weight_decay": 0},
    ]


def _one_cycle(progress: float) -> float:
    return min(progress / _WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2


@torch.inference_mode()
def _predict(network: nn.Module, samples: list[Sample], device: torch.device) -> torch.Tensor:
    pixels = torch.from_numpy(np.stack([sample.pixels for sample in samples]))
    return torch.cat([network(batch.to(device))[0].cpu() for batch in pixels.split(16)])
