"""How numbers and states are worded on the pages."""

from flask import Flask

from cutis.concerns import Status
from cutis.features.catalogue import COLOURS, FEATURES, LOWER_BOUNDS
from cutis.schemas import Role

# "ok" must never read as "benign".
_STATUS_WORDS = {
    Status.OK: "Outlined automatically, not reviewed",
    Status.NEEDS_REVIEW: "Needs review",
    Status.REJECTED: "Rejected",
    Status.PENDING: "Waiting",
}


def install(app: Flask) -> None:
    app.jinja_env.globals.update(FEATURES=FEATURES, COLOURS=COLOURS, STATUS_WORDS=_STATUS_WORDS, Role=Role)
    app.jinja_env.filters["measured"] = measured
    app.jinja_env.filters["number"] = "{:,}".format


def measured(value: float | None, name: str, partial: bool = False) -> str:
    if value is None:
        return "–"
    feature = FEATURES[name]
    if feature.unit == "share":
        return f"{value:.0%}"
    prefix = "at least " if partial and name in LOWER_BOUNDS else ""
    return f"{prefix}{value:,.{min(feature.decimals, 2)}f} {feature.unit}".rstrip()
