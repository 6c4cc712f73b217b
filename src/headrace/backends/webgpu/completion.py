"""Notices a dispatch that the driver ended early. On Metal, wgpu reports no error when the watchdog does that.

The commands after such a dispatch in its pass are dropped too, so each pass ends by adding one to a counter.
"""

from typing import Any

from headrace.errors import DeviceError

COUNTER_BYTES = 4
_SOURCE = """
@group(0) @binding(0) var<storage, read_write> finished: atomic<u32>;
@compute @workgroup_size(1) fn main() { atomicAdd(&finished, 1u); }
"""


class Completion:
    def __init__(self, gpu: Any) -> None:
        self.counter = gpu.create_buffer(size=COUNTER_BYTES, usage="STORAGE|COPY_SRC")
        self.submitted = 0
        self._pipeline = gpu.create_compute_pipeline(
            layout="auto", compute={"module": gpu.create_shader_module(code=_SOURCE), "entry_point": "main"}
        )
        self._group = gpu.create_bind_group(
            layout=self._pipeline.get_bind_group_layout(0),
            entries=[{"binding": 0, "resource": {"buffer": self.counter}}],
        )

    def end(self, compute_pass: Any) -> None:
        compute_pass.set_pipeline(self._pipeline)
        compute_pass.set_bind_group(0, self._group)
        compute_pass.dispatch_workgroups(1)
        compute_pass.end()

    def check(self, finished: int) -> None:
        # The counter wraps, and is ahead if Ctrl-C came between a submission and its count.
        if 0 < (self.submitted - finished) % 2**32 < 2**31:
            raise DeviceError(
                "webgpu did not finish a kernel, so its arrays cannot be trusted. The driver's watchdog ends kernels "
                "that run long. Start a new process, and split the work or use the cpu device."
            )
