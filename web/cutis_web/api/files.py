"""Responses that are files."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from flask import Response


def described(media_type: str) -> dict[int, Any]:
    """For a route's `responses` in the OpenAPI description."""
    return {200: {"description": "The file", "content": {media_type: {}}}}


def attachment(content: bytes | Iterable[bytes], name: str, media_type: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='')}"
    return Response(content, mimetype=media_type, headers={"Content-Disposition": disposition})
