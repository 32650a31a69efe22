"""Lines as they are compared. Indentation makes no difference, nor do tokens, which differ in each version."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice

from whodid._core.content.lines.matching import split
from whodid._core.content.masking import spellings

MASKED = "[masked]"
TOKEN = re.compile(r"\[masked:[a-z0-9-]{1,60}:[0-9a-f]{8}\]")
_BARE = "[masked:credential:"
_MOST_SHAPES = 256


class Keys:
    """A credential that no pattern gives away is masked only in tasks that knew it, and never on disk.

    So a stored line with such a token stands for any line that differs from it only there. No fingerprint is compared,
    or a reader could test a guess. `lengths` has the length of each token's credential.
    """

    def __init__(self, stored: Iterable[str], lengths: Mapping[str, int]) -> None:
        self._shapes: dict[int, list[tuple[re.Pattern[str], str]]] = defaultdict(list)
        lines = (line.strip() for text in stored if _BARE in text for line in split(text) if _BARE in line)
        blanked = dict.fromkeys(_blanked(line, lengths) for line in lines)
        for parts in islice(blanked, _MOST_SHAPES):
            shape = "".join(re.escape(one) if isinstance(one, str) else rf"(\S{{{one}}})" for one in parts)
            key = "".join(one if isinstance(one, str) else MASKED for one in parts)
            size = sum(len(one) if isinstance(one, str) else one for one in parts)
            self._shapes[size].append((re.compile(shape), key))

    def of(self, text: str) -> list[str]:
        return self.of_lines(split(TOKEN.sub(MASKED, text)))

    def of_lines(self, lines: list[str]) -> list[str]:
        stripped = [line.strip() for line in lines]
        return [*map(self._key, stripped)] if self._shapes else stripped

    def _key(self, line: str) -> str:
        for shape, key in self._shapes.get(len(line), ()):
            if (found := shape.fullmatch(line)) and all(map(spellings.is_telling, found.groups())):
                return key
        return line


def _blanked(line: str, lengths: Mapping[str, int]) -> tuple[str | int, ...]:
    """Its text, with a length in place of each bare credential."""
    parts = re.split(f"({TOKEN.pattern})", line)
    return tuple((one.startswith(_BARE) and lengths.get(one)) or TOKEN.sub(MASKED, one) for one in parts)
