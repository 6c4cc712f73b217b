"""Runs a C program, and records its calls through pointers and which line last wrote each byte that it reads.

The probes go into the text of the LLVM IR, so nothing here shares code with the analysis.
"""

import re
import subprocess
from typing import NamedTuple

_RUNTIME = r"""
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
enum { SLOTS = 1 << 20 };
static struct slot { char *byte; int line; } slots[SLOTS];
static int caller = -1, calling_line;

static int *writer(char *byte) {
    size_t at = (size_t)byte % SLOTS;
    while (slots[at].byte && slots[at].byte != byte) at = (at + 1) % SLOTS;
    slots[at].byte = byte;
    return &slots[at].line;
}
void trace_write(char *at, long size, int line) { while (size--) *writer(at++) = line; }
void trace_read(char *at, long size, int line) {
    for (int last = 0; size--; last = *writer(at++))
        if (*writer(at) && *writer(at) != last) printf("read %d %d\n", line, *writer(at));
}
void trace_call(int function, int line) { caller = function, calling_line = line; }
void trace_enter(int function) {
    if (caller >= 0) printf("call %d %d %d\n", caller, calling_line, function);
    caller = -1;
}
void trace_return(void) { caller = -1; }
/* Nothing is freed, so a new block never has the writers of an old one. */
void *trace_realloc(void *old, size_t size) {
    size_t had = malloc_usable_size(old);
    return old ? memcpy(malloc(size), old, had < size ? had : size) : malloc(size);
}
"""
_PROBES = """
declare void @trace_write(ptr, i64, i32)
declare void @trace_read(ptr, i64, i32)
declare void @trace_call(i32, i32)
declare void @trace_enter(i32)
declare void @trace_return()
"""
_POINTER = r"([%@][\w.]+|getelementptr [a-z ]*\((?:[^()]|\([^()]*\))*\))"
_LOAD = re.compile(rf"= load (?:volatile )?(\w+), ptr {_POINTER}, align")
_STORE = re.compile(rf"^  store (?:volatile )?(\w+) .*, ptr {_POINTER}, align")
_BLOCK = re.compile(rf"@llvm\.mem\S+\(ptr align \d+ {_POINTER}, (?:ptr align \d+ {_POINTER}|i8 \S+), i64 (\S+),")


class Trace(NamedTuple):
    calls: set
    """(caller, line, callee). The line is 0 without debug information. A clone `f.specialized.1` counts as `f`."""
    reads: set
    """(reading line, writing line), except where a function reads its own variable by name."""


def compile_runtime(clang, folder):
    (folder / "runtime.c").write_text(_RUNTIME)
    subprocess.run([clang, "-c", "runtime.c"], cwd=folder, check=True)
    return folder / "runtime.o"


def trace(clang, runtime, module, *, with_memory):
    """Runs a `.ll` file. Its accesses can be traced only if it was made with `-O0 -g`."""
    text = module.read_text()
    functions = re.findall(r"^define [^@]*@(\w+)", text, re.MULTILINE)
    traced, executable = module.with_name("traced.ll"), module.with_name("traced")
    traced.write_text("\n".join(_with_probes(text, with_memory)).replace("@realloc(", "@trace_realloc(") + _PROBES)
    subprocess.run([clang, "-w", traced, runtime, "-o", executable], check=True)
    found = Trace(set(), set())
    for kind, *numbers in map(str.split, subprocess.check_output([executable], text=True, timeout=20).splitlines()):
        if kind == "call":
            found.calls.add((functions[int(numbers[0])], int(numbers[1]), functions[int(numbers[2])]))
        else:
            found.reads.add(tuple(map(int, numbers)))
    return found


def _with_probes(text, with_memory):
    lines = dict(re.findall(r"^!(\d+) = (?:distinct )?!DILocation\(line: (\d+)", text, re.MULTILINE))
    function, own = -1, set()
    for instruction in text.splitlines():
        line = lines.get(instruction.partition("!dbg !")[2].partition(",")[0], 0)
        is_indirect = re.match(r"  (?:%\S+ = )?(?:tail )?call [^@]*? %[\w.]+\(", instruction)
        if is_indirect:
            yield f"  call void @trace_call(i32 {function}, i32 {line})"
        yield instruction
        if is_indirect:
            yield "  call void @trace_return()"
        elif instruction.startswith("define "):
            function, own = function + 1, set()
            yield f"  call void @trace_enter(i32 {function})"
        elif with_memory:
            yield from _memory_probes(instruction, line, own)


def _memory_probes(instruction, line, own):
    """`own` collects the addresses in the function's frame that it names directly."""

    def probe(kind, pointer, size, line=line):
        if pointer and (kind == "write" or pointer not in own):
            yield f"  call void @trace_{kind}(ptr {pointer}, i64 {size}, i32 {line})"

    def size_of(kind):
        return f"ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"

    if found := re.match(r"  (%\S+) = alloca (.*), align", instruction):
        own.add(found[1])
        yield from probe("write", found[1], size_of(found[2]), 0)
    elif found := re.match(r"  (%\S+) = getelementptr .*?, ptr (%[\w.]+)", instruction):
        if found[2] in own:
            own.add(found[1])
    elif found := re.match(r"  (%\S+) = phi ptr", instruction):
        # The programs have one only in `va_arg`, which reads what the call's prologue saved.
        own.add(found[1])
    elif found := _LOAD.search(instruction):
        yield from probe("read", found[2], size_of(found[1]))
    elif found := _STORE.search(instruction):
        yield from probe("write", found[2], size_of(found[1]))
    elif found := _BLOCK.search(instruction):
        yield from probe("read", found[2], found[3])
        yield from probe("write", found[1], found[3])
    else:
        assert not re.match(r"  (%\S+ = load |store |call void @llvm\.mem)", instruction), instruction
