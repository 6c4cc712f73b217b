"""The real NVRTC, which needs no GPU."""

import pytest

import headrace as hr
from headrace.backends.cuda import source
from headrace.backends.cuda.compiler import MAX_PARAMETER_BYTES, Compiler
from headrace.backends.cuda.libraries import Nvrtc
from tests.cuda.emulator import bindings
from tests.cuda.kernels import shift
from tests.lang.support import define, kernel_source
from tests.package_kernels import inlinable_kernels

KERNELS = inlinable_kernels()
FUTURE = 990


def image(kernel, architecture):
    return Compiler(Nvrtc(bindings("nvrtc")), architecture).image(kernel._validated)


@pytest.mark.parametrize("name", KERNELS)
def test_package_kernel_compiles(name):
    """For sm_80, since the emulator has NVRTC compile all that it runs for sm_90."""
    cubin = image(KERNELS[name], 80)
    assert cubin.startswith(b"\x7fELF")
    assert source.ENTRY.encode() in cubin


def test_gpu_newer_than_nvrtc_gets_terminated_ptx():
    ptx = image(shift, FUTURE)
    assert f".entry {source.ENTRY}".encode() in ptx
    assert ptx.endswith(b"\0")


def test_gpu_older_than_nvrtc_is_refused():
    with pytest.raises(hr.DeviceError, match=r"compute capability 6\.1.*webgpu"):
        image(shift, 61)


def test_multiply_and_add_round_separately():
    ptx = image(define(kernel_source("out[0] = out[1] * out[2] + out[3]", "out: hr.Out[hr.f32]")), FUTURE)
    assert b"mul.rn.f32" in ptx
    assert b"fma." not in ptx


def test_parameters_are_not_copied_to_local_memory():
    assert b".local" not in image(KERNELS["headrace.graphs.solver._sweep"], FUTURE)


def test_each_architecture_is_compiled_once(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path))
    first = [image(shift, architecture) for architecture in (80, 90)]
    monkeypatch.delattr(source, "render")
    assert [image(shift, architecture) for architecture in (80, 90)] == first
    assert first[0] != first[1]


def test_failed_compile_shows_the_log(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(source, "render", lambda program: "nonsense value;")
    with pytest.raises(hr.DeviceError, match=r"(?s)`shift`.*NVRTC_ERROR_COMPILATION.*nonsense"):
        image(shift, 90)


def test_parameters_may_fill_the_limit_but_not_pass_it():
    def with_uniforms(count):
        # Unused buffers fill most of the room, since thousands of uniforms take NVRTC many seconds.
        buffers = [f"buffer{number}: hr.In[hr.u32]" for number in range(2000)]
        uniforms = [f"uniform{number}: hr.u32" for number in range(count)]
        return define(kernel_source("pass", ", ".join(buffers + uniforms)))

    most = (MAX_PARAMETER_BYTES - 8 - 2000 * 16) // 8
    assert image(with_uniforms(most), 80)
    with pytest.raises(hr.LimitError, match="in a buffer"):
        image(with_uniforms(most + 1), 80)
