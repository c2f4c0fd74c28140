import copy
import threading
import time
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from flask import Flask
from joserfc import jwt
from joserfc.jwk import RSAKey
from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr
from werkzeug.serving import make_server

from cutis.schemas.base import Role
from cutis.services import accounts
from cutis_web.app import create_app


def app_with(servers, **settings):
    changed = copy.copy(servers)
    changed.settings = servers.settings.model_copy(update=settings)
    return create_app(changed)


@pytest.fixture
def provider():
    """An OpenID Connect provider that signs whatever is in its `claims`, with its `key`."""
    site, published = Flask("provider"), RSAKey.generate_key(parameters={"kid": "1"})
    server = make_server("127.0.0.1", 0, site)
    state = SimpleNamespace(issuer=f"http://127.0.0.1:{server.port}", claims={}, key=published)
    places = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}

    @site.get("/.well-known/openid-configuration")
    def describe():
        return {"issuer": state.issuer} | {name: f"{state.issuer}/{path}" for name, path in places.items()}

    @site.get("/keys")
    def keys():
        return {"keys": [published.as_dict(private=False)]}

    @site.post("/token")
    def token():
        usual = {"iss": state.issuer, "aud": "cutis", "sub": "1", "iat": int(time.time()), "exp": int(time.time()) + 60}
        signed = jwt.encode({"alg": "RS256", "kid": "1"}, usual | state.claims, state.key)
        return {"access_token": "x", "token_type": "Bearer", "id_token": signed}

    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield state
    server.shutdown()


def test_a_provider_lets_in_only_a_verified_address_that_has_an_account(servers, clinic, provider):
    accounts.add_user(servers, address := f"known@{clinic.name}.example", Role.CLINICIAN, clinic.name)
    app = app_with(servers, oidc_issuer=provider.issuer, oidc_client_id="cutis", oidc_client_secret=SecretStr("secret"))

    def gets_in(state=None, **claims):
        browser = app.test_client()
        asked = dict(parse_qsl(urlsplit(browser.get("/login/oidc").location).query))
        provider.claims = {"email": address.upper(), "email_verified": True, "nonce": asked["nonce"]} | claims
        assert browser.get(f"/login/oidc/callback?code=1&state={state or asked['state']}").status_code == 302
        return browser.get("/api/v1/studies").status_code == 200

    assert gets_in()
    wrong = {
        "state": "other",
        "email": "a@b.example",
        "email_verified": False,
        "nonce": "other",
        "aud": "other",
        "exp": 1,
    }
    assert [name for name, value in wrong.items() if gets_in(**{name: value})] == []
    provider.key = RSAKey.generate_key()
    assert not gets_in()


def test_metrics_need_their_token_and_count_the_backlog(app, servers, clinic):
    clinic.send_lesions(3)
    assert app.test_client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 401
    scraper = app_with(servers, metrics_token=SecretStr("wanted")).test_client()
    assert scraper.get("/metrics", headers={"Authorization": "Bearer other"}).status_code == 401

    def scrape():
        families = text_string_to_metric_families(
            scraper.get("/metrics", headers={"Authorization": "Bearer wanted"}).text
        )
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    before = scrape()
    clinic.images()
    after, measured = scrape(), ("cutis_jobs_total", "measure")
    assert [scraped["cutis_backlog", "gpu"] for scraped in (before, after)] == [3, 0]
    assert after[measured] - before.get(measured, 0) == 3


def test_behind_a_proxy_cookies_are_secure(servers):
    answer = app_with(servers, behind_proxy=True).test_client().get("/login")
    assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(answer.headers["Set-Cookie"].split("; "))
    assert "unsafe" not in answer.headers["Content-Security-Policy"]
