import pytest
from pydantic import ValidationError

from cutis.errors import CutisError
from cutis.features.calibration import Calibration, DeviceProfile, choose_calibration, ruler_scale
from cutis.features.change import compare
from cutis.features.stolz import StolzEntry

PROFILE = DeviceProfile((400, 300), 0.04)
ENTRY = {"melanocytic": True, "dermoscopic": True, "asymmetry": 2, "border": 4, "colours": 3, "structures": ["dots"]}


def test_the_most_particular_calibration_wins():
    assert choose_calibration(0.01, 0.02, 0.03, PROFILE, (400, 300)) == Calibration(0.01, "ruler")
    assert choose_calibration(None, 0.02, 0.03, PROFILE, (400, 300)) == Calibration(0.02, "sheet")
    assert choose_calibration(None, None, 0.03, PROFILE, (400, 300)) == Calibration(0.03, "dicom")
    assert choose_calibration(None, None, None, PROFILE, (300, 400)) == Calibration(0.04, "device")
    assert choose_calibration(None, None, None, PROFILE, (800, 600)) is None


def test_a_ruler_gives_its_scale_or_a_reason():
    assert ruler_scale((0, 0), (300, 400), 10, (600, 600)) == 0.02
    for end, millimetres, reason in [((700, 0), 10, "in the image"), ((3, 0), 1, "apart"), ((100, 0), 500, "wide")]:
        with pytest.raises(CutisError, match=reason):
            ruler_scale((0, 0), end, millimetres, (600, 600))


def verdicts(before, after, partial=False):
    return {change.feature: change.verdict for change in compare(before, after, partial)}


def test_change_is_judged_against_the_measurement_error():
    found = verdicts(
        {"area_mm2": 10, "diameter_mm": 4, "asymmetry": 2}, {"area_mm2": 25, "diameter_mm": 4.1, "asymmetry": 0.4}
    )
    assert found["area_mm2"] == "increased"
    assert found["diameter_mm"] == "within measurement error"
    assert found["asymmetry"] == "decreased"


def test_sizes_compare_only_when_both_are_calibrated_and_whole():
    assert verdicts({"area_px": 10, "area_mm2": 10}, {"area_px": 900})["area_mm2"] == "not comparable"
    assert verdicts({"area_mm2": 10}, {"area_mm2": 90}, partial=True)["area_mm2"] == "not comparable"


def test_the_stolz_score_counts_each_structure_once():
    assert StolzEntry(**ENTRY | {"structures": ["dots", "network", "dots"]}).total() == 5.5


@pytest.mark.parametrize("fault", [{"melanocytic": False}, {"dermoscopic": False}, {"structures": []}, {"border": 9}])
def test_there_is_no_stolz_score_without_every_confirmation(fault):
    with pytest.raises(ValidationError):
        StolzEntry(**ENTRY | fault)
