import io
import zipfile

import pytest
from sqlalchemy import update

from cutis.schemas.base import Role
from cutis.services import clinics
from cutis.storage.tables import measurements
from tests.helpers import SIZE, lesion_jpeg, lesion_mask, mask_of, rows_of

STOLZ = {
    "mask_version": 1,
    "melanocytic": True,
    "dermoscopic": True,
    "asymmetry": 1,
    "border": 2,
    "colours": 2,
    "structures": ["dots"],
}


def test_an_upload_ends_as_results_masks_and_its_untouched_original(clinic):
    study, _ = clinic.send({"b.jpg": lesion_jpeg(), "a/é\n.jpg": lesion_jpeg(), "c.jpg": b"text", ".DS_Store": b""})
    assert {row["status"] for row in rows_of(clinic.call("GET", "/exports/results.csv")).values()} == {"pending"}

    first, copy, text = clinic.images()
    assert (copy["duplicate_of"], copy["features"]) == (first["file"], first["features"])
    assert (text["status"], text["features"]) == ("rejected", {})
    assert clinic.call("GET", f"/studies/{study}")["counts"] == {
        "pending": 0,
        "ok": 2,
        "needs_review": 0,
        "rejected": 1,
    }
    assert clinic.call("GET", f"/images/{copy['id']}/original") == lesion_jpeg()
    mask = clinic.call("GET", f"/images/{copy['id']}/mask")
    assert mask_of(mask).shape == SIZE[::-1]
    archive = zipfile.ZipFile(io.BytesIO(clinic.call("GET", f"/exports/masks.zip?study_id={study}")))
    assert (len(archive.namelist()), archive.read("masks/b_segmentation.png")) == (2, mask)
    stored = clinic.servers.objects.keys(f"{clinic.account.clinic_id}/")
    assert len([key for key in stored if not key.endswith("preview")]) == 2


def test_sending_again_resumes_and_never_overwrites(clinic):
    study, _ = clinic.send({"a.jpg": lesion_jpeg(0), "b.jpg": lesion_jpeg(1)})
    clinic.call("POST", f"/studies/{study}/refusals", json={"refusals": [{"file": "c.jpg", "reason": "Unreadable."}]})
    again = clinic.send({"a.jpg": lesion_jpeg(0), "b.jpg": lesion_jpeg(2), "c.jpg": lesion_jpeg(3)})
    assert again == (study, ["already stored", "name taken", "stored"])
    _, b, c = clinic.images()
    assert clinic.call("GET", f"/images/{b['id']}/original") == lesion_jpeg(1)
    assert (c["status"], c["reason"]) == ("ok", "")


def test_images_are_found_by_feature_range_and_paged(clinic):
    clinic.send({f"{n}.jpg": lesion_jpeg(0, radius) for n, radius in enumerate((0.12, 0.2, 0.28, 0.36))})
    areas = [image["features"]["area_px"] for image in clinic.images()]
    assert [image["file"] for image in clinic.images(area_px_min=areas[1], area_px_max=areas[2])] == ["1.jpg", "2.jpg"]
    assert list(rows_of(clinic.call("GET", f"/exports/results.csv?area_px_min={areas[3]}"))) == ["3.jpg"]
    clinic.send({"0.jpg": lesion_jpeg()}, "Later study")
    page = clinic.call("GET", "/images?limit=3")
    rest = clinic.call("GET", f"/images?limit=3&after={page['next']}")
    assert ([image["file"] for image in rest["images"]], rest["next"]) == (["3.jpg", "0.jpg"], None)


@pytest.mark.parametrize(
    "query",
    ["area_min=1", "area_px_min=big", "area_px_min=nan", "limit=0", "status=ok&status=rejected", f"study_id={10**30}"],
)
def test_a_wrong_filter_is_refused_rather_than_ignored(clinic, query):
    assert query.split("=")[0] in clinic.call("GET", f"/images?{query}", 422)["message"]


