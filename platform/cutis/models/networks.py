"""The torch networks. Each takes a batch of sRGB bytes, (n, height, width, 3), and returns named arrays."""

import logging
from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

# timm warns that the ImageNet head of a pretrained backbone goes unused, which is the point.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def planes(pixels: Tensor) -> Tensor:
    return pixels.permute(0, 3, 1, 2).float()


def resized(maps: Tensor, height_and_width: Sequence[int]) -> Tensor:
    return functional.interpolate(maps, tuple(height_and_width), mode="bilinear")


class Encoder(nn.Module):
    """A timm backbone that returns its feature maps at strides 4, 8, 16 and 32."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, pretrained: bool, **options: Any) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            name, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3, 4), **options
        )
        self.channels: list[int] = self.backbone.feature_info.channels()  # type: ignore[union-attr,operator]
        self.register_buffer("mean", 255 * torch.tensor(_IMAGENET_MEAN).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(_IMAGENET_DEVIATION).view(1, 3, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps: list[Tensor] = self.backbone((planes(pixels) - self.mean) / self.deviation)
        return maps


def convolution(inputs: int, outputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


class Segmenter(nn.Module):
    """An encoder and a narrow U-Net decoder that also sees the whole image's average features.

    The logits stay at a quarter of the input's size: the pipeline interpolates them once, straight to the mask's size.
    """

    outputs = ("logits",)

    def __init__(self, encoder: str, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = Encoder(encoder, pretrained)
        *skips, deepest = self.encoder.channels
        widths = (96, 64, 32, 24)
        self.entry = convolution(deepest, widths[0], 1)
        self.context = nn.Linear(deepest, widths[0])
        self.stages = nn.ModuleList(
            convolution(coarse + skip, fine, 3)
            for coarse, skip, fine in zip(widths[:-1], reversed(skips), widths[1:], strict=True)
        )
        self.head = nn.Conv2d(widths[-1], 1, 3, padding=1)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        *skips, deepest = self.encoder(pixels)
        decoded = self.entry(deepest) + self.context(deepest.mean((2, 3)))[:, :, None, None]
        for stage, skip in zip(self.stages, reversed(skips), strict=True):
            doubled = functional.interpolate(decoded, scale_factor=2, mode="bilinear")
            decoded = stage(torch.cat([doubled, skip], 1))
        return (self.head(decoded)[:, 0],)


class Classifier(nn.Module):
    """Evidence for each class at each place. Its mean is the class's logit, so the heat map is exact."""

    outputs = ("evidence",)

    def __init__(self, encoder: str, classes: int, pretrained: bool = False, plain: bool = False) -> None:
        super().__init__()
        self.encoder = Encoder(encoder, pretrained)
        self.dropout = nn.Dropout2d(0.5 if plain else 0.2)
        self.plain = plain
        self.head = nn.Conv2d(self.encoder.channels[-1], classes, 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        if self.training or self.plain:
            return (self._evidence(pixels),)
        # A lesion has no up or down, and the mean over its four mirror images is steadier than any one.
        flips = [(), (-2,), (-1,), (-2, -1)]
        views = torch.cat([pixels.flip([axis - 1 for axis in axes]) if axes else pixels for axes in flips])
        maps = self._evidence(views).chunk(len(flips))
        return (torch.stack([one.flip(axes) if axes else one for one, axes in zip(maps, flips, strict=True)]).mean(0),)

    def _evidence(self, pixels: Tensor) -> Tensor:
        evidence: Tensor = self.head(self.dropout(self.encoder(pixels)[-1]))
        return evidence


class WithNovelty(nn.Module):
    """A segmenter that also says how unlike its training images an image is.

    Novelty is a Mahalanobis distance, scaled to be about 1 for a training image. It comes from a small ImageNet network
    that is never trained on skin: the segmenter's own features no longer tell a cat from a mole.
    """

    outputs = ("logits", "novelty")
    centre: Tensor
    whitening: Tensor

    def __init__(self, segmenter: Segmenter, pretrained: bool = False) -> None:
        super().__init__()
        self.segmenter = segmenter
        self.onlooker = Encoder("mobilenetv3_small_100.lamb_in1k", pretrained)
        width = self.onlooker.channels[-1]
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("whitening", torch.eye(width))

    def embed(self, pixels: Tensor) -> Tensor:
        halved = functional.avg_pool2d(planes(pixels), 2).permute(0, 2, 3, 1)
        return functional.normalize(self.onlooker(halved)[-1].mean((2, 3)))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        whitened = (self.embed(pixels) - self.centre) @ self.whitening
        return self.segmenter(pixels)[0], whitened.square().mean(1).sqrt()
