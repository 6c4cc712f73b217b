"""Arrays shared with the real CuPy and PyTorch, where a GPU and those are there."""

import numpy as np
import pytest

import headrace as hr
from headrace import ops
from tests.cuda.kernels import shift
from tests.release.manual import ROOT, blocks

pytestmark = [pytest.mark.nvidia, pytest.mark.parametrize("device", ["cuda"], indirect=True)]
COUNT = 1 << 22


@pytest.fixture
def cupy(device):
    return pytest.importorskip("cupy")


@pytest.fixture
def torch(device):
    return pytest.importorskip("torch")


@pytest.mark.usefixtures("cupy")
def test_the_manuals_example_runs():
    (example,) = blocks(ROOT / "docs/cuda.md", "python")
    exec(example, {})


def test_cupy_shares_memory_in_both_directions(device, cupy):
    theirs, ours = cupy.arange(4, dtype=cupy.uint32), device.zeros(4)
    shift.launch(theirs, 1, ours, threads=4)
    view = cupy.asarray(ours)
    view *= 2
    shift.launch(ours, 1, theirs, threads=4)
    assert (ours.numpy().tolist(), theirs.tolist()) == ([2, 4, 6, 8], [3, 5, 7, 9])


def test_a_launch_keeps_its_place_among_the_work_on_a_cupy_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        values, out = cupy.zeros(COUNT, cupy.uint32), cupy.zeros(COUNT, cupy.uint32)
        for _ in range(100):
            values += 1
        shift.launch(values, 1, out, threads=COUNT)
        assert (int(out.min()), int(out.max())) == (101, 101)


def test_a_cupy_array_with_gaps_is_refused(cupy):
    with pytest.raises(hr.InputError, match="C order"):
        ops.sum(cupy.arange(8, dtype=cupy.uint32)[::2])


def test_pytorch_shares_memory_in_both_directions(torch):
    theirs = torch.arange(4, dtype=torch.int32, device="cuda")
    sums = ops.prefix_sum(theirs)
    torch.as_tensor(sums, device="cuda").mul_(2)
    ops.add(sums, np.int32(1), out=theirs)
    assert (sums.numpy().tolist(), theirs.tolist()) == ([0, 2, 6, 12], [1, 3, 7, 13])
    assert ops.count(theirs > 2) == 3


def test_a_launch_keeps_its_place_among_the_work_on_a_pytorch_stream(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        values = torch.zeros(COUNT, dtype=torch.int32, device="cuda")
        for _ in range(100):
            values += 1
        out = torch.from_dlpack(ops.add(values, np.int32(1)))
        assert (int(out.min()), int(out.max())) == (101, 101)
