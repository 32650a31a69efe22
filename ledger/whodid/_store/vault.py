"""Attachments at rest: compressed, encrypted, and searchable only with the same key."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from blake3 import blake3

from whodid._core.content import masked, people, values
from whodid._core.content.attachment import Attachment, unpack
from whodid._core.content.masked import Kept, Signed
from whodid._core.content.values import strict
from whodid._core.errors import Malformed, Tampered
from whodid._core.events.fields import Payload
from whodid._store import terms
from whodid._store.blinding import Blinder
from whodid._store.compression import compress, decompress
from whodid._store.database import Database

MASKED_FIELD = "masked field"
"""Stands in for the `field_term` of a field that held a credential."""

_NONCE_BYTES = 12
_FIELD_CHARACTERS = 256


class Prepared(NamedTuple):
    stored: bytes
    """The attachment, with any credentials masked, and compressed."""
    terms: str


class Cipher:
    """Encrypts data, and binds it to what it is `about`."""

    def __init__(self, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV  # Slow to load, and most commands need none.

        self._aead = AESGCMSIV(key)  # SIV: one key may seal billions of random nonces.

    def seal(self, data: bytes, about: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aead.encrypt(nonce, data, about)

    def unseal(self, sealed: bytes, about: bytes) -> bytes:
        """Raises ValueError unless this key sealed it, about the same thing."""
        from cryptography.exceptions import InvalidTag

        try:
            return self._aead.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], about)
        except InvalidTag, TypeError:
            raise ValueError("the encrypted data is damaged") from None


class Vault:
    def __init__(self, content_key: bytes) -> None:
        self._key = content_key
        self.digest_secret = self.derive("digests")
        """What enrolled actors share, to key the digests of values."""
        self._blind_terms = Blinder(self.derive("search"))
        self._blind_words = Blinder(self.derive("search"), terms.WORD.encode(), terms.LONGEST_WORD)

    def put(self, db: Database, attachments: Sequence[tuple[int, bytes, str]]) -> None:
        """Each is an entry's index, and the bytes and terms that `prepare` gave."""
        sealed = [(index, self._cipher.seal(packed, index.to_bytes(8))) for index, packed, _ in attachments]
        db.insert("attachments", sealed)
        db.add_terms("content_terms", [(index, found) for index, _, found in attachments])

    def packed(self, db: Database, indexes: Sequence[int]) -> dict[int, bytes]:
        """The stored attachments of these entries. Those with none, or an erased one, are left out."""
        sql = "select idx, sealed from wanted cross join attachments where idx = column1 and length(sealed) > 0"
        return {index: self._open(index, sealed) for index, sealed in db.each(sql, [(one,) for one in indexes])}

    def prepare(self, posted: bytes, payload: Payload) -> Prepared:
        """The work on a posted attachment that needs no lock. Raises Malformed unless it is the event's."""
        attachment = unpack(posted, payload.attachment)
        people.require_signed(attachment, getattr(payload, "on_behalf_of", None))
        reading = attachment.reading()
        if found := masked.secrets_in(attachment, reading):
            kept = masked.checked(self.digest_secret, attachment, Signed.of(payload))
            if (kept := masked.masked(self.digest_secret, kept, posted, found)).secrets:
                return Prepared(compress(masked.to_bytes(kept)), self.terms_of(kept.attachment))
        return Prepared(compress(posted), self.terms_of(attachment, reading))

    def shown(self, db: Database, index: int, signed: Signed) -> Kept | None:
        """An entry's content, fit to be shown. It checks no permission: queries use `answers.content.of_event`."""
        if (stored := self.packed(db, [index]).get(index)) is None:
            return None
        try:
            if masked.is_masked(stored):
                return masked.from_bytes(stored, signed)
            attachment = unpack(stored, signed.attachment)
        except Malformed as error:
            raise Tampered(f"entry {index}: {error}") from None
        kept = masked.checked(self.digest_secret, attachment, signed)
        found = masked.secrets_in(attachment, attachment.reading())  # It may be older than masking, or than a pattern.
        return masked.masked(self.digest_secret, kept, stored, found) if found else kept

    def verified(self, stored: bytes, payload: Payload | None) -> Attachment:
        """Raises Malformed unless it is the event's attachment, as far as masking lets that be checked."""
        signed = Signed.of(payload) if payload else Signed(None, None, None)
        if not masked.is_masked(stored):
            return unpack(stored, signed.attachment)
        kept = masked.from_bytes(stored, signed)
        if part := masked.contradiction(self.digest_secret, kept, signed):
            raise Malformed(f"in the masked attachment, {part} is not what the event signed")
        return kept.attachment

    def opened(self, db: Database, index: int) -> Attachment | None:
        """An entry's content as it is stored, on the word of the content key alone. Never for showing."""
        stored = self.packed(db, [index]).get(index)
        return None if stored is None else masked.attachment_in(stored)

    def destroy(self, db: Database, indexes: Sequence[int]) -> None:
        """Empties these attachments and takes them out of the search index. `_ledger.scrub` removes the traces.

        The row stays: deleting one makes SQLite move its neighbours between pages, and it does not wipe the places
        that they leave, so a neighbour erased later would outlive its erasure.
        """
        db.remove_terms("content_terms", self.searchable(db, indexes))
        for index in indexes:
            db.rows("update attachments set sealed = ? where idx = ?", (b"", index))

    def searchable(self, db: Database, indexes: Sequence[int]) -> list[tuple[int, str]]:
        """These entries' rows for `content_terms`. Damaged content has none: it must not stop an erasure."""
        rows = []
        for index in indexes:
            with suppress(Tampered):
                if content := self.opened(db, index):
                    rows.append((index, self.terms_of(content)))
        return rows

    def terms_of(self, attachment: Attachment, reading: values.Reading | None = None) -> str:
        reading = reading or attachment.reading()
        fields = {text for _, text in reading.fields}
        words, found = terms.of_content("\n".join([*fields, *reading.names]))
        found.update([MASKED_FIELD if "[masked:" in text else field_term(text) for text in fields])
        found.update(map(subject_term, subjects_of(attachment)))
        if attachment.on_behalf_of:
            found.add(person_term(attachment.on_behalf_of))
        if attachment.fingerprint:
            found.add(attachment.fingerprint)
        others = self._blind_terms({term.encode(errors="replace") for term in found})
        return f"{self._blind_words(words)} {others}".strip()

    def blind(self, term: str) -> str:
        return self._blind_terms({term.encode(errors="replace")})

    def derive(self, purpose: str) -> bytes:
        return blake3(self._key, derive_key_context=f"whodid 2027-01 {purpose}").digest()

    @cached_property
    def _cipher(self) -> Cipher:
        return Cipher(self.derive("attachments"))

    def _open(self, index: int, sealed: bytes) -> bytes:
        try:
            return decompress(self._cipher.unseal(sealed, index.to_bytes(8)))
        except ValueError:
            raise Tampered(f"the attachment of entry {index} is damaged, or content.key is not its key") from None


def kept(db: Database, indexes: Iterable[int]) -> dict[int, int]:
    """Which of these entries have content, and how many bytes it takes. It needs no key."""
    sql = "select idx, length(sealed) from wanted cross join attachments where idx = column1 and length(sealed) > 0"
    return dict(db.each(sql, [(one,) for one in indexes]))


def field_term(value: str) -> str:
    """The term for content that has `value` as a whole field. Longer values share one, so callers compare too."""
    if len(value := value.strip()) > _FIELD_CHARACTERS:
        return "field " + value[-_FIELD_CHARACTERS // 2 :]
    return "field " + strict.without_trailing_zeros(strict.key(value))


def subjects_of(attachment: Attachment) -> tuple[str, ...]:
    """The people that it is erased for: those that it is about, and the one whom it names."""
    return (*attachment.subjects, attachment.on_behalf_of) if attachment.on_behalf_of else attachment.subjects


def person_term(name: str) -> str:
    """The term for the event that says `on_behalf_of` this person."""
    return "for " + subject_term(name)


def subject_term(subject: str) -> str:
    """Case, spacing and the way that accents are composed make no difference."""
    return "subject " + " ".join(terms.fold(subject).split())
