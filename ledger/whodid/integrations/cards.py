"""Signed A2A Agent Cards (A2A 1.0, section 8.4), and enrolling the key that one names."""

# ruff: noqa: E402
from whodid.integrations import require

require("a2a", "a2a", "jwt", "rfc8785")

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jwt
import msgspec
import rfc8785
from a2a.types import AgentCard, AgentCardSignature
from google.api.field_behavior_pb2 import REQUIRED, field_behavior  # type: ignore[import-untyped]
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.message import Message

from whodid._client.client import Client
from whodid._core import digests, limits
from whodid._core.codec import b64url, to_json, unb64url
from whodid._core.did import public_key_of
from whodid._core.errors import Malformed, Tampered, TooLarge
from whodid._core.events.jws import Signer
from whodid._core.receipt import Receipt

EXTENSION = "urn:whodid:a2a:handoff:v1"
# With the type and curve of key that each needs. Never an HMAC, whose "public" key would be the secret.
_ALGORITHMS: dict[str, set[tuple[str, str | None]]] = {
    "EdDSA": {("OKP", "Ed25519"), ("OKP", "Ed448")},
    **{curve: {("OKP", curve)} for curve in ("Ed25519", "Ed448")},  # RFC 9864
    **{name: {("EC", curve)} for name, curve in [("ES256", "P-256"), ("ES384", "P-384"), ("ES512", "P-521")]},
    **{f"{padding}{bits}": {("RSA", None)} for padding in ("RS", "PS") for bits in (256, 384, 512)},
}


class Verified(NamedTuple):
    card: AgentCard
    """Only what the signature covers. Use this, never the card as it was served."""
    kid: str
    did: str | None
    """The whodid key that the card names. It has signed the card too."""
    digest: str


def read_json(data: bytes, what: str) -> dict[str, Any]:
    if len(data) > limits.CARD_BYTES:
        raise TooLarge(f"{what} may be {limits.CARD_BYTES:,} bytes at most")
    try:
        return msgspec.json.decode(data.decode("utf-8-sig"), type=dict[str, Any])
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Malformed(f"{what} is not a JSON object in UTF-8: {error}") from None


def sign_card(card: AgentCard | Mapping[str, Any], key: Signer, *, required: bool = True) -> AgentCard:
    """A copy that declares the handoff extension and `key`, signed by that key alone. Other signatures go after.

    The specification and the SDKs disagree on whether empty values are signed, so a card with any is signed both ways.
    """
    made = _parsed(card)
    made.ClearField("signatures")
    others = [one for one in made.capabilities.extensions if one.uri != EXTENSION]
    del made.capabilities.extensions[:]
    made.capabilities.extensions.extend(others)
    description = "Each message carries a signed, scoped handoff."
    made.capabilities.extensions.add(uri=EXTENSION, description=description, required=required).params["did"] = key.did
    protected = b64url(to_json({"alg": "EdDSA", "kid": key.did, "typ": "JOSE"}))
    for form in _forms(made):
        signature = b64url(key.sign(protected + b"." + b64url(form)))
        made.signatures.append(AgentCardSignature(protected=protected.decode(), signature=signature.decode()))
    return made


def verify_card(card: AgentCard | Mapping[str, Any], trusted: Mapping[str, Any] | None = None) -> Verified:
    """Raises unless a key in the JWKS `trusted` has signed the card, and so has any whodid key that the card names.

    Without `trusted`, it shows only that the card comes from the key it names. A `jku` is never followed.
    """
    parsed = _parsed(card)
    if len(parsed.signatures) > limits.CARD_SIGNATURES:
        raise TooLarge(f"a card may have {limits.CARD_SIGNATURES} signatures at most")
    did, forms = _named_key(parsed), _forms(parsed)
    if trusted is None and did is None:
        raise Malformed("the card names no whodid key, so checking it needs a JWKS of the keys that you trust")
    signed = []
    if did:
        own = {"kty": "OKP", "crv": "Ed25519", "x": b64url(public_key_of(did)).decode(), "kid": did}
        signed.append(_signed(parsed, forms, [own], f"the key that it names, {did}"))
    if trusted is not None:
        signed.append(_signed(parsed, forms, _usable_keys(trusted), "any trusted key"))
    form = min((one for _, one in signed), key=len)
    return Verified(_parsed(msgspec.json.decode(form)), signed[-1][0], did, digests.plain(form))


def enroll_card(
    admin: Client,
    name: str,
    card: AgentCard | Mapping[str, Any],
    trusted: Mapping[str, Any] | None = None,
    *,
    did: str | None = None,
    **fields: Any,
) -> Receipt:
    """Enrols the card's key as the agent `name`, which is the admin's choice and never the card's.

    `did` supplies the key for a card that names none, and must match for one that does.
    """
    verified = verify_card(card, trusted)
    if did and verified.did and did != verified.did:
        raise Tampered(f"the card names the key {verified.did}, not {did}")
    if not (key := did or verified.did):
        raise Malformed("the card names no whodid key; give the agent's did:key with it")
    return admin.enroll(name, key, card=verified.digest, **fields)


