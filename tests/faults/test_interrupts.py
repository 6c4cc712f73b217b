import os
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.c.projects import script
from tests.faults.samples import COMMANDS, PROCESS, environment, finish, start

pytestmark = pytest.mark.usefixtures("samples")
PATIENCE = 8
"""Far above the second that is promised, since the machine may be busy. What is interrupted would never end."""

KERNELS = """
import os, signal, threading
from pathlib import Path
import numpy as np
import headrace as hr

@hr.kernel
def spin(state: hr.Out[hr.u32]) -> None:
    hr.atomic_add(state, 0, 1)
    while hr.atomic_load(state, 1) == 0:
        pass

@hr.kernel
def count(state: hr.Out[hr.u32]) -> None:
    hr.atomic_add(state, 0, 1)
    for _ in range(1 << 31):
        for _ in range(100_000):
            hr.atomic_add(state, 1, 1)

@hr.kernel(workgroup_size=2)
def meet(state: hr.Out[hr.u32]) -> None:
    hr.atomic_add(state, 0, 1)
    while True:
        hr.barrier()

def run_for_ever(kernel=spin, threads=1):
    state = np.zeros(2, np.uint32)
    def announce():
        while not state[0]:
            pass
        Path("started").touch()
    threading.Thread(target=announce, daemon=True).start()
    kernel.launch(state, threads=threads, device="cpu")
"""


def interrupted(command, number=signal.SIGINT, **options):
    """Only the process itself gets the signal, so it must stop its children."""
    Path("scratch").mkdir()
    process = start(command, env=environment(TMPDIR=os.path.abspath("scratch")), **options)
    while not Path("started").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    process.send_signal(number)
    try:
        process.wait(PATIENCE)
    finally:
        process.kill()
    assert os.listdir("scratch") == []
    return finish(process)


def python(text):
    Path("script.py").write_text(KERNELS + text)
    return [sys.executable, "script.py"]


def assert_has_ended(process_id):
    deadline = time.monotonic() + PATIENCE
    while Path(f"/proc/{process_id}/cwd").exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(("kernel", "threads"), [("spin", 1), ("count", 1), ("spin", 1000), ("meet", 64)])
def test_endless_kernel_is_interrupted_and_the_device_goes_on(kernel, threads):
    text = f"""
try:
    run_for_ever({kernel}, {threads})
except KeyboardInterrupt:
    state = np.array([0, 1], np.uint32)
    spin.launch(state, threads=1000, device="cpu")
    print(state[0])
"""
    assert interrupted(python(text)) == (0, "1000\n", "")


def test_handler_that_returns_lets_the_kernel_finish():
    text = """
state = np.zeros(2, np.uint32)
def announce():
    while not state[0]:
        pass
    Path("started").touch()
threading.Thread(target=announce).start()
signal.signal(signal.SIGINT, lambda *_: state.put(1, 1))
spin.launch(state, threads=1000, device="cpu")
print(state[0])
"""
    assert interrupted(python(text)) == (0, "1000\n", "")


STUCK = {
    "kernel": "run_for_ever()",
    "thread": "worker = threading.Thread(target=run_for_ever); worker.start(); worker.join()",
    # Nothing interrupts the wait for a mutex, as nothing does LLVM or a driver.
    "library": "lock = ctypes.create_string_buffer(64); take = ctypes.CDLL(None).pthread_mutex_lock; take(lock); "
    "threading.Timer(0.1, Path('started').touch).start(); take(lock)",
}


@pytest.mark.parametrize(
    ("name", "place"), [("borrowck", "library"), ("callgraph", "kernel"), ("slice", "thread"), ("taint", "library")]
)
def test_long_solve_exits_130_and_keeps_the_earlier_output(name, place):
    text = f"""
import ctypes, tempfile
from headrace import cli
from headrace.memory import program
from headrace.rust import driver
def solve(*arguments, **options):
    with tempfile.TemporaryDirectory():
        {STUCK[place]}
program.solve = driver._Checker.check_facts = solve
cli.main()
"""
    Path("out.json").write_text("earlier")
    assert interrupted([*python(text), *COMMANDS[name], "-o", "out.json"]) == (130, "", "")
    assert Path("out.json").read_text() == "earlier"


STALL = 'echo $$ > "{0}/draft"; mv "{0}/draft" "{0}/started"; exec sleep 600'


@pytest.mark.parametrize("name", ["callgraph", "slice", "taint"])
def test_running_clang_is_stopped(name, samples, monkeypatch):
    body = f'[ "$1" = --version ] && exec clang-19 --version; {STALL.format(samples)}'
    monkeypatch.setenv("HEADRACE_CLANG", script("slow-clang", body))
    assert interrupted([*PROCESS, *COMMANDS[name], "--format=json"]) == (130, "", "")
    assert_has_ended(int(Path("started").read_text()))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize(("tool", "path"), [("rustc", "lib.rs"), ("cargo", ".")])
def test_running_rust_tool_is_stopped(tool, path, number, status, samples, monkeypatch):
    script(f"bin/{tool}", STALL.format(samples))
    monkeypatch.setenv("PATH", f"{samples / 'bin'}:{os.environ['PATH']}")
    Path("lib.rs").touch()
    Path("Cargo.toml").touch()
    assert interrupted([*PROCESS, "borrowck", path, "--format=json"], number) == (status, "", "")
    assert_has_ended(int(Path("started").read_text()))
