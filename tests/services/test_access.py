import hashlib
import io
import re

import pytest
from alembic import command
from sqlalchemy import delete, func, insert, select, text
from sqlalchemy.exc import DBAPIError

from cutis.schemas.base import Role
from cutis.services import accounts, setup
from cutis.storage import tables
from cutis_migrations import configuration
from tests.helpers import lesion_jpeg, lesion_mask, unzipped
from tests.services.conftest import log_in
from tests.services.test_studies import STOLZ

# The least role for every route. A route that is missing here fails the walk.
PUBLIC = """static bootstrap.static openapi.spec docs.page health.ready health.able health.alive health.metrics
    account.log_in single_sign_on.set_out single_sign_on.come_back"""
NEEDS = {
    Role.READ_ONLY: """account.log_out account.change_password studies_pages.home studies_pages.study
        studies_pages.accuracy image_pages.image image_pages.review_queue image_pages.review_one
        patient_pages.patient_list patient_pages.patient patient_pages.lesion_list patient_pages.lesion
        search_pages.find search_pages.compare_groups admin.settings admin.tokens studies.list_studies
        studies.get_study studies.list_files images.find_images images.get_image images.list_versions images.get_mask
        images.get_original images.get_picture images.get_stolz images.list_notes images.get_histogram
        reviews.review_queue reviews.list_reviews patients.list_lesions patients.get_history patients.list_patients
        patients.get_patient exports.results_csv exports.results_xlsx exports.results_parquet exports.masks_zip
        exports.coco_json exports.dicom_zip exports.report_pdf exports.research_zip exports.compare_groups
        exports.export_statistics exports.export_accuracy clinic.get_settings clinic.list_devices clinic.list_models
        staff.list_tokens staff.add_token staff.revoke_token""",
    Role.CLINICIAN: """studies.open_study studies.upload_images studies.record_refusals studies.apply_sheet
        studies.offer_archive studies.put_part studies.reanalyse studies.cancel studies.retry images.edit_facts
        images.set_ruler images.remove_ruler images.enter_stolz images.add_note reviews.judge reviews.correct
        reviews.pick patients.set_diagnosis patients.set_consent patients.merge""",
    Role.ADMINISTRATOR: """admin.users admin.operations admin.audit_log studies.erase_study patients.erase_patient
        clinic.put_settings clinic.put_device clinic.remove_device clinic.get_operations clinic.list_audit
        staff.list_users staff.add_user staff.change_user staff.reset_password""",
}
ARCHIVE = {"file": "a.zip", "parts": [hashlib.sha256(b"part").hexdigest()]}


def valid_input(endpoint, ids):
    """So that a refusal is about who asks, not about what was sent."""
    return {
        "studies.open_study": {"json": {"name": "New"}},
        "studies.upload_images": {"data": {"files": (io.BytesIO(lesion_jpeg()), "z.jpg")}},
        "studies.record_refusals": {"json": {"refusals": []}},
        "studies.apply_sheet": {"data": {"sheet": (io.BytesIO(b"file,age\n00,1"), "a.csv")}},
        "studies.offer_archive": {"json": ARCHIVE},
        "studies.put_part": {"data": {"part": (io.BytesIO(b"part"), "part")}},
        "images.edit_facts": {"json": {"age": 1}},
        "images.set_ruler": {"json": {"start": [0, 0], "end": [99, 0], "millimetres": 1}},
        "images.enter_stolz": {"json": STOLZ},
        "images.add_note": {"json": {"text": "A note"}},
        "images.get_histogram": {"query_string": {"of": "area_px"}},
        "reviews.judge": {"json": {"image_id": ids["image_id"], "mask_version": 1, "verdict": "approved"}},
        "reviews.correct": {"data": {"mask": (io.BytesIO(lesion_mask()), "a.png"), "mask_version": 1}},
        "reviews.pick": {"json": {"x": 1, "y": 1, "mask_version": 1}},
        "patients.set_diagnosis": {"json": {"diagnosis": "A", "diagnosis_basis": "B"}},
        "patients.set_consent": {"json": {"research_consent": True}},
        "patients.merge": {"json": {"duplicate": "Nobody"}},
        "exports.compare_groups": {"query_string": {"group_by": "Room"}},
        "exports.export_statistics": {"query_string": {"group_by": "Room"}},
        "clinic.put_settings": {"json": {"classify": True}},
        "clinic.put_device": {"json": {"name": "A", "width": 1, "height": 1, "mm_per_pixel": 0.1}},
        "clinic.remove_device": {"query_string": {"name": "A"}},
        "staff.add_user": {"json": {"login": f"new-{ids['image_id']}", "role": "clinician"}},
        "staff.change_user": {"json": {"role": "clinician"}},
        "staff.add_token": {"json": {"name": "A"}},
    }.get(endpoint, {})


