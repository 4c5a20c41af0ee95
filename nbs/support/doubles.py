"""A mock transport with its responses, and an isolated environment."""

import asyncio
import logging
import os
import time
from contextlib import suppress
from unittest.mock import patch

import httpx
from socksio import SOCKSError

# The tests cause errors deliberately. This keeps their log out of the cell outputs.
for name in ["leo_tavily", "stamina"]:
    logging.getLogger(name).addHandler(logging.NullHandler())

FAKE_API_KEY = "tvly-dev-q7Zr4Kx9Wm2Bv8Nc"
RAW_RESULT = {
    "title": "Tides",
    "url": "https://example.org/",
    "content": "The Moon pulls.",
    "score": 0.9,
}
EXPECTED_RESULT = {
    "title": "Tides",
    "url": "https://example.org/",
    "snippet": "The Moon pulls.",
    "score": 0.9,
}


def patch_environ(**variables):
    """Replace os.environ for the duration of a `with` block."""
    # With no proxy variable at all, macOS and Windows would fall back on the system's proxy.
    base = {"tavily_api_key": FAKE_API_KEY, "NO_PROXY": "localhost"}
    return patch.dict(os.environ, base | variables, clear=True)


def make_response(*raw_results):
    return httpx.Response(200, json={"results": list(raw_results)})


def make_urls_distinct(results):
    """Return `results` with an index in each URL, so that none is a duplicate."""
    return [result | {"url": f"{result['url']}?index={n}"} for n, result in enumerate(results)]


def make_error_response(status, reason="No.", headers=None):
    return httpx.Response(status, json={"detail": {"error": reason}}, headers=headers)


def make_streaming_response(*chunks, status=200, encoding="identity"):
    """Return a response that streams `chunks`. An exception is raised, and `...` blocks forever."""

    async def iter_chunks():
        for chunk in chunks:
            if isinstance(chunk, Exception):
                raise chunk
            if chunk is ...:
                await asyncio.Event().wait()
            yield chunk

    return httpx.Response(status, content=iter_chunks(), headers={"content-encoding": encoding})


def make_delayed_step(seconds, response):
    return lambda request: asyncio.sleep(seconds, response)


async def send_and_get_client(shared_client):
    """Send one request, and return the httpx client that was used, even if the request failed."""
    with suppress(httpx.TransportError, SOCKSError), shared_client.acquire_client() as client:
        await client.get("/")
    return client


class ScriptedTransport(httpx.MockTransport):
    """Runs its steps in order and repeats the last. It records `requests` and `request_times`.

    A step is a response, an exception to raise, or an async function of the request.
    """

    def __init__(self, *steps):
        super().__init__(self.run_next_step)
        self.steps = steps
        self.requests = []
        self.request_times = []

    async def run_next_step(self, request):
        step = self.steps[min(len(self.requests), len(self.steps) - 1)]
        self.requests.append(request)
        self.request_times.append(time.monotonic())
        if isinstance(step, Exception):
            raise step
        return await step(request) if callable(step) else step
