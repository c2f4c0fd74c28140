import io
import struct
import zlib

import cv2
import gdcm
import numpy as np
import pillow_heif
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, PngImagePlugin
from pydicom.pixels import convert_color_space

from cutis.demo import draw_lesion
from cutis.errors import RejectedImageError
from cutis.intake.photos import decode
from cutis.segmentation.overlap import jaccard
from tests.helpers import SIZE, encoded, lesion_jpeg

PIXELS = draw_lesion(1, SIZE)[0]
UNDO_ORIENTATION = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def difference(content, expected=PIXELS):
    return abs(decode(content, 512).pixels.astype(int) - expected).mean()


def dicom(pixels, interpretation="RGB", **elements):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.VLPhotographicImageStorage
    dataset.set_pixel_data(pixels, interpretation, 8 * pixels.itemsize)
    dataset.update(elements)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", UNDO_ORIENTATION)
def test_every_orientation_comes_out_upright(orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(UNDO_ORIENTATION[orientation](PIXELS).copy(), format, exif=exif, quality=95)
    assert decode(content, 512).size == SIZE
    assert difference(content) < 2


@pytest.mark.parametrize(
    ("mode", "format", "options"),
    [
        ("RGB", "JPEG", {"progressive": True}),
        ("CMYK", "JPEG", {}),
        ("RGB", "MPO", {"save_all": True, "append_images": [Image.new("RGB", (64, 48))], "quality": 95}),
        ("RGBA", "PNG", {}),
        ("P", "PNG", {}),
        ("RGB", "BMP", {}),
    ],
)
def test_other_forms_give_the_same_pixels(mode, format, options):
    image = Image.fromarray(PIXELS).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert difference(encoded(image, format, **options)) < 2


@pytest.mark.parametrize("bits", [12, 16])
def test_deep_greys_keep_their_shades(bits):
    grey = PIXELS[..., 0]
    deep = (grey / 255 * (2**bits - 1)).astype(np.uint16)
    assert difference(encoded(deep, "PNG"), grey[..., None]) < 1


def heic(pixels, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file, quality=90, **options)
    return file.getvalue()


def recoded(content, syntax, folder):
    (folder / "plain.dcm").write_bytes(content)
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(folder / "plain.dcm"))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(syntax))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(folder / "recoded.dcm"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert pydicom.dcmread(folder / "recoded.dcm").file_meta.TransferSyntaxUID.is_compressed
    return (folder / "recoded.dcm").read_bytes()


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless", "RLELossless"])
def test_losslessly_compressed_dicom_gives_the_same_pixels(syntax, tmp_path):
    assert difference(recoded(dicom(PIXELS), getattr(gdcm.TransferSyntax, syntax), tmp_path)) == 0


@pytest.mark.parametrize("orientation", UNDO_ORIENTATION)
def test_heic_is_turned_upright_once(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = heic(UNDO_ORIENTATION[orientation](PIXELS).copy(), exif=exif.tobytes())
    assert decode(content, 512).size == SIZE
    assert difference(content) < 2


def test_every_form_of_a_photograph_gives_the_same_outline_and_measurements(pipeline):
    image = Image.fromarray(PIXELS)
    exact = [encoded(PIXELS, form) for form in ("PNG", "TIFF", "BMP")] + [
        dicom(PIXELS),
        encoded(image.convert("RGBA"), "PNG"),
    ]
    exact += [
        cv2.imencode(suffix, PIXELS[..., ::-1].astype(np.uint16) * 257)[1].tobytes() for suffix in (".png", ".tif")
    ]
    lossy = [encoded(PIXELS), encoded(image.convert("CMYK")), encoded(PIXELS, "WEBP", quality=95), heic(PIXELS)]
    lossy += [dicom(convert_color_space(PIXELS, "RGB", "YBR_FULL"), "YBR_FULL")]
    first, *others = map(pipeline.analyze, exact)
    assert all(other.features == first.features for other in others)
    for other in map(pipeline.analyze, lossy):
        assert jaccard(other.outline.mask, first.outline.mask) > 0.97
        for name, within in {"diameter_px": 3, "lightness_mean": 1, "a_mean": 1, "b_mean": 1}.items():
            assert other.features[name] == pytest.approx(first.features[name], abs=within)


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_and_blue_swapped = srgb.replace(b"rXYZ", b"####").replace(b"bXYZ", b"rXYZ").replace(b"####", b"bXYZ")
    assert difference(encoded(PIXELS[..., ::-1].copy(), "PNG", icc_profile=red_and_blue_swapped)) < 1


def test_a_large_jpeg_is_decoded_small_but_keeps_its_size():
    photo = decode(encoded(Image.fromarray(PIXELS).resize((4400, 3300))), 512)
    assert (photo.size, photo.pixels.shape) == ((4400, 3300), (413, 550, 3))


@pytest.mark.parametrize(
    ("spacing", "expected"), [([0.02, 0.02], 0.02), ([0.02, 0.04], None), ([1, 1], None), ([0, 0], None), (None, None)]
)
def test_dicom_gives_pixels_and_only_a_believable_scale(spacing, expected):
    content = dicom(PIXELS, PixelSpacing=spacing)
    assert difference(content) == 0
    assert decode(content, 512).mm_per_pixel == expected


def test_nothing_else_passes_for_a_scale():
    text = PngImagePlugin.PngInfo()
    text.add_text("mm_per_pixel", "0.02")
    assert decode(encoded(PIXELS, "PNG", pnginfo=text, dpi=(1200, 1200)), 512).mm_per_pixel is None


def test_real_dicom_files_have_the_colours_of_their_jpeg(data):
    files = sorted((data / "dicom").glob("*.dcm"))
    assert files
    for file in files:
        frame = next(pydicom.encaps.generate_frames(pydicom.dcmread(file).PixelData))
        assert abs(decode(file.read_bytes(), 10_000).pixels.astype(int) - decode(frame, 10_000).pixels).mean() < 1


def png_claiming(width, height):
    content = encoded(PIXELS, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"file,patient\n", "not a JPEG"),
        (lesion_jpeg()[:4000], "incomplete"),
        (encoded(PIXELS, "PNG")[:9000], "incomplete"),
        (dicom(PIXELS)[:9000], "incomplete"),
        (encoded(PIXELS[:8, :8]), "only 8 × 8"),
        (png_claiming(12_000, 12_000), "megapixels"),
        (png_claiming(90_000, 90_000), "megapixels"),
        (png_claiming(4000, 40), "strip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_rejected_with_its_reason(content, reason):
    with pytest.raises(RejectedImageError, match=reason):
        decode(content, 512)


@given(st.sampled_from(["JPEG", "PNG", "TIFF", "BMP", "WEBP"]), st.integers(0, 700), st.binary(min_size=1, max_size=6))
def test_damage_gives_pixels_or_a_rejection(format, position, noise):
    content = bytearray(encoded(PIXELS[::5, ::5], format))
    content[position : position + len(noise)] = noise
    try:
        pixels = decode(bytes(content), 512).pixels
    except RejectedImageError:
        return
    assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)
