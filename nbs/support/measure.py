"""The benchmark's measurements. They need private namespaces, and so a process of their own.

`run_in_namespace(name, ...)` runs one of the functions below where api.tavily.com is a fake server
on loopback and there is no other network. Linux only.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import httpx

from .doubles import FAKE_API_KEY, RAW_RESULT, make_error_response, make_response
from .fake_server import (
    FakeTavilyServer,
    block_until_disconnect,
    close_connection,
    echo_query,
    respond_with,
    send_bytes,
)
from .stdio_client import StdioTestClient, build_minimal_env

FIVE_RESULT_RESPONSE = make_response(
    *(RAW_RESULT | {"url": f"https://example.org/{n}", "content": "word " * 200} for n in range(5))
)


def run_in_namespace(name, env, *args):
    """Return what the function `name` returns in private user, network and mount namespaces."""
    command = ["unshare", "-rnm", sys.executable, "-m", "support.measure"]
    return json.loads(subprocess.check_output([*command, json.dumps([name, env, *args])]))


def measure_memory_mb(client, field):
    """Return the memory of a server and all its descendants."""
    process_ids = [client.process.pid]
    for pid in process_ids:
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            process_ids += children.read_text().split()
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in process_ids)
    return sum(int(status.split(f"{field}:")[1].split()[0]) for status in statuses) / 1024


def measure_latency_ms(client, tool, concurrency=1):
    start_time = time.perf_counter()
    calls = [client.start_search(f"question {start_time} {n}", tool) for n in range(concurrency)]
    responses = [call.result(30) for call in calls]
    elapsed = time.perf_counter() - start_time
    assert all(
        "example.org/4" in response["result"]["content"][0]["text"] for response in responses
    )
    return elapsed * 1000


def run_benchmark_round(fake_server, env, command):
    """Return the metrics of one new process."""
    fake_server.set_steps(respond_with(FIVE_RESULT_RESPONSE))
    start_time = time.perf_counter()
    with StdioTestClient(env | {"TAVILY_API_KEY": FAKE_API_KEY}, command) as client:
        tool = client.send_request("tools/list", {}).result(30)["result"]["tools"][0]["name"]
        metrics = {"start": (time.perf_counter() - start_time) * 1000}
        time.sleep(1)  # A model takes at least this long to make its first call.
        fake_server.round_trip_seconds = 0.08
        metrics["first"] = measure_latency_ms(client, tool)
        fake_server.round_trip_seconds = 0
        metrics["warm"] = median(measure_latency_ms(client, tool) for _ in range(200))
        fake_server.round_trip_seconds = 0.08
        time.sleep(6.5)
        metrics["pause"] = measure_latency_ms(client, tool)
        fake_server.round_trip_seconds = 0
        fake_server.set_steps(respond_with(FIVE_RESULT_RESPONSE, delay_seconds=0.5))
        metrics["together"] = measure_latency_ms(client, tool, concurrency=50)
        return metrics | {"memory": measure_memory_mb(client, "VmHWM")}


def make_sized_response(count, content_length=0, *, copies=1):
    """Return `count` results with page content, in which each page has `copies` tracking URLs."""
    raw_content = ("A line of the page’s text.\n" * content_length)[:content_length] or None
    fields = RAW_RESULT | {"content": "word " * 200, "raw_content": raw_content}
    urls = [f"https://example.org/{n // copies}?utm_source={n}" for n in range(count)]
    return make_response(*(fields | {"url": url} for url in urls))


def time_call_ms(function, *args, **kwargs):
    """Return the duration of one call, and its return value."""
    start_time = time.perf_counter()
    value = function(*args, **kwargs)
    return (time.perf_counter() - start_time) * 1000, value


def run_feature_benchmark(fake_server, env, command, arguments, response_options):
    """Return the median times of one kind of search through the tool and the command."""
    fake_server.set_steps(respond_with(make_sized_response(**response_options)))
    with StdioTestClient(env, command) as client:
        tool_runs = [time_call_ms(client.search, "tides", **arguments) for _ in range(15)]
        memory_mb = measure_memory_mb(client, "VmHWM")
    argv = [*command, "search", "tides"]
    for name, value in arguments.items():
        flag = f"--{name.replace('_', '-')}"
        argv += [flag] if value is True else [flag, str(value)]
    command_runs = [
        time_call_ms(subprocess.check_output, argv, env=build_minimal_env(**env)) for _ in range(7)
    ]
    return {
        "tool": median(duration for duration, _ in tool_runs),
        "command": median(duration for duration, _ in command_runs),
        "memory": memory_mb,
        "returned": len(tool_runs[-1][1]["structuredContent"]["results"]),
    }


def run_mixed_calls(fake_server, client, count):
    """Make `count` calls, of which 12 in 100 fail or are cancelled."""
    steps = {
        "rejected": respond_with(make_error_response(401)),
        "html": respond_with(httpx.Response(200, html="<html>")),
        "unavailable": respond_with(make_error_response(503)),
        "dropped": close_connection,
        "cancelled": block_until_disconnect,
    }
    fake_server.set_steps(lambda handler: steps.get(handler.body["query"], echo_query)(handler))
    queries = ["tides"] * 88 + ["", "rejected", "html", "unavailable", "dropped"] * 2
    for _ in range(count // 100):
        cancelled_ids = [client.start_search("cancelled") and client.last_id for _ in range(2)]
        calls = [client.start_search(query) for query in queries]
        for query, call in zip(queries, calls, strict=True):
            assert call.result(30)["result"]["isError"] == (query != "tides")
        for request_id in cancelled_ids:
            client.send_notification("notifications/cancelled", {"requestId": request_id})


def simulate_outage(fake_server, client, count):
    """Make `count` calls while the proxy opens each tunnel and then disconnects."""
    fake_server.set_steps(close_connection, proxy_steps=[send_bytes(b"HTTP/1.1 200 OK\r\n\r\n")])
    for _ in range(count // 100):
        calls = [client.start_search("tides") for _ in range(100)]
        assert all(call.result(30)["result"]["isError"] for call in calls)


def get_cpu_time_ms(client):
    user, system = Path(f"/proc/{client.process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) * 1000 / os.sysconf("SC_CLK_TCK")


def collect_metrics(fake_server, client):
    """Return the server's memory, descriptor count and CPU time per search after its errors."""
    time.sleep(21)
    descriptors = len(os.listdir(f"/proc/{client.process.pid}/fd"))
    metrics = {"memory": measure_memory_mb(client, "VmRSS"), "descriptors": descriptors}
    fake_server.set_steps(respond_with(FIVE_RESULT_RESPONSE))
    start_cpu_ms = get_cpu_time_ms(client)
    for _ in range(500):
        measure_latency_ms(client, "search")
    return metrics | {"cpu": (get_cpu_time_ms(client) - start_cpu_ms) / 500}


