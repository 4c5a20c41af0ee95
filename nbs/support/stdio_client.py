"""A minimal MCP client, for what the SDK's cannot do: malformed lines, signals, old versions."""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import suppress

from .clock import TEST_TIMEOUT_SECONDS
from .doubles import FAKE_API_KEY

SERVER_COMMAND = [sys.executable, "-m", "leo_tavily"]
CLIENT_INFO = {"name": "test", "version": "1"}
# From 2026-07-28 there is no handshake, and each request has this metadata instead.
REQUEST_METADATA = {
    "protocolVersion": "2026-07-28",
    "clientInfo": CLIENT_INFO,
    "clientCapabilities": {},
}
STATELESS_PARAMS = {
    "_meta": {f"io.modelcontextprotocol/{name}": value for name, value in REQUEST_METADATA.items()}
}


def build_minimal_env(**variables):
    """Return the minimal environment that a hub gives a package."""
    return {"PATH": os.environ["PATH"], "tavily_api_key": FAKE_API_KEY} | variables


def run_python(*argv, **variables):
    """Run Python without reading its pipes until it exits. Return its status, stdout and stderr."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    env = build_minimal_env(**variables)
    with subprocess.Popen([sys.executable, *argv], env=env, text=True, **pipes) as child:
        try:
            return child.wait(TEST_TIMEOUT_SECONDS), child.stdout.read(), child.stderr.read()
        finally:
            child.kill()


class StdioTestClient:
    """Runs a server for the duration of a `with` block. `protocol=None` skips the handshake."""

    def __init__(self, env, command=SERVER_COMMAND, *, protocol="2024-11-05", stderr=None):
        self.ids = itertools.count(1)
        self.pending_requests = {}
        self.invalid_stdout_lines = []  # Lines on stdout that are not JSON-RPC.
        self.log_file = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command,
            env=build_minimal_env(**env),
            stdin=pipe,
            stdout=pipe,
            stderr=stderr or self.log_file,
        )
        self.reader = threading.Thread(target=self.read_responses, daemon=True)
        self.reader.start()
        if protocol:
            self.initialize(protocol)

    def initialize(self, protocol):
        initialize_params = {
            "protocolVersion": protocol,
            "capabilities": {},
            "clientInfo": CLIENT_INFO,
        }
        future = self.send_request("initialize", initialize_params)
        self.initialize_result = future.result(TEST_TIMEOUT_SECONDS)["result"]
        self.send_notification("notifications/initialized", {})

    def read_responses(self):
        for line in self.process.stdout:
            try:
                message = json.loads(line.decode())
                future = self.pending_requests.pop(message["id"], None)
            except (ValueError, KeyError, TypeError):
                self.invalid_stdout_lines.append(line)
                continue
            if future:
                future.set_result(message)
        for future in list(self.pending_requests.values()):
            future.set_exception(EOFError(f"The server exited: {self.log[-500:]}"))

    def write_line(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send_notification(self, method, params, **kwargs):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **kwargs}
        self.write_line(json.dumps(message).encode())

    def send_request(self, method, params):
        """Send a request, and return a future of the complete response."""
        self.last_id = next(self.ids)
        future = self.pending_requests[self.last_id] = Future()
        self.send_notification(method, params, id=self.last_id)
        return future

    def start_search(self, query, tool="search", **kwargs):
        return self.send_request(
            "tools/call", {"name": tool, "arguments": {"query": query, **kwargs}}
        )

    def search(self, query, **kwargs):
        return self.start_search(query, **kwargs).result(TEST_TIMEOUT_SECONDS)["result"]

    @property
    def log(self):
        self.log_file.seek(0)
        return self.log_file.read().decode()

    def wait_for_log(self, pattern):
        """Return the log once it matches `pattern`. A line can be written after its response."""
        start_time = time.monotonic()
        while not re.search(pattern, log := self.log):
            assert time.monotonic() - start_time < TEST_TIMEOUT_SECONDS, (pattern, log)
            time.sleep(0.002)
        return log

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self.process.kill()
        self.process.wait()
        self.reader.join(5)
        self.log_file.close()
