"""Each small file that people supply, as editors, mail and Windows leave it, gives what the clean one gives."""

import codecs
import json
import os
import shutil

import pytest

from whodid import Key, Malformed
from whodid._admin.operations import settings
from whodid._admin.policy.document import scope_for
from whodid._core.codec import to_json
from whodid._core.log.note import COSIGNATURE, VerifierKey
from whodid._store.folder import Folder
from whodid._system.documents import read_text
from whodid.integrations import cards, ilang
from whodid.verify import verify
from whodid.verify._witness import roster
from world import World, run

pytestmark = pytest.mark.one_store

WAYS = {
    "byte-order mark": lambda data: codecs.BOM_UTF8 + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "CR": lambda data: data.replace(b"\n", b"\r"),
    "no last newline": bytes.rstrip,
    "blank lines": lambda data: b"\n" + data + b"\n \n",
    "spaces at the ends": lambda data: data.replace(b"\n", b" \n"),
}
WITNESS = VerifierKey("witness.example", Key(bytes(32)).public, COSIGNATURE)


def evidence(path):
    return verify(path, log_key=read_text(path.with_name("log.pub"))).to_json()


READERS = {
    "admin.key": lambda path: Key.load(path).did,
    "content.key": lambda path: Folder(path.parent).vault.digest_secret,
    "log.pub": lambda path: evidence(path.with_name("a.tlog-proof")),
    "witnesses.txt": lambda path: roster.of(Folder(path.parent)),
    "store.url": lambda path: Folder(path.parent).store,
    "settings.toml": lambda path: settings.load(path.parent),
    "scope.toml": lambda path: scope_for("worker", [f"@{path}"]),
    "a.checkpoint": lambda path: verify(path.parent, checkpoints=[read_text(path)]).checkpoint,
    "a.tlog-proof": evidence,
    "receipt.json": evidence,
    "case.json": evidence,
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with World(tmp_path_factory.mktemp("saved") / "ledger", store=None) as world:
        written = world.task("worker").write("mem://note", "Grüße")
        for name, text in {
            "witnesses.txt": f"# ours\n{WITNESS} https://witness.example\n",
            "settings.toml": "port = 1\nbehind_proxy = true\n",
            "scope.toml": '[actors.worker]\nroles = ["agent"]\nceiling = ["read docs://*"]\n',
            "a.checkpoint": world.ask("ledger")["checkpoint"],
            "a.tlog-proof": world.ask("receipt", target=written.id)["proof"],
            "receipt.json": json.dumps(json.loads(to_json(written)), indent=1),
            "case.json": json.dumps(json.loads(to_json(world.ask("case", target=written.id))), indent=1),
        }.items():
            (world.path / name).write_text(text, "utf-8")
    return world.path


@pytest.mark.parametrize("name", READERS)
def test_the_same_result(clean, tmp_path, name):
    path = shutil.copytree(clean, tmp_path / "copy") / name
    if name == "store.url":
        path.write_text("postgresql://db.example/ledger\n")
    READERS[name](path)  # A verifier says more once it remembers the log.
    data, expected, found = path.read_bytes(), READERS[name](path), {}
    for way, save in WAYS.items():
        path.write_bytes(save(data))
        found[way] = READERS[name](path)
    assert found == dict.fromkeys(WAYS, expected)


def test_an_empty_store_url_is_not_the_drivers_default_database(tmp_path):
    (tmp_path / "store.url").write_text("\n")
    with pytest.raises(Malformed, match=r"store\.url is empty"):
        Folder(tmp_path)


def test_an_empty_checkpoint_is_named(clean):
    with pytest.raises(Malformed, match="a saved checkpoint cannot be read"):
        verify(clean, checkpoints=["\n"])


def test_a_misspelt_jwks_is_not_blamed_on_the_installation():
    with pytest.raises(Malformed, match="`kty` and values spelt exactly"):
        cards.verify_card({"name": "a"}, {"keys": [{"kty": "okp", "crv": "Ed25519", "x": "A" * 43}]})


@pytest.mark.parametrize(("opening", "closing"), [("\n", "\n"), ("\r\n", "\r\n"), ("\r\n", "\n")])
def test_no_line_end_joins_an_untrusted_payload(opening, closing):
    text = str(ilang.Untrusted("@WEB", "text")).replace("\ntext\n", f"{opening}text{closing}")
    assert ilang.parse(text) == [ilang.Untrusted("@WEB", "text")]


def test_output_is_utf_8_in_any_locale(clean):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    shown = run("show", "mem://note", "--ledger", clean, "--json", env=environment, encoding="utf-8")
    assert json.loads(shown.stdout)["content"]["text"] == "Grüße"