def run_soak_test(fake_server, env, command):
    """Return the metrics after each stage of a long run through a proxy."""
    stages = {
        "After 1,000 calls": (run_mixed_calls, 1000),
        "After an outage": (simulate_outage, 1000),
        "After 10,000 calls": (run_mixed_calls, 9000),
        "After a second outage": (simulate_outage, 1000),
    }
    metrics_by_stage = {}
    with StdioTestClient(env | fake_server.env, command) as client:
        for stage_name, (stage, count) in stages.items():
            stage(fake_server, client, count)
            metrics_by_stage[stage_name] = collect_metrics(fake_server, client)
    return metrics_by_stage


def main():
    in_user_namespace = Path("/proc/self/uid_map").read_text().split()[2] == "1"
    assert in_user_namespace, "Use run_in_namespace, so that the mount below stays private."
    with socket.socket() as control:
        fcntl.ioctl(control, 0x8914, struct.pack("16sH14x", b"lo", 1))  # Bring loopback up.
    fake_server = FakeTavilyServer(port=443)
    hosts = Path(fake_server.temp_directory.name, "hosts")
    hosts.write_text("127.0.0.1 localhost api.tavily.com\n")
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)

    name, env, *args = json.loads(sys.argv[1])
    env |= {"SSL_CERT_FILE": fake_server.ca_file, "NODE_EXTRA_CA_CERTS": fake_server.ca_file}
    print(json.dumps(globals()[name](fake_server, env, *args)))
    fake_server.close()


if __name__ == "__main__":
    main()
