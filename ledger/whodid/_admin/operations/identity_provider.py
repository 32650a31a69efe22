"""Asking an OpenID Connect provider who someone is, by the authorization code flow with PKCE.

Nothing is cached. Sign-ins are rare, and so a provider's new keys, or its absence, are noticed at once.
"""

import os
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
import urllib3
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from whodid._admin.operations.settings import ServiceSettings, is_protected
from whodid._core import limits
from whodid._core.errors import Malformed, Unauthenticated, Unavailable

_ALGORITHMS = [*(family + bits for family in ("RS", "PS", "ES") for bits in ("256", "384", "512")), "Ed25519", "EdDSA"]
"""Never `none`, nor an HMAC, whose key would be the client's own secret."""
_OPTIONAL_SCOPES = ("profile", "email", "groups")
_NAMES = ("name", "preferred_username", "email", "sub")
_SHOWN_CHARACTERS = 200


class Attempt(NamedTuple):
    """What ties the provider's answer to one sign-in."""

    state: str
    nonce: str
    verifier: str


class Person(NamedTuple):
    subject: str
    name: str
    groups: list[str]


class _Metadata(msgspec.Struct):
    """OpenID Connect Discovery 1.0, section 3."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    scopes_supported: tuple[str, ...] = ()
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)
    authorization_response_iss_parameter_supported: bool = False


class _Tokens(msgspec.Struct):
    id_token: str = ""
    access_token: str = ""
    error: str = ""


class IdentityProvider:
    """Raises `Unavailable` if the provider is away, and `Malformed` if it does not fit the settings."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings, self._issuer, self._client = settings, settings.oidc_issuer, settings.oidc_client_id
        found: _Metadata = self._ask(f"{self._issuer.rstrip('/')}/.well-known/openid-configuration", _Metadata)
        self._metadata = found
        if found.issuer != self._issuer:
            raise Malformed(f"`oidc_issuer` is {self._issuer}, but the provider calls itself {_clipped(found.issuer)}")
        for url in (found.authorization_endpoint, found.token_endpoint, found.jwks_uri, found.userinfo_endpoint):
            if url is not None and not is_protected(url):
                raise Malformed(f"the identity provider names {_clipped(url)}, which is neither https:// nor loopback")

    def address(self, attempt: Attempt, *, afresh: bool) -> str:
        """Where the browser goes. `afresh` asks for a login even if the provider remembers someone."""
        offered = [one for one in _OPTIONAL_SCOPES if one in self._metadata.scopes_supported]
        return prepare_grant_uri(
            self._metadata.authorization_endpoint,
            self._client,
            "code",
            self._settings.oidc_redirect_uri,
            [*dict.fromkeys(["openid", *(self._settings.oidc_scopes.split() or offered)])],
            attempt.state,
            nonce=attempt.nonce,
            code_challenge=create_s256_code_challenge(attempt.verifier),
            code_challenge_method="S256",
            prompt="login" if afresh else None,
        )

    def identify(self, attempt: Attempt, response: dict[str, str]) -> Person:
        """`response` is the query that the browser came back with. The caller has compared its `state`."""
        if "error" in response:
            reason = _clipped(response.get("error_description") or response["error"])
            raise Unauthenticated(f"the identity provider did not sign you in: {reason}")
        must_name_itself = self._metadata.authorization_response_iss_parameter_supported
        if (must_name_itself or "iss" in response) and response.get("iss") != self._issuer:  # RFC 9207.
            raise Unauthenticated("this answer is not from the ledger's identity provider")
        tokens = self._redeem(response.get("code", ""), attempt.verifier)
        if not tokens.id_token:
            raise Unauthenticated(f"the identity provider gave no ID token ({_clipped(tokens.error) or 'no reason'})")
        claims, wanted = self._verified(tokens, attempt.nonce), self._settings.oidc_groups_claim
        if wanted not in claims and (url := self._metadata.userinfo_endpoint):
            more = self._ask(url, dict[str, Any], {"Authorization": f"Bearer {tokens.access_token}"})
            if more.get("sub") != claims["sub"]:  # OpenID Connect Core 1.0, section 5.3.2.
                raise Unauthenticated("the identity provider's user info is about someone else than its ID token")
            claims = more | claims
        groups = claims[wanted] if isinstance(claims.get(wanted), list) else [claims.get(wanted)]
        name = next(claims[one] for one in _NAMES if isinstance(claims.get(one), str) and claims[one])
        return Person(claims["sub"], _clipped(name), [one for one in groups if isinstance(one, str)])

    def check(self) -> None:
        """Reads the signing keys, and tries the client's secret with a code that nobody was given."""
        self._keys()
        self._redeem(os.urandom(32).hex(), os.urandom(32).hex())

    def _redeem(self, code: str, verifier: str) -> _Tokens:
        basic = "client_secret_basic" in self._metadata.token_endpoint_auth_methods_supported
        method = "client_secret_basic" if basic else "client_secret_post"
        client = ClientAuth(self._client, self._settings.oidc_client_secret, method, encode_client_credentials=True)
        form = {"code": code, "code_verifier": verifier, "redirect_uri": self._settings.oidc_redirect_uri}
        url, headers, body = client.prepare(
            "POST",
            self._metadata.token_endpoint,
            {"Content-Type": "application/x-www-form-urlencoded"},
            urlencode({"grant_type": "authorization_code", **form}),
        )
        tokens: _Tokens = self._ask(url, _Tokens, dict(headers), body)
        if tokens.error in ("invalid_client", "unauthorized_client"):
            raise Malformed("the identity provider does not accept the ledger's `oidc_client_id` and secret")
        return tokens

    def _verified(self, tokens: _Tokens, nonce: str) -> dict[str, Any]:
        """The ID token's claims, checked as in OpenID Connect Core 1.0, section 3.1.3.7."""
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        try:
            token = jwt.decode(tokens.id_token, self._keys(), registry=registry)
            claims = CodeIDToken(
                token.claims,
                token.header,
                {"iss": {"essential": True, "value": self._issuer}, "sub": {"essential": True}},
                {"client_id": self._client, "nonce": nonce, "access_token": tokens.access_token},
            )
            claims.validate(leeway=limits.CLOCK_SKEW_SECONDS)
        except (JoseError, ValueError, TypeError) as error:
            raise Unauthenticated(f"the identity provider's ID token is not valid: {_clipped(str(error))}") from None
        return claims

    def _keys(self) -> KeySet:
        try:
            return KeySet.import_key_set(self._ask(self._metadata.jwks_uri, Any))
        except JoseError, ValueError, LookupError, TypeError:
            raise Malformed(f"{_clipped(self._metadata.jwks_uri)} holds no usable signing keys") from None

    def _ask(self, url: str, shape: Any, headers: dict[str, str] | None = None, form: str | None = None) -> Any:
        """It follows no redirect, which could take a secret elsewhere."""
        headers = {"Accept": "application/json", **(headers or {})}
        where = f"the identity provider at {_clipped(url)}"
        try:
            with urllib3.PoolManager(retries=False, timeout=limits.OIDC_PROVIDER_SECONDS) as pool:
                reply = pool.request("POST" if form else "GET", url, form, headers=headers, preload_content=False)
                with reply:
                    body = reply.read(limits.NOTE_BYTES + 1)
        except urllib3.exceptions.HTTPError as error:
            cause = error if isinstance(error, urllib3.exceptions.SSLError) else error.__cause__ or "it broke off"
            raise Unavailable(f"cannot reach {where}: {cause}") from None
        if reply.status != 200 and not (form and reply.status in (400, 401)):  # Those two name an error.
            is_away = reply.status >= 500 or reply.status == 429
            raise (Unavailable if is_away else Malformed)(f"{where} answered {reply.status}")
        if len(body) > limits.NOTE_BYTES:
            raise Malformed(f"{where} answered with over {limits.NOTE_BYTES:,} bytes")
        try:
            return msgspec.json.decode(body, type=shape)
        except (ValueError, RecursionError) as error:
            raise Malformed(f"{where} did not answer in OpenID Connect: {error}") from None


def _clipped(text: str) -> str:
    """A provider's words, short enough for a message and with no character that a terminal obeys."""
    return "".join(one if one.isprintable() else " " for one in text[:_SHOWN_CHARACTERS])
