"""An NVIDIA GPU as a `Device`."""

import array
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace.backends import selection
from headrace.backends.base import BaseDevice
from headrace.backends.cuda.compiler import Compiler
from headrace.backends.cuda.interchange import Borrowed, CudaArray
from headrace.backends.cuda.libraries import (
    STREAM,
    UPDATE_DRIVER,
    Context,
    Driver,
    Nvrtc,
    installed_driver,
    installed_nvrtc,
)
from headrace.backends.cuda.memory import Memory
from headrace.backends.cuda.source import ENTRY
from headrace.backends.device import Argument, Array, Span, check_allocation
from headrace.backends.dlpack import Producer, is_on_cuda
from headrace.errors import DeviceError, InputError
from headrace.ir.validation import ValidatedProgram

# The analyses make their arrays as large as a device allows, and hold several at once.
_LARGEST_ARRAYS_THAT_FIT = 4


def name_of(ordinal: int) -> str:
    return f"cuda:{ordinal}" if ordinal else "cuda"


def adopt(foreign: object) -> Array:
    """Another library's CUDA array as an `Array` that shares its memory, on its GPU."""
    span = Borrowed(foreign)
    return cast(CudaDevice, selection.device(name_of(span.ordinal(installed_driver()) or 0))).wrap(span)


