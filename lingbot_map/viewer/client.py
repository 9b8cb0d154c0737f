"""The conversation with one page.

The server speaks in turns, each made of whatever is new by then. The page answers each turn, and gets no more while
two are open. So a slow page skips things, and nothing piles up for it.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any
from zlib import crc32

from aiohttp import WSCloseCode, WSMsgType
from aiohttp.web import WebSocketResponse

from lingbot_map.errors import InputError
from lingbot_map.formats.path_file import parse_path
from lingbot_map.planning.floorplan import Floorplan
from lingbot_map.viewer.alignment import sightings_message
from lingbot_map.viewer.desk import Order, Work, worked_out
from lingbot_map.viewer.scene import LINE_POINTS, Notice, Scene
from lingbot_map.viewer.tiles import Key, Tiles
from lingbot_map.viewer.touch_up import Stroke, painted, save_copy, zipped
from lingbot_map.viewer.wire import packed, packed_points, thinned
from lingbot_map.viewer.wishes import Wishes

OPEN_TURNS = 2
TILES_A_TURN = 16
PULSE_S = 2.0  # a turn comes about this often at least, by which the page knows that the link is alive
SIGHTINGS_S = 1.0
ERRANDS = 4  # that may wait


class Client:
    def __init__(self, scene: Scene, socket: WebSocketResponse) -> None:
        self.socket, self.wishes = socket, Wishes()
        self._scene = scene
        self._own = {"about": scene.about()}  # the latest message of each kind that is for this page alone
        self._sent: dict[str, bytes] = {}
        self._checksums: dict[Key, int] = {}  # of the tiles that the page has
        self._work: Work | None = None
        self._lattice: object = None
        self._shown: object = None  # the work and the view for which the page has all tiles
        self._open_turns = 0
        self._may_speak, self._may_work, self._may_align = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._errands: asyncio.Queue[Callable[[], Awaitable[bytes]]] = asyncio.Queue(ERRANDS)
        self._replies: list[bytes] = []

    def wake(self) -> None:
        self._may_speak.set()
        self._may_work.set()

    async def serve(self, on_wishes: Callable[[], None]) -> None:
        """Until the page leaves."""
        jobs = self._listen(on_wishes), self._speak(), self._keep_desk(), self._keep_aligning(), self._run_errands()
        tasks = [asyncio.create_task(job) for job in jobs]
        self.wake()
        try:
            for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
        finally:
            for task in tasks:
                task.cancel()

    async def _listen(self, on_wishes: Callable[[], None]) -> None:
        async for message in self.socket:
            try:
                if message.type == WSMsgType.BINARY:
                    self._errands.put_nowait(partial(asyncio.to_thread, _overlay, message.data))
                elif message.type == WSMsgType.TEXT:
                    self._hear(**json.loads(message.data))
                    on_wishes()
            except asyncio.QueueFull:
                pass  # a button was pressed again and again
            except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
                await self.socket.close(code=WSCloseCode.UNSUPPORTED_DATA)

    def _hear(self, heard: bool = False, dropped: Any = (), wishes: Any = None, do: str = "") -> None:
        self._open_turns = max(self._open_turns - bool(heard), 0)
        for key in dropped:
            self._checksums.pop(tuple(key), None)
            self._shown = None
        if wishes:
            self.wishes = self.wishes.changed(wishes)
            if "motion" in wishes:
                self._may_align.set()
        if do:
            self._errands.put_nowait({"save": self._save, "copy": self._copy, "zip": self._zip}[do])
        self.wake()

    def _tell(self, kind: str, message: bytes) -> None:
        self._own[kind] = message
        self._may_speak.set()

    async def _speak(self) -> None:
        spoken_s = monotonic()
        while True:
            await _awaited(self._may_speak, PULSE_S)
            if self._open_turns >= OPEN_TURNS:
                continue
            latest = self._own | self._scene.messages  # so that `about` comes first
            turn = [message for kind, message in latest.items() if self._sent.get(kind) != message]
            turn, self._sent, self._replies = turn + self._replies, latest, []
            if self._work and self._shown != (self._work, self.wishes.view):
                turn += await self._map_news(self._work, self.wishes.view)
            if turn or monotonic() - spoken_s >= PULSE_S:
                self._open_turns, spoken_s = self._open_turns + 1, monotonic()
                try:
                    for message in (*turn, packed("over")):
                        await self.socket.send_bytes(message)
                except ConnectionError:
                    return

    async def _map_news(self, work: Work, view: tuple[int, ...]) -> list[bytes]:
        """The map's layout, and those tiles in view that the page lacks or that have changed."""
        if work.tiles.lattice != self._lattice:  # the page then forgets its tiles too
            self._lattice, self._checksums = work.tiles.lattice, {}
        self._shown = work, view
        news = await asyncio.to_thread(_tile_news, work.tiles, view, dict(self._checksums))
        self._checksums.update((key, crc32(png)) for key, png in news)
        messages = [packed("tile", png, key=key) for key, png in news]
        if len(news) == TILES_A_TURN:
            self._shown = None
            self._may_speak.set()
        else:
            messages.append(packed("drawn", view=view, strokes=work.strokes))
        return [packed("layout", lattice=work.tiles.lattice, bounds=work.tiles.bounds), *messages]

    async def _keep_desk(self) -> None:
        """Apart from speaking, so that sweeps go on while a route is sought."""
        done = None
        while True:
            await _awaited(self._may_work)
            if (drawing := self._scene.drawing) is None or self._open_turns >= OPEN_TURNS:
                continue
            if (order := Order.of(drawing, self.wishes, self._scene.robot_radius_m)) != done:
                self._work, done = await asyncio.to_thread(worked_out, order), order
                self._tell("route", self._work.route)

    async def _keep_aligning(self) -> None:
        while True:
            await _awaited(self._may_align, SIGHTINGS_S if self._scene.is_live else None)
            if motion := self.wishes.motion:
                self._tell("sightings", sightings_message(await asyncio.to_thread(self._scene.sightings, motion)))

    async def _run_errands(self) -> None:
        while True:
            try:
                errand = await self._errands.get()
                reply = await errand()
            except InputError as error:
                reply = _reply(Notice("error", str(error)))
            self._replies = [*self._replies, reply][-ERRANDS:]
            self._may_speak.set()

    # Errands

    async def _save(self) -> bytes:
        """No thread waits for it, as tiles and routes need those. It goes on if the page leaves."""
        if self._scene.save is None:
            raise InputError("This map is saved already.")
        return _reply(await asyncio.shield(asyncio.wrap_future(self._scene.save())))

    async def _copy(self) -> bytes:
        strokes = self.wishes.strokes
        folder = await asyncio.to_thread(lambda: save_copy(self._touched_up(strokes), self._scene.folder))
        return packed("reply", level="ok", text=f"Saved a copy in {folder}", copied=len(strokes))

    async def _zip(self) -> bytes:
        return packed("zip", await asyncio.to_thread(lambda: zipped(self._touched_up(self.wishes.strokes))))

    def _touched_up(self, strokes: tuple[Stroke, ...]) -> Floorplan:
        if (floorplan := self._scene.floorplan) is None:
            raise InputError("There is no map yet. Drive a little first.")
        return painted(floorplan, strokes)


def _tile_news(tiles: Tiles, view: tuple[int, ...], checksums: dict[Key, int]) -> list[tuple[Key, bytes]]:
    news = []
    for key in tiles.keys(*view) if view else ():
        if crc32(png := tiles.png(key)) != checksums.get(key):
            news.append((key, png))
            if len(news) == TILES_A_TURN:
                break
    return news


def _overlay(data: bytes) -> bytes:
    return packed_points("overlay", thinned(parse_path(data), LINE_POINTS))


def _reply(notice: Notice) -> bytes:
    return packed("reply", level=notice.level, text=notice.text)


async def _awaited(event: asyncio.Event, patience_s: float | None = None) -> None:
    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(event.wait(), patience_s)
    event.clear()
