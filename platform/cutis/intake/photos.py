"""Bytes become upright sRGB pixels, decoded at no more than the size that is needed."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from cutis.arrays import Pixels, Size
from cutis.errors import RejectedImageError
from cutis.intake.limits import MAX_ASPECT_RATIO, MIN_SIDE, TOO_MANY_PIXELS, check_pixel_count

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_QUARTER_TURNS = (5, 6, 7, 8)


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    size: Size
    """Of the upright original, of which `pixels` may be a reduced copy."""
    mm_per_pixel: float | None = None
    """From DICOM alone. The DPI of other formats is a printing hint, not a scale."""


def decode(content: bytes, longest_side: int) -> Photo:
    """The photograph, reduced by a whole factor to no less than `longest_side`."""
    with open_image(content) as image:
        width, height = image.size
        if min(image.size) < MIN_SIDE:
            raise RejectedImageError(f"The image is only {width} × {height} pixels. Send the full-size photograph.")
        if max(image.size) > MAX_ASPECT_RATIO * min(image.size):
            raise RejectedImageError(f"The image is a strip of {width} × {height} pixels, not a photograph.")
        scale = min(1, longest_side / max(image.size))
        image.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
        image.load()
        # After loading, since Pillow turns a TIFF upright itself and then drops the tag.
        if image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
            width, height = height, width
        profile = image.info.get("icc_profile")
        # A PNG's text chunks land in `info` too, under any name.
        spacing = image.info.get("mm_per_pixel") if image.format is None else None
        ImageOps.exif_transpose(image, in_place=True)
        plain = _eight_bit_opaque(image)
        if (factor := max(plain.size) // longest_side) > 1:
            plain = plain.reduce(factor)
        return Photo(np.asarray(_to_srgb(plain, profile)), (width, height), spacing)


@contextmanager
def open_image(content: bytes) -> Iterator[Image.Image]:
    """An image within the pixel limit. Whatever goes wrong in decoding it inside the block is the file's fault."""
    if not content:
        raise RejectedImageError("The file is empty. Copy it again from the camera.")
    try:
        with warnings.catch_warnings(action="ignore"), _open(content) as image:
            check_pixel_count(image.width * image.height)
            yield image
    except (RejectedImageError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise RejectedImageError(TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        raise RejectedImageError(_why_unknown(content)) from error
    except Exception as error:  # Decoders raise nearly any type on damaged input.
        raise RejectedImageError("The image is damaged or incomplete. Copy it again from the camera.") from error


def _why_unknown(content: bytes) -> str:
    if content.startswith(b"PK\x03\x04"):
        return "The file is an office document or a zip, not an image. A zip's name must end in .zip."
    if content[4:8] == b"ftyp":
        return "The file is a video, or a damaged or unusual HEIC image. Export the photograph as JPEG."
    if content.startswith(b"%PDF"):
        return "The file is a PDF, not an image. Send the photograph itself."
    return "The file is not a JPEG, PNG, TIFF, BMP, WebP, HEIC or DICOM image."


def _open(content: bytes) -> Image.Image:
    if content[4:8] == b"ftyp":
        from pi_heif import register_heif_opener

        register_heif_opener(thumbnails=False, depth_images=False, aux_images=False, decode_threads=1)
        return Image.open(io.BytesIO(content), formats=["HEIF"])
    if content[128:132] != b"DICM":
        return Image.open(io.BytesIO(content), formats=_FORMATS)
    from cutis.intake.dicom import open_dicom  # pydicom is slow to import, and most batches have no DICOM.

    return open_dicom(content)


def _eight_bit_opaque(image: Image.Image) -> Image.Image:
    """In mode L, RGB or CMYK, so that a colour profile still fits it."""
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these at 255. Sensors fill only 10, 12 or 14 of the bits, so scale by those in use.
        values = np.asarray(image)
        peak = float(values.max())
        white = 1 if image.mode == "F" and peak <= 1 else 2 ** max(8, int(peak).bit_length()) - 1
        return Image.fromarray((values * np.float32(255 / white) + 0.5).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        flat = Image.new("RGB", image.size)
        layer = image.convert("RGBA")
        flat.paste(layer, mask=layer)
        return flat
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and (transform := _srgb_transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself and for a profile that is damaged or does not fit the pixels, which viewers ignore too."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB IEC61966"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
