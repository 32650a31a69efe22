"""How one node serves. A flag overrides the environment, which overrides the file.

Nothing here can change a verdict: whatever does is policy, and is in the log.
"""

import base64
import ipaddress
import os
import socket
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec

from whodid._admin.toml_text import parse_toml
from whodid._core import limits
from whodid._core.errors import Malformed
from whodid._store.folder import SETTINGS
from whodid._system.documents import read_text

SECRETS = ("replica", "webhook_secret", "metrics_token", "oidc_client_secret")
_PROTECTED = "an https:// URL with no user name, or an http:// one on loopback"
_PATHS = ("tls_cert", "tls_key")
_SHORTEST_SECRET = 24
_OIDC_NEEDS = ("oidc_issuer", "oidc_client_id", "oidc_client_secret", "oidc_redirect_uri", "oidc_groups")


class ServiceSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    host: Annotated[str, msgspec.Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65_535)] = 8421
    tls_cert: str | None = None
    tls_key: str | None = None
    behind_proxy: bool = False
    replica: str | None = None
    webhooks: tuple[str, ...] = ()
    webhook_secret: str | None = None
    metrics_token: Annotated[str, msgspec.Meta(min_length=16)] | None = None
    drain_seconds: Annotated[int, msgspec.Meta(ge=0, le=300)] = 0
    log_requests: bool = False
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = ""
    oidc_redirect_uri: str = ""
    oidc_groups: dict[str, str] = {}
    """A provider's group → the enrolled actor whose rights its members read with. The first that fits decides."""
    oidc_groups_claim: str = "groups"
    oidc_scopes: str = ""
    oidc_session_seconds: Annotated[int, msgspec.Meta(ge=1, le=limits.CONSOLE_SESSION_SECONDS)] = 3600

    def address(self) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
        """The resolved address to listen on. Safety checks use this, and not the host's name."""
        try:
            found = socket.getaddrinfo(self.host.strip("[]"), self.port, type=socket.SOCK_STREAM)
        except (OSError, ValueError) as error:
            raise Malformed(f"cannot listen on {self.host}: {error}") from None
        family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        if not (_is_loopback(str(address[0])) or self.tls_cert or self.behind_proxy):
            raise Malformed(
                f"will not serve plain HTTP on {self.host}, beyond loopback, where tokens and content could be read. "
                "Give --tls-cert and --tls-key, or --behind-proxy if a proxy in front does TLS"
            )
        return family, address

    def is_local(self) -> bool:
        """Whether only this machine can reach the service."""
        return not self.behind_proxy and _is_loopback(str(self.address()[1][0]))

    def tls(self) -> ssl.SSLContext | None:
        if self.tls_cert is None:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.tls_cert, self.tls_key, password="")  # Never prompts.
        except OSError as error:
            cause = error.strerror
            if isinstance(error, ssl.SSLError):
                cause = "they must be PEM, and the key unencrypted and the certificate's own"
            key = self.tls_key or "in the same file"
            raise Malformed(f"cannot use the certificate {self.tls_cert} with the key {key}: {cause}") from None
        return context

    def webhook_key(self) -> bytes:
        try:
            key = base64.b64decode((self.webhook_secret or "").removeprefix("whsec_"), validate=True)
        except ValueError:
            key = b""
        if len(key) < _SHORTEST_SECRET:
            raise Malformed(
                f"webhooks need a `webhook_secret` of at least {_SHORTEST_SECRET} bytes in base64; "
                "`openssl rand -base64 32` makes one"
            )
        return key


def load(folder: Path, file: Path | None = None, flags: Mapping[str, Any] = {}) -> ServiceSettings:
    """`file` is the folder's own by default. A flag that is None was not given."""
    values: dict[str, Any] = {}
    if file or (folder / SETTINGS).exists():
        values |= _checked(read(file or folder / SETTINGS), str(file or folder / SETTINGS))
    for name in ServiceSettings.__struct_fields__:
        if text := os.environ.get(variable := f"WHODID_{name.upper()}", "").strip():
            values |= _checked({name: _from_variable(name, text)}, variable)
    values |= _checked({name: value for name, value in flags.items() if value is not None}, "an option")
    settings = ServiceSettings(**values)
    if settings.tls_key and not settings.tls_cert:
        raise Malformed("--tls-key needs --tls-cert")
    for url in settings.webhooks:
        if not is_protected(url):  # The error leaves the URL out, because its path is often a secret.
            raise Malformed(f"a webhook is {_PROTECTED}")
        settings.webhook_key()
    if any(name.startswith("oidc_") for name in values):
        _check_oidc(settings)
    return settings


def read(file: Path) -> dict[str, Any]:
    """Reads a settings file. Paths in it are relative to the file."""
    parsed = parse_toml(read_text(file), file)
    values = {name.lower().replace("-", "_"): value for name, value in parsed.items()}
    if len(values) != len(parsed):
        raise Malformed(f"{file} gives a setting twice, under two spellings")
    return values | {name: str(file.parent / values[name]) for name in _PATHS if type(values.get(name)) is str}


def _checked(values: dict[str, Any], source: str) -> dict[str, Any]:
    try:
        converted = msgspec.convert(values, ServiceSettings, strict=False)
    except msgspec.ValidationError as error:
        raise Malformed(f"a setting in {source} is wrong: {error}") from None
    return {name: getattr(converted, name) for name in values}


def _from_variable(name: str, text: str) -> Any:
    if name == "oidc_groups":
        try:
            return msgspec.json.decode(text)
        except ValueError:
            raise Malformed('WHODID_OIDC_GROUPS must be JSON, such as {"GROUP": "ACTOR"}') from None
    return text.split() if name == "webhooks" else text


def _check_oidc(settings: ServiceSettings) -> None:
    if missing := [f"`{name}`" for name in _OIDC_NEEDS if not getattr(settings, name)]:
        raise Malformed(f"signing in through an identity provider also needs {', '.join(missing)}")
    for name in ("oidc_issuer", "oidc_redirect_uri"):
        if not is_protected(getattr(settings, name)):
            raise Malformed(f"`{name}` must be {_PROTECTED}")
    if not settings.oidc_redirect_uri.endswith("/console/"):
        raise Malformed("`oidc_redirect_uri` is the console's address as browsers see it, and ends with /console/")


def is_protected(url: str) -> bool:
    """Whether what is sent to this URL is safe from the network."""
    try:
        parts = urlsplit(url)
        local = parts.hostname == "localhost" or _is_loopback(parts.hostname or "")
        allowed = parts.hostname and parts.port != 0 and (parts.scheme == "https" or (parts.scheme == "http" and local))
    except ValueError:
        return False
    return bool(allowed) and not parts.username


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
