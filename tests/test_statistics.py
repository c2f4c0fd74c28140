import json

import numpy as np
import pytest
import scikit_posthocs
from scipy import stats
from sklearn import metrics as sklearn

from cutis.errors import CutisError
from cutis.evaluation import metrics
from cutis.evaluation.cohorts import compare_groups, effect_sizes, feature_tests
from cutis.evaluation.results_file import read_results
from tests.helpers import cutis


def test_metrics_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth, predicted = random.integers(4, size=(2, 300))
    assert metrics.balanced_accuracy(truth, predicted) == pytest.approx(
        sklearn.balanced_accuracy_score(truth, predicted)
    )
    assert metrics.auc(truth > 1, predicted) == pytest.approx(sklearn.roc_auc_score(truth > 1, predicted))


def test_calibration_error_is_the_gap_between_stated_and_real_accuracy():
    assert metrics.calibration_error(np.array([0] * 6 + [1] * 4), np.tile([0.9, 0.1], (10, 1))) == pytest.approx(0.3)


@pytest.mark.parametrize(("p", "h", "eta_squared"), [(6.094e-5, 26.85, 0.0505), (1.8324e-11, 59.14, 0.1250)])
def test_effect_sizes_reproduce_the_papers_table(p, h, eta_squared):
    assert stats.chi2.isf(p, 5) == pytest.approx(h, abs=0.01)
    assert effect_sizes(h, 6, 439) == pytest.approx((eta_squared, h / 438), abs=1e-4)


def test_dunns_test_agrees_with_an_independent_library_under_ties():
    random = np.random.default_rng(1)
    samples = {str(n): random.poisson(2 + n / 2, 25 + 5 * n).astype(float) for n in range(1, 5)}
    expected = scikit_posthocs.posthoc_dunn(list(samples.values()), p_adjust="holm")
    for pair in feature_tests("colour_count", samples).pairs:
        assert pair.p_holm == pytest.approx(expected.loc[int(pair.first), int(pair.second)])
        signs = np.sign(samples[pair.first][:, None] - samples[pair.second])
        assert pair.cliffs_delta == pytest.approx(signs.mean())


def test_a_lesion_counts_once_unless_asked():
    rows = [
        {"file": f"{n}.jpg", "lesion": f"{'Ll'[n % 2]}{n // 2}", "group": "ab"[n // 8], "area_px": float(n)}
        for n in range(16)
    ]
    report = compare_groups(rows, "group", ["area_px"]).report
    assert report.images == 8
    assert any("confounded" in note for note in report.notes)
    assert compare_groups(rows, "group", ["area_px"], all_images=True).report.images == 16
    with pytest.raises(CutisError, match="fewer than two groups"):
        compare_groups(rows[:8], "group")


def test_a_results_file_survives_a_european_spreadsheet_but_not_an_ambiguous_number():
    assert read_results(b"Study 1\n\nFile;Asymmetry\na.jpg;1,234\n")[1] == [{"file": "a.jpg", "asymmetry": 1.234}]
    with pytest.raises(CutisError, match="thousands separator"):
        read_results(b"file;area_px\na.jpg;12.345\n")


def test_the_command_writes_a_report_in_which_group_names_stay_text(tmp_path):
    groups = ["<script>$x^{$", "nevus"]
    lines = [f"{n}.jpg,{groups[n % 2]},{n % 2 + n / 100}" for n in range(20)]
    (tmp_path / "results.csv").write_text("\n".join(["file,Diagnosis,asymmetry", *lines]))
    cutis("stats", tmp_path / "results.csv", "--by", "diagnosis", "--out", tmp_path)
    [tests] = json.loads((tmp_path / "statistics.json").read_text())["features"]
    assert (tests["pairs"][0]["cliffs_delta"], tests["kruskal_p"] < 0.001) == (-1, True)
    report = (tmp_path / "report.html").read_text()
    assert "data:image/png" in report
    assert "<script>" not in report
