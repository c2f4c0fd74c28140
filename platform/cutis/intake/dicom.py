"""The pixels and the scale of a DICOM file. Nothing that identifies the patient is read."""

import io

import numpy as np
import pydicom
from PIL import Image
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut

from cutis.errors import RejectedImageError
from cutis.intake.facts import plausible_scale
from cutis.intake.limits import check_pixel_count

_SQUARE_WITHIN = 0.01


def open_dicom(content: bytes) -> Image.Image:
    """With `icc_profile` and `mm_per_pixel` in its `info`, where the file gives them."""
    dataset = pydicom.dcmread(io.BytesIO(content))
    if "Rows" not in dataset:
        raise RejectedImageError("The DICOM file holds no image, or is incomplete.")
    check_pixel_count(dataset.Columns * dataset.Rows)
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise RejectedImageError("The DICOM file holds several frames. Export each as its own image.")
    syntax = dataset.file_meta.TransferSyntaxUID
    if not get_decoder(syntax).is_available:
        raise RejectedImageError(f"The DICOM file is compressed as {syntax.name}. Export it as JPEG or uncompressed.")

    values, bits = dataset.pixel_array, dataset.BitsStored
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, dataset)
        bits = 8 * values.itemsize
    if bits > 8:
        values = values.clip(0) >> (bits - 8)
    pixels = values.astype(np.uint8, copy=False)
    image = Image.fromarray(255 - pixels if dataset.PhotometricInterpretation == "MONOCHROME1" else pixels)
    image.info.update(icc_profile=dataset.get("ICCProfile"), mm_per_pixel=_spacing(dataset))
    return image


def _spacing(dataset: pydicom.Dataset) -> float | None:
    """PixelSpacing is in the patient. ImagerPixelSpacing is on the sensor, and so says nothing about the lesion."""
    spacing = np.atleast_1d(np.array(dataset.get("PixelSpacing") or [], float))
    if len(spacing) != 2 or abs(spacing[0] - spacing[1]) > _SQUARE_WITHIN * spacing[0]:
        return None
    # Converters write 1\1 when they do not know; no photograph of a lesion is that coarse.
    return float(spacing.mean()) if plausible_scale(spacing.mean()) else None
