"""The figures of a comparison of groups. Apart from their computation, so that describing them needs no SciPy."""

from pydantic import BaseModel, Field


class GroupSummary(BaseModel):
    group: str
    n: int
    median: float
    quartiles: tuple[float, float]
    shapiro_p: float | None


class Pair(BaseModel):
    first: str
    second: str
    z: float
    p: float
    p_holm: float = Field(description="Corrected over this feature's pairs")
    cliffs_delta: float = Field(description="From -1 to 1; positive where the first group is higher")


class FeatureTests(BaseModel):
    feature: str
    groups: list[GroupSummary]
    levene_p: float | None
    kruskal_h: float
    kruskal_p: float
    eta_squared: float
    epsilon_squared: float
    pairs: list[Pair]


class CohortReport(BaseModel):
    group_by: str
    images: int
    notes: list[str]
    features: list[FeatureTests]
