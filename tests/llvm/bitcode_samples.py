"""Programs for the tests of the bitcode reader and the linker, and the means to compile and inspect them."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import llvmlite.binding as llvm

from headrace.llvm.bitcode import read_unit
from headrace.llvm.code import Op
from headrace.llvm.linking import link
from headrace.ops.arrays import NONE
from tests.tools import require_tool

SMALL_IR = """
%struct.pair = type { i32, [2 x ptr] }
@table = global %struct.pair { i32 1, [2 x ptr] [ptr @pick, ptr getelementptr (i8, ptr @table, i64 8)] }
@wide = global [3 x [9 x ptr]] zeroinitializer

define ptr @pick(i32 %which) !dbg !3 {
entry:
  %slot = alloca ptr
    #dbg_declare(ptr %slot, !5, !DIExpression(), !6)
  %at = getelementptr %struct.pair, ptr @table, i32 0, i32 1, i32 %which, !dbg !6
  %pair = cmpxchg ptr %at, ptr null, ptr @wide seq_cst seq_cst
  %old = extractvalue { ptr, i1 } %pair, 0
  switch i32 %which, label %again [ i32 1, label %done ]
again:
  %inner = call ptr %old(i32 0), !dbg !6
  br label %done
done:
  %result = phi ptr [ %old, %entry ], [ %inner, %again ]
  ret ptr %result
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "../src/pick.c", directory: "/project/build")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "pick", file: !1, line: 4, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!4 = !DISubroutineType(types: !{})
!5 = !DILocalVariable(name: "slot", scope: !3, file: !1, line: 5)
!6 = !DILocation(line: 6, column: 9, scope: !3)
"""

VARIED_C = r"""
typedef int (*handler)(int);
typedef int lanes __attribute__((vector_size(16)));
struct big { long words[5]; handler run; };
struct two { void *first, *second; };
extern int outside(int), report(const char *, ...);
extern struct two both(void);
extern void release(int *);
static int twice(int x) { return 2 * x; }
static int negate(int x) { return -x; }
handler handlers[] = {twice, negate, outside};
struct big shared = {{1, 2, 3}, twice};
_Thread_local handler current;
long as_number = (long)&shared;

int by_value(int before, struct big whole) { return whole.run(before); }
int choose(int which, double scale) {
    static int calls;
    struct big copy = shared;
    switch (which) {
    case 1: case 2: calls += outside(1); break;
    case 7: return by_value(which, copy);
    case -3: scale = -scale;
    default: current = which > 9 ? twice : negate;
    }
    for (int i = 0; i < which && scale < 8; i++)
        scale *= handlers[i % 3](i);
    return report("%d %f", calls, scale) + (both().second != &shared.words[2]);
}
int total(int count, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, count);
    int numbers[count], sum = 0;
    while (count--) sum += numbers[count] = __builtin_va_arg(list, handler)(count);
    __builtin_va_end(list);
    release(numbers);
    return sum;
}
int jump(int code) {
    static void *labels[] = {&&even, &&odd};
    goto *labels[code & 1];
even: code = outside(code);
    __asm__ goto("" : : "r"(code) : : last, odd);
    goto *labels[code & 1];
odd: outside(3);
last: return code;
}
void *swap(void **slot, void *value, int *counter) {
    void *old = __atomic_exchange_n(slot, value, __ATOMIC_SEQ_CST);
    __atomic_compare_exchange_n(slot, &old, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    __atomic_store_n(slot, old, __ATOMIC_RELEASE);
    return __atomic_load_n(slot, __ATOMIC_ACQUIRE);
}
int mix(lanes *a, lanes *b, int at) {
    lanes c = __builtin_shufflevector(*a, *b, 0, 5, 2, 7) + (*a < *b);
    c[at] = 4;
    *a = c;
    return c[at + 1];
}
void scale_all(int *restrict numbers, long count) { for (long i = 0; i < count; i++) numbers[i] *= 3; }
int guarded(int x) {
    int held __attribute__((cleanup(release))) = x;
    if (x == 5) __builtin_unreachable();
    return outside(held);
}
"""


def compiler_command(compiler):
    if compiler == "zig":
        return [sys.executable, "-m", "ziglang", "cc", "-fno-sanitize=undefined", "-fno-stack-protector"]
    return [require_tool(compiler)]


@functools.cache
def compiled(source, *flags, compiler="clang-19"):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sample.c").write_text(source, encoding="utf-8")
        command = [*compiler_command(compiler), *flags, "-c", "-emit-llvm", "sample.c", "-o", "sample.bc"]
        subprocess.run(command, cwd=folder, check=True)
        return Path(folder, "sample.bc").read_bytes()


def assembled(text):
    return llvm.parse_assembly(text, llvm.create_context()).as_bitcode()


def from_c(source, *flags):
    return link([read_unit("sample.bc", compiled(source, "-g", *flags))])


def from_ir(text):
    return link([read_unit("sample.ll", assembled(text))])


def name_of(code, row):
    return None if code.values.name[row] == NONE else code.names[code.values.name[row]]


def named(code, name):
    (row,) = (row for row in range(len(code.values)) if name_of(code, row) == name)
    return row


def operands_of(code, row):
    operands = code.values.operands
    return operands.values[operands.starts[row] : operands.starts[row + 1]].tolist()


def instructions(code, function, op):
    number, values = code.functions.symbols.index(function), code.values
    return [row for row in values.having(op).tolist() if values.function[row] == number]


def callees(code, function):
    return [operands_of(code, row)[0] for row in instructions(code, function, Op.CALL)]
