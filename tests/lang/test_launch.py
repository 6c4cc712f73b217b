"""Arguments, resident arrays, and the choice of device."""

import ctypes

import numpy as np
import pytest

import headrace as hr
from headrace.lang.kernels import launch
from tests.cuda.emulator import install
from tests.lang.support import run, words


@hr.kernel
def shift(values: hr.In[hr.u32], amount: hr.u32, out: hr.Out[hr.u32]) -> None:
    out[hr.global_id()] = values[hr.global_id()] + amount


@hr.struct
class Targets:
    first: hr.Out[hr.u32]
    second: hr.Out[hr.u32]


@hr.kernel
def mark(targets: Targets) -> None:
    targets.first[0] = 1
    targets.second[0] = 2


def test_uniforms_arrive_bit_for_bit(device):
    @hr.kernel
    def echo(flag: bool, small: hr.u32, signed: hr.i32, real: hr.f32, out: hr.Out[hr.u32]) -> None:
        out[0], out[1], out[2], out[3] = hr.u32(flag), small, hr.u32(signed), hr.bitcast(hr.u32, real)

    assert run(echo, device, True, 2**32 - 1, -(2**31), -2, size=4) == [1, 2**32 - 1, 2**31, 0xC0000000]
    assert run(echo, device, np.False_, np.int64(3), np.int8(-1), np.float32(1), size=4) == [0, 3, 2**32 - 1, 127 << 23]


def test_floats_at_the_edge_of_their_type_are_taken_or_refused():
    @hr.kernel
    def echo(real: hr.f32, out: hr.Out[hr.u32]) -> None:
        out[0] = hr.bitcast(hr.u32, real)

    for value in [-0.0, 0.1, 1e-45, 3.4028235e38, -np.inf]:
        assert run(echo, "reference", value) == [np.float32(value).view(np.uint32)]
    with pytest.raises(hr.InputError, match="cannot hold"):
        run(echo, "reference", -1e39)


def test_arguments_may_be_named(device):
    out = words([0])
    shift.launch(words([1]), out=out, amount=2, threads=np.int64(1), device=device)
    assert out[0] == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"values": [1]}, "`values` of `shift` is a buffer, not a list"),
        ({"values": np.zeros(1, np.int32)}, "holds uint32, not int32"),
        ({"values": np.zeros(1, ">u4")}, "holds uint32, not >u4"),
        ({"out": np.frombuffer(bytes(4), np.uint32)}, "read-only"),
        *[({"amount": value}, "`amount` of `shift` is a u32") for value in [-1, 2**32, 1.0, True, "1", words([1])]],
        *[({"threads": value}, "`threads`") for value in [-1, 1.0, None, True]],
        ({"extra": 1}, r"takes \(values, amount, out\).*`extra`"),
        ({"device": 3}, "not a device"),
    ],
)
def test_bad_argument_is_named(device, changes, message):
    arguments = {"values": words([1]), "amount": 1, "out": words([0]), "threads": 1, "device": device}
    with pytest.raises(hr.InputError, match=message):
        shift.launch(**arguments | changes)


def test_each_argument_is_given_once(device):
    for arguments, keywords in [((1, 2), {}), ((1, 2, 3, 4), {}), ((1, 2), {"amount": 2})]:
        with pytest.raises(hr.InputError, match="Give each of them once"):
            shift.launch(*arguments, **keywords, threads=1, device=device)
    with pytest.raises(hr.InputError, match="Pass the struct"):
        mark.launch(words([0]), threads=1, device=device)


def test_too_many_threads_is_a_limit(device):
    with pytest.raises(hr.LimitError):
        run(shift, device, words([1]), 1, threads=2**31 + 1)


def test_no_threads_do_nothing(device):
    assert run(shift, device, words([1]), 1, threads=0) == [0]


