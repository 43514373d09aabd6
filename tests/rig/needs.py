import os

import pytest


def missing(reason):
    """Skip for want of a real part; CI sets the variable, so that nothing is skipped there."""
    if os.environ.get("SUBSCHED_TEST_STRICT") == "1":
        pytest.fail(reason)
    pytest.skip(reason)
