"""Change in a lesion between two visits, set against how much two photographs of an unchanged lesion differ."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, Field

RELATIVE = ("area_mm2", "diameter_mm")
REPEATABILITY = {
    "area_mm2": 0.25,
    "diameter_mm": 0.12,
    "smoothness": 0.08,
    "axis_ratio": 0.23,
    "border_irregularity": 0.05,
    "asymmetry": 0.27,
    "colour_count": 1,
    "lightness_mean": 12,
    "skin_contrast": 9,
}
"""95% of repeat measurements differ by no more than this; sizes as a fraction. docs/features.md has the method."""


class Change(BaseModel):
    feature: str
    before: float | None
    after: float | None
    limit: float | None = Field(description="The measurement error, in the feature's unit")
    verdict: Literal["increased", "decreased", "within measurement error", "not comparable"]
    why: str = ""


def compare(before: Mapping[str, float], after: Mapping[str, float], partial: bool) -> list[Change]:
    """`partial`: the frame cuts the lesion off at either visit."""
    return [_change(name, before.get(name), after.get(name), partial) for name in REPEATABILITY]


def _change(name: str, before: float | None, after: float | None, partial: bool) -> Change:
    if partial or before is None or after is None:
        missing = "Sizes compare only when both visits are calibrated." if name in RELATIVE else "Not measured at both."
        why = "The frame cuts the lesion off." if partial else missing
        return Change(feature=name, before=before, after=after, limit=None, verdict="not comparable", why=why)
    limit = REPEATABILITY[name] * ((before + after) / 2 if name in RELATIVE else 1)
    change = Change(feature=name, before=before, after=after, limit=limit, verdict="within measurement error")
    if abs(after - before) > limit:
        change.verdict = "increased" if after > before else "decreased"
    return change
