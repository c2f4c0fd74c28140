"""The training loop: seeded step by step, so that a resumed run equals an unbroken one."""

import copy
import hashlib
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from cutis.errors import CutisError
from cutis.models.building import build
from cutis.training.objectives import Sample, objective_of
from cutis.training.recipes import Recipe

_WARM_UP_SHARE = 0.04
_AVERAGED_SHARE = 0.04


class Check(BaseModel):
    step: int
    loss: float
    """The mean since the last check."""
    score: float
    cpu_seconds: float
    """Since the run began, over all its resumptions."""


Report = Callable[[int, int, Check | None], None]
"""Called after each step with its number, the number planned, and its check if it had one."""


def fit(
    recipe: Recipe, training: list[Sample], validation: list[Sample], checkpoint: Path, report: Report
) -> tuple[nn.Module, list[Check]]:
    """Train, or go on from `checkpoint`. The network comes back on the CPU."""
    objective = objective_of(recipe)
    steps = recipe.total_steps(len(training))
    torch.manual_seed(recipe.seed)
    fresh = build(recipe, recipe.pretrained and not checkpoint.exists())
    network = fresh.to(_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    decay = 1 - 1 / max(1, _AVERAGED_SHARE * steps) if recipe.averaged else 0
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True).eval()
    best = copy.deepcopy(average.module)
    optimiser = _optimiser(network, recipe)
    parts = {"network": network, "average": average, "optimiser": optimiser} | (
        {"best": best} if recipe.patience else {}
    )

    done, checks, data = 0, [], _fingerprint(training)
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=_device(), weights_only=True)
        if Recipe.model_validate_json(saved["recipe"]) != recipe or saved.get("data", data) != data:
            raise CutisError(
                f"{checkpoint} is of a run with other settings or data. Choose another --out, or delete it."
            )
        done, checks = saved["step"], [Check(**check) for check in saved.get("checks", ())]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    weights = np.array(objective.sampling_weights(training), float)
    began = time.process_time() - (checks[-1].cpu_seconds if checks else 0)
    losses = []
    for number in range(done + 1, steps + 1):
        if recipe.patience and _checks_since_best(checks) >= recipe.patience:
            break
        random = np.random.default_rng([recipe.seed, number])
        torch.manual_seed(int(random.integers(2**62)))
        samples = [training[i] for i in random.choice(len(training), recipe.batch_size, p=weights / weights.sum())]
        views = [sample.view(recipe, number <= recipe.early_share * steps, random) for sample in samples]
        pixels, masks = (torch.from_numpy(np.stack(arrays)).to(_device()) for arrays in zip(*views, strict=True))

        rate = recipe.learning_rate * (_one_cycle(number / (steps + 1)) if recipe.schedule == "cosine" else 1)
        for group in optimiser.param_groups:
            group["lr"] = rate * group.get("share", 1)
        with torch.autocast(_device().type, torch.bfloat16, enabled=_device().type == "cuda"):
            output = network(pixels)[0]
        loss = objective.loss(output, masks, samples)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())

        check = None
        due = number % recipe.check_every == 0 or number == steps
        if due or recipe.averaged:
            average.update_parameters(network)
        if due:
            score = objective.score(predict(average, validation), validation)
            check = Check(step=number, loss=np.mean(losses), score=score, cpu_seconds=time.process_time() - began)
            checks.append(check)
            losses.clear()
            if _checks_since_best(checks) == 0:
                best.load_state_dict(average.module.state_dict())
            state = {name: part.state_dict() for name, part in parts.items()}
            progress = {"step": number, "data": data, "checks": [one.model_dump() for one in checks]}
            unfinished = checkpoint.with_suffix(".partial")
            torch.save({**state, **progress, "recipe": recipe.model_dump_json()}, unfinished)
            unfinished.replace(checkpoint)
        report(number, steps, check)
    return (best if recipe.patience else average.module).cpu(), checks


def _fingerprint(samples: list[Sample]) -> str:
    digest = hashlib.sha256()
    for sample in samples:
        for part in (sample.pixels.tobytes(), sample.mask.tobytes(), sample.labels.get("dx", "").encode()):
            digest.update(part)
    return digest.hexdigest()


def _device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _checks_since_best(checks: list[Check]) -> int:
    return len(checks) - 1 - int(np.argmax([check.score for check in checks])) if checks else 0


def _optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    grouped: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        share = recipe.encoder_rate if name.startswith("encoder.") else 1
        grouped.setdefault((share, recipe.weight_decay if parameter.ndim > 1 else 0), []).append(parameter)
    groups = [{"params": members, "share": share, "weight_decay": decay} for (share, decay), members in grouped.items()]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.9)
    return torch.optim.Adam(groups, decoupled_weight_decay=recipe.optimiser == "adamw", fused=True)


def _one_cycle(progress: float) -> float:
    return min(progress / _WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2


@torch.inference_mode()
def predict(network: nn.Module, samples: list[Sample]) -> torch.Tensor:
    device = next(network.parameters()).device
    pixels = torch.from_numpy(np.stack([sample.pixels for sample in samples]))
    return torch.cat([network(batch.to(device))[0].cpu() for batch in pixels.split(16)])
