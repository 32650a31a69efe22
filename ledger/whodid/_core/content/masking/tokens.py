"""What is kept of a credential: a token that readers see, and a fingerprint that they never do.

A token is keyed by its own attachment, so nobody can test a guess by posting it, and after an erasure a token that was
copied elsewhere means nothing. A fingerprint is alike throughout a ledger, which tells that the credential read in one
event is the one sent in another. It is stored only inside the encrypted attachment, and is erased with it.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial

import msgspec
from blake3 import blake3

from whodid._core.content.masking import spellings

STAND_IN = re.compile(r"\[secret:[a-z0-9-]{1,60}:[0-9]{1,9}:[0-9a-f]{32}\]")
_TOKEN = re.compile(r"\[masked:[a-z0-9-]{1,60}:[0-9a-f]{8}\]")
_UNKNOWN = "\udc80"  # A lone surrogate, which no attachment can hold.
_LONGEST_SOUGHT = 8192
_MOST_PARTS = 16
_CHARACTERS_PER_GUESS = 32  # What reading content again counts as.


class Secret(msgspec.Struct, frozen=True, array_like=True):
    token: str
    kind: str
    length: int
    """In characters. With it, the credential can be sought by fingerprint in text where no pattern found it."""
    fingerprint: str
    parts: tuple[str, ...] = ()
    """The fingerprints of what it wraps, as a Basic header or a URL-encoded value wraps a password."""


def fingerprint(digest_secret: bytes, credential: str) -> str:
    return blake3(b"credential\0" + credential.encode(errors="surrogatepass"), key=digest_secret).hexdigest(16)


def stand_in(digest_secret: bytes, kind: str, credential: str) -> str:
    """Replaces a credential on its way to the ledger, which makes the same `Secret` of it as of the credential."""
    if STAND_IN.fullmatch(credential):
        return credential
    return f"[secret:{kind}:{len(credential)}:{fingerprint(digest_secret, credential)}]"


class Restored[T]:
    """What `make` gives for masked content of some `size`, with those credentials put back that a known text holds.

    `make` gets a function that puts them back into a text. Any other token becomes a letter that no real value has, so
    that it still continues the word beside it. Most known texts hold none, or the same ones, and share its result.
    """

    def __init__(
        self, digest_secret: bytes, secrets: Sequence[Secret], size: int, make: Callable[[Callable[[str], str]], T]
    ) -> None:
        self._digest_secret, self._size, self._make = digest_secret, size, make
        self._lengths = sorted({one.length for one in secrets})
        self._fingerprints = {one.fingerprint for one in secrets}
        self._by_token = {one.token: one.fingerprint for one in secrets}
        self._plain: T | None = None
        self._last: tuple[dict[str, str], T] | None = None

    def given(self, known: str, spend: Callable[[int], None]) -> T:
        """`spend` is told of work before it is done, in guesses, and may raise."""
        known, found = known[:_LONGEST_SOUGHT], {}
        for size in self._lengths[: bisect_right(self._lengths, len(known))]:
            spend(places := len(known) - size + 1)
            for piece in {known[at : at + size] for at in range(places)}:
                if (mark := fingerprint(self._digest_secret, piece)) in self._fingerprints:
                    found[mark] = piece
        if not found:
            self._plain = self._with({}) if self._plain is None else self._plain
            return self._plain
        if self._last is None or self._last[0] != found:
            spend(self._size // _CHARACTERS_PER_GUESS)
            self._last = found, self._with(found)
        return self._last[1]

    def _with(self, found: dict[str, str]) -> T:
        def restore(token: re.Match[str]) -> str:
            return found.get(self._by_token[token[0]], _UNKNOWN) if token[0] in self._by_token else token[0]

        return self._make(partial(_TOKEN.sub, restore) if self._by_token else str)


class Tokens:
    """Gives the tokens for one attachment, and lists what they replaced."""

    def __init__(self, digest_secret: bytes, key: bytes) -> None:
        self._digest_secret, self._key = digest_secret, key
        self.secrets: dict[str, Secret] = {}

    def __call__(self, kind: str, credential: str) -> str:
        _, kind, length, mark = stand_in(self._digest_secret, kind, credential)[:-1].split(":")
        if mark not in self.secrets:
            token = f"[masked:{kind}:{blake3(mark.encode(), key=self._key).hexdigest(4)}]"
            self.secrets[mark] = Secret(token, kind, int(length), mark, self._parts(credential))
        return self.secrets[mark].token

    def _parts(self, credential: str) -> tuple[str, ...]:
        if STAND_IN.fullmatch(credential):
            return ()
        within = spellings.words(spellings.spellings(credential[:_LONGEST_SOUGHT]))
        return tuple(fingerprint(self._digest_secret, one) for one in within[:_MOST_PARTS] if one != credential)
