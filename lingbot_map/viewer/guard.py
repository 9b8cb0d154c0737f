"""Who may look. Any web page that the user has open can send requests to this host, and so can its network."""

import secrets
import socket
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, host: str, address: str, port: int) -> None:
        """`host` is what the user asked for, and `address` what the server is bound to."""
        self.token = None if ip_address(address).is_loopback else secrets.token_urlsafe(12)
        self._cookie = f"lingbot-{port}"
        self._names = {"localhost", host.lower()}
        if self.token:
            self._names |= {name := socket.gethostname().lower(), f"{name.partition('.')[0]}.local"}

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not self._is_ours(host):
            raise web.HTTPForbidden(text="This view does not answer to that name. Open the link that it printed.")
        if request.headers.get("Origin") not in (None, f"http://{host}"):
            raise web.HTTPForbidden(text="Other sites may not use this view.")
        given = request.query.get("token", request.cookies.get(self._cookie, ""))
        if self.token and not secrets.compare_digest(given.encode(errors="replace"), self.token.encode()):
            raise web.HTTPForbidden(text="The token is missing or wrong. Open the link that this view printed.")
        response = await handler(request)
        if self.token and request.path == "/":
            response.set_cookie(self._cookie, self.token, httponly=True, samesite="Strict")
        return response

    def _is_ours(self, host: str) -> bool:
        """A stranger's name may be made to point here, which an address cannot. Any port will do, for tunnels."""
        name, colon, port = host.lower().rpartition(":")
        name = name if colon and port.isdecimal() else host.lower()
        try:
            return ip_address(name.removeprefix("[").removesuffix("]")).is_loopback or bool(self.token)
        except ValueError:
            return name in self._names


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
