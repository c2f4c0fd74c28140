"""The services and the API in this process, on real PostgreSQL, Redis and MinIO."""

import io
import os
import re
import uuid
from unittest import mock

import pytest
from sqlalchemy import NullPool, create_engine, delete

from benchmarks.running import clean_environment
from cutis.local.servers import start_servers
from cutis.local.supervisor import Supervisor
from cutis.schemas.base import Role
from cutis.services import accounts, setup
from cutis.services.access import Servers
from cutis.services.queues import Queue
from cutis.services.stages import work_on_one_chunk
from cutis.settings import Settings
from cutis.storage.database import driver_url
from cutis.storage.tables import jobs
from cutis_web.app import create_app
from tests.helpers import lesion_jpeg


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    home = tmp_path_factory.mktemp("servers")
    supervisor = Supervisor(home / "logs")
    try:
        # Never the developer's own servers.
        with mock.patch.dict(os.environ, clean_environment(), clear=True):
            found = start_servers(home, supervisor)
            started = Servers(Settings(**{name.removeprefix("CUTIS_").lower(): value for name, value in found.items()}))
        setup.migrate(started)
        yield started
    finally:
        supervisor.stop()


@pytest.fixture(params=["in stages", "at once"])
def either_way(request, servers, monkeypatch):
    monkeypatch.setattr(servers.settings, "cpu_workers_segment", request.param == "at once")


@pytest.fixture
def owner(servers):
    """Past row-level security."""
    url = driver_url(servers.settings.database_url.get_secret_value())
    with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def app(servers):
    return create_app(servers)


def log_in(app, login, password, query=""):
    browser = app.test_client()
    csrf = re.search(r'name="csrf_token"[^>]*value="([^"]+)', browser.get("/login").text)[1]
    return browser, browser.post(f"/login{query}", data={"login": login, "password": password, "csrf_token": csrf})


class Clinic:
    def __init__(self, servers, app):
        self.servers, self.name = servers, uuid.uuid4().hex
        self.password = accounts.add_clinic(servers, self.name, self.name)
        self.account = accounts.find_account(servers, self.name)
        self.token = accounts.issue_token(servers, self.account)
        self.http = app.test_client()

    def token_for(self, role: Role):
        login = uuid.uuid4().hex
        accounts.add_user(self.servers, login, role, self.name)
        return accounts.issue_token(self.servers, accounts.find_account(self.servers, login))

    def call(self, method, path, status=200, token=None, **options):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        response = self.http.open(f"/api/v1{path}", method=method, headers=headers, **options)
        assert response.status_code == status, response.text
        return response.json if response.is_json and response.data else response.data

    def send(self, files, name="Study"):
        study = self.call("POST", "/studies", json={"name": name})["id"]
        form = {"files": [(io.BytesIO(content), "file") for content in files.values()], "paths": list(files)}
        receipts = self.call("POST", f"/studies/{study}/images", data=form)["receipts"]
        return study, [receipt["outcome"] for receipt in receipts]

    def send_lesions(self, count):
        return self.send({f"{n:02}.jpg": lesion_jpeg(n % 4) for n in range(count)})[0]

    def sheet(self, study, text, status=200):
        return self.call(
            "POST", f"/studies/{study}/sheet", status, data={"sheet": (io.BytesIO(text.encode()), "a.csv")}
        )

    def correct(self, image, mask, status=200, version=None):
        form = {"mask": (io.BytesIO(mask), "mask.png"), "mask_version": version or image["mask_version"]}
        return self.call("POST", f"/images/{image['id']}/masks", status, data=form)

    def judge(self, image, verdict, status=200):
        review = {"image_id": image["id"], "mask_version": image["mask_version"], "verdict": verdict}
        return self.call("POST", "/reviews", status, json=review)

    def objects(self):
        return self.servers.objects.keys(f"{self.account.clinic_id}/")

    def browser(self):
        browser, _ = log_in(self.http.application, self.name, self.password)
        return browser

    def images(self, **query):
        """After all waiting work is done."""
        while any([work_on_one_chunk(self.servers, queue) for queue in Queue]):  # noqa: C419
            pass
        return self.call("GET", "/images", query_string=query)["images"]


@pytest.fixture
def clinic(servers, app, owner):
    owner.execute(delete(jobs))
    return Clinic(servers, app)


@pytest.fixture
def other_clinic(servers, app):
    return Clinic(servers, app)
