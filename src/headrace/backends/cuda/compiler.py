"""Compiles programs with NVRTC, through the cache."""

from collections.abc import Callable
from typing import Any

from headrace.backends.cache import cached, generator_digest
from headrace.backends.cuda import source
from headrace.backends.cuda.libraries import Nvrtc
from headrace.errors import DeviceError, LimitError
from headrace.ir.types import Scalar
from headrace.ir.validation import ValidatedProgram

MAX_PARAMETER_BYTES = 32_764


class Compiler:
    """For one architecture: 90 is compute capability 9.0."""

    def __init__(self, nvrtc: Nvrtc, architecture: int) -> None:
        self._nvrtc = nvrtc
        self.version = tuple(nvrtc.nvrtcVersion())
        known = nvrtc.nvrtcGetSupportedArchs()
        if architecture < min(known):
            raise DeviceError(
                f"The GPU has compute capability {architecture / 10}, but NVRTC needs {min(known) / 10} or more. "
                "Use a newer GPU, or the webgpu device."
            )
        self._is_native = architecture in known
        # The driver can finish PTX for a GPU that is newer than NVRTC.
        nearest = max(each for each in known if each <= architecture)
        self.target = f"{'sm' if self._is_native else 'compute'}_{nearest}"

    def image(self, program: ValidatedProgram) -> bytes:
        """What the driver loads: a cubin, or PTX."""
        size = 8 + sum(8 if isinstance(each.type, Scalar) else 16 for each in program.entry.parameters)
        if size > MAX_PARAMETER_BYTES:
            raise LimitError(
                f"The parameters of `{program.entry.name}` take {size:,} bytes, past CUDA's limit of "
                f"{MAX_PARAMETER_BYTES:,}. Pass the uniforms in a buffer."
            )
        key = (program.digest, generator_digest("backends", "backends/cuda", "ir"), str(self.version), self.target)
        return cached(key, lambda: self._compile(program))

    def _compile(self, program: ValidatedProgram) -> bytes:
        nvrtc = self._nvrtc
        # A fused multiply-add rounds once where the other devices round twice.
        options = [f"--gpu-architecture={self.target}".encode(), b"--fmad=false"]
        unit = nvrtc.nvrtcCreateProgram(source.render(program).encode(), b"kernel.cu", 0, [], [])
        try:
            nvrtc.nvrtcCompileProgram(unit, len(options), options)
            if self._is_native:
                return _output(unit, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
            return _output(unit, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
        except DeviceError as error:
            log = _output(unit, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).rstrip(b"\0")
            raise DeviceError(f"`{program.entry.name}`: {error}\n{log.decode(errors='replace')}".rstrip()) from None
        finally:
            nvrtc.nvrtcDestroyProgram(unit)


def _output(unit: object, measure: Callable[..., Any], fetch: Callable[..., Any]) -> bytes:
    output = bytearray(measure(unit))
    fetch(unit, output)
    return bytes(output)
