"""Arrays shared with other libraries through `__cuda_array_interface__`."""

import ctypes
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import headrace as hr
from headrace import ops
from headrace.analysis import merge_call_edges
from headrace.lang.arguments import adopt
from headrace.lang.kernels import launch
from tests.cuda.kernels import shift
from tests.lang.support import words
from tests.release.manual import ROOT, blocks

LEGACY_STREAM, SIDE_STREAM = 1, 0x5000


class Foreign:
    """Words in a GPU's memory, as CuPy or PyTorch would offer them. `cells` shows them without waiting."""

    def __init__(self, address, count, **changes):
        self.address, self.cells = address, (ctypes.c_uint32 * count).from_address(address)
        plain = {"version": 3, "shape": (count,), "typestr": "<u4", "data": (address, False), "stream": LEGACY_STREAM}
        self.__cuda_array_interface__ = plain | changes


@pytest.fixture
def foreign(gpu, machine):
    def make(values, ordinal=0, **changes):
        array = Foreign(machine.allocate(4 * len(values), ordinal), len(values), **changes)
        array.cells[:] = values
        return array

    return make


def test_array_exports_its_memory_and_its_stream(gpu, machine):
    array = gpu.array(words([[1, 2, 3], [4, 5, 6]]))
    interface = array.__cuda_array_interface__
    address, is_read_only = interface.pop("data")
    assert interface == {"version": 3, "shape": (2, 3), "typestr": "<u4", "strides": None, "stream": LEGACY_STREAM}
    assert (type(address), is_read_only) == (int, False)
    machine.drain(interface["stream"])
    assert list(Foreign(address, 6).cells) == [1, 2, 3, 4, 5, 6]
    assert gpu.empty(0).__cuda_array_interface__["data"] == (0, False)


def test_only_cuda_arrays_have_the_interface():
    assert not hasattr(hr.device("reference").zeros(1), "__cuda_array_interface__")


def test_foreign_array_is_shared_or_copied_as_asked(gpu, foreign):
    theirs = foreign([1, 2])
    shared, copied = gpu.array(theirs, copy=False), gpu.array(theirs)
    gpu.synchronize()
    theirs.cells[0] = 9
    assert (shared.numpy().tolist(), copied.numpy().tolist()) == ([9, 2], [1, 2])
    assert gpu.array(shared, copy=False) is shared


@pytest.mark.parametrize("ordinal", [0, 1])
def test_foreign_argument_implies_its_device_and_is_not_copied(gpu, machine, foreign, ordinal):
    values, out = foreign([1, 2], ordinal), foreign([0, 0], ordinal)
    shift.launch(values, 5, out, threads=2)
    machine.drain(LEGACY_STREAM)
    assert list(out.cells) == [6, 7]
    assert not machine.calls["cuMemAlloc"]
    assert adopt(out).device is hr.device(f"cuda:{ordinal}")


def test_foreign_array_on_another_device_is_refused(gpu, foreign):
    with pytest.raises(hr.InputError, match="on cuda:1, not cuda"):
        gpu.array(foreign([1], ordinal=1))
    with pytest.raises(hr.InputError, match="resident on cuda"):
        shift.launch(foreign([1]), 1, words([0]), threads=1, device="reference")


def test_other_values_are_not_adopted(gpu):
    for value in [None, [1], words([1]), gpu.zeros(1)]:
        assert adopt(value) is value


def test_owner_lives_as_long_as_the_array(foreign):
    theirs = foreign([1])
    array, owner = adopt(theirs), weakref.ref(theirs)
    del theirs
    assert owner()
    del array
    assert not owner()


def test_launch_comes_between_the_owners_earlier_and_later_work(machine, foreign):
    theirs, out = foreign([1], stream=SIDE_STREAM), foreign([0], stream=SIDE_STREAM)
    adopted = adopt(theirs)
    machine.enqueue(SIDE_STREAM, lambda: theirs.cells.__setitem__(0, 10))
    shift.launch(adopted, 1, out, threads=1)
    assert out.cells[0] == 11
    assert adopted.__cuda_array_interface__["stream"] == SIDE_STREAM