def test_a_late_calibration_makes_a_new_measurement_of_the_same_mask(clinic):
    study = clinic.send_lesions(1)
    [before] = clinic.images()
    assert clinic.sheet(study, "file,mm_per_pixel,Room\n00.jpg,0.05,=2\n")["matched"] == 1
    [after] = clinic.images()
    assert (after["mask_version"], after["measurement_version"], after["calibration"]) == (1, 2, "sheet")
    assert after["features"]["diameter_mm"] == pytest.approx(0.05 * before["features"]["diameter_px"], abs=0.01)
    assert before["features"].items() <= after["features"].items()
    assert rows_of(clinic.call("GET", "/exports/results.csv"))["00.jpg"]["Room"] == "'=2"

    clinic.call("PUT", f"/images/{after['id']}/ruler", json={"start": [0, 0], "end": [100, 0], "millimetres": 2})
    assert [(image["calibration"], image["mm_per_pixel"]) for image in clinic.images()] == [("ruler", 0.02)]
    clinic.call("DELETE", f"/images/{after['id']}/ruler")
    clinic.images()
    versions = clinic.call("GET", f"/images/{after['id']}/versions")["versions"]
    assert [version["calibration"] for version in versions] == ["sheet", "ruler", "sheet", None]


def test_a_device_profile_calibrates_only_images_of_its_size(clinic):
    clinic.sheet(clinic.send_lesions(2), "file,device\n00,scope a\n01,Scope B\n")
    clinic.images()
    clinic.call("PUT", "/devices", json={"name": "Scope A", "width": 400, "height": 300, "mm_per_pixel": 0.03})
    clinic.call("PUT", "/devices", json={"name": "Scope B", "width": 800, "height": 600, "mm_per_pixel": 0.03})
    fits, other = clinic.images()
    assert (fits["calibration"], fits["status"]) == ("device", "ok")
    assert (other["calibration"], other["concerns"]) == (None, ["profile_mismatch"])
    clinic.call("DELETE", "/devices?name=scope b")
    assert clinic.images()[1]["status"] == "ok"


def test_a_sheet_with_one_fault_changes_nothing(clinic):
    problem = clinic.sheet(clinic.send_lesions(2), "file,patient,age\n00,P1,40\n01,P2,old\n", 422)
    assert "Row 3, column age" in problem["message"]
    assert [image["facts"]["patient"] for image in clinic.images()] == [None, None]


def test_visits_are_compared_within_one_patients_lesion(clinic):
    study, _ = clinic.send({"a.jpg": lesion_jpeg(0, 0.3), "b.jpg": lesion_jpeg(0, 0.17), "c.jpg": lesion_jpeg(1)})
    clinic.sheet(
        study,
        "file,patient,lesion,date,mm_per_pixel,device\n"
        "a,P1,1,2025-06-01,0.03,New\nb,P1,1,2024-06-01,0.03,Old\nc,P2,1,2023-06-01,0.03,Old\n",
    )
    lesion = clinic.images()[0]["lesion_id"]
    assert len(clinic.call("GET", "/lesions")["lesions"]) == 2
    [comparison] = clinic.call("GET", f"/lesions/{lesion}")["comparisons"]
    assert comparison["before"]["file"] == "b.jpg"
    assert {change["feature"]: change["verdict"] for change in comparison["changes"]}["area_mm2"] == "increased"
    assert "The device differs: Old, then New." in comparison["cautions"]


def test_a_patients_lesions_are_found_in_any_letter_case(clinic):
    clinic.sheet(clinic.send_lesions(1), "file,patient,lesion\n00,Ab-1,back\n")
    assert len(clinic.call("GET", "/lesions?patient=aB-1")["lesions"]) == 1


def test_the_stolz_score_is_a_clinicians_and_lapses_with_its_outline(clinic):
    study = clinic.send_lesions(1)
    image = f"/images/{clinic.images()[0]['id']}"
    clinic.call("GET", f"{image}/stolz", 404)
    assert clinic.call("PUT", f"{image}/stolz", token=clinic.token_for(Role.CLINICIAN), json=STOLZ)["total"] == 3
    clinic.call("POST", f"/studies/{study}/reanalysis")
    assert clinic.images()[0]["mask_version"] == 2
    clinic.call("GET", f"{image}/stolz", 404)
    assert "new outline" in clinic.call("PUT", f"{image}/stolz", 409, json=STOLZ)["message"]
    clinic.call("PATCH", image, json={"image_type": "clinical"})
    assert "clinical photo" in clinic.call("PUT", f"{image}/stolz", 409, json=STOLZ | {"mask_version": 2})["message"]


