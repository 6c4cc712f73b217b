"""Threads and forked children that use what another thread has set up."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from headrace import c, ops, rust
from tests.faults.samples import finish, start


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def at_once(jobs):
    gate = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: (gate.wait(), job())[1], jobs))


def questions(program):
    return [
        lambda: program.call_graph().calls,
        lambda: program.slice("admin.c", 15),
        lambda: program.slice("admin.c", 33, forward=True),
        lambda: program.points_to("main.query"),
        program.escaping,
        program.taint,
    ]


@pytest.mark.usefixtures("samples", "eager_switching")
def test_threads_may_share_a_program():
    expected = [ask() for ask in questions(c.load("admin.c"))]
    for _ in range(3):
        assert at_once(questions(c.load("admin.c")) * 2) == expected * 2


@pytest.mark.usefixtures("samples", "eager_switching")
def test_threads_may_load_and_check_at_once():
    jobs = [lambda: rust.check("facts").findings, lambda: c.load("admin.c").taint()]
    assert at_once(jobs * 3) == [job() for job in jobs] * 3


@pytest.mark.usefixtures("eager_switching")
def test_threads_may_share_a_device(device):
    inputs = [np.arange(40 + count, dtype=np.uint32) for count in range(4)]
    sums = at_once([lambda values=values: ops.prefix_sum(values, device=device).tolist() for values in inputs])
    assert sums == [values.cumsum().tolist() for values in inputs]


FORKING = """
import os, signal, threading
import numpy as np
import headrace as hr
from headrace import c, ops, rust
from headrace.memory import program
from headrace.ir import printer
from headrace.lang import lowering

@hr.kernel
def fill(out: hr.Out[hr.u32]) -> None:
    out[0] = 7

def answers():
    loaded = c.load("admin.c")
    fill.launch(out := np.zeros(1, np.uint32), threads=1)
    found = loaded.call_graph().calls, loaded.slice("admin.c", 15), loaded.taint(), rust.check("facts").findings
    return [*map(len, found), int(out[0])]

def in_child():
    if not os.fork():
        signal.alarm(25)
        print(answers(), flush=True)
        os._exit(0)
    os.wait()

def while_a_thread_is_in(module, name, job):
    real, inside, done = getattr(module, name), threading.Event(), threading.Event()
    def wait(*arguments):
        setattr(module, name, real)
        inside.set()
        done.wait()
        return real(*arguments)
    setattr(module, name, wait)
    (thread := threading.Thread(target=job)).start()
    inside.wait()
    in_child()
    done.set()
    thread.join()

ops.broadcast(1, 1 << 20)
loaded = c.load("admin.c")
while_a_thread_is_in(lowering, "lower", lambda: fill.program)
while_a_thread_is_in(printer, "format_program", lambda: fill.launch(np.zeros(1, np.uint32), threads=1))
while_a_thread_is_in(program, "solve", loaded.call_graph)
print(answers())
"""


@pytest.mark.usefixtures("samples")
def test_forked_child_runs_every_analysis_whatever_another_thread_was_doing():
    Path("script.py").write_text(FORKING)
    status, output, said = finish(start([sys.executable, "-Wignore::DeprecationWarning", "script.py"]))
    lines = output.splitlines()
    assert (status, said, lines) == (0, "", lines[-1:] * 4)
