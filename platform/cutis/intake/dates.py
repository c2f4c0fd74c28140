"""Dates as people type them. Whether day or month comes first is settled for a whole column, and never guessed."""

import datetime
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from dateutil import parser

DateOrder = Literal["day-first", "month-first"]
_YEAR_FIRST = re.compile(r"\d{4}")
_ANY_PART_COULD_BE_THE_YEAR = re.compile(r"\d\d-\d\d-\d\d|\d{6}")
_YEARS = range(1900, 2200)


def settle_order(texts: Iterable[str]) -> DateOrder | None:
    """The order that the column's own dates prove, such as 25/03/2024, provided that none proves the opposite."""
    sure = (text for text in texts if not _ANY_PART_COULD_BE_THE_YEAR.fullmatch(text))
    proven = {next(iter(found)) for text in sure if len(found := _readings(text)) == 1}
    return proven.pop() if len(proven) == 1 else None


def parse_date(text: str, order: DateOrder | None) -> datetime.date:
    """Raises ValueError with the reason."""
    found = _readings(text)
    if not found:
        raise ValueError("is not a date; write it as 2024-03-25")
    if order and order not in found:
        raise ValueError(f"is not a {order} date")
    if not order and (len(set(found.values())) > 1 or _ANY_PART_COULD_BE_THE_YEAR.fullmatch(text)):
        raise ValueError("could be day-first or month-first; give the date order, or write dates as 2024-03-25")
    date = found[order or next(iter(found))]
    if date > datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days=1):
        raise ValueError(f"would be {date}, which is in the future")
    return date


@lru_cache(maxsize=2**14)
def _readings(text: str) -> dict[DateOrder, datetime.date]:
    year_first = bool(_YEAR_FIRST.match(text))
    try:
        # A part that is missing comes from the default, so two different defaults expose it.
        day_first, month_first, again = (
            parser.parse(
                text, default=datetime.datetime.fromisoformat(default), dayfirst=first and not year_first, ignoretz=True
            ).date()
            for first, default in ((True, "2000-01-01"), (False, "2000-01-01"), (False, "2004-03-03"))
        )
    except (ValueError, ArithmeticError):
        return {}
    if again != month_first or again.year not in _YEARS:
        return {}
    numbers = re.match(r"(\d{1,2})[./ -]+(\d{1,2})[./ -]+\d", text)
    if numbers and day_first == month_first and int(numbers[1]) != int(numbers[2]):
        # dateutil overrides the order when a number cannot be a month, and takes one that cannot be a day as the year.
        if day_first.day not in (int(numbers[1]), int(numbers[2])):
            return {}
        return {"day-first" if day_first.day == int(numbers[1]) else "month-first": day_first}
    return {"day-first": day_first, "month-first": month_first}
