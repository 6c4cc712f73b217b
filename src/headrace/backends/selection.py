"""From a device's name to the device."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable

from headrace.backends.device import Array, Device
from headrace.backends.forking import fork_safe_lock
from headrace.errors import DeviceError, InputError

DeviceLike = Device | str | None

# Opening a GPU and loading kernels onto it takes about a second, and the GPU then still has the work to do.
_SECONDS_WORTH_A_GPU = 2.0

_opening = fork_safe_lock()


def device(which: DeviceLike = None) -> Device:
    """The device of that name, or the one given. The default is `HEADRACE_DEVICE`, else `auto`.

    With no work to judge by, `auto` is `cpu`. Pass the name itself as `device=` to let each call decide.
    """
    return device_for(which)


def device_for(which: DeviceLike, arguments: Iterable[object] = (), *, core_seconds: float = 0.0) -> Device:
    """The device that a call runs on. Resident arguments imply theirs.

    `core_seconds` estimates what one CPU core needs for the part of the work that a GPU would take over.
    """
    resident = [argument for argument in arguments if isinstance(argument, Array)]
    chosen = resident[0].device if resident and which in (None, "auto") else _choose(which, core_seconds)
    for array in resident:
        if array.device is not chosen and not chosen.owns(array):
            raise InputError(
                f"An argument is resident on {array.device.name}, but the call runs on {chosen.name}. "
                "Move it with `device.array(argument.numpy())`."
            )
    return chosen


def _choose(which: DeviceLike, core_seconds: float) -> Device:
    if which is None:
        which = os.environ.get("HEADRACE_DEVICE") or "auto"
    if not isinstance(which, str):
        if not hasattr(which, "launch"):
            raise InputError(f"{which!r} is not a device. Give a name such as 'cpu', or an `hr.Device`.")
        return which
    with _opening:
        if which != "auto":
            return _open("cuda" if which == "cuda:0" else which)
        repays = core_seconds and core_seconds / (os.cpu_count() or 1) >= _SECONDS_WORTH_A_GPU
        return (_hardware_gpu(os.getpid()) if repays else None) or _open("cpu")


@functools.cache
def _hardware_gpu(process: int) -> Device | None:
    """Asked once per process, since a forked child cannot use its parent's GPU."""
    from headrace.backends.webgpu.adapter import has_hardware_adapter

    for name in ("cuda", "webgpu"):
        with contextlib.suppress(DeviceError):
            if name == "cuda" or has_hardware_adapter():
                gpu = _open(name)
                gpu.zeros(1)
                return gpu
    return None


@functools.cache
def _open(name: str) -> Device:
    if name == "cpu":
        from headrace.backends.cpu.device import CpuDevice

        return CpuDevice()
    if name == "reference":
        from headrace.backends.reference.device import ReferenceDevice

        return ReferenceDevice()
    if name == "webgpu":
        from headrace.backends.webgpu.device import WebGpuDevice

        return WebGpuDevice()
    if cuda := re.fullmatch(r"cuda(?::([0-9]{1,4}))?", name):
        from headrace.backends.cuda.device import CudaDevice

        return CudaDevice(int(cuda[1] or 0))
    raise DeviceError(f"There is no device named {name!r}. Use auto, cpu, cuda, cuda:N, webgpu or reference.")
