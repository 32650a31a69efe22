"""Compressing content before it is encrypted.

Encryption hides no length, and a compressed length tells how much the content repeats itself. So that is rounded up to
a size class, and short content, where each byte saved would tell the most, is left as it is.
"""

import threading
from compression import zstd

_SHORTEST = 512
_SMALLEST_STEP, _CLASS_BITS = 128, 3  # Eight classes from one power of two to the next.
_MOST_SHRINKING = 8  # So that what is stored bounds the memory and the work that it takes to read or erase it.
_LEVEL = 1
_MAGIC = b"\x28\xb5\x2f\xfd"  # RFC 8878, section 3.1.1. No attachment starts so, masked or not.


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.compressor = zstd.ZstdCompressor(_LEVEL)  # Making one takes as long as compressing 2 KB.


_own = _PerThread()


def compress(data: bytes) -> bytes:
    """A Zstandard frame and then zeros, or `data` itself if that is no longer."""
    if len(data) < _SHORTEST:
        return data
    frame = _own.compressor.compress(data, zstd.ZstdCompressor.FLUSH_FRAME)
    least = max(len(frame), len(data) // _MOST_SHRINKING + 1)
    step = max(_SMALLEST_STEP, 1 << (least.bit_length() - 1 - _CLASS_BITS))
    size = least + -least % step
    return frame.ljust(size, b"\0") if size < len(data) else data


def decompress(stored: bytes) -> bytes:
    """Undoes `compress`, and passes what format 1 stored. Raises ValueError for a damaged or oversized frame."""
    if not stored.startswith(_MAGIC):
        return stored
    reader = zstd.ZstdDecompressor()
    try:
        data = reader.decompress(stored, _MOST_SHRINKING * len(stored))
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None
    if not reader.eof:
        raise ValueError("the frame is cut short, or holds more than its size allows")
    return data