@pytest.fixture
def ids(clinic):
    study, _ = clinic.send({"00.jpg": lesion_jpeg(), "00_mask.png": lesion_mask()}, "Secret study")
    clinic.sheet(study, "file,patient,lesion,Room\n00,Secret patient,L1,4\n")
    [image] = clinic.images()
    clinic.call("PUT", f"/images/{image['id']}/stolz", json=STOLZ)
    clinic.call("PATCH", f"/patients/{image['patient_id']}", json={"research_consent": True})
    clinic.token_for(Role.READ_ONLY)
    return {
        "study_id": study,
        "image_id": image["id"],
        "lesion_id": image["lesion_id"],
        "patient_id": image["patient_id"],
        "archive_id": clinic.call("POST", f"/studies/{study}/archives", json=ARCHIVE)["id"],
        "user_id": max(user["id"] for user in clinic.call("GET", "/users")["users"]),
        "token_id": clinic.call("GET", "/tokens")["tokens"][-1]["id"],
        "number": 0,
        "filename": "x",
    }


def walk(app, ids, browser, **headers):
    """Every route that needs an account, aimed at one clinic's records. Those that end something come last."""
    routes = [(method, rule) for rule in app.url_map.iter_rules() for method in rule.methods - {"HEAD", "OPTIONS"}]
    endings = {"patients.erase_patient": 1, "studies.erase_study": 2, "account.log_out": 3}
    routes.sort(key=lambda route: (endings.get(route[1].endpoint, 0), route[0] != "GET"))
    for method, rule in routes:
        if rule.endpoint not in PUBLIC.split():
            path = rule.build({name: ids[name] for name in rule.arguments})[1]
            answer = browser.open(
                path, method=method, headers=headers, buffered=True, **valid_input(rule.endpoint, ids)
            )
            yield rule, answer


def session_of(app, login, password):
    browser, _ = log_in(app, login, password)
    return browser, {"X-CSRFToken": re.search(r'csrf-token" content="([^"]+)', browser.get("/").text)[1]}


def test_every_route_has_its_role_written_down(app):
    assert sorted(" ".join([PUBLIC, *NEEDS.values()]).split()) == sorted(app.view_functions)


def test_a_stranger_gets_nothing(app, ids):
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        for rule, answer in walk(app, ids, app.test_client(), **headers):
            assert answer.status_code == (401 if rule.rule.startswith("/api") else 302), rule


def test_another_clinic_finds_none_of_the_records(app, ids, clinic, other_clinic):
    browser, headers = session_of(app, other_clinic.name, other_clinic.password)
    before = clinic.images()
    for rule, answer in walk(app, ids, browser, **headers):
        if rule.arguments or rule.endpoint == "reviews.judge":
            assert answer.status_code == 404, rule
        assert not any(secret.encode() in answer.data for secret in ("Secret", "00.jpg", "00_seg", clinic.name)), rule
    assert unzipped(other_clinic.call("GET", "/exports/research.zip")).keys() == {"labels.csv"}
    assert clinic.images() == before


@pytest.mark.parametrize("role", Role)
def test_each_role_does_what_it_may_and_no_more(app, ids, clinic, servers, role):
    login = f"{role}-{clinic.name}"
    browser, headers = session_of(app, login, accounts.add_user(servers, login, role, clinic.name))
    allowed = " ".join(NEEDS[each] for each in list(Role)[: list(Role).index(role) + 1]).split()
    for rule, answer in walk(app, ids, browser, **headers):
        assert (answer.status_code == 403) == (rule.endpoint not in allowed), rule
        assert answer.status_code < 500, rule
        if "GET" in rule.methods and rule.endpoint in allowed and "group_by" not in answer.request.args:
            assert answer.status_code == 200, rule


def test_the_audit_log_says_who_saw_what_without_patient_data_and_cannot_be_changed(ids, clinic, servers):
    token = clinic.token_for(Role.READ_ONLY)
    clinic.call("GET", "/images", token=token, query_string={"patient": "Secret patient", "study_id": ids["study_id"]})
    clinic.call("GET", "/exports/results.csv", token=token)
    clinic.call("DELETE", f"/images/{ids['image_id']}/ruler", 403, token)
    clinic.call("PATCH", f"/images/{ids['image_id']}", json={"age": 41})
    entries = clinic.call("GET", f"/audit?image_id={ids['image_id']}")["entries"][:4]
    assert [(one["kind"], one["login"] == clinic.name) for one in entries] == [
        ("change", True),
        ("refused", False),
        ("export", False),
        ("view", False),
    ]
    assert entries[3]["request"] == f"GET /api/v1/images?patient=…&study_id={ids['study_id']}"
    with pytest.raises(DBAPIError, match="denied"), servers.database.clinic(clinic.account.clinic_id) as inside:
        inside.execute(delete(tables.audit_log))


