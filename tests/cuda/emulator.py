"""The real `CudaDevice` over a stand-in driver, which runs the emitted C++ on this CPU."""

import functools
import importlib

from headrace.backends.cuda.device import CudaDevice
from headrace.backends.cuda.libraries import Driver, Nvrtc
from tests.cuda.driver import StandInDriver
from tests.cuda.toolchain import HostNvrtc
from tests.tools import require_tool, unavailable


def bindings(name):
    try:
        return importlib.import_module(f"cuda.bindings.{name}")
    except ImportError:
        return unavailable("cuda-bindings is not installed")


def stand_in(order="shuffled", **machine):
    """A fresh machine; see `StandInDriver`."""
    require_tool("g++")
    return StandInDriver(bindings("driver"), order, **machine)


def device_on(machine, ordinal=0):
    return CudaDevice(ordinal, driver=Driver(machine), nvrtc=Nvrtc(HostNvrtc(bindings("nvrtc"))))


@functools.cache
def emulated_device(order="shuffled"):
    """Threads and blocks take their turns in this order: ascending, descending or shuffled."""
    return device_on(stand_in(order))
