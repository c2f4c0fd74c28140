"""A pipeline result as the cells of a row of results.csv."""

from cutis.features.catalogue import FEATURE_VERSION
from cutis.pipeline import Result


def measurement_cells(result: Result) -> dict[str, object]:
    calibration = result.calibration
    return {
        **result.features,
        "mm_per_pixel": calibration.mm_per_pixel if calibration else None,
        "calibration": calibration.source if calibration else None,
        "feature_version": FEATURE_VERSION,
    }


def result_cells(result: Result, model: str | None) -> dict[str, object]:
    return {
        "status": result.status.value,
        "reason": result.reason,
        "confidence": result.outline.confidence,
        "width_px": result.size[0],
        "height_px": result.size[1],
        "model": model,
        **measurement_cells(result),
        **(result.estimate.probabilities if result.estimate else {}),
    }
