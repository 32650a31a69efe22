"""Reading small public files: keys, checkpoints and lists that people pass around."""

from pathlib import Path

from whodid._core import limits
from whodid._core.errors import Malformed, TooLarge


def read_bytes(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise Malformed(f"cannot read {path}: {error.strerror}") from None
    if len(data) > most:
        raise TooLarge(f"{path} may be {most:,} bytes at most")
    return data.removeprefix("\N{BYTE ORDER MARK}".encode())


def read_text(path: Path, most: int = limits.NOTE_BYTES) -> str:
    return tidy(read_bytes(path, most), path)


def tidy(data: bytes, path: Path) -> str:
    """The text without what editors and mail add: CRLF, blank lines around it, spaces at the ends of lines."""
    try:
        return b"".join(line.rstrip() + b"\n" for line in data.strip().splitlines() or [b""]).decode()
    except UnicodeDecodeError:
        raise Malformed(f"{path} is not UTF-8 text") from None
