import functools

import pytest

import headrace as hr
from headrace.backends.webgpu.device import WebGpuDevice
from tests.tools import unavailable


@pytest.fixture(scope="session")
def webgpu():
    try:
        return hr.device("webgpu")
    except hr.DeviceError as error:
        unavailable(str(error))


@pytest.fixture(scope="session")
def limited(webgpu):
    """Opens the adapter with lower limits."""
    return functools.cache(WebGpuDevice)


@pytest.fixture
def weakest(limited):
    """No u64, only the storage buffers that WebGPU guarantees, and a grid that folds at once."""
    return limited(storage_buffers=8, groups_per_axis=8, u64=False)
