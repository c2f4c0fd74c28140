import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from scipy.spatial.distance import directed_hausdorff
from sklearn import metrics

from cutis.errors import CutisError
from cutis.evaluation import summaries
from cutis.evaluation.datasets import Example, read_examples, training_and_validation
from cutis.evaluation.scoring import Run
from cutis.intake.entries import Entry
from cutis.segmentation.overlap import overlap_scores, polygon_area
from tests.helpers import cutis, lesion_jpeg, lesion_mask, write_files


def blob(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(150, 200)), 12) > 0


@given(st.integers(0, 999), st.integers(0, 30))
def test_overlap_scores_agree_with_scikit_learn_and_scipy(seed, shift):
    reference = blob(seed)
    mask = np.roll(reference, shift, 1)
    scores, pair = overlap_scores(mask, reference), (reference.ravel(), mask.ravel())
    counts = metrics.confusion_matrix(*pair).ravel()
    weighed = {"y_true": [0, 0, 1, 1], "y_pred": [0, 1, 0, 1], "sample_weight": counts}
    borders = [np.argwhere(one & ~ndimage.binary_erosion(one)) for one in (mask, reference)]
    expected = {
        "jaccard": metrics.jaccard_score(**weighed),
        "dice": metrics.f1_score(**weighed),
        "accuracy": metrics.accuracy_score(**weighed),
        "sensitivity": metrics.recall_score(**weighed),
        "specificity": metrics.recall_score(**weighed, pos_label=0),
        "mean_accuracy": metrics.balanced_accuracy_score(**weighed),
        "mean_iou": metrics.jaccard_score(**weighed, average="macro"),
        "weighted_iou": metrics.jaccard_score(**weighed, average="weighted"),
        "hausdorff_px": max(directed_hausdorff(*borders)[0], directed_hausdorff(*borders[::-1])[0]),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("columns", "thresholded", "bf_score"), [(100, 1, 1), (97, 0.97, 1), (65, 0.65, 0.7), (64, 0, 0.7)]
)
def test_the_challenges_threshold_and_the_boundary_tolerance(columns, thresholded, bf_score):
    reference, mask = np.zeros((2, 300, 400), bool)
    reference[:100, :100] = mask[:100, :columns] = True
    scores = overlap_scores(mask, reference)
    assert (scores["thresholded_jaccard"], scores["bf_score"]) == (thresholded, pytest.approx(bf_score, abs=0.08))


def test_empty_masks_and_the_polygon():
    nothing = np.zeros((150, 200), bool)
    assert overlap_scores(nothing, nothing)["jaccard"] == 1
    assert [overlap_scores(nothing, blob(0))[name] for name in ("jaccard", "bf_score", "hausdorff_px")] == [0, 0, None]
    assert (polygon_area([0.5] * 6), polygon_area([1, 0] * 3)) == (0.25, 0)


def test_paired_tests_and_areas_agree_with_scipy():
    first, second = np.random.default_rng(0).random((2, 30))
    ours, theirs = (
        [dict.fromkeys(("jaccard", "dice", "accuracy"), value) | {"file": n} for n, value in enumerate(values)]
        for values in ([*first, 0.5], second)
    )
    assert summaries.compare_runs(Run("", ours[-1:]), Run("", theirs)) == []
    found, paired = summaries.compare_runs(Run("", ours), Run("", theirs[::-1]))[0], stats.ttest_rel(first, second)
    assert [found[key] for key in ("t_p", "wilcoxon_p", "shapiro_p", "low", "high")] == pytest.approx(
        [
            paired.pvalue,
            stats.wilcoxon(first, second).pvalue,
            stats.shapiro(first - second).pvalue,
            *paired.confidence_interval(),
        ]
    )
    areas = summaries.area_agreement([{"reference_area_px": n, "outline_area_px": 2 * n + 1} for n in (1, 2, 3)])
    assert areas == {"bias_px": 3, "low_px": 1.04, "high_px": 4.96, "slope": 2, "intercept_px": 1, "r": 1}


def test_class_scores_and_the_roc_agree_with_scikit_learn():
    classes, random = ("mel", "bcc", "scc"), np.random.default_rng(0)
    truth, shares = random.integers(3, size=60), random.dirichlet([1, 1, 1], 60)
    rows = [
        {"dx": classes[true], "diagnosis": None, "width_px": 1, "height_px": 1}
        | {f"p_{name}": share for name, share in zip(classes, row, strict=True)}
        for true, row in zip(truth, shares, strict=True)
    ]
    scores = summaries.classification_scores(Run("", rows), classes)
    assert scores["confusion"] == metrics.confusion_matrix(truth, shares.argmax(1)).tolist()
    expected = np.array(metrics.precision_recall_fscore_support(truth, shares.argmax(1)))[:3, 1]
    assert [scores["by"]["class"]["bcc"][name] for name in ("precision", "recall", "f1")] == pytest.approx(
        expected, abs=1e-4
    )
    levels = (shares[:, 0] * 10).astype(int)
    false, true = summaries.roc_curve(*(np.bincount(levels, side) for side in (truth != 0, truth == 0)))
    assert np.trapezoid(true, false) == pytest.approx(metrics.roc_auc_score(truth == 0, levels))


