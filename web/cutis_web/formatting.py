"""What every template can use."""

from urllib.parse import urlencode

from flask import Flask, request

from cutis.concerns import Status
from cutis.exports.wording import DISCLAIMER, headline, measured
from cutis.features.catalogue import COLOURS, FEATURES
from cutis.intake.limits import MAX_FILE_BYTES, MAX_ZIP_BYTES
from cutis.schemas.base import Role
from cutis.schemas.images import STATUS_WORDS
from cutis_web.api.exports import EXPORTS


def install(app: Flask) -> None:
    app.jinja_env.globals.update(
        FEATURES=FEATURES,
        COLOURS=COLOURS,
        # For a group of images, some of which a person may have approved.
        STATUS_WORDS=STATUS_WORDS | {Status.OK: "Outlined"},
        DISCLAIMER=DISCLAIMER,
        EXPORTS=EXPORTS,
        LIMITS={"data-max-bytes": MAX_FILE_BYTES, "data-max-zip-bytes": MAX_ZIP_BYTES},
        Role=Role,
        headline=headline,
        this_page=_this_page,
    )
    app.jinja_env.filters |= {"measured": measured, "number": "{:,}".format, "moment": "{:%Y-%m-%d %H:%M %Z}".format}


def _this_page(**changes: object) -> str:
    """Its address, with some parameters changed or, with None, removed."""
    given = {name: value for name, value in request.args.items() if value}
    return f"{request.path}?{urlencode({name: v for name, v in (given | changes).items() if v is not None})}"
