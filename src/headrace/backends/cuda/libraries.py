"""The driver API and NVRTC, with every call checked."""

import functools
import importlib
import os
import threading
from collections.abc import Callable
from typing import Any

from headrace.errors import DeviceError

STREAM = 1
"""The legacy default stream. CuPy and PyTorch use it too by default, so their work and ours stay in order."""

UPDATE_DRIVER = "Install an NVIDIA driver for CUDA 13 or later (release 580 or later), or use another device."
_INSTALL = "Run `pip install 'headrace[cuda]'`."
_SPAWN = "CUDA does not survive `fork`. Start child processes with the `spawn` or `forkserver` method."
_CURES = {
    "CUDA_ERROR_NO_DEVICE": "The driver sees no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES.",
    "CUDA_ERROR_NOT_INITIALIZED": _SPAWN,
    "CUDA_ERROR_OUT_OF_MEMORY": "Free some arrays, stop other users of the GPU, or split the work.",
    "CUDA_ERROR_STUB_LIBRARY": UPDATE_DRIVER,
    "CUDA_ERROR_INSUFFICIENT_DRIVER": UPDATE_DRIVER,
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": "The driver and its kernel module differ in version. Restart the machine.",
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": "NVRTC is newer than the driver. Update the driver.",
    "CUDA_ERROR_LAUNCH_TIMEOUT": "A GPU that drives a display ends long kernels. Use another GPU, or split the work.",
}
_GENERAL_CURE = "Check the GPU with `nvidia-smi`, and start a new process: a fault can spoil all later calls."


class OutOfMemoryError(DeviceError):
    """The one failure that is worth a second try."""


class InvalidValueError(DeviceError):
    """The driver refused an argument."""


_KINDS = {"CUDA_ERROR_OUT_OF_MEMORY": OutOfMemoryError, "CUDA_ERROR_INVALID_VALUE": InvalidValueError}


class Library:
    """A module of cuda-bindings whose functions return their results without the status, or raise."""

    def __init__(self, module: Any, if_missing: str, general_cure: str) -> None:
        self.module = module
        self._if_missing = if_missing
        self._general_cure = general_cure

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = getattr(self.module, name)

        def checked(*arguments: object) -> Any:
            try:
                results = function(*arguments)
            except RuntimeError as error:
                # The bindings load the shared library at the first call.
                raise DeviceError(self._if_missing) from error
            if status := results[0]:
                kind = _KINDS.get(status.name, DeviceError)
                raise kind(f"`{name}` failed with {status.name}. {_CURES.get(status.name, self._general_cure)}")
            return results[1] if len(results) == 2 else results[1:]

        setattr(self, name, checked)
        return checked


class Driver(Library):
    """The driver API, initialised."""

    def __init__(self, module: Any) -> None:
        super().__init__(module, f"No usable NVIDIA driver was found. {UPDATE_DRIVER}", _GENERAL_CURE)
        self.cuInit(0)
        self._process = os.getpid()

    def check_process(self) -> None:
        if os.getpid() != self._process:
            raise DeviceError(f"This process was forked from one that had started CUDA. {_SPAWN}")


class Context:
    """A GPU's primary context, which other libraries share. `with` gives the driver to one thread at a time.

    The thread's own context is put back afterwards, since it is how those libraries know their current device.
    """

    def __init__(self, driver: Driver, gpu: object) -> None:
        self.driver = driver
        self._handle = driver.cuDevicePrimaryCtxRetain(gpu)
        self._lock = threading.RLock()

    def __enter__(self) -> Driver:
        # Before the lock, which a forked child may have inherited in the held state.
        self.driver.check_process()
        self._lock.acquire()
        try:
            self.driver.cuCtxPushCurrent(self._handle)
        except BaseException:
            self._lock.release()
            raise
        return self.driver

    def __exit__(self, *_: object) -> None:
        try:
            self.driver.cuCtxPopCurrent()
        finally:
            self._lock.release()

    def synchronize(self, stream: int = STREAM) -> None:
        with self as driver:
            driver.cuStreamSynchronize(stream)


class Nvrtc(Library):
    def __init__(self, module: Any) -> None:
        super().__init__(module, f"NVRTC was not found. {_INSTALL}", "Use another device, and report the fault.")


@functools.cache
def installed_driver() -> Driver:
    return Driver(_bindings("driver"))


@functools.cache
def installed_nvrtc() -> Nvrtc:
    return Nvrtc(_bindings("nvrtc"))


def _bindings(name: str) -> Any:
    try:
        return importlib.import_module(f"cuda.bindings.{name}")
    except ImportError as error:
        raise DeviceError(f"CUDA needs the package cuda-bindings. {_INSTALL}") from error
