"""Times what devices do.

While a meter is on, timed twins on each device hide the methods of its class. So an idle meter costs no call anything.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

from numpy.typing import NDArray

from headrace.backends.device import Argument, Array
from headrace.backends.forking import after_fork
from headrace.errors import InputError
from headrace.ir.validation import ValidatedProgram

if TYPE_CHECKING:
    from headrace.backends.base import BaseDevice


class Activity(StrEnum):
    KERNEL = "kernel"
    COMPILE = "compile"
    UPLOAD = "upload"
    DOWNLOAD = "download"


class Event(NamedTuple):
    device: str
    activity: Activity
    kernel: str
    """Empty for a transfer."""
    nbytes: int
    """Those transferred, or those of a kernel's buffers."""
    invocations: int
    thread: int
    start: float
    """By `time.perf_counter`."""
    seconds: float


Listener = Callable[[Event], None]


class _Meter:
    """On one device, from its making until `remove`."""

    def __init__(self, device: "BaseDevice[Any]", listen: Listener) -> None:
        self._device, self._listen = device, listen
        self._turn, self._thread = threading.RLock(), threading.local()
        self._twins = {
            "launch": partial(self._launch, device.launch),
            "compile": partial(self._compile, device.compile),
            "write": partial(self._transfer, Activity.UPLOAD, device.write),
            "read": partial(self._transfer, Activity.DOWNLOAD, device.read),
        }
        self._hidden = {name: own for name, own in vars(device).items() if name in self._twins}
        vars(device).update(self._twins)

    def remove(self) -> None:
        for name in self._twins:
            delattr(self._device, name)
        vars(self._device).update(self._hidden)

    def _launch(
        self, launch: Callable[..., None], program: ValidatedProgram, arguments: Sequence[Argument], threads: int
    ) -> None:
        # Compiling comes first, or it would count as the kernel's time.
        self._device.code_of(program)
        nbytes = sum(each.nbytes for each in arguments if isinstance(each, Array))
        work = partial(launch, program, arguments, threads)
        self._measure(work, Activity.KERNEL, program.signature.name, nbytes, threads)

    def _compile(self, compile_program: Callable[[ValidatedProgram], object], program: ValidatedProgram) -> object:
        start = time.perf_counter()
        code = compile_program(program)
        self._tell(Activity.COMPILE, program.signature.name, 0, 0, start, time.perf_counter() - start)
        return code

    def _transfer(self, activity: Activity, transfer: Callable[..., None], array: Array, values: NDArray[Any]) -> None:
        # A device may wait for its work by reading, which is then part of what is being measured.
        if values is array.storage or getattr(self._thread, "is_measuring", False):
            transfer(array, values)
        else:
            self._measure(partial(transfer, array, values), activity, "", values.nbytes, 0)

    def _measure(self, work: Callable[[], None], activity: Activity, kernel: str, nbytes: int, threads: int) -> None:
        # A GPU has one queue, so another thread's work would be timed along with this.
        with self._turn if self._device.is_gpu else nullcontext():
            self._thread.is_measuring = True
            try:
                start, seconds = time.perf_counter(), self._device.timed(work)
                elapsed = time.perf_counter() - start
            finally:
                self._thread.is_measuring = False
        # The wait for earlier work comes before the part that was timed.
        self._tell(activity, kernel, nbytes, threads, start + max(0, elapsed - seconds), seconds)

    def _tell(self, activity: Activity, kernel: str, nbytes: int, threads: int, start: float, seconds: float) -> None:
        thread = threading.get_native_id()
        self._listen(Event(self._device.name, activity, kernel, nbytes, int(threads), thread, start, seconds))


_devices: "WeakValueDictionary[int, BaseDevice[Any]]" = WeakValueDictionary()
_meters: list[_Meter] = []
_listener: Listener | None = None
_switching = threading.Lock()


def _unlock() -> None:
    """`fork` cannot wait for this lock: a thread that is opening a device holds another such lock, and needs this."""
    global _switching
    _switching = threading.Lock()


after_fork(_unlock)


def register(device: "BaseDevice[Any]") -> None:
    with _switching:
        _devices[id(device)] = device
        if _listener:
            _meters.append(_Meter(device, _listener))


def report(event: Event) -> None:
    """For what a device of another process did."""
    if _listener:
        _listener(event)


@contextmanager
def metering(listen: Listener) -> Iterator[None]:
    """Tells of all that any device does meanwhile, from the thread that asked for it."""
    global _listener
    with _switching:
        if _listener:
            raise InputError("A profile is already being taken, and it covers all threads. Take one at a time.")
        _listener = listen
        _meters.extend(_Meter(device, listen) for device in list(_devices.values()))
    try:
        yield
    finally:
        with _switching:
            _listener = None
            while _meters:
                _meters.pop().remove()
