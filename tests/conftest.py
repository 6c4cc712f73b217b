import os
import tempfile

import pytest

import headrace as hr

DEVICES = ["reference", "cpu"]


def pytest_configure(config):
    # Tests must not depend on, or fill, the user's own cache.
    os.environ.pop("HEADRACE_DEVICE", None)
    if "HEADRACE_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="headrace-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["HEADRACE_CACHE_DIR"] = folder.name


@pytest.fixture(params=DEVICES)
def device(request):
    return hr.device(request.param)
