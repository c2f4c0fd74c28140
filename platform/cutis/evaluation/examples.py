"""Pictures of a method at work: where it errs, and which parts of the image drive it."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from cutis import pipeline
from cutis.arrays import Floats, Mask, Pixels
from cutis.evaluation.datasets import Example
from cutis.exports.pictures import encode_jpeg, heat_map_picture
from cutis.grids import resize_mask, size_of
from cutis.pipeline import SEGMENTER, Pipeline
from cutis.segmentation.methods import Method, probabilities

_EXTRA, _MISSED = (255, 64, 160), (40, 200, 255)
_OCCLUSIONS = 6


@dataclass(frozen=True)
class Exhibit:
    caption: str
    errors: bytes
    heat_map: bytes | None = None


def telling(rows: list[dict[str, Any]]) -> dict[int, str]:
    """The places of the worst, the lower-quartile, the median and the best outline, with captions."""
    order = sorted(range(len(rows)), key=lambda index: rows[index]["jaccard"])
    ranks = {"Worst": 0, "Lower quartile": len(order) // 4, "Median": len(order) // 2, "Best": -1}
    return {
        order[rank]: f"{words}: {rows[order[rank]]['file']}, Jaccard {rows[order[rank]]['jaccard']:.2f}"
        for words, rank in ranks.items()
    }


def exhibit(analyser: Pipeline, example: Example, caption: str) -> Exhibit:
    photo = example.read_photo()
    prepared = pipeline.prepare(photo)
    inputs = analyser.inputs(photo, prepared)
    [outputs] = analyser.segment([inputs])
    mask = analyser.method.outline(outputs, prepared.working).mask
    errors = error_picture(prepared.working, mask, example.read_mask(photo.size))
    if not inputs:
        return Exhibit(caption, errors)
    return Exhibit(caption, errors, heat_map_picture(prepared.working, _occlusion(analyser.method, inputs[SEGMENTER])))


def error_picture(pixels: Pixels, mask: Mask, reference: Mask) -> bytes:
    ours, theirs = (resize_mask(one, size_of(pixels)) for one in (mask, reference))
    canvas = pixels.copy()
    for region, colour in ((ours & ~theirs, _EXTRA), (theirs & ~ours, _MISSED)):
        canvas[region] = 0.45 * canvas[region] + 0.55 * np.array(colour)
    contours, _ = cv2.findContours(theirs.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(canvas, contours, -1, (255, 255, 255), 1, cv2.LINE_AA)
    return encode_jpeg(canvas)


def _occlusion(method: Method, pixels: Pixels) -> Floats:
    """How much the network's whole answer changes when each cell of a grid is painted the picture's median colour."""
    rows, columns = (np.linspace(0, side, _OCCLUSIONS + 1).astype(int) for side in pixels.shape[:2])
    covered = np.repeat(pixels[None], _OCCLUSIONS**2, 0)
    for view, (down, across) in zip(covered, np.ndindex(_OCCLUSIONS, _OCCLUSIONS), strict=True):
        view[rows[down] : rows[down + 1], columns[across] : columns[across + 1]] = np.median(pixels[::4, ::4], (0, 1))
    whole, *others = (probabilities(outputs["logits"]) for outputs in method.run([pixels, *covered]))
    change = np.array([abs(other - whole).mean() for other in others], np.float32).reshape(_OCCLUSIONS, _OCCLUSIONS)
    return np.asarray(change / max(change.max(), 1e-9), np.float32)
