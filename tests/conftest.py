import os
import tempfile

import pytest

import headrace as hr
from headrace.graphs import placement
from tests.tools import unavailable

DEVICES = ["reference", "cpu", "webgpu", "emulated-cuda", pytest.param("cuda", marks=pytest.mark.nvidia)]


def pytest_configure(config):
    config.addinivalue_line("markers", "nvidia: runs on a real NVIDIA GPU")
    # Tests must not depend on, or fill, the user's own cache.
    os.environ.pop("HEADRACE_DEVICE", None)
    if "HEADRACE_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="headrace-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["HEADRACE_CACHE_DIR"] = folder.name


@pytest.fixture(autouse=True)
def _small_rounds_stay_on_their_device(monkeypatch):
    """Tests have small inputs, whose rounds would otherwise all go to `cpu`."""
    monkeypatch.setattr(placement, "LEAST_GAIN", 0)


@pytest.fixture(scope="session")
def opened():
    """Each device, or why it is missing. Some take a second to say no."""
    return {}


def open_device(name):
    if name == "emulated-cuda":
        from tests.cuda.emulator import emulated_device

        return emulated_device(order="shuffled")
    try:
        return hr.device(name)
    except hr.DeviceError as error:
        return str(error)


@pytest.fixture(params=DEVICES)
def device(request, opened):
    name = request.param
    if name not in opened:
        opened[name] = open_device(name)
    if isinstance(found := opened[name], str):
        if name in os.environ.get("HEADRACE_REQUIRE_DEVICE", "").split(","):
            pytest.fail(found)
        # CI can install a software adapter, but no NVIDIA GPU.
        (pytest.skip if name == "cuda" else unavailable)(found)
    return found
