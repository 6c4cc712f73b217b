import os
import shutil

import pytest


def unavailable(reason):
    """Skips the test, except in CI, where everything must be installed."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def require_tool(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")