def test_the_interval_of_a_small_calibration_error_holds_it():
    rows = [
        {"dx": "mel" if n < right else "bcc", "diagnosis": None, "width_px": 1, "height_px": 1}
        | {"p_mel": right / 20, "p_bcc": 1 - right / 20}
        for right in range(11, 20)
        for n in range(20)
    ]
    error = summaries.classification_scores(Run("", rows), ("mel", "bcc"))["calibration_error"]
    assert error["low"] == error["value"] == 0 < error["high"]


def test_a_report_compares_methods(drawn, tmp_path):
    cutis("evaluate", drawn, "--split=validation", "--method=hybrid", "--method=otsu", "--out", tmp_path)
    figures, report = json.loads((tmp_path / "scores.json").read_text()), (tmp_path / "report.html").read_text()
    hybrid, otsu = (figures["scores"][name]["jaccard"]["value"] for name in ("hybrid", "otsu"))
    assert figures["comparisons"][0]["difference"] == pytest.approx(hybrid - otsu, abs=2e-4)
    assert figures["scores"]["hybrid"]["pixel_auc"] > 0.95
    assert len((tmp_path / "images.csv").read_text().splitlines()) == 1 + 2 * 9
    assert all(part in report for part in ("Bland-Altman", "Wilcoxon", "drive the network", "By diagnosis"))


LABELME = json.dumps({"shapes": [{"points": [[0, 0], [99, 0], [0, 99]]}], "imageWidth": 400, "imageHeight": 300})
PUBLISHED = {
    "ISIC 2017": {
        "ISIC-2017_Training_Data/ISIC_1.jpg": lesion_jpeg(),
        "ISIC-2017_Training_Data/ISIC_1_superpixels.png": lesion_jpeg(),
        "ISIC-2017_Training_Data/ISIC-2017_Training_Data_metadata.csv": b"image_id,age_approximate,sex\nISIC_1,55,male",
        "ISIC-2017_Training_Part1_GroundTruth/ISIC_1_segmentation.png": lesion_mask(),
        "ISIC-2017_Training_Part3_GroundTruth.csv": b"image_id,melanoma,seborrheic_keratosis\nISIC_1,1.0,0.0",
    },
    "PH2": {
        "PH2 Dataset images/IMD002/IMD002_Dermoscopic_Image/IMD002.bmp": lesion_jpeg(),
        "PH2 Dataset images/IMD002/IMD002_lesion/IMD002_lesion.bmp": lesion_mask(),
        "PH2 Dataset images/IMD002/IMD002_roi/IMD002_R1_Label4.bmp": lesion_mask(),
        "PH2_dataset.txt": b"||   Name || Histological Diagnosis || Clinical Diagnosis || Asymmetry | Colors ||\n"
        b"|| IMD002 ||   ||  2 ||  1 | 3 4 ||\n\nLegends for Clinical Diagnosis:\n   0 - Common Nevus;",
    },
    "HAM10000": {
        "HAM10000_images_part_1/ISIC_1.jpg": lesion_jpeg(),
        "HAM10000_segmentations_lesion_tschandl/ISIC_1_segmentation.png": lesion_mask(),
        "HAM10000_metadata": b"lesion_id,image_id,dx,dx_type,dataset\nHAM_1,ISIC_1,mel,histo,vidir_modern",
    },
    "LabelMe": {"a.jpg": lesion_jpeg(), "a.json": LABELME.encode(), "labels.csv": b"Image;Diagnosis\na.jpg;Melanoma"},
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_data_sets_are_read_as_published(name, tmp_path):
    [example] = read_examples(write_files(tmp_path, PUBLISHED[name]))
    assert example.labels["dx"] == "mel"
    assert example.read_mask(example.read_photo().size).any()


def test_a_patient_never_lies_on_both_sides_of_a_split(tmp_path):
    labels = "image,patient_id,dx\n" + "".join(f"{n},{'Pp'[n // 20]}{n % 10},nv\n" for n in range(40))
    write_files(tmp_path, {f"{n}.jpg": b"" for n in range(40)} | {"labels.csv": labels.encode()})
    training, validation = training_and_validation(read_examples(tmp_path, ("nv",)), seed=0)
    assert (len(training), len(validation)) == (32, 8)
    assert not {one.labels["patient"][1] for one in training} & {one.labels["patient"][1] for one in validation}
    with pytest.raises(CutisError, match="40 of 40 images have no mask"):
        read_examples(tmp_path)


@pytest.mark.parametrize(
    ("folder", "split"),
    [
        ("Testing", "test"),
        ("TestData", "test"),
        ("train_val_test/test", "test"),
        ("ISIC_Validation_Data", "validation"),
        ("latest", None),
    ],
)
def test_a_split_is_known_by_its_folder(folder, split):
    assert Example(Entry(f"{folder}/images/a.jpg", Path()), None, {}).split == split


def test_splits_are_not_scored_together(drawn):
    assert "Choose a --split" in cutis("evaluate", drawn, fails=True)
