import io
import re

import pytest
from alembic import command
from sqlalchemy import func, insert, select, text
from sqlalchemy.exc import DBAPIError

from cutis.schemas.base import Role
from cutis.services import accounts, setup
from cutis.storage import tables
from cutis_migrations import configuration
from tests.helpers import lesion_jpeg
from tests.services.test_studies import STOLZ

OPEN_TO_ALL = {"/login", "/healthz", "/livez", "/api/v1/openapi.json", "/static/x", "/bootstrap/static/x"}


def valid_input(endpoint):
    """So that a refusal is about who asks, not about what was sent."""
    return {
        "studies.open_study": {"json": {"name": "New"}},
        "studies.upload_images": {"data": {"files": (io.BytesIO(lesion_jpeg()), "z.jpg")}},
        "studies.record_refusals": {"json": {"refusals": []}},
        "studies.apply_sheet": {"data": {"sheet": (io.BytesIO(b"file,age\n00,1"), "a.csv")}},
        "images.edit_facts": {"json": {"age": 1}},
        "images.set_ruler": {"json": {"start": [0, 0], "end": [99, 0], "millimetres": 1}},
        "images.enter_stolz": {"json": STOLZ},
        "clinic.put_settings": {"json": {"classify": True}},
        "clinic.put_device": {"json": {"name": "A", "width": 1, "height": 1, "mm_per_pixel": 0.1}},
        "clinic.remove_device": {"query_string": {"name": "A"}},
    }.get(endpoint, {})


@pytest.fixture
def routes(app, clinic):
    """Every route, aimed at this clinic's records."""
    study = clinic.send_lesions(1)
    clinic.sheet(study, "file,patient,lesion,Room\n00,P1,L1,4\n")
    [image] = clinic.images()
    clinic.call("PUT", f"/images/{image['id']}/stolz", json=STOLZ)
    values = {"study_id": study, "image_id": image["id"], "lesion_id": image["lesion_id"], "filename": "x"}
    return [
        (method, rule.build({name: values[name] for name in rule.arguments})[1], rule)
        for rule in app.url_map.iter_rules()
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"})
    ]


def log_in(app, login, password, query=""):
    browser = app.test_client()
    csrf = re.search(r'name="csrf_token"[^>]*value="([^"]+)', browser.get("/login").text)[1]
    return browser, browser.post(f"/login{query}", data={"login": login, "password": password, "csrf_token": csrf})


def test_a_stranger_gets_nothing(app, routes):
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        for method, path, _ in (route for route in routes if route[1] not in OPEN_TO_ALL):
            status = app.test_client().open(path, method=method, headers=headers).status_code
            assert status == (401 if path.startswith("/api") else 302), path


def test_another_clinic_finds_none_of_the_records(app, routes, other_clinic):
    browser, _ = log_in(app, other_clinic.name, other_clinic.password)
    for method, path, rule in (route for route in routes if route[2].arguments - {"filename"}):
        if path.startswith("/api"):
            other_clinic.call(method, path.removeprefix("/api/v1"), 404, **valid_input(rule.endpoint))
        else:
            assert browser.get(path).status_code == 404
    for listing in ("studies", "images", "lesions"):
        assert other_clinic.call("GET", f"/{listing}")[listing] == []
    assert len(other_clinic.call("GET", "/exports/results.csv").splitlines()) == 1


def test_a_read_only_account_reads_everything_and_changes_nothing(routes, clinic):
    token = clinic.token_for(Role.READ_ONLY)
    for method, path, rule in (route for route in routes if route[1].startswith("/api") and "stat" not in route[1]):
        status = 200 if method == "GET" else 403
        clinic.call(method, path.removeprefix("/api/v1"), status, token, **valid_input(rule.endpoint))


def test_postgresql_itself_keeps_clinics_apart(routes, clinic, other_clinic, servers, owner):
    guarded = owner.scalars(text("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND rowsecurity"))
    assert set(guarded) == set(tables.metadata.tables)
    for table in (tables.images, tables.masks, tables.measurements, tables.patients, tables.image_extras):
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
    accounts.set_password(servers, clinic.account)
    assert browser.get("/api/v1/studies").status_code == 401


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
