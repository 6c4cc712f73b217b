"""Records with named fields."""

import numpy as np
import pytest

from headrace import lang as hr
from headrace.errors import InputError, KernelError


@hr.record
class Frame:
    width: hr.u32
    block: hr.u32
    limit: hr.u32


@hr.record
class Range:
    low: hr.i32
    high: hr.i32


@hr.func
def area(frames: hr.In[Frame], index: hr.u32) -> hr.u32:
    return frames[index].width * frames[index].block


def test_fields_are_loaded_stored_and_updated(device):
    @hr.kernel
    def measure(given: hr.In[Frame], frames: hr.Out[Frame]) -> None:
        index = hr.global_id()
        frames[index].width += area(given, index)
        frames[index].block, frames[index].limit = len(given), given[index + 1].width

    frames = hr.records(Frame, width=[100, 200])
    measure.launch(hr.records(Frame, width=[2, 3], block=5), frames, threads=2, device=device)
    assert frames.tolist() == [(110, 2, 3), (215, 2, 0)]


def test_a_local_names_a_record_without_copying_it(device):
    @hr.kernel
    def follow(frames: hr.Out[Frame]) -> None:
        frame = frames[0]
        while frame.limit != 0:
            frame.width += 1
            frame = frames[frame.limit]
        frame.block = 9

    frames = hr.records(Frame, limit=[2, 0, 1])
    follow.launch(frames, threads=1, device=device)
    assert frames.tolist() == [(1, 0, 2), (0, 9, 0), (1, 0, 1)]


def test_a_record_is_evaluated_before_it_is_stored(device):
    @hr.kernel
    def mirror(ranges: hr.Out[Range]) -> None:
        ranges[2] = ranges[0]
        ranges[0] = Range(-ranges[0].high, -ranges[0].low)
        ranges[1] = Range(high=7, low=-7)

    ranges = hr.records(Range, low=[1, 0, 0], high=4)
    mirror.launch(ranges, threads=1, device=device)
    assert ranges.tolist() == [(-4, -1), (-7, 7), (1, 4)]


def test_a_matrix_or_a_strided_array_serves_as_records(device):
    @hr.kernel
    def widen(frames: hr.Out[Frame]) -> None:
        frames[hr.global_id()].block += 1

    matrix, frames = np.zeros((2, 3), np.uint32), np.zeros(3, Frame)
    widen.launch(matrix, threads=2, device=device)
    widen.launch(frames[::2], threads=2, device=device)
    assert (matrix.tolist(), frames["block"].tolist()) == ([[0, 1, 0]] * 2, [1, 0, 1])


def test_each_misuse_of_a_record_is_reported():
    @hr.kernel
    def misuse(frames: hr.Out[Frame], others: hr.In[Frame], ranges: hr.In[Range], out: hr.Out[hr.u32]) -> None:
        out[0] = frames[0].height
        out[1] = frames[0] + 1
        frames[0] = Frame(1, 2)
        frames[0] = ranges[0]
        others[0].width = 1
        out[2] = area(ranges, 0)
        out[3] = frames[ranges[0].low].width
        frame = frames[0]
        frame = others[0]
        out[4] = frame

    with pytest.raises(KernelError) as caught:
        misuse.source()
    codes = [error.code for error in caught.value.errors]
    assert codes == ["V001", "V003", "V003", "V003", "V005", "V003", "V007", "V003", "V003"]


def test_fields_have_one_type():
    with pytest.raises(InputError, match="one type of number"):

        @hr.record
        class Mixed:
            count: hr.u32
            share: hr.f32
