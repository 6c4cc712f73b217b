"""Opening a device, its context, its clock, and its failures."""

import ctypes.util
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import headrace as hr
from headrace.backends.cuda import libraries
from headrace.backends.cuda.device import CudaDevice
from headrace.backends.cuda.interchange import Borrowed
from tests.cuda.driver import LAUNCH_MILLISECONDS
from tests.cuda.emulator import bindings, device_on, devices_on, stand_in
from tests.cuda.kernels import shift
from tests.lang.support import run, words

without_driver = pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="this machine has a driver")


def use_everything(machine):
    gpu = device_on(machine)
    values = gpu.array(words([1]))
    gpu.timed(lambda: run(shift, gpu, values, 1))
    gpu.copy(gpu.zeros(1), gpu.wrap(Borrowed(values)))
    gpu.release_memory()


def test_device_describes_itself():
    first, second = devices_on(stand_in(gpus=2, memory=80 << 30, capability=(8, 6)))
    assert (first.name, second.name, first.is_gpu) == ("cuda", "cuda:1", True)
    assert (first.description, first.max_array_bytes) == ("Emulated GPU, sm_86, 80 GiB", 20 << 30)
    assert isinstance(first, hr.Device)
    assert not first.owns(second.zeros(1))


def test_any_thread_may_use_the_device(gpu):
    def work(number):
        return run(shift, gpu, words([number] * 100), 1, size=100, threads=100)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(100))) == [[number + 1] * 100 for number in range(100)]


def test_callers_context_is_put_back_even_after_a_failure(gpu, machine):
    machine.contexts().append(1)
    assert run(shift, gpu, words([1]), 1) == [2]
    machine.failures["cuLaunchKernel"] = "CUDA_ERROR_LAUNCH_FAILED"
    with pytest.raises(hr.DeviceError):
        run(shift, gpu, words([1]), 1)
    assert machine.contexts() == [1]


def test_timing_covers_exactly_the_work_given(gpu, machine):
    values, out = gpu.zeros(1), gpu.zeros(1)
    shift.launch(values, 1, out, threads=1)
    seconds = gpu.timed(lambda: [shift.launch(values, 1, out, threads=1) for _ in range(3)])
    assert seconds == 3 * LAUNCH_MILLISECONDS / 1000
    with pytest.raises(ZeroDivisionError):
        gpu.timed(lambda: 1 / 0)
    assert not machine.events


def test_every_driver_call_is_checked():
    use_everything(healthy := stand_in())
    assert healthy.calls.keys() == {name for name in dir(healthy) if name.startswith("cu")}
    for name in healthy.calls:
        machine = stand_in()
        machine.failures[name] = "CUDA_ERROR_UNKNOWN"
        with pytest.raises(hr.DeviceError, match=f"`{name}` failed with CUDA_ERROR_UNKNOWN.*nvidia-smi"):
            use_everything(machine)


@without_driver
def test_real_bindings_accept_the_arguments_of_every_call(monkeypatch):
    machine, real = stand_in(), bindings("driver")

    def also_real(name, emulated):
        def call(*arguments):
            # They convert the arguments, or raise a `TypeError`, before they look for the driver.
            with pytest.raises(RuntimeError, match=r"(?i)libcuda|driver"):
                getattr(real, name)(*arguments)
            return emulated(*arguments)

        return call

    for name in dir(machine):
        if name.startswith("cu"):
            monkeypatch.setattr(machine, name, also_real(name, getattr(machine, name)))
    use_everything(machine)


@without_driver
def test_no_driver_names_the_cure():
    bindings("driver")
    with pytest.raises(hr.DeviceError, match=r"No usable NVIDIA driver.*Install"):
        CudaDevice()


def test_no_package_names_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(hr.DeviceError, match=r"pip install 'headrace\[cuda\]'"):
        libraries.installed_driver.__wrapped__()


@pytest.mark.parametrize(
    ("settings", "cure"), [({"gpus": 0}, "CUDA_VISIBLE_DEVICES"), ({"version": 12080}, "for CUDA 12.*Install")]
)
def test_unusable_machine_names_the_cure(settings, cure):
    with pytest.raises(hr.DeviceError, match=cure):
        device_on(stand_in(**settings))


def test_missing_ordinal_gives_the_count(gpu):
    with pytest.raises(hr.DeviceError, match="no cuda:2: the driver sees 2"):
        CudaDevice(2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_child_is_told_to_spawn_and_never_calls_the_driver(gpu, machine):
    values, out = gpu.zeros(1), gpu.zeros(1)
    shift.launch(values, 1, out, threads=1)
    uses = [CudaDevice, out.numpy, gpu.synchronize, lambda: gpu.empty(1)]
    uses.append(lambda: shift.launch(values, 1, out, threads=1))
    if not (child := os.fork()):
        status, before = 1, machine.calls.copy()
        try:
            for use in uses:
                with pytest.raises(hr.DeviceError, match=r"forked.*spawn"):
                    use()
            status = int(machine.calls != before)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert out.numpy().tolist() == [1]
