"""Names for the arrays that pass between the stages."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""Upright sRGB, (height, width, 3), or a batch of them."""

Mask = NDArray[np.bool_]
"""(height, width); true inside the lesion."""

Floats = NDArray[np.float32]

Size = tuple[int, int]
"""(width, height), the order of Pillow and OpenCV."""
