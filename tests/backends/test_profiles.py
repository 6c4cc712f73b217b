import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

import headrace as hr
from headrace.backends.reference.device import ReferenceDevice
from headrace.lang.kernels import bind
from tests.cuda.driver import LAUNCH_MILLISECONDS
from tests.cuda.emulator import device_on, stand_in
from tests.cuda.kernels import shift
from tests.lang.support import words


def rows(capsys):
    """The milliseconds, calls and bytes of each kernel."""
    printed = capsys.readouterr()
    assert not printed.out
    _, *lines, _ = (line.replace(",", "").split() for line in printed.err.splitlines())
    return {label: (float(time), int(calls), int(size)) for time, calls, size, _, label in lines}


def test_table_counts_the_launches_and_transfers_of_its_block(device, capsys):
    out = device.zeros(3)
    shift.launch(words([1]), 1, out, threads=1)
    with hr.profile():
        values = device.array(words([1, 2]))
        shift.launch(values, 1, out, threads=2)
        bind(shift, values, 2, out)(2)
        assert out.numpy().tolist() == [3, 4, 0]
    counts = {label: figures[1:] for label, figures in rows(capsys).items()}
    assert counts == {"shift": (2, 40), "(upload)": (1, 8), "(download)": (1, 12)}
    assert not vars(device).keys() & {"launch", "compile", "read", "write"}


def test_memory_used_in_place_is_no_transfer_and_compiling_has_its_own_row(capsys):
    with hr.profile():
        shift.launch(words([1]), 1, words([0]), threads=1, device=ReferenceDevice())
    assert rows(capsys).keys() == {"shift", "(compile)"}


def test_a_kernel_is_timed_by_the_gpus_clock_without_the_work_queued_before(capsys):
    gpu = device_on(stand_in())
    values, out = gpu.zeros(1), gpu.zeros(1)
    shift.launch(values, 1, out, threads=1)
    with hr.profile(), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: shift.launch(values, 1, out, threads=1), range(8)))
    assert rows(capsys) == {"shift": (8 * LAUNCH_MILLISECONDS, 8, 64)}


def test_trace_has_a_complete_event_for_each_call_even_after_a_failure(device, tmp_path):
    def fail():
        with hr.profile(trace=tmp_path / "trace.json"):
            shift.launch(device.array(words([1, 2])), 1, device.zeros(2), threads=2)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    _, *events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [each["name"] for each in events if each["cat"] != "compile"] == ["(upload)", "shift"]
    assert events[-1]["args"] == {"device": device.name, "bytes": 16, "threads": 2}
    assert all(each["ph"] == "X" and min(each[key] for key in ("ts", "dur", "pid", "tid")) >= 0 for each in events)
    assert all(first["ts"] <= second["ts"] for first, second in pairwise(events))


def test_a_trace_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    with pytest.raises(hr.InputError, match=re.escape("trace.json: cannot be written")):
        hr.profile(tmp_path / "missing" / "trace.json").__enter__()
    with hr.profile(), pytest.raises(hr.InputError, match="one at a time"):
        hr.profile().__enter__()
