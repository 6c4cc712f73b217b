"""What only the native device does: vector code, threads, and living with the rest of the process."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from headrace.backends.cpu import native
from tests.lang.support import define, kernel_source, run, words

PARAMETERS = "a: hr.In[hr.u32], b: hr.In[hr.u32], c: hr.In[hr.u32], base: hr.u32, out: hr.Out[hr.u32]"
MERGE = "word = hr.global_id()\nout[word] = a[word] | (b[word] & c[word])"


@pytest.mark.parametrize("body", [MERGE, "for i in range(len(a)):\n    out[base + i] |= a[i] & b[i]"])
def test_streaming_loop_becomes_unmasked_vector_code(body):
    hr.device("cpu")
    optimized, _ = native.optimize(define(kernel_source(body, PARAMETERS)).source("llvm"))
    assert re.search(r"\bstore <\d+ x i32>", str(optimized))


@pytest.mark.parametrize("count", [65_535, 65_537, 300_007])
def test_chunks_cover_each_invocation_once(count):
    a, b, c = np.random.default_rng(4).integers(2**32, size=(3, count), dtype=np.uint32)
    out = np.zeros(count + 5, np.uint32)
    kernel = define(kernel_source(MERGE.replace("] = ", "] += 1 + (") + ")", PARAMETERS))
    kernel.launch(a, b, c, 0, out, threads=count, device="cpu")
    assert np.array_equal(out, np.append(1 + (a | b & c), [0] * 5))


def test_python_threads_may_compile_and_launch_at_once():
    def work(amount):
        body = f"for _ in range(100): out[hr.global_id()] += {amount % 3}"
        return run(define(kernel_source(body)), "cpu", size=50, threads=50)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [[amount % 3 * 100] * 50 for amount in range(12)]


OUTLINED = """
@hr.func
def mix(source: hr.In[hr.u32], out: hr.Out[hr.u32], value: hr.u32, wide: hr.u64) -> tuple[hr.u32, hr.u64, bool]:
    for index in range(len(source)):
        if source[index] == value % 16:
            return index + hr.local_id(), wide + 1, True
    while value == 0xFFFFFFFF and hr.atomic_load(out, 0) != 0:
        hr.atomic_or(out, 0, 2)
{steps}
    out[len(out) - 1 - hr.global_id()] += value
    return value + hr.group_id(), wide * hr.u64(value | 1), False

@hr.kernel
def main(a: hr.In[hr.u32], b: hr.In[hr.u32], value: hr.u32, seen: hr.Out[hr.u32], out: hr.Out[hr.u32]) -> None:
    wide = hr.u64(1)
{calls}
""".format(
    steps="    value = (value ^ value >> 7) * 31 + hr.global_id()\n" * 100,
    calls="".join(
        f"    value, wide, is_early = mix({source}, seen, value, wide)\n"
        "    out[hr.global_id()] += value + hr.u32(wide >> 32) + hr.u32(is_early)\n"
        for source in "ab" * 11
    ),
)


def test_outlined_functions_give_what_the_interpreter_does():
    def results(device):
        seen = np.zeros(71, np.uint32)
        return run(kernel, device, words([1, 4, 9]), words([2, 3, 5, 7]), 0, seen, size=70, threads=70), seen.tolist()

    kernel = define(OUTLINED)
    assert len(re.findall(r"^define .* @outlined\.", kernel.source("llvm"), re.MULTILINE)) == 2
    assert results("cpu") == results("reference")


PREAMBLE = """
import atexit, os, signal, threading
import numpy as np
import headrace as hr

@hr.kernel
def meet(count: hr.u32, arrived: hr.Out[hr.u32]) -> None:
    hr.atomic_add(arrived, 0, 1)
    while hr.atomic_load(arrived, 0) < count:
        pass

def launch(count, threads, arrived=None):
    arrived = np.zeros(1, np.uint32) if arrived is None else arrived
    meet.launch(count, arrived, threads=threads, device="cpu")
    return int(arrived[0])
"""


def output_of(script, tmp_path):
    """A kernel that waits for something that never comes cannot be stopped, so these run in their own process."""
    path = tmp_path / "script.py"
    path.write_text(PREAMBLE + script)
    environment = os.environ | {"PYTHONPATH": str(Path(hr.__file__).parents[1])}
    return subprocess.check_output([sys.executable, path], text=True, timeout=120, env=environment).split()


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and the affinity mask")
def test_all_cores_run_at_once_before_and_after_fork(tmp_path):
    script = """
cores = len(os.sched_getaffinity(0))
print(launch(cores, cores), flush=True)
if not os.fork():
    signal.alarm(60)
    print(launch(cores, cores), flush=True)
    os._exit(0)
os.wait()
"""
    assert output_of(script, tmp_path) == [str(len(os.sched_getaffinity(0)))] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_child_can_compile_though_a_thread_was_compiling_at_the_fork(tmp_path):
    script = """
from headrace.backends.cpu import native
compiling, forking, cached = threading.Event(), threading.Event(), native.cached
def slowly(*arguments):
    compiling.set()
    forking.wait()
    return cached(*arguments)
native.cached = slowly
os.register_at_fork(before=forking.set)
threading.Thread(target=launch, args=(0, 1)).start()
compiling.wait()
if not os.fork():
    signal.alarm(60)
    print(launch(0, 3), flush=True)
    os._exit(0)
os.wait()
"""
    assert output_of(script, tmp_path) == ["3"]


def test_python_runs_during_a_launch_and_may_launch_at_exit(tmp_path):
    script = """
arrived = np.zeros(1, np.uint32)
def release():
    while not arrived[0]:
        pass
    arrived[0] = 2
threading.Thread(target=release).start()
print(launch(2, 1, arrived))
atexit.register(lambda: print(launch(0, 64)))
"""
    assert output_of(script, tmp_path) == ["2", "64"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_interrupt_ends_a_launch_early_and_the_device_goes_on(tmp_path):
    script = """
arrived = np.zeros(1, np.uint32)
def interrupt():
    while not arrived[0]:
        pass
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt).start()
try:
    launch(0, 1 << 28, arrived)
except KeyboardInterrupt:
    print(arrived[0] < 1 << 28, launch(0, 64))
"""
    assert output_of(script, tmp_path) == ["True", "64"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_interrupt_ends_a_loop_in_an_outlined_function_and_its_caller(tmp_path):
    script = """
none, seen, out = np.zeros(1, np.uint32), np.array([1, 0], np.uint32), np.zeros(1, np.uint32)
def interrupt():
    while seen[0] != 3:
        pass
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt, daemon=True).start()
try:
    main.launch(none, none, 0xFFFFFFFF, seen, out, threads=1, device="cpu")
except KeyboardInterrupt:
    print(*seen, *out)
"""
    assert output_of(OUTLINED + script, tmp_path) == ["3", "0", "0"]
