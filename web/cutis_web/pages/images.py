from typing import get_args

from apiflask import APIBlueprint
from flask import render_template

from cutis.features.stolz import CUT_OFFS, Structure
from cutis.models.classes import CLASSES
from cutis.schemas.images import ReviewQuery
from cutis.segmentation.overlap import OVERLAPS
from cutis.services import notes, reviews, search, stolz
from cutis_web.queries import query
from cutis_web.security import access

blueprint = APIBlueprint("image_pages", __name__, enable_openapi=False)


@blueprint.get("/images/<int:image_id>")
def image(image_id: int) -> str:
    found = search.get_image(access(), image_id)
    return render_template(
        "image.html",
        image=found,
        versions=search.list_versions(access(), image_id).versions,
        reviews=reviews.list_reviews(access(), image_id).reviews,
        notes=notes.list_notes(access(), image_id).notes,
        stolz=stolz.current_score(access(), found),
        why_no_stolz=stolz.why_not_scorable(found),
        structures=get_args(Structure),
        cut_offs=CUT_OFFS,
        classes=CLASSES,
        overlaps=OVERLAPS,
    )


@blueprint.get("/review")
def review_queue() -> str:
    asked = query(ReviewQuery, limit=5)
    waiting = reviews.queue(access(), asked).images
    return render_template("review.html", image=waiting[0] if waiting else None, next_up=waiting[1:], asked=asked)


@blueprint.get("/images/<int:image_id>/review")
def review_one(image_id: int) -> str:
    return render_template("review.html", image=search.get_image(access(), image_id), next_up=[], asked=None)
