"""Keyed hashes of terms, so that the search index of content reveals no words."""

from blake3 import blake3

_TERM_BYTES = 7
_KNOWN_TERMS, _KNOWN_BYTES = 65_536, 24  # A longer term seldom recurs.


class Blinder:
    """For terms that start with `prefix`, and are given without it. Safe to share between threads."""

    def __init__(self, key: bytes, prefix: bytes = b"", longest: int | None = None) -> None:
        self._key, self._prefix, self._cut = key, prefix, longest
        self._known: dict[bytes, str] = {}

    def __call__(self, terms: set[bytes]) -> str:
        """The hash of each, separated by spaces."""
        if len(known := self._known) > _KNOWN_TERMS:
            known = self._known = {}  # Not cleared: another thread may be reading it.
        new, hasher = terms.difference(known), blake3(key=self._key)
        hashes = [*filter(None, map(known.get, terms))]
        reset, update, digest, prefix, longest = hasher.reset, hasher.update, hasher.hexdigest, self._prefix, self._cut
        for term in new:
            reset()  # It keeps the key, and takes half as long as making another.
            update(prefix + term[:longest])
            hashes.append(hashed := digest(_TERM_BYTES))
            if len(term) <= _KNOWN_BYTES:
                known[term] = hashed
        return " ".join(hashes)
