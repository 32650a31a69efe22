"""Messages to the process that writes, from its own server or from another node, and their answers."""

from msgspec import msgpack

from whodid._core.errors import WhodidError, from_code
from whodid._ledger.ledger import Checked
from whodid._store.vault import Prepared

type Request = tuple[list[bytes], list[Checked], int | None]
"""Lines, what checking each gave and, if they want proofs, the size of the last checkpoint that the sender saw.

A request with no lines asks whether the ledger can sign.
"""

LENGTH_BYTES = 8

# An error travels as its code and its message, in one string.
encode = msgpack.Encoder(enc_hook=lambda error: f"{error.code} {error}".encode(errors="replace").decode()).encode
_decode_requests = msgpack.Decoder(list[tuple[list[bytes], list[Prepared | str | None], int | None]]).decode


def decode_requests(message: bytes) -> list[Request]:
    return [(lines, with_errors(checked), since) for lines, checked, since in _decode_requests(message)]


def with_errors[T](items: list[T | str]) -> list[T | WhodidError]:
    return [from_code(*one.split(" ", 1)) if isinstance(one, str) else one for one in items]


def frame(message: bytes) -> bytes:
    return len(message).to_bytes(LENGTH_BYTES) + message


class Frames:
    def __init__(self) -> None:
        self.unfinished = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        """The messages that `data` completes."""
        buffer, messages = self.unfinished, []
        buffer += data
        while len(buffer) >= (end := LENGTH_BYTES + int.from_bytes(buffer[:LENGTH_BYTES])):
            messages.append(bytes(memoryview(buffer)[LENGTH_BYTES:end]))
            del buffer[:end]
        return messages
