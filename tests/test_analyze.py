import json
import os
import resource
import struct
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.running import CUTIS
from cutis.batch import pool
from cutis.batch.steps import Item, Steps
from cutis.concerns import FAILED_ALONE
from cutis.demo import draw_lesion
from cutis.intake.entries import Entry
from cutis.models.card import SHIPPED
from cutis.models.classes import PROBABILITY_COLUMNS
from cutis.segmentation.overlap import jaccard
from tests.helpers import (
    SIZE,
    cutis,
    encoded,
    files_in,
    lesion_jpeg,
    lesion_mask,
    mask_of,
    rows_of,
    write_files,
    zipped,
)
from tests.intake.test_photos import png_claiming


def test_every_file_gets_a_row_and_every_image_a_mask(tmp_path):
    pixels, truth = draw_lesion(3, (1200, 1600))
    files = {"a.jpg": lesion_jpeg(), "sub/=copy.jpg": lesion_jpeg(), "=a.png": encoded(pixels, "PNG")}
    batch = write_files(tmp_path / "in", files | {"cut.jpg": lesion_jpeg(1)[:3000], "notes.txt": b"hello"})
    assert "5 files" in cutis("analyze", batch, "--out", tmp_path / "out")

    rows, masks = rows_of(tmp_path / "out"), files_in(tmp_path / "out/masks")
    assert {name: row["status"] for name, row in rows.items()} == {
        "'=a.png": "ok",
        "a.jpg": "ok",
        "cut.jpg": "rejected",
        "notes.txt": "rejected",
        "sub/=copy.jpg": "ok",
    }
    assert set(masks) == {"=a_segmentation.png", "a_segmentation.png", "sub/=copy_segmentation.png"}
    assert rows["sub/=copy.jpg"]["duplicate_of"] == "a.jpg"
    assert "incomplete" in rows["cut.jpg"]["reason"]
    mask = mask_of(masks["=a_segmentation.png"])
    assert jaccard(mask, truth) > 0.8
    assert float(rows["'=a.png"]["area_px"]) == pytest.approx(mask.sum(), rel=0.003)
    assert rows["a.jpg"]["diameter_mm"] == ""
    assert "p_mel" not in rows["a.jpg"]


def test_given_masks_are_measured_and_a_sheet_calibrates(tmp_path):
    disc = np.hypot(*np.ogrid[-150:150, -200:200]) < 60
    batch = write_files(tmp_path / "in", {f"{name}.jpg": lesion_jpeg(n) for n, name in enumerate("abcd")})
    masks = {"a_mask.png": encoded(disc, "PNG"), "b.png": encoded(disc.T, "PNG"), "d.png": encoded(disc & False, "PNG")}
    write_files(tmp_path, {"sheet.csv": b"Image;mm/px;Status\nA;0,05;urgent\n"})
    options = "--masks", write_files(tmp_path / "drawn", masks), "--metadata", tmp_path / "sheet.csv"
    cutis("analyze", batch, *options, "--out", tmp_path / "out")

    a, b, c, d = rows_of(tmp_path / "out").values()
    assert (float(a["diameter_mm"]), float(a["smoothness"])) == pytest.approx((6, 1), rel=0.02)
    assert (a["calibration"], a["status"], a["sheet_Status"], a["confidence"]) == ("sheet", "ok", "urgent", "")
    assert (mask_of((tmp_path / "out/masks/a_segmentation.png").read_bytes()) == disc).all()
    assert "300 × 400 pixels, but the image is 400 × 300" in b["reason"]
    assert "No mask" in c["reason"]
    assert (d["status"], d["area_px"]) == ("needs_review", "")


def test_classifying_gives_probabilities_and_a_heat_map_but_not_for_a_phone_photo(tmp_path):
    batch = write_files(tmp_path / "in", {"a.jpg": lesion_jpeg(), "b.jpg": lesion_jpeg(1)})
    write_files(tmp_path, {"sheet.csv": b"file,image type\nb.jpg,phone\n"})
    cutis("analyze", batch, "--classify", "--metadata", tmp_path / "sheet.csv", "--out", tmp_path / "out")
    a, b = rows_of(tmp_path / "out").values()
    assert sum(float(a[column]) for column in PROBABILITY_COLUMNS) == pytest.approx(1, abs=1e-4)
    assert (b["p_mel"], b["status"]) == ("", "needs_review")
    assert list(files_in(tmp_path / "out/heat_maps")) == ["a_heat_map.jpg"]


def test_running_again_into_the_batchs_own_folder_changes_nothing(tmp_path):
    write_files(tmp_path, {"a.jpg": lesion_jpeg()})
    cutis("analyze", tmp_path, "--out", tmp_path)
    first = files_in(tmp_path)
    cutis("analyze", tmp_path, "--out", tmp_path)
    assert files_in(tmp_path) == first


def test_a_data_sets_own_masks_are_never_overwritten(tmp_path):
    files = {"images/a.jpg": lesion_jpeg(), "masks/a_segmentation.png": encoded(draw_lesion(0, SIZE)[1], "PNG")}
    write_files(tmp_path, files)
    assert "not written by Cutis" in cutis("analyze", tmp_path / "images", "--out", tmp_path, fails=True)
    assert files_in(tmp_path) == files


def test_an_unknown_method_names_the_choices(tmp_path):
    assert "Choose default" in cutis("analyze", tmp_path, "--out", tmp_path, "--method", "magic", fails=True)


