"""Where the page is found.

The link stays the same when the server restarts, since a browser keeps its unsent answers by
address, and open tabs go on trying the old one.
"""

import contextlib
import errno
import hashlib
import ipaddress
import re
import secrets
import socket
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

from jaxsel.errors import InputError, naming

_PORTS = range(20_000, 32_000)  # below those that systems give to outgoing connections


class Link(NamedTuple):
    host: str
    port: int
    secret: str = ""  # none on loopback, unless a proxy may share the page
    allowed_hosts: tuple[str, ...] = ()  # other names under which browsers reach it

    @property
    def path(self) -> str:
        return f"/{self.secret}/" if self.secret else "/"

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}{self.path}"


def fingerprint(selection: Path) -> str:
    """Tells one selection on this machine from another."""
    return hashlib.sha256(bytes(selection.resolve())).hexdigest()[:16]


def host_name(typed: str) -> str:
    """From a name, perhaps with a port, or from a whole address."""
    name = None
    with contextlib.suppress(ValueError):
        name = urllib.parse.urlsplit(typed if "://" in typed else f"//{typed}").hostname
        name = name and name.encode("idna").decode()
    if not name or not re.fullmatch(r"[\w.:-]+", name, re.ASCII):
        raise InputError(f"--allow-host takes one host's name, such as hub.example, not {typed!r}.")
    return name


def listen(
    selection: Path, host: str, port: int, allowed: Sequence[str] = ()
) -> tuple[socket.socket, Link]:
    """Port 0 stands for the selection's usual port or, if that is taken, any free one."""
    names = tuple(map(host_name, allowed))
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    usual = _PORTS[int(fingerprint(selection), 16) % len(_PORTS)]
    with naming(f"{host}, port {port}"):
        try:
            listener = socket.create_server((host, port or usual), family=family)
        except OSError as error:
            if port or error.errno != errno.EADDRINUSE:
                raise
            listener = socket.create_server((host, 0), family=family)
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    bound, port = listener.getsockname()[:2]
    return listener, link_to(selection, host, bound, port, names)


def link_to(
    selection: Path, host: str, bound: str, port: int, allowed: tuple[str, ...] = ()
) -> Link:
    """`host` is what the user asked for, and `bound` is the address that it stands for."""
    address = ipaddress.ip_address(bound)
    if address.is_loopback and not allowed:
        return Link(host, port)
    host = socket.gethostname() if address.is_unspecified else host
    return Link(host, port, _secret(selection), allowed)


def _secret(selection: Path) -> str:
    """It is kept out of the selection, which gets passed around."""
    file = platformdirs.user_state_path("jaxsel") / "links" / fingerprint(selection)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(mode=0o600)
    if not file.read_text():
        file.write_text(secrets.token_urlsafe(24))
    return file.read_text()
