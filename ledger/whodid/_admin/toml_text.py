"""Parsing the TOML that people write: settings and policy."""

import re
import tomllib
from collections.abc import Callable
from typing import Any

from whodid._core import limits
from whodid._core.errors import Malformed, TooLarge

# tomllib takes time that is quadratic in the parts of a dotted key.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{limits.JSON_DEPTH}}}""")


def parse_toml(text: str, source: object, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    if _DEEP_KEY.search(text):
        raise TooLarge(f"{source} has a key of over {limits.JSON_DEPTH} dotted parts")
    try:
        return tomllib.loads(text, parse_float=parse_float)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise Malformed(f"{source} is not TOML: {error}") from None
