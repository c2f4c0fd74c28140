"""The papers' segmenters. Like those in `networks`, each takes sRGB bytes and returns logits."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from cutis.models.networks import Encoder, convolution, planes, resized

_DROPOUT = 0.5
_LUMA = (0.299, 0.587, 0.114)


def _widths(width: int, depth: int, most_doublings: int = 4) -> list[int]:
    return [width * 2 ** min(level, most_doublings) for level in range(depth)]


def _twice(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(convolution(inputs, outputs, 3), convolution(outputs, outputs, 3))


class _Residual(nn.Module):
    """A convolution to the new width, and then H(x) = F(x) + x."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.entry = convolution(inputs, outputs, 3)
        self.branch = nn.Sequential(convolution(outputs, outputs, 3), convolution(outputs, outputs, 3)[:-1])

    def forward(self, maps: Tensor) -> Tensor:
        entered = self.entry(maps)
        return functional.relu(entered + self.branch(entered))


class UNet(nn.Module):
    """Paper 4's U-Net or, if `residual`, paper 3's ResUNet, which sees grey levels only."""

    outputs = ("logits",)

    def __init__(self, width: int, depth: int, residual: bool) -> None:
        super().__init__()
        widths = _widths(width, depth)
        block = _Residual if residual else _twice
        self.grey = residual
        self.down = nn.ModuleList(block(*pair) for pair in pairwise([1 if residual else 3, *widths]))
        self.dropout = nn.Dropout(0 if residual else _DROPOUT)
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, stride=2) for pair in pairwise(widths[::-1]))
        self.up = nn.ModuleList(_twice(2 * fine, fine) for fine in widths[-2::-1])
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        maps = planes(pixels) / 255
        if self.grey:
            maps = (maps * maps.new_tensor(_LUMA).view(1, 3, 1, 1)).sum(1, keepdim=True)
        skips: list[Tensor] = []
        for block in self.down:
            maps = block(functional.max_pool2d(maps, 2) if skips else maps)
            skips.append(maps)
        maps = self.dropout(skips.pop())
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            maps = block(torch.cat([enlarge(maps), skips.pop()], 1))
        return (self.head(maps)[:, 0],)


class SegNet(nn.Module):
    """VGG16's thirteen convolutions and their mirror image. The decoder learns only where each maximum was."""

    outputs = ("logits",)

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        widths = _widths(width, depth, most_doublings=3)
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        for level, (before, own) in enumerate(pairwise([3, *widths])):
            repeats = range(1 if level < 2 else 2)
            self.down.append(nn.Sequential(convolution(before, own, 3), *(convolution(own, own, 3) for _ in repeats)))
            last = convolution(own, before, 3) if level else nn.Conv2d(own, 1, 3, padding=1)
            self.up.insert(0, nn.Sequential(*(convolution(own, own, 3) for _ in repeats), last))
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        maps = planes(pixels) / 255
        maxima = []
        for block in self.down:
            fine = block(maps)
            maps = functional.max_pool2d(fine, 2)
            # As a mask, because pooling indices mean different things in torch and in ONNX.
            maxima.append(fine.detach() == functional.interpolate(maps.detach(), scale_factor=2))
        maps = self.dropout(maps)
        for block in self.up:
            maps = block(functional.interpolate(maps, scale_factor=2) * maxima.pop())
        return (maps[:, 0],)


def _separable(inputs: int, outputs: int, rate: int = 1) -> nn.Module:
    spatial = nn.Conv2d(inputs, inputs, 3, padding=rate, dilation=rate, groups=inputs, bias=False)
    return nn.Sequential(spatial, convolution(inputs, outputs, 1))


class DeepLab(nn.Module):
    """Atrous spatial pyramid pooling at stride 16 (V3) and, if `plus`, a decoder at stride 4 (V3+)."""

    outputs = ("logits",)

    def __init__(self, encoder: str, plus: bool, pretrained: bool) -> None:
        super().__init__()
        self.encoder = Encoder(encoder, pretrained, output_stride=16)
        finest, *_, deepest = self.encoder.channels
        width = 256
        self.pyramid = nn.ModuleList(
            [convolution(deepest, width, 1), *(_separable(deepest, width, rate) for rate in (6, 12, 18))]
        )
        self.whole = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(deepest, width, 1), nn.ReLU())
        self.merge = nn.Sequential(convolution(5 * width, width, 1), nn.Dropout(0 if plus else _DROPOUT))
        self.plus = plus
        if plus:
            self.detail = convolution(finest, 48, 1)
            self.decoder = nn.Sequential(_separable(width + 48, width), _separable(width, width))
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        finest, *_, deepest = self.encoder(pixels)
        scales = [branch(deepest) for branch in self.pyramid]
        maps = self.merge(torch.cat([*scales, self.whole(deepest).expand_as(scales[0])], 1))
        if self.plus:
            maps = self.decoder(torch.cat([resized(maps, finest.shape[2:]), self.detail(finest)], 1))
        return (self.head(maps)[:, 0],)
