"""Keeps other sites and other people out, and keeps the page from loading anything of theirs."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jaxsel.web.address import Link

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NUMERIC = re.compile(r"[\d.]+|[\da-f:]*:[\da-f:.]*")


class Guard:
    def __init__(self, app: ASGIApp, link: Link) -> None:
        self._app, self._link = app, link

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app, path = self._app, self._own_path(scope["path"])
        if refusal := self._refusal(Headers(scope=scope), path):
            app = PlainTextResponse(refusal, 403)
        elif path == self._link.path.removesuffix("/"):  # the page's addresses are relative
            app = RedirectResponse(f"./{self._link.secret}/")
        await app({**scope, "path": path}, receive, send_with_headers)

    def _own_path(self, path: str) -> str | None:
        """From the secret on, since a proxy may pass on its own prefix. None without the secret."""
        if not self._link.secret:
            return path
        parts, secret = path.split("/"), self._link.secret.encode()
        places = (
            n for n, part in enumerate(parts) if secrets.compare_digest(part.encode(), secret)
        )
        return None if (first := next(places, None)) is None else "/".join(["", *parts[first:]])

    def _refusal(self, headers: Headers, path: str | None) -> str | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_own(_name_in(host)):
            return (
                "This server does not answer to that name. Use the link that it printed, or start "
                "it with --allow-host."
            )
        # A proxy may put this server's address in the place of the host that the browser named.
        is_proxys = _name_in((origin or "").partition("://")[2]) in self._link.allowed_hosts
        if origin not in (None, f"http://{host}", f"https://{host}") and not is_proxys:
            return "This server does not answer to other sites. A proxy needs --allow-host."
        if path is None:
            return "This page needs its whole secret link, which `jaxsel serve` printed."
        return None

    def _is_own(self, name: str) -> bool:
        """Another site can point its own name at this machine, but never a numeric address."""
        is_shared_address = bool(self._link.secret and _NUMERIC.fullmatch(name))
        names = *_LOOPBACK, self._link.host.lower(), *self._link.allowed_hosts
        return is_shared_address or name in names


def _name_in(address: str) -> str:
    return re.sub(r":\d+$", "", address).strip("[]")
