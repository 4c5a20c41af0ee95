"""Assertions about errors, each of which must have a message and a hint."""

from .doubles import FAKE_API_KEY


def capture_error(function, *args):
    """Return the ProviderError that `function` must raise."""
    try:
        function(*args)
    except Exception as error:
        # By name, because the errors notebook runs its own copy of the class.
        if "ProviderError" in [base.__name__ for base in type(error).__mro__]:
            return error
        raise
    raise AssertionError(f"No error for {args!r:.200}")


def assert_raises_exactly(error_type, function, argument, text):
    """Assert that `function` raises exactly `error_type`. test_fail also accepts a subclass."""
    try:
        function(argument)
    except error_type as error:
        assert type(error) is error_type and text in str(error), (argument, error)
    else:
        raise AssertionError(f"No error for {argument!r:.200}")


def assert_message(error, expected_message, expected_hint):
    """Assert that `error` has the message and then the hint, is short, and has no API key."""
    text = str(error)
    assert expected_message in text and expected_hint in text.partition(expected_message)[2], text
    assert len(text) < 700 and FAKE_API_KEY[-8:] not in text, text
