"""A compiled kernel, and the commands that launch it."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from headrace.backends.device import Argument, Array
from headrace.backends.pool import Block
from headrace.backends.webgpu import layout, source
from headrace.backends.webgpu.completion import Completion
from headrace.backends.webgpu.layout import padded
from headrace.errors import DeviceError, LimitError
from headrace.ir.types import Access, Buffer, Scalar
from headrace.ir.validation import ValidatedProgram

FEATURES = {Scalar.U64: "shader-int64", Scalar.I64: "shader-int64", Scalar.F64: "shader-f64"}
"""What an adapter must offer for each type."""


class _Place(NamedTuple):
    """Where the copy of an array lies during a launch."""

    buffer: Any
    offset: int


class Pipeline:
    def __init__(self, gpu: Any, program: ValidatedProgram, allocate: Callable[[int], Block], most_bytes: int) -> None:
        self._gpu, self.program, self._allocate, self._most_bytes = gpu, program, allocate, most_bytes
        entry, limit = program.entry, gpu.limits["max-storage-buffers-per-shader-stage"]
        code = source.render(program, limit)
        for kind in source.wide_types(code):
            if FEATURES[kind] not in gpu.features:
                cure = "f32" if kind.is_float else "pairs of u32"
                raise DeviceError(
                    f"`{entry.name}` uses {kind}, which this WebGPU adapter lacks. Use {cure}, or another device."
                )
        self._bindings = layout.storage_bindings(entry, limit)
        self._outputs = {
            position
            for position, each in enumerate(entry.parameters)
            if isinstance(each.type, Buffer) and each.type.access is Access.OUT
        }
        # A layout that wgpu derives would lack the bindings that the kernel never touches.
        kinds = [
            "uniform",
            *("storage" if each[0] in self._outputs else "read-only-storage" for each in self._bindings),
        ]
        self._layout = gpu.create_bind_group_layout(
            entries=[
                {"binding": number, "visibility": "COMPUTE", "buffer": {"type": kind}}
                for number, kind in enumerate(kinds)
            ]
        )
        self._compiled = gpu.create_compute_pipeline(
            layout=gpu.create_pipeline_layout(bind_group_layouts=[self._layout]),
            compute={"module": gpu.create_shader_module(code=code), "entry_point": source.ENTRY},
        )
        self._uniforms = gpu.create_buffer(size=16 * layout.uniform_vectors(entry), usage="UNIFORM|COPY_DST")

    def launch(self, arguments: Sequence[Argument], threads: int, completion: Completion) -> None:
        grid = self._grid(threads)
        arrays = {position: each for position, each in enumerate(arguments) if isinstance(each, Array)}
        bound, copies = self._bind(arrays)
        pairs = [each.size if isinstance(each, Array) else each for each in arguments]
        for position, place in copies.items():
            pairs[position] |= (place.offset // 4) << 32
        self._gpu.queue.write_buffer(self._uniforms, 0, np.array([threads, *pairs], "<u8"))
        buffers = [self._uniforms, *(block.buffer for block in bound)]
        group = self._gpu.create_bind_group(
            layout=self._layout,
            entries=[{"binding": number, "resource": {"buffer": each}} for number, each in enumerate(buffers)],
        )
        encoder = self._gpu.create_command_encoder()
        for position, place in copies.items():
            array = arrays[position]
            encoder.copy_buffer_to_buffer(array.storage.buffer, 0, *place, padded(array.nbytes))
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(self._compiled)
        compute.set_bind_group(0, group)
        compute.dispatch_workgroups(*grid)
        completion.end(compute)
        for position in copies.keys() & self._outputs:
            array = arrays[position]
            encoder.copy_buffer_to_buffer(*copies[position], array.storage.buffer, 0, padded(array.nbytes))
        self._gpu.queue.submit([encoder.finish()])
        completion.submitted += 1

    def _bind(self, arrays: dict[int, Array]) -> tuple[list[Block], dict[int, _Place]]:
        """The memory of each binding, and a place for each array that cannot be bound where it is."""
        written = {arrays[position].storage for position in self._outputs}
        bound, copies = [], {}
        for binding in self._bindings:
            first = arrays[binding[0]]
            # WebGPU refuses to bind one buffer both for reading and for writing.
            if len(binding) == 1 and (binding[0] in self._outputs or first.storage not in written):
                bound.append(first.storage)
                continue
            *offsets, size = accumulate((padded(arrays[position].nbytes) for position in binding), initial=0)
            self._check_shared(binding, size)
            bound.append(self._allocate(size))
            for position, offset in zip(binding, offsets, strict=True):
                if arrays[position].size:
                    copies[position] = _Place(bound[-1].buffer, offset)
        return bound, copies

    def _check_shared(self, binding: Sequence[int], size: int) -> None:
        if size > self._most_bytes:
            entry = self.program.entry
            names = ", ".join(f"`{entry.parameters[position].name}`" for position in binding)
            raise LimitError(
                f"{names} of `{entry.name}` share one binding on webgpu, and their {size:,} bytes are past "
                f"its limit of {self._most_bytes:,}. Split the work."
            )

    def _grid(self, threads: int) -> tuple[int, int, int]:
        """The fewest layers and rows that hold the workgroups, so that few are left over."""
        size, side = self.program.workgroup_size, self._gpu.limits["max-compute-workgroups-per-dimension"]
        groups = -(-threads // size)
        if groups > side**3:
            raise LimitError(
                f"A launch on webgpu has at most {side**3 * size:,} threads, not {threads:,}. Split the work."
            )
        layers = -(-groups // side**2)
        rows = -(-groups // (side * layers))
        return -(-groups // (rows * layers)), rows, layers
