"""How measurements are worded, on pages and in reports."""

from cutis.features.catalogue import FEATURES, LOWER_BOUNDS

DISCLAIMER = "Cutis measures and does not diagnose. It is not a certified medical device."


def measured(value: float | None, name: str, partial: bool = False) -> str:
    if value is None:
        return "–"
    feature = FEATURES[name]
    if feature.unit == "share":
        return f"{value:.0%}"
    prefix = "at least " if partial and name in LOWER_BOUNDS else ""
    return f"{prefix}{value:,.{min(feature.decimals, 2)}f} {feature.unit}".rstrip()


def headline(features: dict[str, float]) -> list[str]:
    """The few measurements that stand for A, B, C and D, in millimetres where there are any."""
    sizes = ("diameter_mm", "area_mm2") if "diameter_mm" in features else ("diameter_px", "area_px")
    return [name for name in (*sizes, "asymmetry_axes", "border_irregularity", "colour_count") if name in features]
