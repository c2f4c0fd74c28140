from apiflask import APIBlueprint

from cutis.schemas import LesionHistory, LesionPage, LesionQuery
from cutis.services import lesions
from cutis_web.security import access

blueprint = APIBlueprint("lesions", __name__)


@blueprint.get("/lesions")
@blueprint.input(LesionQuery, location="query")
@blueprint.output(LesionPage)
def list_lesions(query_data: LesionQuery) -> LesionPage:
    """List lesions"""
    return lesions.list_lesions(access(), query_data)


@blueprint.get("/lesions/<int:lesion_id>")
@blueprint.output(LesionHistory)
def get_history(lesion_id: int) -> LesionHistory:
    """Get a lesion's images and its change from visit to visit"""
    return lesions.get_history(access(), lesion_id)
