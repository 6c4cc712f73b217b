"""Each failure is a `DeviceError` that names its cure, and nothing else is printed."""

import os
import subprocess
import sys
import textwrap

import pytest

import headrace as hr
from headrace.backends.webgpu import adapter, source
from headrace.backends.webgpu.device import WebGpuDevice
from tests.lang.support import define, kernel_source, run

OPEN = """
import headrace as hr
try:
    hr.device("webgpu")
except hr.DeviceError as error:
    print(error)
"""


def output_of(script, **variables):
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(script)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_missing_package_names_the_extra():
    assert "`webgpu` extra" in output_of(f"import sys; sys.modules['wgpu'] = None\n{OPEN}")


@pytest.mark.skipif(sys.platform != "linux", reason="hides the drivers from the Vulkan loader")
def test_missing_adapter_names_the_driver(webgpu, tmp_path):
    nothing = str(tmp_path / "none.json")
    message = output_of(OPEN, WGPU_BACKEND_TYPE="Vulkan", VK_ICD_FILENAMES=nothing, VK_DRIVER_FILES=nothing)
    assert message.startswith("There is no WebGPU adapter. Install")


def test_misnamed_adapter_names_the_variable(webgpu, monkeypatch):
    monkeypatch.setenv("WGPUPY_WGPU_ADAPTER_NAME", "no such adapter")
    with pytest.raises(hr.DeviceError, match="unset WGPUPY_WGPU_ADAPTER_NAME"):
        WebGpuDevice()


def test_adapter_that_cuts_loops_short_is_refused(webgpu, monkeypatch):
    render = source.render

    def capped(*arguments):
        return (
            render(*arguments)
            .replace("for (; ", "for (var turn = 0; turn < 65535 && ")
            .replace("+= 1u) {", "+= 1u) { turn++;")
        )

    monkeypatch.setattr(source, "render", capped)
    with pytest.raises(hr.DeviceError, match=r"cuts long loops short.*Mesa 25 or later"):
        WebGpuDevice()


def test_refused_shader_leaves_the_device_usable(webgpu, monkeypatch):
    kernel = define(kernel_source("out[0] = 0xFA11"))
    with monkeypatch.context() as patch:
        patch.setattr(source, "render", lambda *_: "not WGSL")
        with pytest.raises(hr.DeviceError, match=r"failed to run `main`\. Update the driver"):
            run(kernel, webgpu)
    assert run(kernel, webgpu) == [0xFA11]


def test_dispatch_that_the_driver_drops_in_silence_spoils_every_later_read(webgpu, monkeypatch):
    device, kernel = WebGpuDevice(), define(kernel_source("out[0] = 7"))
    out = device.zeros(1)
    with monkeypatch.context() as patch:
        patch.setattr(device._gpu.queue, "submit", lambda _: None)
        kernel.launch(out, threads=1)
    with pytest.raises(hr.DeviceError, match=r"did not finish a kernel.*watchdog"):
        out.numpy()
    with pytest.raises(hr.DeviceError, match="did not finish a kernel"):
        run(kernel, device)


def test_running_out_of_memory_leaves_the_device_usable(webgpu, monkeypatch):
    import wgpu

    # Mesa's software driver does not report a failed allocation, so this stands in for a driver that does.
    def refuse(**_):
        raise wgpu.GPUOutOfMemoryError("Not enough memory left.")

    with monkeypatch.context() as patch:
        patch.setattr(webgpu._gpu, "create_buffer", refuse)
        with pytest.raises(hr.DeviceError, match=r"out of memory to allocate 4,000,000 bytes\. Free"):
            webgpu.empty(1_000_000)
    assert not webgpu.zeros(1_000_000).numpy().any()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_child_is_refused_and_does_not_harm_its_parent(webgpu):
    script = """
        import os
        import headrace as hr
        from headrace.backends.webgpu.device import WebGpuDevice

        values = hr.device("webgpu").zeros(2)
        if os.fork():
            print(os.wait()[1], values.numpy())
        else:
            for use in (values.numpy, WebGpuDevice):
                try:
                    use()
                except hr.DeviceError as error:
                    print("'spawn'" in str(error), flush=True)
            del use, values
            # As multiprocessing does: Mesa's own exit handler joins threads that a child does not have.
            os._exit(0)
    """
    assert output_of(script).splitlines() == ["True", "True", "0 [0 0]"]


def test_software_adapter_is_not_hardware(webgpu, monkeypatch):
    monkeypatch.setattr(adapter, "_LINUX_GPU_FILES", ("null",))
    assert adapter.has_hardware_adapter() is not webgpu.is_software
