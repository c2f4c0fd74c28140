"""Each export, read back by a library that did not write it."""

import datetime
import io
import json

import numpy as np
import openpyxl
import polars
import pydicom
import pypdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from cutis.errors import CutisError
from cutis.evaluation.datasets import read_examples
from cutis.exports.table import csv_chunks
from cutis.intake.photos import decode
from cutis.schemas.search import Selection
from cutis.services import result_tables
from cutis.services.access import Access
from tests.helpers import encoded, lesion_jpeg, mask_of, rows_of, unzipped
from tests.models.test_checks import document

SHEET = """file,patient,lesion,date,age,diagnosis,site,mm_per_pixel,=Room
00,007,Łopatka <b>,2025-01-31,95,Melanoma,Ann's back,0.05,=1+1
01,007,Łopatka <b>,2025-03-02,95,ask Dr Who,,0.05,
02,008,L2,2025-01-31,30,,,,
"""


@pytest.fixture
def stored(clinic):
    clinic.sheet(clinic.send_lesions(3), SHEET)
    images = clinic.images()
    for image in images:
        image["mask"] = mask_of(clinic.call("GET", f"/images/{image['id']}/mask"))
    return images


def export(clinic, name, **selection):
    return clinic.http.get(
        f"/api/v1/exports/{name}", query_string=selection, headers={"Authorization": f"Bearer {clinic.token}"}
    ).data


def test_the_workbook_and_parquet_hold_the_stored_values_and_no_formula(clinic, stored):
    header, *cells = openpyxl.load_workbook(io.BytesIO(export(clinic, "results.xlsx"))).active.rows
    assert not [cell for row in (header, *cells) for cell in row if cell.data_type == "f"]
    from_workbook = [{title.value: cell.value for title, cell in zip(header, row, strict=True)} for row in cells]
    from_parquet = polars.read_parquet(export(clinic, "results.parquet")).to_dicts()
    for rows in (from_workbook, from_parquet):
        assert (rows[0]["patient"], rows[0]["=Room"], str(rows[0]["date"])[:10]) == ("007", "=1+1", "2025-01-31")
        for row, image in zip(rows, stored, strict=True):
            assert {name: row[name] for name in image["features"]} == image["features"]
    assert from_parquet[0]["date"] == datetime.date(2025, 1, 31)


def test_postgresql_writes_the_csv_as_python_does(clinic, stored, servers):
    @given(st.text("=+-@\t\r\n\",.1aé\\'", min_size=1, max_size=5).filter(str.strip))
    @settings(max_examples=30)
    def check(text):
        clinic.call("PATCH", f"/images/{stored[0]['id']}", json={"site": text})
        refusal = {"file": f"{text.encode().hex()}.jpg", "reason": text}
        clinic.call("POST", f"/studies/{stored[0]['study_id']}/refusals", json={"refusals": [refusal]})
        rows = result_tables.result_rows(Access(servers, clinic.account), Selection())
        assert export(clinic, "results.csv") == b"".join(csv_chunks(*rows))

    check()


def test_coco_gives_the_masks_back(clinic, stored, tmp_path):
    (tmp_path / "coco.json").write_bytes(export(clinic, "coco.json"))
    coco = COCO(tmp_path / "coco.json")
    for image in stored:
        [annotation] = coco.imgToAnns[image["id"]]
        assert (coco.annToMask(annotation) == image["mask"]).all()
        assert annotation["area"] == image["mask"].sum()
    assert json.loads(export(clinic, "coco.json", status="rejected"))["annotations"] == []


def test_a_dicom_segmentation_refers_to_its_image(clinic, stored):
    files = unzipped(export(clinic, "dicom.zip", study_id=stored[0]["study_id"]))
    image, segmentation = (pydicom.dcmread(io.BytesIO(files[f"{kind}/00.dcm"])) for kind in ("images", "segmentations"))
    assert segmentation.SOPClassUID == pydicom.uid.SegmentationStorage
    assert (
        segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence[0].ReferencedSOPInstanceUID
        == image.SOPInstanceUID
    )
    bits = np.unpackbits(np.frombuffer(segmentation.PixelData, np.uint8), bitorder="little")
    assert (bits[: 300 * 400].reshape(300, 400) == stored[0]["mask"]).all()
    assert (image.pixel_array == decode(lesion_jpeg(0), 512).pixels).all()
    assert (image.PatientID, image.PixelSpacing) == ("007", [0.05, 0.05])


def test_a_report_has_the_values_the_reviewer_and_the_warning(clinic, stored):
    def text(**selection):
        pages = pypdf.PdfReader(io.BytesIO(export(clinic, "report.pdf", **selection))).pages
        assert all("not a certified medical device" in page.extract_text() for page in pages)
        return " ".join(" ".join(page.extract_text() for page in pages).split())

    assert "No person has reviewed" in text(study_id=stored[0]["study_id"])
    clinic.judge(stored[0], "approved")
    lesion = text(lesion_id=stored[0]["lesion_id"])
    diameter = f"{stored[0]['features']['diameter_mm']:.2f} mm"
    for words in (
        "Lesion Łopatka <b> of patient 007",
        "From 2025-01-31 to 2025-03-02",
        diameter,
        f"Reviewed by {clinic.name}",
    ):
        assert words in lesion


def test_research_takes_only_consenting_patients_and_training_only_reviewed_masks(clinic, stored, tmp_path):
    clinic.send({"letter.jpg": encoded(document())})
    clinic.call("PATCH", f"/images/{clinic.images()[-1]['id']}", json={"patient": "007"})
    assert list(unzipped(export(clinic, "research.zip"))) == ["labels.csv"]
    clinic.call("PATCH", f"/patients/{stored[0]['patient_id']}", json={"research_consent": True})
    (file := tmp_path / "research.zip").write_bytes(export(clinic, "research.zip"))
    files = unzipped(file.read_bytes())
    labels = files["labels.csv"].decode()
    assert len(files) == 5
    assert not any(
        secret in labels + "".join(files) for secret in ("2025-", ",007,", "opatka", "Ann", "Who", "/00.", "1+1")
    )
    rows = sorted(rows_of(labels.replace("image", "file", 1).encode()).values(), key=lambda row: row["day"])
    assert [(row["day"], row["age"], row["dx"]) for row in rows] == [("0", "90", "mel"), ("30", "90", "")]
    assert rows[0]["patient"] == rows[1]["patient"]
    with pytest.raises(CutisError, match="approved or corrected"):
        read_examples(file)

    clinic.judge(stored[1], "approved")
    (file := tmp_path / "reviewed.zip").write_bytes(export(clinic, "research.zip"))
    [example] = read_examples(file)
    assert (example.read_mask((400, 300)) == stored[1]["mask"]).all()

    clinic.call("PUT", "/clinic", json={"methods": ["otsu"]})
    clinic.call("POST", f"/studies/{stored[0]['study_id']}/reanalysis?method=otsu")
    clinic.images()
    assert len(unzipped(export(clinic, "research.zip"))) == 3
