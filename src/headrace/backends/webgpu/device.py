"""Launches WGSL kernels on the best adapter."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.backends.base import BaseDevice
from headrace.backends.device import Argument, Array
from headrace.backends.pool import Block, Pool
from headrace.backends.webgpu.adapter import DRIVER_CURE, best_adapter, driver, is_software
from headrace.backends.webgpu.completion import COUNTER_BYTES, Completion
from headrace.backends.webgpu.faults import check_nesting, cuts_loops_short
from headrace.backends.webgpu.layout import padded
from headrace.backends.webgpu.pipeline import FEATURES, Pipeline
from headrace.errors import DeviceError
from headrace.ir.validation import ValidatedProgram

_SMALLEST_BYTES = 16
_LARGEST_POOLED_BYTES = 1 << 20
_FREE_BUFFERS_PER_SIZE = 32


class WebGpuDevice(BaseDevice[Pipeline]):
    name = "webgpu"

    def __init__(
        self,
        *,
        storage_buffers: int | None = None,
        binding_bytes: int | None = None,
        groups_per_axis: int | None = None,
        u64: bool = True,
    ) -> None:
        """Takes all that the adapter offers. The options ask for less, which wgpu then enforces."""
        super().__init__()
        adapter = best_adapter()
        self.description = ", ".join(filter(None, map(adapter.info.get, ("device", "description", "backend_type"))))
        self.is_software = is_software(adapter)
        lowered = {
            "max-storage-buffers-per-shader-stage": storage_buffers,
            "max-storage-buffer-binding-size": binding_bytes,
            "max-compute-workgroups-per-dimension": groups_per_axis,
        }
        with driver(f"open {self.description}"):
            self._gpu = adapter.request_device_sync(
                required_features=sorted(set(FEATURES.values()) & adapter.features) if u64 else [],
                required_limits=adapter.limits | {name: limit for name, limit in lowered.items() if limit},
            )
            self._completion = Completion(self._gpu)
        limits = self._gpu.limits
        self.max_array_bytes = (
            min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"] - COUNTER_BYTES) // 4 * 4
        )
        self._pool = Pool(self._create_buffer, most_per_size=_FREE_BUFFERS_PER_SIZE)
        self._lock = threading.Lock()
        if cuts_loops_short(self):
            raise DeviceError(
                f"The WebGPU adapter ({self.description}) silently cuts long loops short, "
                f"which would give wrong results. {DRIVER_CURE}"
            )

    @contextlib.contextmanager
    def _locked(self, action: str) -> Iterator[None]:
        # `driver` comes first: it refuses a forked child, which could otherwise wait for the lock for ever.
        with driver(action), self._lock:
            yield

    def _create_buffer(self, size: int) -> Any:
        return self._gpu.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")

    def _block(self, size: int) -> Block:
        """At least that many bytes, of any content, and never none: an empty buffer cannot be bound."""
        rounded = 1 << (max(size, _SMALLEST_BYTES) - 1).bit_length()
        is_pooled = rounded <= min(_LARGEST_POOLED_BYTES, self.max_array_bytes)
        return self._pool.take(rounded) if is_pooled else Block(self._create_buffer(padded(size)))

    def allocate(self, count: int, dtype: np.dtype[Any], *, zeroed: bool) -> Array:
        with self._locked(f"allocate {count * dtype.itemsize:,} bytes"):
            block = self._block(count * dtype.itemsize)
            if zeroed:
                encoder = self._gpu.create_command_encoder()
                encoder.clear_buffer(block.buffer)
                self._gpu.queue.submit([encoder.finish()])
        return Array(self, (count,), dtype, block)

    def write(self, array: Array, values: NDArray[Any]) -> None:
        with self._locked(f"upload {values.nbytes:,} bytes"):
            data, buffer, queue = values.ravel().view(np.uint8), array.storage.buffer, self._gpu.queue
            aligned = data.size // 4 * 4
            if aligned:
                queue.write_buffer(buffer, 0, data[:aligned])
            if aligned < data.size:
                queue.write_buffer(buffer, aligned, data[aligned:].tobytes().ljust(4, b"\0"))
            if data.size > _LARGEST_POOLED_BYTES:
                # wgpu holds a second copy until the next submission.
                queue.submit([])

    def read(self, array: Array, out: NDArray[Any]) -> None:
        if not out.size:
            return
        with self._locked(f"read {out.nbytes:,} bytes"):
            size = padded(out.nbytes)
            staging = self._gpu.create_buffer(size=size + COUNTER_BYTES, usage="COPY_DST|MAP_READ")
            encoder = self._gpu.create_command_encoder()
            encoder.copy_buffer_to_buffer(array.storage.buffer, 0, staging, 0, size)
            encoder.copy_buffer_to_buffer(self._completion.counter, 0, staging, size, COUNTER_BYTES)
            self._gpu.queue.submit([encoder.finish()])
            staging.map_sync("READ")
            mapped = staging.read_mapped(copy=False)
            self._completion.check(int.from_bytes(mapped[size:], "little"))
            out.reshape(-1)[:] = np.frombuffer(mapped, out.dtype, out.size)
            staging.unmap()

    def compile(self, program: ValidatedProgram) -> Pipeline:
        with self._locked(f"run `{program.entry.name}`"):
            if self.is_software:
                check_nesting(program.without_subgroups())
            return Pipeline(self._gpu, program, self._block, self.max_array_bytes)

    def run(self, code: Pipeline, arguments: Sequence[Argument], threads: int) -> None:
        with self._locked(f"run `{code.program.entry.name}`"):
            code.launch(arguments, threads, self._completion)
