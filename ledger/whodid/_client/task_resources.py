"""Reading and writing resources under a grant, and tracking the versions seen."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from whodid._client import real_paths as locations
from whodid._client import redirects as responses
from whodid._client.action import addressed
from whodid._client.content_digests import commit, with_content
from whodid._client.task_events import TaskEvents
from whodid._core import digests
from whodid._core.content.encoding import described, faithful
from whodid._core.errors import Malformed, Unavailable
from whodid._core.receipt import Receipt
from whodid._core.rules.credential import Credential

if TYPE_CHECKING:
    from whodid._client.client import Client


class Version(NamedTuple):
    id: str | None
    read: bool


type Versions = dict[str, Version]
"""Resource → the version that this context last read or wrote."""


class TaskResources(TaskEvents):
    """The part of `Task` that reads and writes."""

    def __init__(self, client: Client, credential: Credential, versions: Versions | None = None) -> None:
        super().__init__(client, credential)
        self._versions = {} if versions is None else versions

    def read(
        self,
        resource: str,
        fetch: Callable[[str], Any],
        *,
        fields: Sequence[str] | None = None,
        labels: Sequence[str] = (),
        subjects: Iterable[str] = (),
    ) -> Any:
        """Fetches content if the grant allows it, and returns it once the read is logged.

        Args:
            resource: What to read, such as a URL.
            fetch: Called with `resource`. If it raises, the failure is logged.
            fields: For a mapping, the only fields to return.
            labels: Labels to add to the content.
            subjects: The people that the content is about, so that it can be erased for them.

        Returns:
            What `fetch` returned.

        Raises:
            Refused: The grant does not allow the read.
            Malformed: The content is not data, such as an iterator.
        """
        self.authorize_read(resource, fields=fields, labels=labels)
        try:
            content = fetch(resource)
            responses.load(content)
            if not (self.client.observing or isinstance(content, str | bytes) or responses.library_of(content)):
                faithful(content, "content")
        except Exception as error:
            self.report_failed_read(resource, fields=fields, labels=labels, error=error)
            raise
        return self.took(resource, content, fields=fields, labels=labels, subjects=subjects)

    def report_failed_read(
        self,
        resource: str,
        *,
        fields: Sequence[str] | None = None,
        labels: Sequence[str] = (),
        error: BaseException | None = None,
    ) -> None:
        """Logs a fetch that gave no content. The request was made, and an error's text can mislead as a page can."""
        read, attached = self._read(resource, fields, labels), addressed(self, None, resource)
        logged = self.client.report("read", attached, grant=self.id, **read, digest=digests.UNFETCHED, seen=True)
        if final := responses.final_address(resource, error):
            self.report_failed_read(final, fields=fields, labels=labels)
        if not logged:
            what = f"the fetch of {read['resource']} failed"
            raise Unavailable(f"{what}, and its error is withheld until the ledger can log it") from None

    def authorize_read(self, resource: str, *, fields: Sequence[str] | None = None, labels: Sequence[str] = ()) -> None:
        """Raises `Refused`, and logs the attempt, unless the grant allows a read. A fetch can itself leak data."""
        read = self._read(resource, fields, labels) | {"digest": digests.UNFETCHED}
        self._log_pending()
        if not self.client.observing:
            attached = addressed(self, None, resource)
            if self.client.check("read", attached, grant=self.id, **read)["verdict"] == "refused":
                self.post("read", attached, **read)

    def took(
        self,
        resource: str,
        content: Any,
        *,
        fields: Sequence[str] | None = None,
        labels: Sequence[str] = (),
        subjects: Iterable[str] = (),
        seen: bool = False,
    ) -> Any:
        """Logs a read of `content`, which you have fetched, and returns it. Arguments and errors are as for `read`.

        Pass `seen` if the agent has had the content already: its labels then stick even if the read is refused.
        Content that is not data, such as an iterator, is logged by its description.
        """
        if final := responses.final_address(resource, content):
            # The first address was asked, and chose the next.
            self.report_failed_read(resource, fields=fields, labels=labels)
            resource = final
            if not seen:  # A refused read keeps no content, so only this shows an approver the full address.
                self.authorize_read(resource, fields=fields, labels=labels)
        resource = locations.source_of(resource, content)
        labels = self._with_aliases(resource, labels, seen=seen)
        responses.load(content)
        read, given, subjects = self._read(resource, fields, labels), content, tuple(subjects)
        try:
            digest, attached = commit(
                self.client,
                _fetched(responses.body_of(content)),
                file=locations.is_file_url(resource),
                subjects=subjects,
                happened=seen,
                grant=self.id,
                resource=read["resource"],
            )
            if fields is not None:
                if not isinstance(content, Mapping):
                    raise Malformed(f"`fields` needs a mapping, and the content is {type(content).__name__}")
                given = {name: content[name] for name in fields if name in content}
                attached = attached and with_content(attached, described(given))
        except Malformed:
            self.report_failed_read(resource, fields=fields, labels=labels)
            raise
        receipt = self.post("read", addressed(self, attached, resource), **read, digest=digest, seen=seen or None)
        if receipt.version:
            self._versions[read["resource"]] = Version(receipt.version, True)
        return given

    def has_read(self, resource: str) -> bool:
        """Whether the last thing that this context did with `resource` was to read a version of it."""
        known = self._versions.get(self.name_of(resource))
        return known is not None and known.read

    def found_absent(self, resource: str) -> None:
        """Counts as reading `resource`, so that creating it is a `conflict` if someone else has done so meanwhile."""
        name = self.name_of(resource)
        current = self.client.check("write", grant=self.id, resource=name, digest=digests.UNFETCHED)["version"]
        self._versions[name] = Version(current, True)

    def write(
        self,
        resource: str,
        content: Any,
        *,
        overwrite: bool = False,
        before: str | None = None,
        labels: Sequence[str] = (),
        inputs: Sequence[str] = (),
        subjects: Iterable[str] = (),
    ) -> Receipt:
        """Logs a new version of a resource. Store the content once this returns.

        Args:
            resource: What is written.
            content: The new value. It replaces the version that this task last read or wrote.
            overwrite: Replace whatever is current, without reading it.
            before: A file's text until now, so that `blame` credits this write with only the lines that it changed.
            labels: Labels to add to the content.
            inputs: The ids of further events that it depends on.
            subjects: The people that the content is about.

        Returns:
            The receipt, whose `id` names the version.

        Raises:
            Refused: The grant does not allow it, or someone else has written since (`conflict`).
        """
        file, name = locations.is_file_url(resource), self.name_of(resource)
        notes: dict[str, Any] = {} if before is None else {"before": before}
        if file and self.client.observing:  # It goes ahead whatever the verdict.
            notes["done"] = True
        content = "" if content is None else content
        digest, attached = commit(self.client, content, file=file, args=notes, subjects=subjects)
        write = {"resource": name, "digest": digest, "labels": labels or None, "inputs": inputs or None}
        replaces = known.id if (known := self._versions.get(name)) else None
        if overwrite:
            replaces = self.client.check("write", grant=self.id, **write)["version"]
        receipt = self.post("write", addressed(self, attached, resource), **write, replaces=replaces)
        self._versions[name] = Version(receipt.id, False)
        return receipt

    def _with_aliases(self, resource: str, labels: Sequence[str], *, seen: bool) -> Sequence[str]:
        """Adds the labels, and applies the quarantine, of a file's other names: the one asked for and the real one."""
        name = self.name_of(resource)
        others = {self.client.loggable(one) for one in (resource, locations.real_name(resource))} - {name}
        if not others or isinstance(labels, str):
            return labels
        read = {"grant": self.id, "digest": digests.UNFETCHED}
        known = {"untrusted", *self.client.check("read", resource=name, **read)["labels"]}
        for other in sorted(others):
            found = self.client.check("read", resource=other, **read)
            if found["reason"] == "quarantined":
                self.post("read", resource=other, seen=seen or None, **read)
            labels = sorted({*labels, *(set(found["labels"]) - known)})
        return labels

    def _read(self, resource: str, fields: Sequence[str] | None, labels: Sequence[str]) -> dict[str, Any]:
        if isinstance(fields, str) or isinstance(labels, str):
            raise Malformed("`fields` and `labels` are lists of names, even when there is only one")
        args = None if fields is None else {"fields": list(fields)}
        return {"resource": self.name_of(resource), "args": args, "labels": labels or None}


def _fetched(content: Any) -> Any:
    if isinstance(content, str | bytes | bytearray | Path):
        return content
    return "" if content is None else described(content)
