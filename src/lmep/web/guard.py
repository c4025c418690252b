"""Let in only the holder of the token, and only through this server's own address."""

import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
HEADERS = {
    "Cache-Control": "no-store",  # no image may stay behind in the browser's cache on disk
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
CACHING = {"/page/icon.svg": {"Cache-Control": "max-age=86400"}}  # or each change of address fetches it again


class Guard:
    """Check each request before any route sees it or any of its body is read.

    Only the page's own files need no token. The token comes in a header and never in a cookie, which
    browsers would also send to other users' servers on the same host.
    """

    def __init__(self, app: ASGIApp, token: str, names: Collection[str] = ()) -> None:
        self._app = app
        self._token = token.encode()
        self._names = LOOPBACK | {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS | CACHING.get(scope["path"], {}))
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        else:
            await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # Any port will do, since an SSH tunnel may start from another. DNS rebinding abuses the name.
        if _name(host) not in {*self._names, scope["server"][0]}:
            return _refuse(
                403, "This server does not go by that name: use the address that lmep serve printed."
            )
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return _refuse(403, "Pages from other sites may not use this server.")
        if scope["path"] == "/" or scope["path"].startswith("/page/"):
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(token.encode(), self._token):
            refusal = _refuse(401, "The token is missing or wrong: use the address that lmep serve printed.")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        return None


def _name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _refuse(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)
