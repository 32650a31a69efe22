import json

import jwt
import pytest
import rfc8785
from a2a.utils.signing import create_agent_card_signer, create_signature_verifier
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from google.protobuf.json_format import MessageToDict

import whodid
from integrations.a2a_agents import card
from whodid._core import digests
from whodid._core.codec import b64url
from whodid._core.errors import Malformed, Tampered
from whodid.integrations.cards import enroll_card, sign_card, verify_card
from world import run

pytestmark = [pytest.mark.one_store, pytest.mark.filterwarnings("error::DeprecationWarning:whodid")]

KEY = whodid.Key(bytes(32))
PRIVATE = Ed25519PrivateKey.from_private_bytes(KEY.seed)


@pytest.fixture
def vector(shared):
    return lambda name: json.loads(shared(f"vectors/a2a-cards/{name}.json").read_text())


@pytest.mark.parametrize("name", ["S0-001", "S0-002", "S1-001", "S1-002"])
def test_both_readings_of_the_specification_verify(vector, name):
    found = verify_card(vector(name)["served_card"], vector("testkey_jwks"))
    assert found.digest == digests.plain(bytes.fromhex(vector(name)["canonical_utf8_hex"]))


def test_an_edited_card_and_an_unknown_key_do_not(vector):
    keys = vector("testkey_jwks")
    with pytest.raises(Tampered):
        verify_card(vector("S0-REJECT-005")["served_card"], keys)
    with pytest.raises(Tampered):
        verify_card(sign_card(card(), KEY), keys)
    with pytest.raises(Malformed, match="JWKS"):
        verify_card(vector("S0-001")["served_card"])


@pytest.mark.parametrize("description", ["Pays.", ""])
def test_the_sdk_verifies_our_cards(description):
    plain = card()
    plain.description = description
    signed = sign_card(plain, KEY)

    create_signature_verifier(lambda kid, jku: PRIVATE.public_key(), ["EdDSA"])(signed)
    assert verify_card(signed).did == KEY.did
    assert len(signed.signatures) == (1 if description else 2)


@pytest.mark.parametrize(
    ("algorithm", "family", "make"),
    [
        ("Ed25519", "EdDSA", lambda: PRIVATE),
        ("ES384", "ES384", lambda: ec.generate_private_key(ec.SECP384R1())),
        ("ES512", "ES512", lambda: ec.generate_private_key(ec.SECP521R1())),
        ("PS256", "PS256", lambda: rsa.generate_private_key(65537, 2048)),
    ],
)
def test_any_public_key_algorithm_verifies_with_a_key_meant_for_it(algorithm, family, make):
    served, key, signer = {"name": "Payer"}, make(), jwt.get_algorithm_by_name(family)
    protected = b64url(json.dumps({"alg": algorithm, "kid": "k"}).encode())
    signature = b64url(signer.sign(protected + b"." + b64url(rfc8785.dumps(served)), key))
    served["signatures"] = [{"protected": protected.decode(), "signature": signature.decode()}]
    jwk = signer.to_jwk(key.public_key(), as_dict=True) | {"kid": "k"}
    for stated in {}, {"alg": algorithm}:
        assert verify_card(served, {"keys": [jwk | stated]}).kid == "k"
    with pytest.raises(Tampered):
        verify_card(served | {"name": "Thief"}, {"keys": [jwk]})
    with pytest.raises((Tampered, Malformed)):
        verify_card(served, {"keys": [jwk | {"alg": "RS256"}]})


def test_edits_that_leave_the_signature_good_never_reach_the_caller():
    served = MessageToDict(sign_card(card(), KEY))
    honest = verify_card(served)
    served["admin"] = True
    served["capabilities"]["extensions"][0]["params"]["scopes"] = []
    assert verify_card(served) == honest


def test_a_signature_by_an_unknown_key_is_passed_over():
    served = MessageToDict(sign_card(card(), KEY))
    served["signatures"][:0] = [
        {"protected": b64url(b'{"kid":"other"}').decode(), "signature": "x"},
        {"protected": "é"},
    ]
    assert verify_card(served).kid == KEY.did


def test_the_sdks_default_of_an_hmac_is_not_a_signature():
    secret = b"s" * 32
    signed = create_agent_card_signer(secret, {"kid": "k"})(card())
    with pytest.raises(Tampered):
        verify_card(signed, {"keys": [{"kty": "oct", "kid": "k", "k": b64url(secret).decode()}]})


def test_a_card_cannot_claim_a_key_that_did_not_sign_it(world):
    served = sign_card(card(), KEY)
    served.capabilities.extensions[0].params["did"] = whodid.Key.generate().did
    with pytest.raises(Tampered):
        enroll_card(world.admin, "globex/payer", served)
    with pytest.raises(Tampered, match="names the key"):
        enroll_card(world.admin, "globex/payer", sign_card(card(), KEY), did=whodid.Key.generate().did)


def test_a_card_without_our_extension_enrols_with_a_trusted_signature_and_a_key(world, vector):
    receipt = enroll_card(
        world.admin, "globex/probe", vector("S0-001")["served_card"], vector("testkey_jwks"), did=KEY.did
    )
    assert world.ask("show", target=receipt.id)["payload"]["card"].startswith("blake3:")


def test_the_commands_sign_and_enrol(world, tmp_path):
    KEY.save(tmp_path / "agent.key")
    (tmp_path / "card.json").write_text(json.dumps(MessageToDict(card()), indent=1), "utf-8-sig", newline="\r\n")
    (tmp_path / "signed.json").write_text(run("card", "sign", "card.json", "--key", "agent.key", cwd=tmp_path).stdout)

    world.cli("card", "enroll", "globex/payer", tmp_path / "signed.json")

    assert world.client(KEY).me["name"] == "globex/payer"
    assert "not a JSON object" in run("card", "verify", tmp_path / "agent.key", code=2).stderr
