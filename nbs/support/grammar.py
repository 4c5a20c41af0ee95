"""Helpers that test one part of the query grammar in isolation."""

import re

from IPython.display import Markdown

from leo_tavily.query.dates import parse_date_operators
from leo_tavily.query.site_operators import parse_site_operators


def find_matches(pattern, query):
    """Return what `pattern` matches in `query`."""
    return [match[0] for match in re.finditer(pattern, query, re.VERBOSE | re.IGNORECASE)]


def find_operator_tokens(query):
    """Return the token of each site and date operator in `query`."""
    _, site_tokens = parse_site_operators(query)
    return site_tokens + [operator.token for operator in parse_date_operators(query)]


def _format_code(text):
    return "`" + text.replace("|", r"\|") + "`"


def render_match_table(pattern, *queries):
    """Return a table of what `pattern` matches in each of `queries`."""
    lines = ["| Text | Matches |", "| --- | --- |"]
    for query in queries:
        matches_text = ", ".join(map(_format_code, find_matches(pattern, query)))
        lines.append(f"| {_format_code(query)} | {matches_text or 'nothing'} |")
    return Markdown("\n".join(lines))