@pytest.mark.usefixtures("either_way")
def test_the_classifier_is_off_until_an_administrator_turns_it_on(clinic):
    study = clinic.send_lesions(1)
    assert clinic.images()[0]["probabilities"] == {}
    clinic.call("PUT", "/clinic", 403, clinic.token_for(Role.CLINICIAN), json={"classify": True})
    clinic.call("PUT", "/clinic", json={"classify": True})
    clinic.call("POST", f"/studies/{study}/reanalysis")
    [image] = clinic.images()
    assert sum(image["probabilities"].values()) == pytest.approx(1, abs=1e-4)
    assert clinic.call("GET", f"/images/{image['id']}/picture?view=heat-map").startswith(b"\xff\xd8")
    clinic.call("PATCH", f"/images/{image['id']}", json={"image_type": "clinical"})
    assert clinic.images()[0]["probabilities"] == {}


@pytest.mark.usefixtures("either_way")
def test_analysing_again_classifies_reviewed_images_and_keeps_their_outlines(clinic):
    study, _ = clinic.send({"approved.jpg": lesion_jpeg(), "drawn.jpg": lesion_jpeg(5, 0)})
    approved, drawn = clinic.images()
    assert "no_lesion" in drawn["concerns"]
    clinic.judge(approved, "approved")
    clinic.correct(drawn, lesion_mask())
    clinic.call("PUT", "/clinic", json={"classify": True})
    before = clinic.images()
    clinic.call("POST", f"/studies/{study}/reanalysis")
    for old, new in zip(before, clinic.images(), strict=True):
        assert (len(old["probabilities"]), len(new["probabilities"])) == (0, 7)
        assert all(old[name] == new[name] for name in ("mask_version", "review", "status", "features"))
    assert clinic.call("POST", f"/studies/{study}/reanalysis")["counts"]["pending"] == 0


def test_each_explanation_is_its_own_picture(clinic):
    clinic.send_lesions(1)
    [image] = clinic.images()
    views = ("photo", "outline", "asymmetry", "border", "colour", "diameter")
    assert len({clinic.call("GET", f"/images/{image['id']}/picture?view={view}") for view in views}) == len(views)


def test_stored_images_can_be_compared_by_any_column(clinic):
    study, _ = clinic.send({f"{n}.jpg": lesion_jpeg(n, (0.15, 0.3)[n % 2]) for n in range(8)})
    again, _ = clinic.send({"0.jpg": lesion_jpeg(0, 0.15)}, "The same file in another study")
    for each in (study, again):
        clinic.sheet(each, "file,Arm\n" + "".join(f"{n},{('small', 'large')[n % 2]}\n" for n in range(8)))
    clinic.images()
    [tests] = clinic.call("GET", "/statistics?group_by=arm&features=area_px")["features"]
    assert tests["pairs"][0]["cliffs_delta"] == 1
    assert [group["n"] for group in tests["groups"]] == [4, 4]
    assert "no column" in clinic.call("GET", "/statistics?group_by=leg", 422)["message"]


def test_only_outdated_measurements_are_made_again(clinic, owner):
    clinic.send_lesions(2)
    old, _ = clinic.images()
    owner.execute(update(measurements).where(measurements.c.image_id == old["id"]).values(feature_version=0))
    assert clinics.remeasure_outdated(clinic.servers) == 1
    assert [image["measurement_version"] for image in clinic.images()] == [2, 1]


def test_a_rejected_file_can_be_sent_again_whole(clinic):
    study, _ = clinic.send({"a.jpg": lesion_jpeg()[:3000]})
    assert clinic.images()[0]["status"] == "rejected"
    assert clinic.call("GET", f"/studies/{study}/files")["files"] == {"a.jpg": None}
    assert clinic.send({"a.jpg": lesion_jpeg()})[1] == ["stored"]
    assert clinic.images()[0]["status"] == "ok"


def test_a_sheets_own_columns_show_only_the_sheets_values(clinic):
    clinic.sheet(clinic.send_lesions(2), "file,id,Asymmetry\n00,A7,2\n01,,\n")
    rows = rows_of(clinic.call("GET", "/exports/results.csv")).values()
    assert [(row["id"], row["sheet_Asymmetry"]) for row in rows] == [("A7", "2"), ("", "")]