class Crashing(Steps):
    def begin(self, items):
        if any(item.entry.name == "7.jpg" for item in items):
            os._exit(1)
        return super().begin(items)


def items_in(folder, count):
    write_files(folder, {f"{n}.jpg": lesion_jpeg(n % 3) for n in range(count)})
    return [Item(Entry(f"{n}.jpg", folder / f"{n}.jpg")) for n in range(count)]


def test_a_file_that_kills_its_process_is_rejected_alone(tmp_path, pipeline):
    outcomes = list(pool.run_batch(Crashing(pipeline), items_in(tmp_path, 24), jobs=2))
    assert {n: one.cells["reason"] for n, one in enumerate(outcomes) if not one.mask_png} == {7: FAILED_ALONE}


def test_the_arrangement_for_a_gpu_gives_the_same_outcomes(tmp_path, pipeline, monkeypatch):
    items = items_in(tmp_path, 14)
    expected = list(pool.run_batch(Steps(pipeline), items, jobs=1))
    monkeypatch.setattr(pool, "cuda_available", lambda: True)
    assert list(pool.run_batch(Steps(pipeline), items, jobs=2)) == expected


def test_the_demo_can_be_analysed(tmp_path):
    cutis("demo", "--out", tmp_path)
    cutis("analyze", tmp_path / "images", "--metadata", tmp_path / "metadata.csv", "--out", tmp_path / "results")
    rows = rows_of(tmp_path / "results")
    assert len(rows) == 12
    assert all(3 < float(row["diameter_mm"]) < 12 for row in rows.values())


def test_nothing_but_training_and_cuda_imports_torch():
    imports = "import cutis.cli.app, cutis.batch.folder, cutis.demo, cutis.evaluation.scoring, cutis.local.up, "
    imports += "cutis.services.stages, cutis_web.app, sys; print(*{'torch', 'timm', 'skimage'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", imports], text=True).strip() == ""


def test_earlier_results_are_replaced_whole_unless_someone_edited_them(tmp_path):
    batch, out = write_files(tmp_path / "in", {"a.jpg": lesion_jpeg(), "b.jpg": lesion_jpeg(1)}), tmp_path / "out"
    cutis("analyze", batch, "--out", out)
    cutis("analyze", batch / "a.jpg", "--out", out)
    assert list(files_in(out / "masks")) == ["a_segmentation.png"]
    with (out / "results.csv").open("a") as table:
        table.write("my note")
    assert "has been edited" in cutis("analyze", batch, "--out", out, fails=True)


def test_a_model_that_does_not_run_stops_the_batch_and_blames_no_image(tmp_path):
    write_files(tmp_path, {"a.jpg": lesion_jpeg(), "model/card.json": (SHIPPED / "segmenter/card.json").read_bytes()})
    options = "--method", tmp_path / "model", "--out", tmp_path / "out"
    assert "does not run" in cutis("analyze", tmp_path / "a.jpg", *options, fails=True)
    assert not (tmp_path / "out/results.csv").exists()


def test_masks_in_a_batch_are_references_and_a_close_up_is_not_one(tmp_path):
    files = {"a.jpg": lesion_jpeg(0), "a_mask.png": lesion_mask(0), "a_lesion.jpg": lesion_jpeg(1)}
    files |= {
        "b.jpg": lesion_jpeg(2),
        "masks/b.png": encoded(np.eye(40, dtype=bool), "PNG"),
        "x_mask.png": lesion_mask(),
    }
    cutis("analyze", write_files(tmp_path / "in", files), "--out", tmp_path / "out")
    rows = rows_of(tmp_path / "out")
    assert list(rows) == ["a.jpg", "a_lesion.jpg", "b.jpg", "masks/b.png", "x_mask.png"]
    outline = mask_of((tmp_path / "out/masks/a_segmentation.png").read_bytes())
    assert float(rows["a.jpg"]["jaccard"]) == pytest.approx(jaccard(outline, mask_of(lesion_mask(0))), abs=1e-6)
    assert [rows[name]["status"] for name in ("a_lesion.jpg", "b.jpg")] == ["ok", "ok"]
    assert "40 × 40 pixels, but the image is 400 × 300" in rows["masks/b.png"]["reason"]
    assert "no single image" in rows["x_mask.png"]["reason"]


def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    bomb = bytearray(zipped({"zeros.bmp": b"0"}))
    struct.pack_into("<I", bomb, bomb.index(b"PK\x01\x02") + 24, 2**32 - 2)
    nested = lesion_jpeg()
    for name in ("a.jpg", "4.zip", "3.zip", "2.zip"):
        nested = zipped({name: nested})
    huge = json.dumps({"shapes": [], "imageWidth": 10**6, "imageHeight": 10**6}).encode()
    files = {"bomb.zip": bomb, "nested.zip": nested, "pixels.png": png_claiming(50_000, 50_000), "huge.json": huge}
    batch = write_files(tmp_path / "in", files | {"large.jpg": b""})
    os.truncate(batch / "large.jpg", 2**33)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    subprocess.run([*CUTIS, "analyze", batch, "--out", tmp_path / "out", "--jobs=1"], preexec_fn=cap, check=True)
    reasons = [row["reason"] for row in rows_of(tmp_path / "out").values()]
    for reason, words in zip(
        reasons, ("times its size", "not a JPEG", "larger than", "nested", "megapixels"), strict=True
    ):
        assert words in reason
