"""Query strings."""

from typing import TypeVar

from flask import request
from pydantic import BaseModel, ValidationError

from cutis.errors import CutisError

Query = TypeVar("Query", bound=BaseModel)


def refuse_repeats() -> None:
    """All but one of the values would be ignored."""
    if repeated := [name for name, values in request.args.lists() if len(values) > 1]:
        raise CutisError(f"Give {repeated[0]} only once.")


def query(model: type[Query], **defaults: object) -> Query:
    """A page's. Unlike the API's, it comes from a form, which sends its empty fields too."""
    try:
        return model.model_validate(defaults | {name: value for name, value in request.args.items() if value})
    except ValidationError as error:
        first = error.errors()[0]
        raise CutisError(f"In the address, {first['loc'][0]}: {first['msg']}.") from error
