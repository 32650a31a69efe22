"""The values that a read, write or act carries, as the demands `origins` and `links` see them."""

import re
from typing import NamedTuple

from whodid._core import digests
from whodid._core.content.commitments import is_concealed
from whodid._core.content.masked import Kept
from whodid._core.content.values import strict, urls
from whodid._core.events.work import Act, Read, Write

RESOURCE = ""
"""Stands for an argument's name where the value is the resource's own address."""

_DIGESTED_QUERY = re.compile(r"\?blake3:[0-9a-f]{64}\Z")


class Value(NamedTuple):
    argument: str
    text: str | None
    """None if it can have no origin: it is empty or an object, or its attachment is missing or does not match."""


def values_of(secret: bytes, event: Act | Read | Write, kept: Kept | None, argument: str | None) -> list[Value]:
    """The different values in one `argument` or, for None, all the links. An entry names them by position here."""
    attached, found = kept.args if kept else {}, []
    if argument is None and urls.web_address(event.resource):
        found.append(Value(RESOURCE, _address(secret, event.resource, kept)))
    if isinstance(event, Write):  # It sends no arguments. Those attached are notes for `lines`.
        return found
    stated, unchecked = event.args, set(kept.unchecked if kept else ())
    for name in [*stated, *sorted(unchecked.difference(stated))]:
        if argument is not None and _folded(name) != _folded(argument):
            continue
        if name in unchecked or (is_concealed(stated[name]) and name not in attached):
            found.append(Value(name, None))
        elif argument is not None:
            found += [Value(name, text) for text in strict.elements(attached.get(name, stated[name]))]
        elif not (isinstance(event, Read) and name == "fields"):  # These pick from the content, and are never sent.
            found += [Value(name, text) for text in strict.links(attached.get(name, stated[name]))]
    return [*dict.fromkeys(found)]


def hides_query(resource: str) -> bool:
    """Whether it is a web address of whose query the log holds only a digest."""
    return bool(_DIGESTED_QUERY.search(resource) and urls.web_address(resource))


def _folded(name: str) -> bytes:
    """Some servers ignore the case of a name, and Go's `encoding/json` also reads two other letters as s and k."""
    return name.replace("\u017f", "s").replace("\u212a", "k").encode().lower()


def _address(secret: bytes, resource: str, kept: Kept | None) -> str | None:
    """The log holds a digest in place of a URL's query, so only the attachment can say what that was."""
    if kept is None or (url := kept.attachment.url) is None:
        return None if _DIGESTED_QUERY.search(resource) else urls.web_address(resource)
    # Once masked, a URL can no longer be compared. A verdict is given before that.
    return urls.web_address(url) if kept.secrets or resource in (url, digests.loggable(secret, url)) else None
