from msgspec.structs import replace

from whodid._core import limits
from whodid._core.content.attachment import unpack
from whodid._core.digests import UNFETCHED
from whodid._core.errors import Malformed, NotFound, TooLarge
from whodid._core.events import jws
from whodid._core.events.event import PAYLOADS, Event
from whodid._core.events.governance import Quarantine
from whodid._core.events.strict_json import require_strict
from whodid._core.events.work import Read
from whodid._core.receipt import attachment_of
from whodid._core.rules import actors
from whodid._core.rules.transition import decide
from whodid._ledger.view import View
from whodid._store.source_content import SourceContent
from whodid._store.sources import Finder
from whodid.answers.handoffs import DryRun


def check(view: View, *, payload: str, actor: str | None = None, attachment: str | None = None) -> DryRun:
    """The verdict that an event would get now. Nothing is logged.

    `payload` is the event's JSON, unsigned, so that it cannot be replayed as the real thing. Only those who
    read everything may ask for another `actor`. For a write in conflict, `version` is what it must replace.
    `attachment` is the event's, in base64url. Only content that the signer may read counts as an origin here.
    """
    signer = view.reader
    if signer is None or actor not in (None, signer.name, signer.identity):
        view.require_all_content()
        if actor is None:
            raise Malformed("name the actor that would sign the event")
        signer = actors.find(view.state, view.config, actor)
        if signer is None:
            raise NotFound(actors.unknown(actor))
    data = payload.encode(errors="backslashreplace")
    if len(data) > limits.EVENT_BYTES:
        raise TooLarge(f"an event may be {limits.EVENT_BYTES:,} bytes at most")
    require_strict(data, "payload")
    event = Event(b"", bytes(32), signer.did, jws.read(PAYLOADS, data, "payload"))
    if type(event.payload) is Quarantine:
        raise Malformed("`whodid quarantine` without --yes is the dry run of a quarantine")
    if type(event.payload) is Read and not view.sees_everything:  # Or it would test a guess, and leave no trace.
        event = Event(b"", bytes(32), signer.did, replace(event.payload, digest=UNFETCHED, version=None, seen=False))
    posted = None if attachment is None else attachment_of(b" " + attachment.encode(errors="replace"))
    if posted is not None:
        unpack(posted, event.payload.attachment)
    sources = SourceContent(
        view.db, view.state, lambda: view.vault, view.tree.leaf, unmasks=view.reader in (None, signer)
    )
    ruling = decide(view.state, event, view.now, view.config, Finder(sources, event, lambda: posted, dry_run=True))
    entry, current = ruling.entry, ruling.decision.current
    labelled = [fact for _, fact in ruling.decision.parents if fact.labels] if entry.reason == "label_blocked" else []
    return {
        "verdict": entry.verdict,
        "reason": entry.reason,
        "detail": ruling.decision.detail,
        "labels": list(entry.labels) if entry.reason in (None, "label_blocked") else [],
        "labelled_by": [fact.id.hex() for fact in labelled if fact.kind != "join" and view.may_read(fact)],
        "version": current.id.hex() if current and entry.reason == "conflict" else None,
        "size": view.size,
    }