def test_an_administrator_manages_users_but_cannot_lock_the_clinic_out(app, clinic):
    login = f"nurse-{clinic.name}"
    password = clinic.call("POST", "/users", json={"login": login, "role": "clinician"})["secret"]
    browser, _ = log_in(app, login, password)
    [user] = (user for user in clinic.call("GET", "/users")["users"] if user["login"] == login)
    assert browser.get("/api/v1/studies").status_code == 200
    clinic.call("PATCH", f"/users/{user['id']}", json={"active": False})
    assert browser.get("/api/v1/studies").status_code == 401
    clinic.call("PATCH", f"/users/{clinic.account.id}", 409, json={"role": "read-only"})


def test_postgresql_itself_keeps_clinics_apart(ids, clinic, other_clinic, servers, owner):
    guarded = owner.scalars(text("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND rowsecurity"))
    assert set(guarded) == set(tables.metadata.tables)
    for table in (
        tables.overlaps,
        tables.archives,
        tables.masks,
        tables.measurements,
        tables.patients,
        tables.image_extras,
    ):
        for asker, rows in ((clinic, 1), (other_clinic, 0)):
            with servers.database.clinic(asker.account.clinic_id) as connection:
                assert connection.scalar(select(func.count()).select_from(table)) == rows
    foreign = insert(tables.studies).values(clinic_id=clinic.account.clinic_id, name="Planted")
    with (
        pytest.raises(DBAPIError, match="row-level"),
        servers.database.clinic(other_clinic.account.clinic_id) as inside,
    ):
        inside.execute(foreign)
    with pytest.raises(DBAPIError, match="permission denied"), servers.database.dispatcher() as inside:
        inside.execute(select(tables.images))


def test_the_migrations_match_the_tables_and_can_run_again(servers, owner):
    setup.migrate(servers)
    command.check(configuration(owner))


def test_a_session_needs_its_csrf_token_and_ends_with_a_new_password(app, clinic, servers):
    browser, _ = log_in(app, clinic.name.upper(), clinic.password)
    assert browser.get("/api/v1/studies").status_code == 200
    assert browser.post("/api/v1/studies", json={"name": "Forged"}).status_code == 400
    accounts.set_password(servers, clinic.account.id)
    assert browser.get("/api/v1/studies").status_code == 401


def test_a_disabled_users_tokens_can_be_revoked_before_they_return(clinic, servers):
    accounts.set_active(servers, clinic.name, False)
    assert accounts.revoke_tokens(servers, accounts.find_account(servers, clinic.name, even_disabled=True)) == 1
    accounts.set_active(servers, clinic.name, True)
    clinic.call("GET", "/studies", 401)


def test_a_disabled_users_token_and_a_revoked_one_stop_working(clinic, servers):
    for active, status in ((False, 401), (True, 200)):
        accounts.set_active(servers, clinic.name, active)
        clinic.call("GET", "/studies", status)
    assert accounts.revoke_tokens(servers, clinic.account) == 1
    clinic.call("GET", "/studies", 401)


def test_guessing_passwords_is_throttled(app, clinic):
    assert [log_in(app, clinic.name, "guess")[1].status_code for _ in range(11)] == [200] * 10 + [429]
    assert log_in(app, clinic.name, clinic.password)[1].status_code == 429


@pytest.mark.parametrize(
    ("wanted", "given"),
    [("/lesions?a=1", "/lesions?a=1"), ("//else.invalid", "/"), ("/\\else.invalid", "/"), ("x:y", "/")],
)
def test_logging_in_leads_only_to_our_own_pages(app, clinic, wanted, given):
    assert log_in(app, clinic.name, clinic.password, f"?next={wanted}")[1].location == given


def test_the_description_is_public_and_has_absolute_paths(app):
    description = app.test_client().get("/api/v1/openapi.json").json
    assert all(path.startswith("/api/v1/") for path in description["paths"])
    assert "area_px_min" in {one["name"] for one in description["paths"]["/api/v1/images"]["get"]["parameters"]}
