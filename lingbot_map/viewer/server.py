"""The web server. It has a fixed list of addresses, and never makes a file's path from a request."""

import asyncio
import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fcntl import ioctl
from ipaddress import ip_address
from pathlib import Path
from threading import Thread

from aiohttp import WSCloseCode, web
from aiohttp.http import HttpProcessingError

from lingbot_map.errors import InputError
from lingbot_map.settings import ViewerSettings
from lingbot_map.viewer.client import Client
from lingbot_map.viewer.guard import Guard, add_headers
from lingbot_map.viewer.scene import Demand, Scene

PAGE = Path(__file__).with_name("page")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
LARGEST_MESSAGE = 33 << 20  # a path to overlay; the page refuses a larger file itself
HEARTBEAT_S = 60.0
SIOCGIFADDR = 0x8915  # asks Linux for an interface's address


class Server:
    def __init__(self, scene: Scene, settings: ViewerSettings) -> None:
        """It listens from now on, and answers once it runs."""
        self._scene, self._socket = scene, _listening(settings.host, settings.port)
        address, self.port = self._socket.getsockname()[:2]
        self._guard = Guard(settings.host, address, self.port)
        self._files = {file.name: file for file in PAGE.iterdir() if file.suffix in TYPES}
        self._clients: set[Client] = set()
        self._loop, self._ending = asyncio.new_event_loop(), asyncio.Event()
        addresses = _own_addresses(address) if ip_address(address).is_unspecified else [address]
        self.url = self._url(addresses[0])
        self.invitation = f"Open {' or '.join(map(self._url, addresses))} in a browser."

    def run(self) -> None:
        """Until a signal to stop."""
        for number in (signal.SIGINT, signal.SIGTERM):
            self._loop.add_signal_handler(number, self._ending.set)
        self._run()

    @contextmanager
    def running(self) -> Iterator["Server"]:
        """In a thread of its own."""
        (thread := Thread(target=self._run, daemon=True)).start()
        try:
            yield self
        finally:
            self._loop.call_soon_threadsafe(self._ending.set)
            thread.join()

    def _url(self, name: str) -> str:
        query = f"?token={self._guard.token}" if self._guard.token else ""
        return f"http://{f'[{name}]' if ':' in name else name}:{self.port}/{query}"

    def _run(self) -> None:
        self._scene.on_change = lambda: self._loop.call_soon_threadsafe(self._wake)
        self._loop.run_until_complete(self._serve())
        self._scene.on_change = lambda: None
        self._loop.close()

    async def _serve(self) -> None:
        app = web.Application(middlewares=[self._guard.check])
        app.on_response_prepare.append(add_headers)
        app.router.add_get("/socket", self._talk)
        app.router.add_get("/cloud", self._cloud)
        app.router.add_get("/files/{name}", self._download)
        app.router.add_get("/{name:[^/]*}", self._page)
        (log := logging.getLogger(__name__)).addFilter(_is_our_fault)
        await (runner := web.AppRunner(app, access_log=None, logger=log)).setup()
        await web.SockSite(runner, self._socket).start()
        await self._ending.wait()
        closings = [client.socket.close(code=WSCloseCode.GOING_AWAY) for client in self._clients]
        with suppress(asyncio.TimeoutError):  # a page that has stalled is not waited for
            await asyncio.wait_for(asyncio.gather(*closings, runner.cleanup()), 1.0)
        for task in (others := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _wake(self) -> None:
        for client in self._clients:
            client.wake()

    def _count(self) -> None:
        self._scene.demand = Demand(len(self._clients), sum(client.wishes.cloud for client in self._clients))

    async def _talk(self, request: web.Request) -> web.StreamResponse:
        connection = web.WebSocketResponse(heartbeat=HEARTBEAT_S, max_msg_size=LARGEST_MESSAGE, compress=False)
        await connection.prepare(request)
        self._clients.add(client := Client(self._scene, connection))
        try:
            self._count()
            await client.serve(self._count)
        finally:
            self._clients.remove(client)
            self._count()
        return connection

    async def _page(self, request: web.Request) -> web.StreamResponse:
        if (file := self._files.get(request.match_info["name"] or "index.html")) is None:
            raise web.HTTPNotFound
        return web.Response(body=file.read_bytes(), content_type=TYPES[file.suffix], charset="utf-8")

    async def _cloud(self, _: web.Request) -> web.StreamResponse:
        if self._scene.cloud is None:
            raise web.HTTPNotFound
        return web.Response(body=await asyncio.to_thread(self._scene.cloud))

    async def _download(self, request: web.Request) -> web.StreamResponse:
        file = self._scene.downloads.get(request.match_info["name"])
        if file is None or file.is_symlink() or not file.is_file():
            raise web.HTTPNotFound
        headers = {
            "Content-Type": "application/octet-stream",
            "Content-Disposition": f"attachment; filename={file.name}",
        }
        return web.FileResponse(file, headers=headers)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A client that vanishes or talks nonsense is worth no traceback, least of all one that quotes its token."""
    return not (record.exc_info and isinstance(record.exc_info[1], (ConnectionError, HttpProcessingError)))


def _own_addresses(unspecified: str) -> list[str]:
    """Those by which other devices may reach this computer, and then loopback."""
    if ":" in unspecified:
        return [f"{socket.gethostname().partition('.')[0]}.local", "::1"]
    addresses = []
    for _, name in socket.if_nameindex():
        with suppress(OSError), socket.socket() as probe:  # an interface may have none
            addresses.append(socket.inet_ntoa(ioctl(probe, SIOCGIFADDR, name.encode().ljust(40, b"\0"))[20:24]))
    return sorted(addresses, key=lambda each: ip_address(each).is_loopback) or [unspecified]


def _listening(host: str, port: int) -> socket.socket:
    try:
        if not host.strip():  # which would mean all addresses
            raise OSError(0, "it is no address")
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError, UnicodeError) as error:
        reason = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise InputError(
            f"The browser view cannot listen on {host!r}, port {port}: {reason}. Choose another port or one of this "
            "computer's addresses, with --port and --host, or web_port:= and web_host:=."
        ) from error
