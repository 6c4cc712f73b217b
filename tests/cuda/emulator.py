"""The real `CudaDevice` over a stand-in driver, which runs the emitted C++ on this CPU."""

import functools
import importlib

from headrace.backends import selection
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


def devices_on(machine):
    driver, nvrtc = Driver(machine), Nvrtc(HostNvrtc(bindings("nvrtc")))
    return [CudaDevice(ordinal, driver=driver, nvrtc=nvrtc) for ordinal in range(driver.cuDeviceGetCount())]


def device_on(machine):
    return devices_on(machine)[0]


@functools.cache
def emulated_device(order="shuffled"):
    """Threads and blocks take their turns in this order: ascending, descending or shuffled."""
    return device_on(stand_in(order))


def install(monkeypatch, *devices):
    """For one test, these devices of one machine answer to their names, and hold all foreign arrays."""
    by_name, open_device = {device.name: device for device in devices}, selection._open
    monkeypatch.setattr(selection, "_open", lambda name: by_name.get(name) or open_device(name))
    monkeypatch.setattr("headrace.backends.cuda.device.installed_driver", lambda: devices[0]._driver)