def test_adoption_waits_for_the_stream_named_then(machine, foreign):
    theirs = foreign([1], stream=SIDE_STREAM)
    machine.enqueue(SIDE_STREAM, lambda: theirs.cells.__setitem__(0, 10))
    adopted = adopt(theirs)
    theirs.__cuda_array_interface__["stream"] = LEGACY_STREAM
    assert adopted.numpy().tolist() == [10]


def test_owner_that_names_no_stream_gets_finished_values(foreign):
    out = foreign([0], version=2)
    del out.__cuda_array_interface__["stream"]
    shift.launch(words([1]), 1, out, threads=1)
    assert out.cells[0] == 2


def test_overlap_is_judged_by_address(gpu):
    whole = gpu.array(words([1, 2, 3, 4]))
    address = whole.__cuda_array_interface__["data"][0]
    front, middle, back = (Foreign(address + 4 * start, 2) for start in range(3))
    for values, out in [(front, middle), (back, middle), (whole, back), (front, front)]:
        with pytest.raises(hr.InputError, match="share memory"):
            shift.launch(values, 1, out, threads=2)
    with pytest.raises(hr.InputError, match="share memory"):
        launch(shift, (front, 1, whole), {}, 2, None, in_place=True)
    shift.launch(front, 10, back, threads=2)
    launch(shift, (whole, 100, Foreign(address, 4)), {}, 4, None, in_place=True)
    assert whole.numpy().tolist() == [101, 102, 111, 112]


def test_read_only_array_is_only_an_input(gpu, foreign):
    address = foreign([1]).address
    frozen = Foreign(address, 1, data=(address, True))
    shift.launch(frozen, 1, gpu.empty(1), threads=1)
    assert adopt(frozen).__cuda_array_interface__["data"] == (address, True)
    with pytest.raises(hr.InputError, match="read-only"):
        shift.launch(words([1]), 1, frozen, threads=1)


@pytest.mark.parametrize(
    "changes",
    [{"shape": (2, 2), "strides": (8, 4)}, {"shape": (1, 4), "strides": (0, 4)}, {"shape": (0,), "data": (0, False)}],
)
def test_strides_of_c_order_and_empty_arrays_are_accepted(foreign, changes):
    assert adopt(foreign([1, 2, 3, 4], **changes)).numpy().shape == changes["shape"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shape": (2,), "strides": (8,)}, "C order"),
        ({"shape": (2, 2), "strides": (4, 8)}, "C order"),
        ({"mask": object()}, "mask"),
        ({"stream": 0}, "stream 0"),
        ({"data": (2, False)}, "not aligned"),
        ({"data": (256, False)}, "does not know the memory"),
        ({"typestr": "<i2", "shape": (2,)}, "cannot hold int16"),
        ({"typestr": ">u4"}, "cannot hold"),
        ({"typestr": "<i4"}, "holds uint32, not int32"),
    ],
)
def test_unusable_foreign_array_is_refused(foreign, changes, message):
    with pytest.raises(hr.InputError, match=message):
        shift.launch(foreign([1, 2, 3, 4], **changes), 1, words([0]), threads=1)


def test_ops_take_foreign_arrays_and_their_results_can_be_taken_back(gpu, machine, foreign):
    merged = merge_call_edges(foreign([1]), foreign([6]), foreign([2]), 32, device=gpu)
    machine.drain(merged.__cuda_array_interface__["stream"])
    assert list(Foreign(merged.__cuda_array_interface__["data"][0], 1).cells) == [3]
    out = foreign([9, 9, 9])
    ops.add(foreign([1, 2]), 1, out=out, device=gpu)
    gpu.synchronize()
    assert list(out.cells) == [2, 3, 9]


def test_the_manuals_example_runs_with_a_stand_in_for_cupy(gpu, foreign, monkeypatch):
    def asarray(array):
        gpu.synchronize()
        return np.array(Foreign(array.__cuda_array_interface__["data"][0], len(array)).cells)

    cupy = SimpleNamespace(uint32=np.uint32, arange=lambda count, dtype: foreign(range(count)), asarray=asarray)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    (example,) = blocks(ROOT / "docs/cuda.md", "python")
    exec(example, {})
