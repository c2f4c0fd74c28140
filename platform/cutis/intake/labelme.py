"""LabelMe's JSON files, as masks."""

import base64
import math
from typing import Annotated

from PIL import Image, ImageDraw
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from cutis.errors import RejectedImageError
from cutis.intake.limits import check_pixel_count
from cutis.intake.photos import open_image

_Coordinate = Annotated[float, Field(gt=-1e6, lt=1e6)]


class _Shape(BaseModel):
    points: list[tuple[_Coordinate, _Coordinate]]
    shape_type: str | None = None
    mask: str | None = None


class _Annotation(BaseModel):
    shapes: list[_Shape]
    width: PositiveInt = Field(alias="imageWidth")
    height: PositiveInt = Field(alias="imageHeight")


def draw_labelme(text: bytes) -> Image.Image:
    """Every shape that has an area counts as lesion, whatever its label."""
    try:
        annotation = _Annotation.model_validate_json(text)
    except ValidationError as error:
        raise RejectedImageError("The file is not a LabelMe annotation with its image's size.") from error
    check_pixel_count(annotation.width * annotation.height)
    canvas = Image.new("1", (annotation.width, annotation.height))
    pen = ImageDraw.Draw(canvas)
    for shape in annotation.shapes:
        match shape.shape_type or "polygon", shape.points:
            case "polygon" | "oriented_rectangle", [_, _, _, *_]:
                pen.polygon(shape.points, fill=1, outline=1)
            case "rectangle", [_, _, *_]:
                across, down = zip(*shape.points, strict=True)
                pen.rectangle((min(across), min(down), max(across), max(down)), fill=1)
            case "circle", [centre, rim]:
                pen.circle(centre, math.dist(centre, rim), fill=1)
            case "mask", [(left, top), _] if shape.mask:
                _paste(canvas, shape.mask, (int(left), int(top)))
    return canvas


def _paste(canvas: Image.Image, encoded: str, corner: tuple[int, int]) -> None:
    try:
        content = base64.b64decode(encoded)
    except ValueError as error:
        raise RejectedImageError("A mask inside the LabelMe file is damaged.") from error
    with open_image(content) as patch:
        canvas.paste(1, corner, patch.convert("L").point(lambda level: 255 * (level > 0)))
