"""A fake api.tavily.com on loopback, with real TLS.

The same port also acts as an HTTP or SOCKS5 proxy whose tunnels all end here,
so an unmodified server reaches it through HTTPS_PROXY and SSL_CERT_FILE.
Whatever its steps, it rejects a wrong key and any request that Tavily would reject.
"""

import json
import socket
import ssl
import sys
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from .clock import TEST_TIMEOUT_SECONDS
from .doubles import FAKE_API_KEY, RAW_RESULT, make_error_response, make_response
from .rules import list_violations


def respond_with(response, delay_seconds=0):
    """Return a step that sends an httpx.Response after `delay_seconds`."""

    def step(handler):
        time.sleep(delay_seconds)
        handler.send_response(response.status_code)
        for name, value in response.headers.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(response.content)

    return step


def echo_query(handler):
    """Respond with one result whose title is the query."""
    respond_with(make_response(RAW_RESULT | {"title": handler.body["query"]}))(handler)


def wait_for_requests(count, step):
    """Return a step that blocks each request until `count` have arrived, and then runs `step`."""
    barrier = threading.Barrier(count, timeout=TEST_TIMEOUT_SECONDS)
    return lambda handler: (barrier.wait(), step(handler))


def close_connection(handler):
    handler.close_connection = True


def block_until_disconnect(handler):
    """Send nothing until the client disconnects."""
    handler.server.request_received.set()
    with suppress(OSError):
        while handler.request.recv(4096):
            pass
    handler.server.client_disconnected.set()
    handler.close_connection = True


def send_bytes(raw):
    """Return a step that sends `raw` unchanged, whether or not it is HTTP."""
    return lambda handler: handler.request.sendall(raw)


class FakeTavilyHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def setup(self):
        self.server.connections.append(self)
        if self.server.proxy_steps:
            self.request.recv(4096)
            for step in self.server.proxy_steps:
                step(self)
            raise ConnectionAbortedError
        self.open_tunnel()
        time.sleep(2 * self.server.round_trip_seconds)  # One for TCP and one for TLS 1.3.
        self.request = self.server.ssl_context.wrap_socket(self.request, server_side=True)
        super().setup()

    def open_tunnel(self):
        first_byte = self.request.recv(1, socket.MSG_PEEK)
        socks_responses = [b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6)]
        proxy_responses = {b"C": [b"HTTP/1.1 200 OK\r\n\r\n"], b"\x05": socks_responses}
        for proxy_response in proxy_responses.get(first_byte, []):
            self.request.recv(4096)
            self.request.sendall(proxy_response)

    def finish(self):
        with self.request:
            super().finish()

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "null")
        self.server.requests.append(self.body)
        step = self.get_next_step()
        time.sleep(self.server.round_trip_seconds)
        step(self)

    do_GET = do_POST

    def get_next_step(self):
        if (
            self.path in ("/search", "/usage")
            and self.headers["authorization"] != f"Bearer {FAKE_API_KEY}"
        ):
            return respond_with(make_error_response(401, "The key is missing or wrong."))
        if self.path == "/search" and (reasons := list_violations(self.body)):
            return respond_with(make_error_response(400, " ".join(reasons)))
        steps = self.server.steps
        return steps.pop(0) if len(steps) > 1 else steps[0]

    def log_message(self, *args):
        pass


class FakeTavilyServer(ThreadingHTTPServer):
    """Serves until `close`. `env` has the variables that direct a client to it."""

    request_queue_size = 1024
    round_trip_seconds = 0

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), FakeTavilyHandler)
        ca = trustme.CA()
        self.ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ca.issue_cert("api.tavily.com").configure_cert(self.ssl_context)
        self.temp_directory = tempfile.TemporaryDirectory()
        self.ca_file = f"{self.temp_directory.name}/ca.pem"
        ca.cert_pem.write_to_path(self.ca_file)
        self.address = f"127.0.0.1:{self.server_port}"
        self.env = {"HTTPS_PROXY": f"http://{self.address}", "SSL_CERT_FILE": self.ca_file}
        self.set_steps(echo_query)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def set_steps(self, *steps, proxy_steps=()):
        """Handle requests with `steps` in order, repeating the last, and reset the records."""
        self.steps = list(steps)
        self.proxy_steps = proxy_steps
        self.requests = []
        self.connections = []
        self.request_received = threading.Event()
        self.client_disconnected = threading.Event()

    def drop_packets(self):
        """Drop every packet on the open connections, as a restarted router does. Linux only.

        A later connection from one of their ports would hang, so use this server for one test.
        """
        ip_minttl = 21  # Drops a packet with a lower TTL, and needs no privilege.
        for handler in self.connections:
            handler.request.setsockopt(socket.IPPROTO_IP, ip_minttl, 255)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Clients disconnect deliberately.
            super().handle_error(request, client_address)

    def close(self):
        self.shutdown()
        self.server_close()
        self.temp_directory.cleanup()
