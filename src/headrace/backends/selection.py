"""From a device's name to the device."""

import functools
import os
from collections.abc import Iterable

from headrace.backends.device import Array, Device
from headrace.backends.forking import fork_safe_lock
from headrace.errors import DeviceError, InputError

DeviceLike = Device | str | None

_opening = fork_safe_lock()


def device(which: DeviceLike = None) -> Device:
    """The device of that name, or the one given. The default is `HEADRACE_DEVICE`, else `auto`."""
    if which is None:
        which = os.environ.get("HEADRACE_DEVICE") or "auto"
    if isinstance(which, str):
        with _opening:
            return _open("cpu" if which == "auto" else which)
    if not hasattr(which, "launch"):
        raise InputError(f"{which!r} is not a device. Give a name such as 'cpu', or an `hr.Device`.")
    return which


def device_for(which: DeviceLike, arguments: Iterable[object]) -> Device:
    """The device that a call runs on. Resident arguments imply theirs."""
    resident = [argument for argument in arguments if isinstance(argument, Array)]
    chosen = resident[0].device if resident and which in (None, "auto") else device(which)
    for array in resident:
        if not chosen.owns(array):
            raise InputError(
                f"An argument is resident on {array.device.name}, but the call runs on {chosen.name}. "
                "Move it with `device.array(argument.numpy())`."
            )
    return chosen


@functools.cache
def _open(name: str) -> Device:
    if name == "cpu":
        from headrace.backends.cpu.device import CpuDevice

        return CpuDevice()
    if name == "reference":
        from headrace.backends.reference.device import ReferenceDevice

        return ReferenceDevice()
    raise DeviceError(f"There is no device named {name!r}. Use auto, cpu or reference.")
