"""Methods without weights: paper 5's HK-LS and its baselines. Each gives a mask of the working copy."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from cutis.arrays import Floats, Mask, Pixels
from cutis.enhancement.fusion import field_of_view, lab_fusion, without_hair
from cutis.grids import fit, resize, resize_mask, size_of
from cutis.segmentation.level_set import edge_indicator, evolve
from cutis.segmentation.outline import largest_part

_SIDE = 256
_ITERATIONS = 20
_MOST_FITTED = 2000
_LARGE_SHARE = 0.2
"""Of the picture. A larger start shrinks with α = 5, and a smaller one with 3."""
_SKIN_LIKENESS = 0.3
"""How far a pixel's colour may lie from the skin's towards the lesion's and still be skin."""
_GROWTH = 4
_GREY_GAIN = 6
"""Without it the plain level set runs through a lesion's soft edge and vanishes."""
_SQUARE = np.ones((5, 5), np.uint8)

Labels = NDArray[np.intp]


def otsu(pixels: Pixels) -> Mask:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1] > 0)


def kmeans(pixels: Pixels) -> Mask:
    """The darker of two clusters in CIELAB."""
    lab = cv2.cvtColor(_reduced(pixels, _SIDE).astype(np.float32) / 255, cv2.COLOR_RGB2LAB)
    centres = _centres(lab.reshape(-1, 3), 2)
    return resize_mask(_nearest(lab, centres) == centres[:, 0].argmin(), size_of(pixels))


def level_set(pixels: Pixels) -> Mask:
    """Shrinks a rectangle from the frame onto the edges of the grey image."""
    grey = cv2.cvtColor(_reduced(pixels, _SIDE // 2), cv2.COLOR_RGB2GRAY).astype(np.float32)
    start = np.zeros(grey.shape, bool)
    start[3:-3, 3:-3] = True
    return resize_mask(evolve(start, edge_indicator(_GREY_GAIN * grey), 5), size_of(pixels))


def hk_ls(
    pixels: Pixels,
    fusion: Callable[[Pixels], Floats] = lab_fusion,
    branches: tuple[int, int] = (2, 3),
    solver: Callable[[Mask, Floats, float], Mask] = evolve,
) -> Mask:
    small = _reduced(without_hair(pixels), _SIDE)
    fused, field = fusion(small), field_of_view(small)
    clustered = _likeliest_lesion(fused, _hierarchical_kmeans(fused, branches), field)
    if not clustered.any():
        return np.zeros(pixels.shape[:2], bool)
    start = _grown(clustered, _GROWTH)
    edges = edge_indicator(_stepped(fused, clustered))
    found = solver(start, edges, 5 if start.mean() > _LARGE_SHARE else 3)
    eroded = cv2.erode(resize_mask(largest_part(found)[0], size_of(pixels)).view(np.uint8), _SQUARE)
    if eroded.any():
        # The Delaunay triangles of a set of points fill its convex hull.
        cv2.fillConvexPoly(eroded, cv2.convexHull(cv2.findNonZero(eroded)), (1,))
    return np.asarray(eroded > 0)


def _hierarchical_kmeans(image: Floats, branches: tuple[int, int]) -> Labels:
    """Each pixel's leaf. Only the middle is clustered, where stickers and shadows are rare and the lesion is not."""
    height, width, channels = image.shape
    middle = image[height // 5 : -height // 5 : 2, width // 5 : -width // 5 : 2].reshape(-1, channels)
    coarse = _nearest(middle, _centres(middle, branches[0]))
    leaves = np.concatenate([_centres(middle[coarse == cluster], branches[1]) for cluster in np.unique(coarse)])
    return _nearest(image, leaves[_order(leaves)])


def _order(leaves: np.ndarray) -> Labels:
    """Along their principal axis."""
    centred = leaves - leaves.mean(0)
    return np.asarray((centred @ np.linalg.svd(centred)[2][0]).argsort())


def _likeliest_lesion(image: Floats, leaves: Labels, field: Mask) -> Mask:
    """Of the regions made by the leaves up to or from each one, the one that stands out most, near the centre."""
    rows, columns = (np.linspace(-1, 1, side // 2 + side % 2) ** 2 for side in field.shape)
    centrality = np.exp(-4 * (rows[:, None] + columns))
    small, inside, ranks = image[::2, ::2].copy(), field[::2, ::2].copy(), leaves[::2, ::2].copy()
    rim = _grown(~np.pad(inside, 1), 1)[1:-1, 1:-1]
    best, most = np.zeros_like(inside), 0.0
    for side in (side for cut in range(ranks.max()) for side in (ranks <= cut, ranks > cut)):
        opened = cv2.morphologyEx((side & inside).view(np.uint8), cv2.MORPH_OPEN, _SQUARE[:3, :3])
        count, parts = cv2.connectedComponents(opened)
        if count == 1:
            continue
        region, _ = largest_part(parts == 1 + np.bincount(parts.ravel(), centrality.ravel())[1:].argmax())
        around = _grown(region, 2) & inside & ~region
        if not around.any():
            continue
        contrast = np.linalg.norm(_mean(small, region) - _mean(small, around))
        enclosed = around.sum() / (around.sum() + 10 * (region & rim).sum())
        # The weights were chosen on the validation sets of ISIC 2017 and HAM10000.
        merit = contrast * enclosed * centrality[region].mean() ** 0.5 * region.sum() ** 0.35
        if merit > most:
            best, most = region, merit
    return resize_mask(best, size_of(field))


def _stepped(image: Floats, lesion: Mask) -> Floats:
    """A step where skin turns into lesion. On a softer edge the contour creeps on, and never settles."""
    skin = _mean(image, _grown(lesion, 8) & ~_grown(lesion, 2))
    towards = _mean(image, lesion) - skin
    likeness = (image - skin) @ towards / max(float(towards @ towards), 1e-6)
    unlike_skin = cv2.GaussianBlur(likeness, (0, 0), 2) > _SKIN_LIKENESS
    return np.asarray(255 * (unlike_skin & _grown(lesion, _GROWTH - 1)), np.float32)


def _reduced(pixels: Pixels, side: int) -> Pixels:
    return resize(pixels, fit(size_of(pixels), side))


def _mean(image: Floats, region: Mask) -> Floats:
    return np.array(cv2.mean(image, region.view(np.uint8))[:3], np.float32)


def _grown(mask: Mask, times: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), _SQUARE, iterations=times).view(bool)


def _centres(points: np.ndarray, count: int) -> np.ndarray:
    """K-means, fitted on an even sample. It starts from slices along the widest channel, so it needs no seed."""
    sample = np.ascontiguousarray(points[:: len(points) // _MOST_FITTED | 1], np.float32)
    if len(sample) <= count:
        return sample
    ranks = sample[:, sample.std(0).argmax()].argsort(kind="stable").argsort()
    first = (ranks * count // len(sample)).astype(np.int32)[:, None]
    stop = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, _ITERATIONS, 0.1)
    return cv2.kmeans(sample, count, first, stop, 1, cv2.KMEANS_USE_INITIAL_LABELS)[2]


def _nearest(points: np.ndarray, centres: np.ndarray) -> Labels:
    return np.asarray(((centres**2).sum(1) - 2 * points @ centres.T).argmin(-1))


CLASSICAL: dict[str, Callable[[Pixels], Mask]] = {
    "hk-ls": hk_ls,
    "otsu": otsu,
    "kmeans": kmeans,
    "level-set": level_set,
}
