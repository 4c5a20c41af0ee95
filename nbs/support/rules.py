"""The requests that Tavily is documented or reported to reject."""

import re
from datetime import UTC, datetime


def list_violations(body):
    """Return each reason for Tavily to reject `body`. The messages are not Tavily's."""
    query = body["query"]
    start, end = body.get("start_date"), body.get("end_date")
    included, excluded = body.get("include_domains", []), body.get("exclude_domains", [])
    today = datetime.now(UTC).date().isoformat()
    rules = {
        "The query is too short or too long.": not 2 <= len(query) <= 1500,
        "The query has only site: terms.": not re.sub(r"-?site:\S+", "", query).strip(),
        "The count is out of range.": not 1 <= body.get("max_results", 10) <= 20,
        "The two dates are equal.": start and start == end,
        "The start is in the future.": start and start > today,
        "A range comes with a date.": body.get("time_range") and (start or end),
        "No phrase is quoted.": body.get("exact_match") and not re.search(r'(?s)".+"', query),
        "A domain is only a suffix.": any("." not in host for host in included + excluded),
        "A list is too long.": len(included) > 300 or len(excluded) > 150,
    }
    return [reason for reason, violated in rules.items() if violated]
