"""The benchmarks judge the memory model by these recordings, so they must hold what a run did, and nothing else."""

import subprocess

from benchmarks.inputs.observed_calls import record_calls
from benchmarks.inputs.observed_writers import record_writers
from benchmarks.listing import Listing
from benchmarks.solve_time import solve_time
from tests.tools import require_tool

WRITES = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct pair { int first, second; } global;
volatile int sum;
int main(void) {
    int local = 1;
    global.second = 2; // member
    global.first = 3; // overwritten
    global.first = 4; // last
    local += global.second; // reads member
    local += global.first; // reads last
    struct pair *block = malloc(64);
    block[3] = global; // copy
    local += block[3].second; // reads copy
    memset(&block[3], 1, local % 1 + 4); // fill
    local += block[3].first; // reads fill
    local += block[3].second; // reads copy
    snprintf((char *)&block[3], 8, "%d", 1234567);
    local += block[3].second;
    __atomic_store_n(&block[4].first, 5, __ATOMIC_RELEASE); // atomic
    local += __atomic_load_n(&block[4].first, __ATOMIC_ACQUIRE); // reads atomic
    free(block);
    block = malloc(64);
    sum = local + block[4].first;
}
"""
CALLS = """#include <stdlib.h>
#include <unistd.h>
#include <sys/wait.h>
static int taken(int number) { return number; }
static int in_child(int number) { return number; }
static int never(int number) { return number; }
int (*table[])(int) = {taken, abs, never}, (*other)(int) = in_child;
int main(void) {
    if (!fork())
        _exit(other(0));
    wait(0);
    for (int index = 0; index < 100; index++)
        table[index % 2](taken(index));
    _exit(0);
}
"""


def compiled(source, folder):
    (folder / "sample.c").write_text(source)
    subprocess.run([require_tool("clang-19"), "-g", "-c", "-emit-llvm", "sample.c"], cwd=folder, check=True)
    return folder / "sample.bc"


def run(executable, folder):
    subprocess.run([executable], cwd=folder, check=True)


def test_a_load_is_paired_with_the_last_store_to_its_live_memory(tmp_path):
    marks = [(line.partition("// ")[2], number) for number, line in enumerate(WRITES.splitlines(), 1)]
    expected = [(number, dict(marks)[mark.split()[1]]) for mark, number in marks if mark.startswith("reads")]
    pairs = record_writers(Listing(compiled(WRITES, tmp_path)), [], run)
    assert [(reader.line, writer.line) for reader, writer in pairs] == expected


def test_calls_through_pointers_are_kept_from_every_process(tmp_path):
    calls = record_calls(Listing(compiled(CALLS, tmp_path)), [], run)
    assert [(call.line, call.caller, call.callee) for call in calls] == [
        (10, "main", "in_child"),
        (13, "main", "abs"),
        (13, "main", "taken"),
    ]


def test_launches_on_the_chosen_device_are_told_from_those_pinned_to_cpu(tmp_path):
    spent = solve_time(compiled(CALLS, tmp_path))
    assert spent.on_device > 0
    assert spent.pinned > 0
