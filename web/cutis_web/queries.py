"""A page's query string. Unlike the API's, it comes from a form, which sends its empty fields too."""

from typing import TypeVar

from flask import request
from pydantic import BaseModel, ValidationError

from cutis.errors import CutisError

Query = TypeVar("Query", bound=BaseModel)


def query(model: type[Query], **defaults: object) -> Query:
    try:
        return model.model_validate(defaults | {name: value for name, value in request.args.items() if value})
    except ValidationError as error:
        first = error.errors()[0]
        raise CutisError(f"In the address, {first['loc'][0]}: {first['msg']}.") from error