LAYOUTS = {
    "strided": lambda: np.zeros(12, np.uint32)[::2],
    "reversed": lambda: np.zeros(6, np.uint32)[::-1],
    "matrix": lambda: np.zeros((2, 3), np.uint32),
    "transposed": lambda: np.zeros((3, 2), np.uint32).T,
    "unaligned": lambda: np.zeros(25, np.uint8)[1:].view(np.uint32),
    "foreign": lambda: np.ctypeslib.as_array((ctypes.c_uint32 * 6)()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_kernel_sees_any_array_flat_in_c_order(device, layout):
    values, out = LAYOUTS[layout](), LAYOUTS[layout]()
    values.flat, out.flat = range(6), 77
    values.flags.writeable = False
    shift.launch(values, 10, out, threads=5, device=device)
    assert out.flatten().tolist() == [10, 11, 12, 13, 14, 77]


def test_out_may_not_overlap_another_argument(device):
    whole, resident, raw = np.zeros(8, np.uint32), device.zeros(8), bytearray(8)
    pairs = [(whole, whole), (whole[:5], whole[4:]), (whole[::-1], whole[7:]), (resident, resident)]
    pairs += [(np.frombuffer(raw, np.uint32), np.frombuffer(raw, np.uint32)), (np.asarray(whole.data), whole)]
    for first, second in pairs:
        with pytest.raises(hr.InputError, match="`values` and `out` of `shift` share memory"):
            shift.launch(first, 1, second, threads=1, device=device)
        with pytest.raises(hr.InputError, match="share memory"):
            mark.launch(Targets(first, second), threads=1, device=device)


def test_disjoint_views_of_one_array_are_accepted(device):
    whole = words([1, 2, 3, 4])
    shift.launch(whole[:2], 10, whole[2:], threads=2, device=device)
    shift.launch(whole[::2], 100, whole[1::2], threads=2, device=device)
    shift.launch(whole[:0], 1, whole[:0], threads=2, device=device)
    assert whole.tolist() == [1, 101, 11, 111]


def test_elementwise_launch_allows_only_an_identical_out(device):
    values = words(range(100))
    launch(shift, (values, 1, values), {}, 100, device, in_place=True)
    assert values.tolist() == list(range(1, 101))
    for kernel, arguments in [(shift, (values[1:], 1, values[:-1])), (mark, (Targets(values, values),))]:
        with pytest.raises(hr.InputError, match="share memory"):
            launch(kernel, arguments, {}, 1, device, in_place=True)


def test_resident_arrays_imply_their_device_and_are_copies(device):
    values = words([[1, 2], [3, 4]])
    resident, out = device.array(values), device.zeros(5)
    values[:] = 0
    shift.launch(resident, 1, out, threads=4)
    out.numpy()[:] = 0
    assert out.numpy().tolist() == [2, 3, 4, 5, 0]
    assert (resident.shape, resident.dtype, resident.size, resident.nbytes) == ((2, 2), np.uint32, 4, 16)
    assert resident.numpy().tolist() == [[1, 2], [3, 4]]


def test_mixing_devices_is_refused(device):
    other = hr.device("cpu" if device.name == "reference" else "reference")
    with pytest.raises(hr.InputError, match="resident on"):
        shift.launch(device.zeros(1), 1, other.zeros(1), threads=1)
    with pytest.raises(hr.InputError, match="resident on"):
        shift.launch(device.zeros(1), 1, words([0]), threads=1, device=other)


def test_device_refuses_arrays_that_no_kernel_could_use(device):
    for allocate in [
        lambda: device.array(np.zeros(1, np.float16)),
        lambda: device.zeros(-1),
        lambda: device.empty(1, np.int16),
    ]:
        with pytest.raises(hr.InputError):
            allocate()
    with pytest.raises(hr.LimitError):
        device.empty(2**31 + 1, np.uint8)


class Recorder:
    def __init__(self, inner):
        self.inner, self.uses = inner, []

    def __getattr__(self, name):
        self.uses.append(name)
        return getattr(self.inner, name)

    def launch(self, *arguments):
        self.uses.append("launch")
        self.inner.launch(*arguments)


def test_callers_own_device_does_the_work(device):
    recorder = Recorder(device)
    assert hr.device(recorder) is recorder
    assert run(shift, recorder, words([1]), 2) == [3]
    assert recorder.uses.count("launch") == 1


def test_resident_launch_allocates_and_copies_nothing(device):
    recorder, values, out = Recorder(device), device.zeros(4), device.zeros(4)
    shift.launch(values, 1, out, threads=4, device=recorder)
    assert not {"array", "empty", "zeros", "read"}.intersection(recorder.uses)
    assert out.numpy().tolist() == [1] * 4


def test_named_device_is_shared_and_follows_the_protocol(device, request, monkeypatch):
    if request.node.callspec.id == "emulated-cuda":
        install(monkeypatch, device)
    assert hr.device(device.name) is device
    assert isinstance(device, hr.Device)


def test_environment_sets_the_default_device(monkeypatch):
    assert hr.device() is hr.device("auto")
    monkeypatch.setenv("HEADRACE_DEVICE", "reference")
    assert hr.device().name == "reference"
    monkeypatch.setenv("HEADRACE_DEVICE", "abacus")
    with pytest.raises(hr.DeviceError, match=r"'abacus'.*cpu"):
        hr.device()
