"""Reports on stored results: the PDF that is handed out, and outlines against their reference masks.

Their libraries load on first use: they are large, and most web processes never need them.
"""

from itertools import combinations

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import distinct_on

from cutis.concerns import Status
from cutis.errors import NotFoundError
from cutis.exports.masks import decode_mask
from cutis.schemas.images import Image
from cutis.schemas.search import ImageQuery, Selection
from cutis.segmentation.overlap import SCORES
from cutis.services import lesions, pictures, search, studies
from cutis.services.access import Access
from cutis.storage.tables import images, masks, measurements, overlaps

_MOST_IN_PDF = 1000
_doubts = select(measurements.c.concerns).filter_by(mask_id=masks.c.id).order_by(measurements.c.version).limit(1)
_SCORED = (
    select(*images.c["id", "file", "sha256", "diagnosis", "width_px", "height_px"], *masks.c["model", "confidence"])
    .add_columns(*overlaps.c["mask_id", *SCORES], _doubts.scalar_subquery().label("doubts"))
    .join_from(images, masks)
    .join(overlaps, overlaps.c.mask_id == masks.c.id)
    .ext(distinct_on(images.c.id, masks.c.model))
    .order_by(images.c.id, masks.c.model, masks.c.version.desc())
)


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
    search.refuse_beyond(access, selection, _MOST_IN_PDF, "A report")
    found = search.find_images(access, ImageQuery.model_validate(selection.filters() | {"limit": _MOST_IN_PDF}))
    return pdf.report_pdf(title, access.account.clinic, found.images, picture)


def accuracy_report(access: Access, study_id: int, whole_page: bool) -> str:
    """Each method's last outlines, even where a person has replaced them, or its score would rise with every review."""
    from cutis.evaluation.examples import Exhibit, error_picture, telling
    from cutis.evaluation.score_report import segmentation_report
    from cutis.evaluation.scoring import Run
    from cutis.evaluation.summaries import compare_runs, segmentation_scores

    def exhibit(row: search.Cells, caption: str) -> Exhibit:
        access.seen.add(row["id"])
        both = select(masks.c.png, overlaps.c.png).join_from(masks, overlaps).where(masks.c.id == row["mask_id"])
        with access.reading() as connection:
            ours, theirs = map(decode_mask, connection.execute(both).one())
        return Exhibit(caption, error_picture(pictures.preview(access, row, 400), ours, theirs))

    study, runs = studies.get_study(access, study_id), dict[str, Run]()
    with access.reading() as connection:
        for row in connection.execute(_SCORED.where(access.owns(images), images.c.study_id == study_id)).mappings():
            name, status = row["model"] or "corrected by people", Status.NEEDS_REVIEW if row["doubts"] else Status.OK
            runs.setdefault(name, Run(name)).rows.append({**row, "status": status})
    if not runs:
        raise NotFoundError("No image of this study has been compared with a reference mask.")
    scores = {name: segmentation_scores(run) for name, run in runs.items()}
    exhibits = {
        name: [exhibit(run.rows[at], words) for at, words in telling(run.rows).items()] for name, run in runs.items()
    }
    pairs = [one for pair in combinations(runs.values(), 2) for one in compare_runs(*pair)]
    return segmentation_report(f"Outlines of {study.name}", [*runs.values()], scores, pairs, exhibits, whole_page)


def has_references(access: Access, study_id: int) -> bool:
    query = select(images.c.id).filter_by(clinic_id=access.clinic_id, study_id=study_id, role="mask")
    with access.reading() as connection:
        return connection.scalar(query.limit(1)) is not None