class CudaDevice(BaseDevice[tuple[object, int]]):
    """Calls return once their work is queued, unless they give values back. Any thread may make them."""

    def __init__(self, ordinal: int = 0, *, driver: Driver | None = None, nvrtc: Nvrtc | None = None) -> None:
        super().__init__()
        self.name, self.ordinal = name_of(ordinal), ordinal
        self._driver = driver = driver or installed_driver()
        driver.check_process()
        if not 0 <= ordinal < (count := driver.cuDeviceGetCount()):
            raise DeviceError(
                f"There is no {self.name}: the driver sees {count} GPU(s). "
                "Count from cuda:0, and check CUDA_VISIBLE_DEVICES."
            )
        gpu, attributes = driver.cuDeviceGet(ordinal), driver.module.CUdevice_attribute
        major = driver.cuDeviceGetAttribute(attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu)
        minor = driver.cuDeviceGetAttribute(attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu)
        self._compiler = Compiler(nvrtc or installed_nvrtc(), 10 * major + minor)
        if (release := driver.cuDriverGetVersion() // 1000) < self._compiler.version[0]:
            raise DeviceError(f"The driver is for CUDA {release}, which cannot load what NVRTC makes. {UPDATE_DRIVER}")
        model, memory = driver.cuDeviceGetName(256, gpu).partition(b"\0")[0].decode(), driver.cuDeviceTotalMem(gpu)
        self.description = f"{model}, sm_{major}{minor}, {memory / 2**30:.0f} GiB"
        self.max_array_bytes = memory // _LARGEST_ARRAYS_THAT_FIT
        self._context = Context(driver, gpu)
        self._memory = Memory(self._context)

    def owns(self, array: Array) -> bool:
        other = array.device
        return isinstance(other, CudaDevice) and other._driver is self._driver and other.ordinal == self.ordinal

    def array(self, values: ArrayLike | Producer, *, copy: bool = True) -> Array:
        """Also takes another library's CUDA array, whose memory is shared if `copy` is false."""
        if not is_on_cuda(values):
            return super().array(values)
        shared = values if isinstance(values, Array) and self.owns(values) else self.wrap(Borrowed(values))
        if not copy:
            return shared
        array = self.empty(shared.size, shared.dtype).view(shared.shape)
        self.copy(shared, array)
        return array

    def allocate(self, count: int, dtype: np.dtype[Any], *, zeroed: bool) -> Array:
        span = self._memory.allocate(count * dtype.itemsize)
        if zeroed and count:
            with self._context as driver:
                driver.cuMemsetD8Async(span.address, 0, span.nbytes, STREAM)
        return CudaArray(self, (count,), dtype, span)

    def write(self, array: Array, values: NDArray[Any]) -> None:
        self._memory.upload(np.ascontiguousarray(values), array.storage.address)

    def read(self, array: Array, out: NDArray[Any]) -> None:
        # These are raw addresses, so a mismatch would overwrite the process's memory.
        if out.dtype != array.dtype or out.size > array.size or not (out.flags.c_contiguous and out.flags.writeable):
            raise InputError(f"`out` cannot be filled from {array}. Give a writable, contiguous array that it covers.")
        self.make_ready(array, STREAM)
        self._memory.download(array.storage.address, out)

    def copy(self, source: Array, target: Array) -> None:
        """From one resident array to another of as many bytes."""
        if not (self.owns(source) and self.owns(target)) or source.nbytes != target.nbytes:
            raise InputError(f"{source} cannot be copied to {target}. Give arrays of one size on {self.name}.")
        if not target.storage.writeable or source.storage.overlaps(target.storage):
            raise InputError("The target of a copy is read-only or overlaps the source. Give another array.")
        if source.size:
            spans = target.storage, source.storage
            addresses = (span.address for span in spans)
            self._queue(spans, self._driver.cuMemcpyDtoDAsync, *addresses, source.nbytes, STREAM)

    def compile(self, program: ValidatedProgram) -> tuple[object, int]:
        """The loaded function, and its block size."""
        image = self._compiler.image(program)
        with self._context as driver:
            return driver.cuModuleGetFunction(driver.cuModuleLoadData(image), ENTRY.encode()), program.workgroup_size

    def run(self, code: tuple[object, int], arguments: Sequence[Argument], threads: int) -> None:
        function, size = code
        # The driver takes a list of pointers to parameters. Here that is the first word, which points to the others.
        words, spans = [0, threads], []
        for argument in arguments:
            if isinstance(argument, Array):
                spans.append(span := argument.storage)
                words += span.address, argument.size
            else:
                words.append(argument)
        record = array.array("Q", words)
        parameters = record.buffer_info()[0]
        record[0] = parameters + record.itemsize
        blocks = -(-threads // size)
        self._queue(spans, self._driver.cuLaunchKernel, function, blocks, 1, 1, size, 1, 1, 0, STREAM, parameters, 0)

    def synchronize(self) -> None:
        """Waits for all queued work."""
        self._context.synchronize()

    def timed(self, work: Callable[[], object]) -> float:
        """The seconds, on the GPU's clock, from before the first thing that `work` queues until the last is done."""
        with self._context as driver:
            start, stop = driver.cuEventCreate(0), driver.cuEventCreate(0)
            driver.cuEventRecord(start, STREAM)
        try:
            # Outside the context, since the work may wait for other threads that need it.
            work()
            with self._context:
                driver.cuEventRecord(stop, STREAM)
                driver.cuEventSynchronize(stop)
                return float(driver.cuEventElapsedTime(start, stop)) / 1000
        finally:
            with self._context:
                driver.cuEventDestroy(start)
                driver.cuEventDestroy(stop)

    def release_memory(self) -> None:
        """Gives the memory of freed arrays back to the driver, for other libraries and processes."""
        self._memory.release()

    def make_ready(self, array: Array, stream: int) -> None:
        """Makes it safe for the stream to use the array."""
        if array.storage.is_view:
            self._wait_for_owner(array.storage)
        if stream != STREAM:
            self.synchronize()

    def wrap(self, span: Borrowed) -> Array:
        array = CudaArray(self, span.shape, span.dtype, span)
        check_allocation(self, array.size, array.dtype)
        if (ordinal := span.ordinal(self._driver)) is not None and ordinal != self.ordinal:
            raise InputError(f"The array is on {name_of(ordinal)}, not {self.name}. Use that device, or move it.")
        self._wait_for_owner(span)
        return array

    def _wait_for_owner(self, span: Borrowed) -> int | None:
        if (stream := span.stream()) is not None and stream != STREAM:
            self._context.synchronize(stream)
        return stream

    def _queue(self, spans: Sequence[Span], call: Callable[..., object], *arguments: object) -> None:
        """Synchronizes with the owners of borrowed spans: waits for their work first, and for ours afterwards."""
        is_ordered = True
        for span in spans:
            if isinstance(span, Borrowed):
                is_ordered &= self._wait_for_owner(span) == STREAM
        with self._context:
            call(*arguments)
            if not is_ordered:
                self.synchronize()