def _parsed(card: AgentCard | Mapping[str, Any]) -> AgentCard:
    made = AgentCard()
    if isinstance(card, AgentCard):
        made.CopyFrom(card)
        return made
    try:
        return ParseDict(dict(card), made, ignore_unknown_fields=True)
    except (ParseError, TypeError, ValueError, RecursionError) as error:
        raise Malformed(f"not an Agent Card: {str(error)[:300]}") from None


def _named_key(card: AgentCard) -> str | None:
    named = [MessageToDict(one.params).get("did") for one in card.capabilities.extensions if one.uri == EXTENSION]
    if len(named) > 1 or not all(one and isinstance(one, str) for one in named):
        raise Malformed(f"a card declares {EXTENSION} once, with a `did` in its params")
    return named[0] if named else None


def _usable_keys(jwks: Mapping[str, Any]) -> list[dict[str, Any]]:
    keys = []
    for jwk in listed if isinstance(listed := jwks.get("keys"), list) else ():
        with contextlib.suppress(jwt.PyJWTError, AttributeError, KeyError, TypeError, ValueError):
            jwt.PyJWK(jwk, "EdDSA" if jwk["kty"] == "OKP" else None)
            keys.append(jwk)
    if not keys:
        needed = "`keys` must list public JWKs, each with its `kty` and values spelt exactly"
        raise Malformed(f"the JWKS holds no usable key: {needed}")
    return keys


def _signed(card: AgentCard, forms: list[bytes], keys: list[dict[str, Any]], whose: str) -> tuple[str, bytes]:
    """The `kid` of a key that signed the card, and the form that it signed."""
    for form in forms:
        for one in card.signatures:
            for algorithm, jwk in _candidates(one, keys):
                with contextlib.suppress(jwt.PyJWTError, ValueError):
                    key = jwt.PyJWK(jwk, _family(algorithm))
                    key.algorithm_name = algorithm  # PyJWT does not know the names of RFC 9864.
                    jws = jwt.PyJWS(algorithms=[])
                    jws.register_algorithm(algorithm, key.Algorithm)
                    token = f"{one.protected}.{b64url(form).decode()}.{one.signature}"
                    jws.decode(token, key, algorithms=[algorithm])
                    return jwk["kid"], form
    raise Tampered(f"the card is not signed, as it stands, by {whose}")


def _candidates(signature: AgentCardSignature, keys: list[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The header's algorithm with each key that it names, if the key is of that kind and states no other."""
    with contextlib.suppress(ValueError, Malformed):
        header = read_json(unb64url(signature.protected.encode()), "the header")
        kid, algorithm = header.get("kid"), str(header.get("alg"))
        for jwk in keys:
            fits = (jwk["kty"], jwk.get("crv") and str(jwk["crv"])) in _ALGORITHMS.get(algorithm, ())
            if kid and jwk.get("kid") == kid and fits and _family(jwk.get("alg", algorithm)) == _family(algorithm):
                yield algorithm, jwk


def _family(algorithm: str) -> str:
    """RFC 9864 gives EdDSA a name for each curve."""
    return "EdDSA" if algorithm in ("Ed25519", "Ed448") else algorithm


def _forms(card: AgentCard) -> list[bytes]:
    """The bytes signed: as the specification has them, then as the SDKs do if that differs."""
    try:
        fields = MessageToDict(card)
        fields.pop("signatures", None)
        _fill_required(card, fields)
        return list(dict.fromkeys([rfc8785.dumps(fields), rfc8785.dumps(_pruned(fields))]))
    except (ValueError, RecursionError) as error:
        raise Malformed(f"the card has no canonical form: {error}") from None


def _fill_required(message: Message, fields: dict[str, Any]) -> None:
    """A REQUIRED field is signed even when it is empty, and protobuf's JSON leaves it out."""
    for field in message.DESCRIPTOR.fields:
        value, kind = getattr(message, field.name), field.message_type
        is_map = bool(kind and kind.GetOptions().map_entry)
        if REQUIRED in field.GetOptions().Extensions[field_behavior] and field.json_name not in fields:
            fields[field.json_name] = [] if field.is_repeated and not is_map else {} if kind else value
        if kind and not kind.full_name.startswith("google.") and field.json_name in fields:
            shown = fields[field.json_name]
            pairs = [(value, shown)]
            if field.is_repeated:
                pairs = [(value[name], shown[name]) for name in value] if is_map else [*zip(value, shown, strict=True)]
            for child, its_fields in pairs:
                if isinstance(child, Message):
                    _fill_required(child, its_fields)


def _pruned(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: kept for name, one in value.items() if (kept := _pruned(one)) not in (None, "", [], {})}
    if isinstance(value, list):
        return [kept for one in value if (kept := _pruned(one)) not in (None, "", [], {})]
    return value
