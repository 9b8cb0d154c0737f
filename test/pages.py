"""Two visitors for the browser view: a real Chromium, and a bare client that speaks the page's protocol."""

import asyncio
import json
import shutil
from contextlib import contextmanager

import numpy as np
from aiohttp import ClientSession

GIVE_UP_S = 120  # only so that a hang ends
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = "gpu", "quic", "background-networking", "component-update", "sync"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        arguments = ["--no-first-run", "--enable-unsafe-swiftshader", *(f"--disable-{flag}" for flag in FLAGS)]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)


def decoded(data):
    end = 4 + int.from_bytes(data[:4], "little")
    message = json.loads(data[4:end]) | {"body": data[end:]}
    if "low" in message:
        shape = message["count"], len(message["low"])
        steps = np.frombuffer(data[end:], "<u2", shape[0] * shape[1]).reshape(shape)
        message |= {"points": message["low"] + message["step"] * steps, "body": data[end + steps.nbytes :]}
    return message


class Visitor:
    """It hears nothing, and so is stalled, except within `until`."""

    def __init__(self, url):
        self._loop, self.bytes = asyncio.new_event_loop(), 0
        self._run = self._loop.run_until_complete
        self._run(self._connect(url.replace("/?", "/socket?") if "?" in url else f"{url}socket"))

    async def _connect(self, url):
        self._session = ClientSession()
        self._socket = await self._session.ws_connect(url, max_msg_size=0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._run(self._session.close())
        self._loop.close()

    def send(self, **message):
        self._run(self._socket.send_json(message))

    def until(self, kind, condition=lambda _: True):
        """All messages up to the next one of this kind that meets the condition."""
        return self._run(asyncio.wait_for(self._until(kind, condition), GIVE_UP_S))

    async def _until(self, kind, condition):
        messages = []
        while not (messages and messages[-1]["kind"] == kind and condition(messages[-1])):
            data = await self._socket.receive_bytes()
            self.bytes += len(data)
            messages.append(decoded(data))
            if messages[-1]["kind"] == "over":
                await self._socket.send_json({"heard": True})
        return messages
