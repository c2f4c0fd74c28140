"""Query strings."""

from typing import TypeVar

from flask import request
from pydantic import BaseModel, ValidationError

from cutis.errors import CutisError

Query = TypeVar("Query", bound=BaseModel)
GALLERY = 48


def refuse_repeats() -> None:
    """All but one of the values would be ignored."""
    if repeated := [name for name, values in request.args.lists() if len(values) > 1]:
        raise CutisError(f"Give {repeated[0]} only once.")


def query(model: type[Query], **defaults: object) -> Query:
    """A page's. Unlike the API's, it comes from a form, which sends its empty fields too."""
    given = {name: value for name, value in request.args.items() if value}
    # One row of the search form adds a range on any measurement.
    feature = given.pop("feature", "")
    given |= {f"{feature}_{end}": given.pop(name) for name, end in (("least", "min"), ("most", "max")) if name in given}
    try:
        return model.model_validate(defaults | given | (request.view_args or {}))
    except ValidationError as error:
        first = error.errors()[0]
        raise CutisError(
            f"In the address, {''.join(map(str, first['loc'][:1])) or 'the filters'}: {first['msg']}."
        ) from error
