from apiflask import APIBlueprint
from apiflask.fields import UploadFile
from pydantic import BaseModel, Field

from cutis.schemas.base import Id
from cutis.schemas.images import Image, ImagePage, NewReview, Pick, ReviewQuery, Reviews
from cutis.services import reviews
from cutis_web.security import access

blueprint = APIBlueprint("reviews", __name__)


class CorrectionForm(BaseModel):
    mask: UploadFile
    mask_version: Id = Field(description="Of the outline that was corrected; a newer one answers 409")


@blueprint.get("/reviews")
@blueprint.input(ReviewQuery, location="query")
@blueprint.output(ImagePage)
def review_queue(query_data: ReviewQuery) -> ImagePage:
    """List the images that need review, least confident first"""
    return reviews.queue(access(), query_data)


@blueprint.post("/reviews")
@blueprint.input(NewReview)
@blueprint.output(Image)
def judge(json_data: NewReview) -> Image:
    """Approve or reject an outline"""
    return reviews.judge(access(), json_data)


@blueprint.get("/images/<int:image_id>/reviews")
@blueprint.output(Reviews)
def list_reviews(image_id: int) -> Reviews:
    """List an image's reviews, newest first"""
    return reviews.list_reviews(access(), image_id)


@blueprint.post("/images/<int:image_id>/masks")
@blueprint.input(CorrectionForm, location="files")
@blueprint.output(Image)
def correct(image_id: int, files_data: CorrectionForm) -> Image:
    """Store a corrected mask as a new version, and measure it

    The mask has the size of the upright image, or of its working copy.
    """
    return reviews.correct(access(), image_id, files_data.mask_version, files_data.mask.read())


@blueprint.post("/images/<int:image_id>/pick")
@blueprint.input(Pick)
@blueprint.output(Image)
def pick(image_id: int, json_data: Pick) -> Image:
    """Choose which of several lesions in the photograph is measured"""
    return reviews.pick(access(), image_id, json_data)
