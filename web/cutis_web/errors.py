"""Every error in one shape for the API, and as a page for people."""

from collections.abc import Iterator, Mapping
from typing import Any

from apiflask import APIFlask, HTTPError
from flask import Response, make_response, render_template
from werkzeug.exceptions import HTTPException

from cutis.errors import DISK_FULL, ConflictError, CutisError, ForbiddenError, NotFoundError, UnavailableError
from cutis.schemas.base import Problem
from cutis_web.security import is_api

_CODES = {NotFoundError: 404, ConflictError: 409, ForbiddenError: 403, UnavailableError: 503}


def install(app: APIFlask) -> None:
    # First, because it also installs a handler for HTTPException that drops the description.
    app.error_processor(_invalid)
    app.register_error_handler(CutisError, lambda error: answer(_CODES.get(type(error), 422), str(error)))
    app.register_error_handler(OSError, _disk_trouble)
    app.register_error_handler(HTTPException, lambda error: answer(error.code, error.description))


def _disk_trouble(error: OSError) -> Response:
    if error.errno not in DISK_FULL:
        raise error
    return answer(503, "The server's disk is full. Try again in a moment.")


def _invalid(error: HTTPError) -> Response:
    return answer(error.status_code, " ".join(_complaints(error.detail)) or error.message or "", error.detail)


def _complaints(detail: Mapping[str, Mapping[str, list[str]]]) -> Iterator[str]:
    for fields in detail.values():
        yield from (f"{field}: {messages[0]}." for field, messages in fields.items())


def answer(code: int, message: str, detail: Any = None) -> Response:
    if is_api():
        return make_response(Problem(message=message, detail=detail or {}).model_dump(), code)
    return make_response(render_template("error.html", code=code, message=message), code)
