"""Virtual and frozen clocks, so that no test depends on the machine's speed."""

import asyncio
import selectors
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from unittest.mock import patch

TEST_TIMEOUT_SECONDS = 300  # Only ends a test that has hung.


def freeze_monotonic(offset_seconds=0):
    """Freeze time.monotonic at `offset_seconds` ago in a `with` block, so nothing times out."""
    now = time.monotonic() - offset_seconds
    return patch("time.monotonic", lambda: now)


@contextmanager
def freeze_datetime(timestamp, namespace):
    """Make `datetime.now` in `namespace` return `timestamp`, with a local time zone of UTC+14."""

    class FrozenDatetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromisoformat(timestamp).astimezone(tz or timezone(timedelta(hours=14)))

    namespace["datetime"] = FrozenDatetime
    try:
        yield
    finally:
        namespace["datetime"] = datetime


class VirtualTimeSelector(selectors.DefaultSelector):
    """Advances `now` instead of sleeping."""

    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None and timeout < 3600, "This would block forever."
        self.now += timeout
        return super().select(0)


def run_with_virtual_time(coroutine):
    """Run a coroutine that uses no socket. Inside it, time.monotonic() starts at 0."""
    clock, real_monotonic = VirtualTimeSelector(), time.monotonic

    def run():
        loop_thread = threading.current_thread()
        with (
            patch(
                "time.monotonic",
                lambda: (
                    clock.now if threading.current_thread() is loop_thread else real_monotonic()
                ),
            ),
            asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(clock)) as runner,
        ):
            return runner.run(coroutine)

    with ThreadPoolExecutor() as pool:  # The notebook's own thread already has an event loop.
        return pool.submit(run).result()
