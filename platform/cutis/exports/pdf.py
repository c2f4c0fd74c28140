"""The report that is handed out, for a lesion or for any selection of images."""

import datetime
import io
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from xml.sax.saxutils import escape

import matplotlib
from reportlab import platypus, rl_config
from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

from cutis.exports.wording import DISCLAIMER, headline, measured
from cutis.features.catalogue import FEATURES
from cutis.schemas.images import Image
from cutis.schemas.patients import Comparison

# Spelling pictures out in letters would take most of the time, and make the file a quarter larger.
rl_config.useA85 = 0

_MARGIN = 18 * mm
_INK, _LINE = HexColor("#14384d"), HexColor("#c9d3db")
_BODY = ParagraphStyle("body", fontName="DejaVuSans", fontSize=8.5, leading=12)
_STRONG = ParagraphStyle("strong", _BODY, fontName="DejaVuSans-Bold")
_HEADING = ParagraphStyle("heading", _STRONG, fontSize=11, leading=15, spaceBefore=10, spaceAfter=4, keepWithNext=1)
_TITLE = ParagraphStyle("title", _STRONG, fontSize=16, leading=21, textColor=_INK, spaceAfter=4)
_RULED = platypus.TableStyle([("LINEBELOW", (0, 0), (-1, -1), 0.4, _LINE), ("VALIGN", (0, 0), (-1, -1), "TOP")])


def report_pdf(
    title: str,
    clinic: str,
    images: Sequence[Image],
    picture: Callable[[Image], bytes | None],
    comparisons: Sequence[Comparison] = (),
) -> bytes:
    _load_fonts()
    reviewers = sorted({image.reviewer for image in images if image.reviewer})
    unreviewed = sum(bool(image.mask_version) and not image.review for image in images)
    review = f"Reviewed by {', '.join(reviewers)}. " if reviewers else "No person has reviewed these outlines."
    review += f"Outlines that no person has reviewed: {unreviewed}." if reviewers and unreviewed else ""
    story: list[platypus.Flowable] = [
        _text(title, _TITLE),
        _text(f"{clinic}, {datetime.datetime.now(datetime.UTC):%Y-%m-%d}. Images: {len(images):,}. {review}"),
    ]
    for comparison in comparisons:
        story += _change(comparison)
    story.append(_text("Images", _HEADING))
    story += [
        platypus.Table([_entry(image, picture(image))], [54 * mm, 62 * mm, 58 * mm], style=_RULED) for image in images
    ]
    file = io.BytesIO()
    document = platypus.SimpleDocTemplate(file, pagesize=A4, title="Cutis report", author="", topMargin=_MARGIN)
    document.leftMargin = document.rightMargin = _MARGIN
    document.build(story, onFirstPage=_footer, onLaterPages=_footer)
    return file.getvalue()


def _entry(image: Image, jpeg: bytes | None) -> list[object]:
    known = {name: getattr(image.facts, name) for name in ("patient", "lesion", "date", "site")}
    facts = [f"{name.capitalize()}: {value}" for name, value in known.items() if value]
    if image.facts.diagnosis:
        facts.append(
            f"The clinic's diagnosis: {image.facts.diagnosis} ({image.facts.diagnosis_basis or 'no basis given'})"
        )
    values = [
        f"{FEATURES[name].label}: {measured(image.features[name], name, image.partial)}"
        for name in headline(image.features)
    ]
    return [
        platypus.Image(io.BytesIO(jpeg), 50 * mm, 40 * mm, kind="proportional") if jpeg else "",
        [_text(image.file, _STRONG), *map(_text, (*facts, f"{image.state}.", image.reason))],
        [*map(_text, values or ["No measurements."])],
    ]


def _change(comparison: Comparison) -> list[platypus.Flowable]:
    before, after = comparison.before, comparison.after
    rows = [[_text(title, _STRONG) for title in ("Measurement", "Before", "After", "Error", "Change")]]
    for change in comparison.changes:
        cells = (
            FEATURES[change.feature].label,
            measured(change.before, change.feature, before.partial),
            measured(change.after, change.feature, after.partial),
            "–" if change.limit is None else f"±{change.limit:.2g}",
            f"{change.verdict.capitalize()}. {change.why or ''}",
        )
        rows.append([*map(_text, cells)])
    return [
        _text(f"From {before.facts.date} to {after.facts.date}", _HEADING),
        *map(_text, comparison.cautions),
        platypus.Table(rows, [40 * mm, 28 * mm, 28 * mm, 20 * mm, 58 * mm], style=_RULED),
        _text("A change within the error does not show that the lesion is unchanged."),
    ]


def _text(words: str, style: ParagraphStyle = _BODY) -> platypus.Paragraph:
    return platypus.Paragraph(escape(words), style)


def _footer(canvas: Canvas, _document: object) -> None:
    canvas.setFont("DejaVuSans", 7.5)
    canvas.drawString(_MARGIN, 12 * mm, DISCLAIMER)
    canvas.drawRightString(A4[0] - _MARGIN, 12 * mm, f"Page {canvas.getPageNumber()}")


@cache
def _load_fonts() -> None:
    """PDF's own fonts end at Western European letters."""
    for name in ("DejaVuSans", "DejaVuSans-Bold"):
        pdfmetrics.registerFont(ttfonts.TTFont(name, Path(matplotlib.get_data_path(), "fonts/ttf", f"{name}.ttf")))
