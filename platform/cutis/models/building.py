"""From a design to its torch network, and paper 4's weighted ensembles of them."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from cutis.models.card import Card
from cutis.models.design import Design, Member
from cutis.models.networks import Classifier, Segmenter, WithNovelty, planes, resized
from cutis.models.paper_networks import DeepLab, SegNet, UNet


def build(design: Design, pretrained: bool = False) -> nn.Module:
    if design.task == "classification":
        return Classifier(design.encoder, len(design.classes), pretrained, plain=design.architecture == "plain")
    match design.architecture:
        case "deeplabv3plus" | "deeplabv3":
            return DeepLab(design.encoder, design.architecture == "deeplabv3plus", pretrained)
        case "resunet" | "unet":
            return UNet(design.width, design.depth, residual=design.architecture == "resunet")
        case "segnet":
            return SegNet(design.width, design.depth)
    return Segmenter(design.encoder, pretrained)


def rebuild(card: Card) -> nn.Module:
    """The network that a model's weights belong to."""
    if card.members:
        return Ensemble(card.members)
    network = build(card)
    return WithNovelty(network) if isinstance(network, Segmenter) and card.refinement == "calibrated" else network


def output_names(network: nn.Module) -> list[str]:
    return list(cast(tuple[str, ...], network.outputs))


class Ensemble(nn.Module):
    """The weighted mean of its members' probabilities, in the form that one of them would give."""

    def __init__(self, members: Sequence[Member]) -> None:
        super().__init__()
        self.designs = members
        self.members = nn.ModuleList(map(build, members))
        self.segments = members[0].task == "segmentation"
        self.outputs = ("logits",) if self.segments else ("evidence",)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        maps = [
            network(resized(planes(pixels), design.input_size[::-1]).permute(0, 2, 3, 1))[0]
            for network, design in zip(self.members, self.designs, strict=True)
        ]
        if self.segments:
            lesion = self._mean([resized(one[:, None], pixels.shape[1:3])[:, 0].sigmoid() for one in maps])
            return (lesion.clamp(1e-6, 1 - 1e-6).logit(),)
        logits = self._mean([one.mean((2, 3), keepdim=True).softmax(1) for one in maps]).clamp(min=1e-9).log()
        evidence = self._mean([resized(one, maps[0].shape[2:]) for one in maps])
        return (evidence - evidence.mean((2, 3), keepdim=True) + logits,)

    def _mean(self, parts: list[Tensor]) -> Tensor:
        return torch.stack([design.weight * part for design, part in zip(self.designs, parts, strict=True)]).sum(0)
