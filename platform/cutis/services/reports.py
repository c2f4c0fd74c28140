"""Reports on stored results: the PDF that is handed out, and outlines against their reference masks.

Their libraries load on first use: they are large, and most web processes never need them.
"""

from sqlalchemy import select

from cutis.errors import NotFoundError
from cutis.exports.masks import decode_mask
from cutis.schemas.images import Image
from cutis.schemas.search import ImageQuery, Selection
from cutis.segmentation.overlap import SCORES
from cutis.services import lesions, pictures, search, studies
from cutis.services.access import Access
from cutis.services.result_tables import refuse_beyond
from cutis.storage.tables import images, masks, overlaps

_MOST_IN_PDF = 1000
_SCORED = (*images.c["id", "file", "status", "diagnosis", "width_px", "height_px"], *masks.c["model", "confidence"])


def report_pdf(access: Access, selection: Selection) -> bytes:
    """A selection of one lesion also gets its change from visit to visit."""
    from cutis.exports import pdf

    def picture(image: Image) -> bytes | None:
        return pictures.picture(access, image.id, "outline", thumbnail=True) if image.mask_version else None

    if selection.lesion_id is not None and selection.filters().keys() == {"lesion_id"}:
        history = lesions.get_history(access, selection.lesion_id)
        title = f"Lesion {history.lesion.code}" + (
            f" of patient {history.lesion.patient}" if history.lesion.patient else ""
        )
        return pdf.report_pdf(title, access.account.clinic, history.images, picture, history.comparisons)
    title = "Selected images" if selection.study_id is None else studies.get_study(access, selection.study_id).name
    refuse_beyond(access, selection, _MOST_IN_PDF, "A report")
    found = search.find_images(access, ImageQuery.model_validate(selection.filters() | {"limit": _MOST_IN_PDF}))
    return pdf.report_pdf(title, access.account.clinic, found.images, picture)


def accuracy_report(access: Access, study_id: int, whole_page: bool) -> str:
    """Each method that made a current outline has its own column; so have people's corrections."""
    from cutis.evaluation.examples import Exhibit, error_picture, telling
    from cutis.evaluation.score_report import segmentation_report
    from cutis.evaluation.scoring import Run
    from cutis.evaluation.summaries import segmentation_scores

    def exhibit(image_id: int, caption: str) -> Exhibit:
        row = search.get_cells(access, image_id, *pictures.MASK_CELLS[1:], overlaps.c.png.label("reference"))
        access.seen.add(image_id)
        ours, theirs = decode_mask(row["png"]), decode_mask(row["reference"] or row["png"])
        return Exhibit(caption, error_picture(pictures.preview(access, row, 400), ours, theirs))

    study, runs = studies.get_study(access, study_id), dict[str, Run]()
    for row in search.all_rows(access, Selection(study_id=study_id), (*_SCORED, *overlaps.c[SCORES])):
        if row["jaccard"] is not None:
            name = row["model"] or "corrected by people"
            runs.setdefault(name, Run(name)).rows.append(row)
    if not runs:
        raise NotFoundError("No image of this study has been compared with a reference mask.")
    scores = {name: segmentation_scores(run) for name, run in runs.items()}
    exhibits = {
        name: [exhibit(run.rows[at]["id"], words) for at, words in telling(run.rows).items()]
        for name, run in runs.items()
    }
    return segmentation_report(f"Outlines of {study.name}", [*runs.values()], scores, [], exhibits, whole_page)


def has_references(access: Access, study_id: int) -> bool:
    query = select(images.c.id).filter_by(clinic_id=access.clinic_id, study_id=study_id, role="mask")
    with access.reading() as connection:
        return connection.scalar(query.limit(1)) is not None
