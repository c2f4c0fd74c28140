import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from sqlalchemy import Engine, event

from cutis.services import search
from tests.helpers import lesion_jpeg

SHEET = """file,patient,lesion,date,age,site,Room
00,Ann,1,2025-03-01,40,Back,A
01,Ann,1,2025-01-01,40,back,B
02,Bo,,,70,Arm,A
03,,,2025-02-01,,,
"""


@pytest.fixture
def filled(clinic):
    clinic.sheet(clinic.send_lesions(5), SHEET)
    clinic.send({"sub/05.jpg": lesion_jpeg(1), "06.jpg": b""}, "Second")
    return clinic.images()


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ({"site": "BACK"}, "01"),
        ({"patient": "ann", "date_min": "2025-02-01"}, "0"),
        ({"age_min": 41}, "2"),
        ({"unassigned": True, "status": "ok"}, "345"),
        ({"column": "Room", "value": "A"}, "02"),
        ({"file": "05.JPG"}, "5"),
        ({"file": "%"}, ""),
        ({"lesion": "1", "review": "none"}, "01"),
    ],
)
def test_filters(clinic, filled, query, wanted):
    assert "".join(image["file"][-5] for image in clinic.images(**query)) == wanted


def test_pages_in_any_order_hold_each_image_once(clinic, filled):
    @given(
        st.sampled_from(["file", "date", "age", "confidence", "area_px", "area_mm2"]), st.booleans(), st.integers(1, 4)
    )
    @settings(max_examples=25)
    def check(sort, descending, limit):
        def value(image):
            return (image["facts"] | image | image["features"]).get(sort)

        query, found = {"sort": sort, "descending": descending, "limit": limit}, []
        while True:
            page = clinic.call("GET", "/images", query_string=query)
            found += page["images"]
            if not (after := page["next"]):
                break
            query["after"] = after
        having = [image for image in filled if value(image) is not None]
        key = (lambda one: (one["study_id"], one["file"])) if sort == "file" else (lambda one: (value(one), one["id"]))
        assert found[: len(having)] == sorted(having, key=key, reverse=descending)
        assert sorted(image["id"] for image in found) == sorted(image["id"] for image in filled)

    check()


def test_a_histogram_counts_the_selection_and_says_when_it_is_a_sample(clinic, filled, monkeypatch):
    assert clinic.call("GET", "/histogram?of=age") == {"edges": [40, 55, 70], "counts": [2, 1], "sampled": False}
    monkeypatch.setattr(search, "HISTOGRAM_IMAGES", 2)
    assert clinic.call("GET", "/histogram?of=age")["sampled"]


def test_no_pages_query_count_grows_with_its_rows(clinic):
    browser, statements = clinic.browser(), []

    def note(*_):
        statements.append(1)

    def counts(images):
        for name in map(str, range(images)):
            study, _ = clinic.send({f"{n}.jpg": lesion_jpeg(n % 4) for n in range(images)}, f"{images}-{name}")
            rows = (f"{n},P{images}{name},L,2025-01-0{n + 1},6,x\n" for n in range(images))
            clinic.sheet(study, "file,patient,lesion,date,skin_type,Room\n" + "".join(rows))
        last, found = clinic.images()[-1], {}
        own = "/studies/{study_id} /images/{id} /patients/{patient_id} /lesions/{lesion_id}"
        event.listen(Engine, "before_cursor_execute", note)
        for page in f"/ /search /review /patients /lesions /settings/audit {own}".split():
            statements.clear()
            assert browser.get(page.format(**last)).status_code == 200
            found[page] = len(statements)
        event.remove(Engine, "before_cursor_execute", note)
        return found

    few, many = counts(1), counts(4)
    assert all(0 < many[page] <= few[page] for page in few), (few, many)


def test_schemathesis_finds_no_server_error(app, clinic, filled):
    description = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", app)
    first = filled[0]
    known = {"image_id": first["id"], **{name: first[name] for name in ("study_id", "patient_id", "lesion_id")}}
    calls = sorted((call.ok() for call in description.get_all_operations()), key=lambda call: call.method == "delete")
    assert len(calls) > 50
    for call in calls:

        @given(
            st.one_of([call.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]), st.booleans()
        )
        @settings(max_examples=8, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        def check(case, of_a_record):
            if of_a_record:
                case.path_parameters |= {name: known[name] for name in case.path_parameters if name in known}
            answer = case.call(headers={"Authorization": f"Bearer {clinic.token}"})
            case.validate_response(answer, checks=[schemathesis.checks.not_a_server_error])

        check()
