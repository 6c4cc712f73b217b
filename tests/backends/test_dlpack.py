"""Host memory shared through DLPack. `tests/cuda/test_dlpack_on_gpu.py` has a GPU's."""

import weakref

import numpy as np
import pytest

import headrace as hr
from headrace import ops
from tests.cuda.kernels import shift
from tests.lang.support import words


class Tensor:
    """Offers a NumPy array through DLPack and in no other way."""

    def __init__(self, values):
        self.values = values

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


class OldTensor(Tensor):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


class CopyingTensor(Tensor):
    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options | {"copy": True})


class TrackedTensor(Tensor):
    def __dlpack__(self, **options):
        raise BufferError("It requires a gradient.")


class PackedTensor(TrackedTensor):
    def __array__(self, dtype=None, copy=None):
        return self.values.copy()


class MetalTensor(Tensor):
    def __dlpack_device__(self):
        return 8, 0


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("kind", [Tensor, OldTensor])
@pytest.mark.parametrize("step", [1, 2, -1])
def test_writes_land_in_the_callers_tensor(device, kind, step):
    out = words([0, 0, 0, 0])[::step][:2]
    shift.launch(kind(words([1, 2])), 5, kind(out), threads=2, device=device)
    assert out.tolist() == [6, 7]


def test_ops_take_tensors_and_fill_them(device):
    out = words([9, 9, 9])
    assert ops.add(Tensor(words([1, 2])), 1, out=Tensor(out), device=device).tolist() == [2, 3]
    assert out.tolist() == [2, 3, 9]
    assert ops.gather(Tensor(out), Tensor(np.array([2, 0])), device=device).tolist() == [9, 2]
    assert device.array(Tensor(out)).numpy().tolist() == [2, 3, 9]


@pytest.mark.parametrize("name", ["cpu", "reference"])
@pytest.mark.parametrize("dtype", ["?", "u1", "u4", "i4", "u8", "i8", "f4", "f8"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_host_memory_goes_in_and_out_without_a_copy(name, dtype, shape):
    values = np.ones(shape, dtype)
    back = np.from_dlpack(hr.device(name).array(Tensor(values), copy=False))
    assert (back.shape, back.dtype) == (shape, values.dtype)
    assert np.shares_memory(back, values) or not values.size
    assert not np.shares_memory(np.from_dlpack(hr.device(name).array(Tensor(values))), values)


def test_memory_lives_as_long_as_its_last_user():
    values = words([1])
    owner, back = weakref.ref(values), np.from_dlpack(hr.device("cpu").array(Tensor(values), copy=False))
    del values
    assert owner() is not None
    del back
    assert owner() is None


def test_view_exports_only_its_own_elements():
    assert np.from_dlpack(hr.device("cpu").array(words([1, 2, 3])).view((2, 1), np.int32)).tolist() == [[1], [2]]


def test_any_device_gives_the_host_a_copy_when_asked(device):
    array = device.array(words([1, 2]))
    np.from_dlpack(array, device="cpu", copy=True)[0] = 9
    assert np.from_dlpack(array, device="cpu").tolist() == [1, 2]
    with pytest.raises(BufferError, match="another device"):
        array.__dlpack__(dl_device=(8, 0))
    if device.is_gpu:
        with pytest.raises(BufferError, match="another device"):
            np.from_dlpack(array, device="cpu", copy=False)
    if device.name == "webgpu":
        with pytest.raises(BufferError, match=r"no other library can address.*numpy\(\)"):
            np.from_dlpack(array)


def test_overlap_is_seen_through_dlpack():
    values = words([1, 2, 3])
    with pytest.raises(hr.InputError, match="share memory"):
        shift.launch(values[:2], 1, Tensor(values[1:]), threads=2)


@pytest.mark.parametrize(
    "tensor", [Tensor(np.frombuffer(b"\1\0\0\0", "<u4")), CopyingTensor(words([1])), PackedTensor(words([1]))]
)
def test_tensor_that_would_not_see_writes_is_only_an_input(tensor):
    assert ops.add(tensor, 1).tolist() == [2]
    with pytest.raises(hr.InputError, match="read-only"):
        shift.launch(words([1]), 1, tensor, threads=1)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (TrackedTensor(words([1])), "A TrackedTensor cannot share its memory: It requires a gradient. Pass"),
        (MetalTensor(words([1])), "device of type 8"),
        (Tensor(np.ones(1, np.complex64)), "no kernel takes its elements"),
        (Tensor(np.ones(1, np.int64)), "holds uint32, not int64"),
    ],
)
def test_unusable_tensor_is_refused(tensor, message):
    with pytest.raises(hr.InputError, match=message):
        shift.launch(tensor, 1, words([0]), threads=1)


def test_pytorch_tensors_are_arguments(torch, device):
    out = torch.zeros((2, 2), dtype=torch.uint32)
    shift.launch(torch.tensor([1, 2], dtype=torch.uint32), 5, out[:, 1], threads=2, device=device)
    assert out.tolist() == [[0, 6], [0, 7]]
    sums = torch.zeros(2)
    ops.add(torch.tensor([1.0, 2.0]), 0.5, out=sums, device=device)
    assert sums.tolist() == [1.5, 2.5]
    assert ops.add(torch.zeros(0), 0.5, device=device).tolist() == []


def test_pytorch_shares_memory_in_both_directions(torch):
    tensor = torch.arange(6).reshape(2, 3)
    back = torch.from_dlpack(hr.device("cpu").array(tensor, copy=False))
    assert (back.data_ptr(), back.shape, back.dtype) == (tensor.data_ptr(), tensor.shape, tensor.dtype)


def test_pytorch_tensors_that_cannot_be_shared_are_refused(torch):
    with pytest.raises(hr.InputError, match="detach"):
        ops.add(torch.ones(1, requires_grad=True), 1.0)
    for tensor in [torch.ones(1, dtype=torch.bfloat16), torch.ones(1, device="meta"), torch.ones(1).to_sparse()]:
        with pytest.raises(hr.InputError, match="cannot share its memory"):
            ops.add(tensor, 1.0)
