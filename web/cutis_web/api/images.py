from apiflask import APIBlueprint
from flask import Response
from pydantic import Field

from cutis.errors import NotFoundError
from cutis.intake.facts import Facts
from cutis.schemas.base import Id, Input
from cutis.schemas.images import Image, ImagePage, NewNote, NewStolzScore, Notes, Ruler, StolzScore, Versions
from cutis.schemas.search import Histogram, HistogramQuery, ImageQuery
from cutis.services import facts, notes, pictures, search, stolz
from cutis_web.api.files import attachment, described
from cutis_web.security import access

blueprint = APIBlueprint("images", __name__)


class PictureQuery(Input):
    view: pictures.Picture = "outline"
    thumbnail: bool = False
    large: bool = Field(False, description="From the original, for zooming in")


class MaskQuery(Input):
    version: Id | None = None
    working: bool = Field(False, description="At the size of the working copy, on which it is stored and measured")


@blueprint.get("/images")
@blueprint.input(ImageQuery, location="query")
@blueprint.output(ImagePage)
def find_images(query_data: ImageQuery) -> ImagePage:
    """Search images by any facts and inclusive ranges of any features, in any order"""
    return search.find_images(access(), query_data)


@blueprint.get("/images/<int:image_id>")
@blueprint.output(Image)
def get_image(image_id: int) -> Image:
    """Get an image's facts and current results"""
    return search.get_image(access(), image_id)


@blueprint.patch("/images/<int:image_id>")
@blueprint.input(Facts)
@blueprint.output(Image)
def edit_facts(image_id: int, json_data: Facts) -> Image:
    """Set or, with null, clear facts about an image"""
    return facts.edit_facts(access(), image_id, json_data)


@blueprint.get("/images/<int:image_id>/versions")
@blueprint.output(Versions)
def list_versions(image_id: int) -> Versions:
    """List an image's measurement versions and their masks, newest first"""
    return search.list_versions(access(), image_id)


@blueprint.get("/images/<int:image_id>/mask")
@blueprint.input(MaskQuery, location="query")
@blueprint.doc(responses=described("image/png"))
def get_mask(image_id: int, query_data: MaskQuery) -> Response:
    """Get the current mask or an earlier version, at the size of the upright image"""
    png = pictures.mask_png(access(), image_id, query_data.version, query_data.working)
    return attachment(png, f"image-{image_id}_segmentation.png", "image/png")


@blueprint.get("/images/<int:image_id>/original")
@blueprint.doc(responses=described("application/octet-stream"))
def get_original(image_id: int) -> Response:
    """Get the uploaded file, byte for byte"""
    name, content = pictures.original(access(), image_id)
    return attachment(content, name, "application/octet-stream")


@blueprint.get("/images/<int:image_id>/picture")
@blueprint.input(PictureQuery, location="query")
@blueprint.doc(responses=described("image/jpeg"))
def get_picture(image_id: int, query_data: PictureQuery) -> Response:
    """Get the photograph with its outline, or with what A, B, C or D measured"""
    jpeg = pictures.picture(access(), image_id, query_data.view, query_data.thumbnail, query_data.large)
    return Response(jpeg, mimetype="image/jpeg")


@blueprint.put("/images/<int:image_id>/ruler")
@blueprint.input(Ruler)
@blueprint.output(Image)
def set_ruler(image_id: int, json_data: Ruler) -> Image:
    """Calibrate by two points on a ruler, which makes a new measurement version"""
    return facts.set_ruler(access(), image_id, json_data)


@blueprint.delete("/images/<int:image_id>/ruler")
@blueprint.output(Image)
def remove_ruler(image_id: int) -> Image:
    """Remove the calibration by ruler"""
    return facts.set_ruler(access(), image_id, None)


@blueprint.get("/images/<int:image_id>/stolz")
@blueprint.output(StolzScore)
def get_stolz(image_id: int) -> StolzScore:
    """Get the Stolz score that a clinician entered for the current outline"""
    if not (score := stolz.current_score(access(), search.get_image(access(), image_id))):
        raise NotFoundError("No clinician has scored this outline.")
    return score


@blueprint.put("/images/<int:image_id>/stolz")
@blueprint.input(NewStolzScore)
@blueprint.output(StolzScore)
def enter_stolz(image_id: int, json_data: NewStolzScore) -> StolzScore | None:
    """Enter a clinician's Stolz score"""
    return stolz.enter_score(access(), image_id, json_data)


@blueprint.get("/images/<int:image_id>/notes")
@blueprint.output(Notes)
def list_notes(image_id: int) -> Notes:
    """List the notes on an image"""
    return notes.list_notes(access(), image_id)


@blueprint.post("/images/<int:image_id>/notes")
@blueprint.input(NewNote)
@blueprint.output(Notes)
def add_note(image_id: int, json_data: NewNote) -> Notes:
    """Add a note"""
    return notes.add_note(access(), image_id, json_data.text)


@blueprint.get("/histogram")
@blueprint.input(HistogramQuery, location="query")
@blueprint.output(Histogram)
def get_histogram(query_data: HistogramQuery) -> Histogram:
    """Get the spread of one value in a selection's newest 2,000 images"""
    return search.histogram(access(), query_data)
