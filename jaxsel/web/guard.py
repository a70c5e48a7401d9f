"""Keeps other sites and other people out, and keeps the page from loading anything of theirs."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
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

        refusal = self._refusal(Headers(scope=scope), scope["path"])
        app = PlainTextResponse(refusal, 403) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers, path: str) -> str | None:
        host, prefix = headers.get("host", "").lower(), self._link.path
        if not self._is_own(re.sub(r":\d+$", "", host).strip("[]")):
            return "This server does not answer to that name. Use the link that it printed."
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return "This server does not answer to other sites."
        if not secrets.compare_digest(path[: len(prefix)].encode(), prefix.encode()):
            return "This page needs its whole secret link, which `jaxsel serve` printed."
        return None

    def _is_own(self, name: str) -> bool:
        """Another site can point its own name at this machine, but never a numeric address."""
        is_shared_address = bool(self._link.secret and _NUMERIC.fullmatch(name))
        return is_shared_address or name in (*_LOOPBACK, self._link.host.lower())
