"""Launches WGSL kernels on the best adapter."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from headrace.backends.device import Argument, Array, check_allocation
from headrace.backends.webgpu.adapter import (
    DRIVER_CURE,
    best_adapter,
    describe,
    driver,
    has_hardware_adapter,
    is_software,
)
from headrace.backends.webgpu.memory import Heap
from headrace.backends.webgpu.nesting import check_nesting
from headrace.backends.webgpu.pipeline import U64_FEATURE, Pipeline
from headrace.backends.webgpu.probe import cuts_loops_short
from headrace.errors import DeviceError
from headrace.ir.validation import ValidatedProgram

__all__ = ["WebGpuDevice", "has_hardware_adapter"]


class WebGpuDevice:
    name = "webgpu"
    is_gpu = True

    def __init__(
        self,
        *,
        storage_buffers: int | None = None,
        binding_bytes: int | None = None,
        groups_per_axis: int | None = None,
        u64: bool = True,
    ) -> None:
        """Takes all that the adapter offers. The options ask for less, which wgpu then enforces."""
        adapter = best_adapter()
        self.description = describe(adapter)
        self.is_software = is_software(adapter)
        lowered = {
            "max-storage-buffers-per-shader-stage": storage_buffers,
            "max-storage-buffer-binding-size": binding_bytes,
            "max-compute-workgroups-per-dimension": groups_per_axis,
        }
        with driver(f"open {self.description}"):
            self._gpu = adapter.request_device_sync(
                required_features=[U64_FEATURE] if u64 and U64_FEATURE in adapter.features else [],
                required_limits=adapter.limits | {name: limit for name, limit in lowered.items() if limit},
            )
        self._heap = Heap(self._gpu)
        self.max_array_bytes = self._heap.most_bytes
        self._pipelines: dict[str, Pipeline] = {}
        # Always taken inside `driver`, which refuses a forked child before it could wait here for ever.
        self._lock = threading.Lock()
        if cuts_loops_short(self):
            raise DeviceError(
                f"The WebGPU adapter ({self.description}) silently cuts long loops short, "
                f"which would give wrong results. {DRIVER_CURE}"
            )

    def owns(self, array: Array) -> bool:
        return array.device is self

    def array(self, values: ArrayLike, *, copy: bool = True) -> Array:
        values = np.asarray(values)
        flat = self.empty(values.size, values.dtype)
        with driver(f"upload {values.nbytes:,} bytes"), self._lock:
            self._heap.write(flat.storage, values)
        return Array(self, values.shape, flat.dtype, flat.storage)

    def empty(self, count: int, dtype: DTypeLike = np.uint32) -> Array:
        checked = check_allocation(self, count, dtype)
        size = int(count) * checked.itemsize
        with driver(f"allocate {size:,} bytes"), self._lock:
            return Array(self, (int(count),), checked, self._heap.allocate(size))

    def zeros(self, count: int, dtype: DTypeLike = np.uint32) -> Array:
        array = self.empty(count, dtype)
        with driver(f"clear {array.nbytes:,} bytes"), self._lock:
            self._heap.clear(array.storage)
        return array

    def read(self, array: Array, out: NDArray[Any]) -> None:
        if out.size:
            with driver(f"read {out.nbytes:,} bytes"), self._lock:
                self._heap.read(array.storage, out)

    def launch(self, program: ValidatedProgram, arguments: Sequence[Argument], threads: int) -> None:
        with driver(f"run `{program.entry.name}`"), self._lock:
            if program.digest not in self._pipelines:
                if self.is_software:
                    check_nesting(program)
                self._pipelines[program.digest] = Pipeline(self._gpu, self._heap, program)
            self._pipelines[program.digest].launch(arguments, threads)

    def __repr__(self) -> str:
        return f"device({self.name!r})"
