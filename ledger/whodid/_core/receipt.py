"""What goes to the ledger, and what comes back."""

import msgspec

from whodid._core import limits
from whodid._core.codec import b64url, unb64url
from whodid._core.errors import Malformed, TooLarge
from whodid._core.events.event import Event, parse
from whodid._core.log.entry import Verdict


class Submission(msgspec.Struct, gc=False):
    """An event whose signature has been checked."""

    event: Event
    attachment: tuple[bytes, str] | None = None
    """The bytes to store, and the terms to index it under."""
    since: int | None = None
    """If the sender wants proofs: the size of the last checkpoint that it saw, or 0."""
    line: bytes = b""

    def posted(self) -> bytes | None:
        """The attachment before any masking. It is judged, and never stored."""
        return attachment_of(self.line) if self.attachment else None


class Receipt(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    index: int
    verdict: Verdict
    reason: str | None
    duplicate: bool
    detail: str | None = None
    """A sentence on the reason. It is not logged, so a duplicate has none."""
    version: str | None = None
    """The write that a read saw, or that a write in conflict must replace."""
    entry: str | None = None
    """The leaf, exactly as hashed."""
    proof: str | None = None
    """A C2SP tlog-proof of `entry`."""
    consistency: list[str] | None = None
    """Base64 hashes that lead from the checkpoint of size `since` to the one in `proof`."""


def to_line(token: bytes, attachment: bytes | None) -> bytes:
    """The JWS, then a space and the attachment in base64url if there is one."""
    return token + b" " + b64url(attachment) if attachment else token


def token_of(line: bytes) -> bytes:
    return line[:at] if (at := line.find(b" ")) >= 0 else line


def attachment_of(line: bytes) -> bytes:
    try:
        packed = unb64url(line.partition(b" ")[2])
    except ValueError:
        raise Malformed("the attachment is not base64url") from None
    if len(packed) > limits.ATTACHMENT_BYTES:
        raise TooLarge(f"an attachment may be {limits.ATTACHMENT_BYTES:,} bytes at most")
    return packed


def read_line(line: bytes, prepared: tuple[bytes, str] | None = None, since: int | None = None) -> Submission:
    """Reads a line that `Ledger.prepare_lines` passed, given what that made of its attachment."""
    return Submission(parse(token_of(line)), prepared, since, line)
