import importlib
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


def require_module(name):
    """For an oracle that a bare GPU machine lacks, where the other tests of the file must still run."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return unavailable(f"{name} is not installed")
