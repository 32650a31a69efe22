"""What no real provider would say, from one that says whatever it is told to."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey

from whodid._admin.operations import settings
from whodid._core import limits
from whodid._core.codec import b64url
from whodid._core.errors import WhodidError
from whodid_api.console.oidc import SingleSignOn
from whodid_api.console.sessions import Sessions

pytestmark = pytest.mark.one_store

KEY, SECRET, DISCOVERY = ECKey.generate_key(), "s" * 32, "/.well-known/openid-configuration"
SETTINGS = {
    "oidc_issuer": "https://id.test",
    "oidc_client_id": "whodid",
    "oidc_client_secret": SECRET,
    "oidc_redirect_uri": "https://ledger.test/console/",
    "oidc_groups": {"ir": "responders"},
}


def signed(claims, key=KEY, algorithm="ES256"):
    return jwt.encode({"alg": algorithm}, claims, key)


def unsigned(claims):
    return "".join(b64url(json.dumps(one).encode()).decode() + "." for one in ({"alg": "none"}, claims))


@pytest.fixture
def sign_in(world):
    """Signs in with some claims or pages changed. It gives the actor, or the reason for refusing."""
    pages = {}

    class Answer(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            page = pages[self.path]
            self.send_response_only(page if isinstance(page, int) else 200)
            self.send_header("Location", "/token")
            self.end_headers()
            self.wfile.write(page if isinstance(page, bytes) else json.dumps(page).encode())

        do_POST = do_GET

    def attempt(changed=None, *, sign=signed, after=0, metadata=None, **replaced):
        issuer, now = f"http://127.0.0.1:{server.server_port}", [int(time.time())]
        names = {"authorization_endpoint": "auth", "token_endpoint": "token", "userinfo_endpoint": "me"}
        endpoints = {name: f"{issuer}/{path}" for name, path in (names | {"jwks_uri": "keys"}).items()}
        pages[DISCOVERY] = replaced.get("discovery") or {"issuer": issuer, **endpoints, **(metadata or {})}
        chosen = settings.load(world.path, flags=SETTINGS | {"oidc_issuer": issuer})
        sign_on = SingleSignOn(world.ledger, chosen, lambda: now[0])
        try:
            begun = sign_on.begin(False)
            asked = dict(parse_qsl(urlsplit(begun["url"]).query))
            claims = {"iss": issuer, "aud": "whodid", "sub": "u1", "iat": now[0], "exp": now[0] + 60, "groups": ["ir"]}
            claims |= {"nonce": asked["nonce"]} | (changed or {})
            token = sign({name: value for name, value in claims.items() if value is not ...})
            usual = {"token": {"id_token": token, "access_token": "a"}, "keys": {"keys": [KEY.as_dict(private=False)]}}
            pages.update({f"/{path}": page for path, page in (usual | replaced).items()})
            now[0] += after
            return sign_on.finish(begun["ticket"], f"code=c&state={asked['state']}")[1].identity
        except WhodidError as error:
            return str(error)

    world.actor("responders", "responder")
    with ThreadingHTTPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield attempt
        server.shutdown()


def test_an_id_token_must_be_for_this_sign_in(sign_in):
    assert sign_in() == "responders"
    wrong = {
        "iss": [..., "https://other.test", None],
        "aud": [..., "other", "whodid2", ["whodid", "other"], None],
        "nonce": [..., "other", None],
        "sub": [..., "", 7, None],
        "exp": [..., 1, "soon", None],
        "azp": ["other"],
        "at_hash": ["AAAA"],
    }
    said = {(name, str(value)): sign_in({name: value}) for name, values in wrong.items() for value in values}
    assert {case: text for case, text in said.items() if "ID token is not valid" not in text} == {}
    for sign in (
        unsigned,
        lambda claims: signed(claims, ECKey.generate_key()),
        lambda claims: signed(claims, OctKey.import_key(SECRET), "HS256"),
        lambda _: "a.b.c",
    ):
        assert "ID token is not valid" in sign_in(sign=sign)
    assert "took too long" in sign_in(after=limits.OIDC_SIGN_IN_SECONDS)
    assert sign_in({"groups": ...}, me={"sub": "u1", "groups": ["ir"]}) == "responders"
    assert "someone else" in sign_in({"groups": ...}, me={"sub": "u2", "groups": ["ir"]})


def test_a_broken_provider_is_named(sign_in):
    assert "answered 404" in sign_in(discovery=404)
    assert "did not answer in OpenID Connect" in sign_in(discovery=b"<html>")
    assert "over 1,048,576 bytes" in sign_in(discovery=b" " * (limits.NOTE_BYTES + 1))
    assert "neither https://" in sign_in(metadata={"authorization_endpoint": "javascript:alert(1)"})
    assert "answered 503" in sign_in(token=503)
    assert "answered 307" in sign_in(token=307)
    assert "no ID token" in sign_in(token={"access_token": "a"})
    assert "not a token" in sign_in(token={"error": "not\x1ba token"})
    for keys in ({}, [], {"keys": []}, {"keys": [{"kty": "RSA"}]}, {"keys": [7]}):
        assert "no usable signing keys" in sign_in(keys=keys)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"oidc_groups": {}, "oidc_client_secret": None}, "also needs `oidc_client_secret`, `oidc_groups`"),
        ({"oidc_issuer": "http://id.test"}, "`oidc_issuer` must be an https://"),
        ({"oidc_redirect_uri": "https://ledger.test/"}, "ends with /console/"),
        ({"oidc_session_seconds": limits.CONSOLE_SESSION_SECONDS + 1}, "oidc_session_seconds"),
    ],
)
def test_unsafe_or_partial_settings_are_refused(tmp_path, changed, message):
    with pytest.raises(WhodidError, match=message):
        settings.load(tmp_path, flags=SETTINGS | changed)


def test_one_member_of_a_group_cannot_crowd_out_another():
    sessions = Sessions()
    other = sessions.admit("key", "responders", "u1", 60, None)
    for _ in range(limits.CONSOLE_SESSIONS_PER_ACTOR + 1):
        sessions.admit("key", "responders", "u2", 60, None)
    assert sessions.use(other, by_hand=True).subject == "u1"
