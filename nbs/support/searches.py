"""Complete searches through the exported package, against a mock transport."""

from fastcore.test import test_eq

from leo_tavily.api.client import TavilyClient
from leo_tavily.errors import ProviderError
from leo_tavily.search.arguments import parse_search_params
from leo_tavily.search.service import run_search

from .checks import assert_message
from .clock import run_with_virtual_time
from .doubles import FAKE_API_KEY, ScriptedTransport, patch_environ


async def parse_and_search(client, arguments):
    return await run_search(client, parse_search_params(arguments))


async def search_or_error(client, **arguments):
    """Return the results as dicts, or the ProviderError. The default query is "tides"."""
    try:
        response = await parse_and_search(client, {"query": "tides"} | arguments)
    except ProviderError as error:
        return error
    return response.to_dict()["results"]


def run_scripted_search(transport, key=FAKE_API_KEY, **arguments):
    """Run search_or_error against `transport`, with virtual time."""
    with patch_environ(tavily_api_key=key):
        return run_with_virtual_time(search_or_error(TavilyClient(transport), **arguments))


def assert_search_fails(steps, request_count, expected_message, expected_hint):
    transport = ScriptedTransport(*steps)
    assert_message(run_scripted_search(transport), expected_message, expected_hint)
    test_eq(len(transport.requests), request_count)
