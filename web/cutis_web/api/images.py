from apiflask import APIBlueprint
from flask import Response

from cutis.errors import NotFoundError
from cutis.intake.facts import Facts
from cutis.schemas import Image, ImagePage, ImageQuery, Input, NewStolzScore, Ruler, StolzScore, Versions
from cutis.services import downloads, facts, search, stolz
from cutis_web.api.files import attachment, described
from cutis_web.security import access

blueprint = APIBlueprint("images", __name__)


class PictureQuery(Input):
    view: downloads.Picture = "outline"
    thumbnail: bool = False


@blueprint.get("/images")
@blueprint.input(ImageQuery, location="query")
@blueprint.output(ImagePage)
def find_images(query_data: ImageQuery) -> ImagePage:
    """Find images by study, lesion, status and inclusive ranges of any features"""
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
@blueprint.doc(responses=described("image/png"))
def get_mask(image_id: int) -> Response:
    """Get the current mask, at the size of the upright image"""
    return attachment(downloads.mask_png(access(), image_id), f"image-{image_id}_segmentation.png", "image/png")


@blueprint.get("/images/<int:image_id>/original")
@blueprint.doc(responses=described("application/octet-stream"))
def get_original(image_id: int) -> Response:
    """Get the uploaded file, byte for byte"""
    name, content = downloads.original(access(), image_id)
    return attachment(content, name, "application/octet-stream")


@blueprint.get("/images/<int:image_id>/picture")
@blueprint.input(PictureQuery, location="query")
@blueprint.doc(responses=described("image/jpeg"))
def get_picture(image_id: int, query_data: PictureQuery) -> Response:
    """Get the photograph with its outline, or with what A, B, C or D measured"""
    return Response(downloads.picture(access(), image_id, query_data.view, query_data.thumbnail), mimetype="image/jpeg")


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
