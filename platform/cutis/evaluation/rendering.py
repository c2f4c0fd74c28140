"""What the HTML reports share. Pictures go inside the page, so that a report is one file."""

import base64
import io

import jinja2
import matplotlib
from matplotlib.figure import Figure

from cutis.evaluation.score_tables import figure
from cutis.exports.wording import DISCLAIMER

templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
templates.globals["DISCLAIMER"] = DISCLAIMER
templates.filters |= {
    "p": lambda value: "–" if value is None else f"{value:.2g}",
    "figure": figure,
    "base64": lambda content: base64.b64encode(content).decode(),
}
# A name with dollar signs is text, not a formula.
matplotlib.rcParams["text.parse_math"] = False


def png_of(plot: Figure) -> bytes:
    png = io.BytesIO()
    plot.savefig(png, format="png", metadata={"Software": None})
    return png.getvalue()
