"""Zips, reference masks and duplicates, as they reach the platform."""

import hashlib
import io
import os

import numpy as np
import pytest
from PIL import Image

from cutis.demo import draw_lesion
from cutis.schemas.studies import PART_BYTES
from cutis.services import unpacking
from tests.helpers import encoded, lesion_jpeg, lesion_mask, rows_of, unzipped, zipped


def reasons(clinic):
    return {image["file"]: image["reason"] for image in clinic.images()}


def test_a_worker_unpacks_a_zip_and_loses_none_of_its_files(clinic, servers, monkeypatch):
    monkeypatch.setattr(unpacking, "_BATCH", 2)
    monkeypatch.setattr(unpacking, "_TURN_SHARE", 0)
    inner = zipped({"é.jpg": lesion_jpeg(2)})
    files = {
        "a.jpg": lesion_jpeg(1),
        "../../b.jpg": b"",
        "__MACOSX/._a.jpg": b"x",
        "in.zip": inner,
        "c/a.jpg": lesion_jpeg(3),
    }
    study, outcomes = clinic.send({"a.jpg": lesion_jpeg(0), "day.zip": zipped(files)})
    assert (outcomes, clinic.call("GET", f"/studies/{study}")["unpacking"]) == (["stored"] * 2, 1)
    assert "still being unpacked" in clinic.sheet(study, "file,age\nb,1", 409)["message"]
    found = reasons(clinic)
    assert "empty" in found.pop("day.zip/b.jpg")
    assert found == dict.fromkeys(("a.jpg", "day.zip/c/a.jpg", "day.zip/a.jpg", "day.zip/in.zip/é.jpg"), "")
    assert servers.objects.keys(f"parts/{clinic.account.clinic_id}/") == []
    assert clinic.send({"day.zip": zipped(files)})[1] == ["already stored"]


@pytest.mark.parametrize(
    ("content", "why"),
    [(zipped({"a.jpg": lesion_jpeg()})[:999], "damaged"), (zipped({}), "no files")],
    ids=["cut", "empty"],
)
def test_a_bad_zip_has_its_reason_and_can_be_replaced(clinic, content, why):
    clinic.send({"a.zip": content})
    assert why in reasons(clinic)["a.zip"]
    clinic.send({"a.zip": zipped({"a.jpg": lesion_jpeg()})})
    assert reasons(clinic) == {"a.zip/a.jpg": ""}


def test_two_zips_with_the_same_names_inside_stay_apart(clinic):
    clinic.send({"day.zip": zipped({"1.jpg": lesion_jpeg(0)})})
    clinic.images()
    study, _ = clinic.send({"day.zip": zipped({"1.jpg": lesion_jpeg(1), "1_mask.png": lesion_mask(1)})})
    compared = {image["file"]: bool(image["overlap"]) for image in clinic.images()}
    assert compared == {"day.zip/1.jpg": False, "day (2).zip/1.jpg": True}
    assert "Give its whole path" in clinic.sheet(study, "file,patient\n1.jpg,P", 422)["message"]


def test_a_zip_in_parts_resumes_with_only_the_missing_ones(clinic):
    content = zipped({"a.jpg": lesion_jpeg() + os.urandom(2 * PART_BYTES), "b.jpg": lesion_jpeg(1)})
    parts = [content[start : start + PART_BYTES] for start in range(0, len(content), PART_BYTES)]
    study = clinic.call("POST", "/studies", json={"name": "Parts"})["id"]

    def announce():
        offer = {"file": "a.zip", "parts": [hashlib.sha256(part).hexdigest() for part in parts]}
        return clinic.call("POST", f"/studies/{study}/archives", json=offer)

    def put(number, part, status=204):
        clinic.call(
            "PUT", f"/archives/{announce()['id']}/parts/{number}", status, data={"part": (io.BytesIO(part), "p")}
        )

    put(1, parts[1])
    put(0, parts[1], 422)
    assert (announce()["missing"], clinic.images()) == ([0, 2], [])
    for number in (0, 2):
        put(number, parts[number])
    assert announce()["missing"] == []
    assert reasons(clinic) == {"a.zip/a.jpg": "", "a.zip/b.jpg": ""}


@pytest.mark.usefixtures("either_way")
def test_a_mask_finds_its_image_whichever_comes_first_and_follows_corrections(clinic):
    study, _ = clinic.send({"masks/a.png": lesion_mask(), "b.jpg": lesion_jpeg(1), "b_lesion.jpg": lesion_jpeg(2)})
    assert "no single image" in reasons(clinic)["masks/a.png"]
    clinic.send({"images/a.jpg": lesion_jpeg(), "b_mask.png": encoded(np.eye(40, dtype=bool), "PNG")})
    clinic.sheet(study, "file,patient\na,P1\n")
    found = {image["file"]: image for image in clinic.images()}
    assert list(found) == ["b.jpg", "b_lesion.jpg", "b_mask.png", "images/a.jpg"]
    assert "40 × 40" in found["b_mask.png"]["reason"]
    assert 0.8 < found["images/a.jpg"]["overlap"]["jaccard"] < 0.99
    assert "Thresholded Jaccard" in clinic.browser().get(f"/studies/{study}/accuracy").text

    clinic.correct(found["images/a.jpg"], lesion_mask())
    assert clinic.images()[-1]["overlap"]["jaccard"] > 0.995
    assert rows_of(clinic.call("GET", "/exports/results.csv"))["images/a.jpg"]["reference_mask"] == "masks/a.png"
    report = clinic.call("GET", f"/studies/{study}/accuracy.html").decode()
    assert "corrected by people" in report.partition("Between methods")[2].partition("</table>")[0]
    assert f"{found['images/a.jpg']['overlap']['jaccard']:.3f}" in report


def test_content_sent_twice_is_stored_once_reported_and_left_with_its_own_patient(clinic, other_clinic):
    other_clinic.send({"theirs.jpg": lesion_jpeg()})
    for name in ("First", "Second"):
        study, _ = clinic.send({f"{name}.jpg": lesion_jpeg()}, name)
        clinic.sheet(study, f"file,patient\n{name},{name}\n")
    first, second = clinic.images()
    assert (first["same_as"], second["same_as"]) == (
        None,
        {"image_id": first["id"], "study": "First", "file": "First.jpg"},
    )
    assert [image["facts"]["patient"] for image in (first, second)] == ["First", "Second"]
    assert len(clinic.objects()) == 1


@pytest.mark.parametrize("size", [(400, 300), (1600, 1200)])
def test_nothing_but_the_original_carries_the_cameras_metadata(clinic, size):
    exif = Image.Exif()
    exif[0x013B] = "Private Name"
    original = encoded(draw_lesion(0, size)[0], exif=exif)
    study, _ = clinic.send({"a.jpg": original})
    clinic.sheet(study, "file,patient\na,P\n")
    [image] = clinic.images()
    clinic.call("PATCH", f"/patients/{image['patient_id']}", json={"research_consent": True})
    clinic.judge(image, "approved")
    assert clinic.call("GET", f"/images/{image['id']}/original") == original
    made = [clinic.call("GET", f"/images/{image['id']}/picture?view=photo&large={large}") for large in (0, 1)]
    made += [
        part for name in ("dicom", "research") for part in unzipped(clinic.call("GET", f"/exports/{name}.zip")).values()
    ]
    assert len(made) == 7
    assert not any(b"Private Name" in content for content in made)
