"""Loads wgpu, finds the adapter, and turns wgpu's failures into our errors."""

import contextlib
import functools
import importlib
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headrace.backends.forking import after_fork
from headrace.errors import DeviceError

DRIVER_CURE = (
    "Install your GPU's Vulkan driver. Without a GPU, install Mesa 25 or later "
    "and set VK_ICD_FILENAMES to its lvp_icd JSON file."
)
_LINUX_GPU_FILES = ("dri/renderD*", "nvidia[0-9]*", "dxg")


@functools.cache
def _library() -> tuple[Any, int]:
    """wgpu, and the process that loaded its driver."""
    try:
        wgpu = importlib.import_module("wgpu")
        # It warns of every back end that it cannot use, and logging prints what no handler takes.
        logging.getLogger("wgpu").addHandler(logging.NullHandler())
        importlib.import_module("wgpu.backends.wgpu_native")
    except (ImportError, OSError, RuntimeError) as error:
        raise DeviceError(f"wgpu cannot be loaded ({error}). Install Headrace's `webgpu` extra.") from error

    def disown() -> None:
        # Releasing would wait for driver threads that the child lacks, or free what the parent still uses.
        wgpu.GPUObjectBase.__del__ = wgpu.GPUAdapter.__del__ = lambda _: None

    after_fork(disown)
    return wgpu, os.getpid()


@contextlib.contextmanager
def driver(action: str) -> Iterator[Any]:
    """Gives wgpu, and turns its failures into a `DeviceError`."""
    wgpu, process = _library()
    if process != os.getpid():
        raise DeviceError(
            "webgpu was opened before this process forked, and its driver does not survive that. "
            "Start workers with multiprocessing's 'spawn' method, or open the device only after the fork."
        )
    try:
        yield wgpu
    except MemoryError as error:
        raise DeviceError(
            f"webgpu ran out of memory to {action}. Free some arrays, split the work, or use the cpu device."
        ) from error
    except (wgpu.GPUError, wgpu.GPUPipelineError, RuntimeError) as error:
        raise DeviceError(
            f"webgpu failed to {action}. Update the driver, or use the cpu device. It said: {str(error).strip()}"
        ) from error


def best_adapter() -> Any:
    """Discrete before integrated before software, unless wgpu's own environment variables choose."""
    with driver("find an adapter") as wgpu:
        try:
            return wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        except ValueError as error:
            raise DeviceError(f"{error} Correct or unset WGPUPY_WGPU_ADAPTER_NAME.") from error
        except RuntimeError as error:
            raise DeviceError(f"There is no WebGPU adapter. {DRIVER_CURE}") from error


def is_software(adapter: Any) -> bool:
    return bool(adapter.info["adapter_type"] == "CPU")


def has_hardware_adapter() -> bool:
    """Loading wgpu takes half a second, so Linux is first asked whether it has a GPU at all."""
    if sys.platform == "linux" and not any(any(Path("/dev").glob(pattern)) for pattern in _LINUX_GPU_FILES):
        return False
    try:
        return not is_software(best_adapter())
    except DeviceError:
        return False
