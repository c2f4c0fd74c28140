"""A lesion's outline as a smooth curve, and the ellipse with its moments."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cutis.arrays import Mask

Points = NDArray[np.float64]
"""(n, 2) as x and y, with pixel centres at whole numbers."""

_GRID_WAVE = 10
"""In pixels along the border. Anything finer is the grid's doing."""
_SHORTEST_WAVE = 0.25
"""In radii. The outline is measured with a ruler that scales with the lesion, so that zoom does not lengthen it."""


@dataclass(frozen=True)
class Geometry:
    area: float
    centre: Points
    major_axis: float
    minor_axis: float
    angle: float
    """Of the major axis, in radians clockwise from horizontal."""
    border: Points
    fine_border: Points
    """With all the detail that the grid can hold."""

    @classmethod
    def of(cls, mask: Mask) -> "Geometry":
        """`mask` has one connected part."""
        pixels = mask.astype(np.uint8)
        left, top, width, height = cv2.boundingRect(pixels)
        crop = pixels[top : top + height, left : left + width]
        moments = cv2.moments(crop, binaryImage=True)
        area = moments["m00"]
        # A pixel is a square, not a point: it adds a variance of 1/12.
        xx, yy, xy = moments["mu20"] / area + 1 / 12, moments["mu02"] / area + 1 / 12, moments["mu11"] / area
        gap = np.hypot(xx - yy, 2 * xy)
        contour, corner = _even_contour(crop), np.array([left, top])
        return cls(
            area=area,
            centre=np.array([moments["m10"] / area + left, moments["m01"] / area + top]),
            major_axis=float(4 * np.sqrt((xx + yy + gap) / 2)),
            minor_axis=float(4 * np.sqrt((xx + yy - gap) / 2)),
            angle=float(np.arctan2(2 * xy, xx - yy) / 2),
            border=_smoothed(contour, max(_GRID_WAVE, _SHORTEST_WAVE * np.sqrt(area / np.pi))) + corner,
            fine_border=_smoothed(contour, _GRID_WAVE) + corner,
        )

    @property
    def radius(self) -> float:
        """Of a disc with the same area."""
        return float(np.sqrt(self.area / np.pi))

    def to_own_frame(self, radius: float, margin: float) -> tuple[NDArray[np.float64], int]:
        """An affine map that centres the lesion, lays its major axis level and scales it to `radius`; and the side of
        a square that then holds it with `margin` to spare.

        What is measured in that frame does not depend on how the camera was held, nor does the time it takes.
        """
        reach = np.linalg.norm(self.border - self.centre, axis=1).max()
        scale = min(radius / self.radius, 3 * radius / reach)
        # An even half keeps the centroid on a pixel when the square is halved.
        half = 2 * int(np.ceil((reach * scale + margin) / 2))
        cos, sin = scale * np.cos(self.angle), scale * np.sin(self.angle)
        linear = np.array([[cos, sin], [-sin, cos]])
        return np.column_stack([linear, half - linear @ self.centre]), 2 * half + 1


def _even_contour(pixels: NDArray[np.uint8]) -> NDArray[np.complex128]:
    contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    across, down = max(contours, key=len)[:, 0].T
    centres = across + 1j * down
    # Equal steps along the curve, since a diagonal step is longer than a straight one.
    distance = np.concatenate([[0], np.cumsum(abs(np.diff(centres, append=centres[0])))])
    count = max(16, round(distance[-1]))
    return np.asarray(np.interp(np.arange(count) * distance[-1] / count, distance, np.append(centres, centres[0])))


def _smoothed(contour: NDArray[np.complex128], shortest_wave: float) -> Points:
    count = len(contour)
    # A flat pass band, unlike a Gaussian's, neither shrinks the curve nor rounds its corners much.
    waves = np.fft.fftfreq(count, 1 / count)
    curve = np.fft.ifft(np.fft.fft(contour) / (1 + (waves / max(3, count / shortest_wave)) ** 4))
    # The contour joins pixel centres, half a pixel inside the edge, and runs anticlockwise on the screen.
    tangent = np.roll(curve, -1) - np.roll(curve, 1)
    curve += 0.5j * tangent / np.maximum(abs(tangent), 1e-9)
    return np.column_stack([curve.real, curve.imag])


def frame_contact(mask: Mask) -> int:
    """The length in pixels along which the mask touches the picture's edge."""
    return int(np.count_nonzero(mask[[0, -1]]) + np.count_nonzero(mask[:, [0, -1]]))


def transformed(points: Points, affine: NDArray[np.float64]) -> Points:
    return points @ affine[:, :2].T + affine[:, 2]


def longest_chord(border: Points) -> Points:
    """The two points of the outline that lie furthest apart."""
    angles = np.linspace(0, np.pi, 90, endpoint=False)
    shadows = border @ np.array([np.cos(angles), np.sin(angles)])
    widest = shadows[:, np.ptp(shadows, axis=0).argmax()]
    return border[[widest.argmin(), widest.argmax()]]
