from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from headrace.llvm.bitcode import read_unit
from headrace.llvm.code import GlobalFlag, Kind, Op
from headrace.llvm.linking import link
from headrace.ops.arrays import NONE
from tests.llvm.bitcode_oracle import compare_with_llvm
from tests.llvm.bitcode_samples import (
    SMALL_IR,
    VARIED_C,
    assembled,
    callees,
    compiled,
    from_c,
    from_ir,
    instructions,
    name_of,
    named,
    operands_of,
)

RARE_IR = """
declare i32 @personality(...)
declare void @takes({ ptr, [2 x ptr] }, ...)
declare double @llvm.experimental.constrained.fadd.f64(double, double, metadata, metadata)
declare float @rounded(float)

define <2 x ptr> @rare(ptr %list, <2 x i64> %lanes, i128 %wide, float %x) strictfp personality ptr @personality {
entry:
  br label %defines
uses:
  %stored = insertvalue { ptr, [2 x ptr] } { ptr @rare, [2 x ptr] [ptr null, ptr @takes] }, ptr %next, 1, 0
  store ptr %next, ptr %list
  %sum = add i128 %frozen, -36893488147419103233
  %less = icmp ult <2 x ptr> %spread, zeroinitializer
  %either = select <2 x i1> %less, <2 x ptr> %spread, <2 x ptr> zeroinitializer
  invoke void ({ ptr, [2 x ptr] }, ...) @takes({ ptr, [2 x ptr] } %stored, ptr %next) to label %done unwind label %pad
defines:
  %next = va_arg ptr %list, ptr
  %frozen = freeze i128 %wide
  %spread = getelementptr i32, ptr %next, <2 x i64> %lanes
  %exact = call double @llvm.experimental.constrained.fadd.f64(
      double 1.0, double 2.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %fast = call fast float @rounded(float %x) strictfp
  br label %uses
pad:
  %caught = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %caught
done:
  %flagged = phi nnan float [ %fast, %uses ]
  ret <2 x ptr> %either
}
"""


@pytest.mark.parametrize("flags", ["-O0 -g -fexceptions", "-O0", "-O2 -g -fexceptions"])
@pytest.mark.parametrize(
    ("compiler", "target"),
    [
        ("clang-19", "x86_64-linux-gnu"),
        ("clang-19", "aarch64-linux-gnu"),
        ("clang-19", "i386-linux-gnu"),
        ("clang-19", "arm64-apple-macos13"),
        ("zig", "x86_64-linux-gnu"),
        ("zig", "arm-linux-gnueabihf"),
    ],
)
def test_agrees_with_llvm(compiler, target, flags):
    # LLVM rewrites older lifetime markers as it reads them, so it would compare another program.
    flags += " -Xclang -disable-lifetime-markers" * (compiler != "zig")
    bitcode = compiled(VARIED_C, "-target", target, *flags.split(), compiler=compiler)
    code = link([read_unit("varied.bc", bitcode)])
    assert compare_with_llvm(code, bitcode) >= {"switch", "callbr", "cmpxchg", "atomicrmw", "shufflevector", "phi"}
    assert code.pointer_size == (8 if "64" in target else 4)


def test_forward_references_and_rare_instructions_agree_with_llvm():
    code = from_ir(RARE_IR)
    assert compare_with_llvm(code, assembled(RARE_IR)) >= {"va_arg", "insertvalue", "freeze", "invoke", "resume"}
    (insert,) = instructions(code, "rare", Op.INSERT)
    assert code.values.number[insert] == 8
    found = code.initializers
    assert found.owner.tolist() == [operands_of(code, insert)[0]] * 2
    assert [(name_of(code, row), offset) for row, offset in zip(found.value, found.offset, strict=True)] == [
        ("rare", 0),
        ("takes", 16),
    ]


def test_operand_bundles_are_no_arguments():
    code = from_ir('define void @f(ptr %p) {\n call void %p(i32 -5) [ "kcfi"(i32 7) ]\n ret void\n}')
    callee, argument = operands_of(code, *instructions(code, "f", Op.CALL))
    assert (code.values.op[callee], code.values.number[argument]) == (Op.PARAMETER, -5)


def test_variables_and_functions_are_placed_at_their_declarations():
    source = (
        'int puts(const char *);\nstatic int größe;\n#line 7 "sub/../other.h"\n'
        'int f(void) __asm__("renamed");\nint f(void) {\n static int calls;\n  int own = größe;\n'
        'return puts("text") + own + calls;\n}'
    )
    code = from_c(source)
    rows = [named(code, name) for name in ("größe", "f", "calls", "own")]
    assert code.values.line[rows].tolist() == [2, 8, 9, 10]
    assert [code.files[file].rpartition("/")[2] for file in code.values.file[rows]] == ["sample.c"] + ["other.h"] * 3
    assert all(file.startswith("/") and ".." not in file for file in code.files)
    assert code.functions.symbols == ["renamed", "puts"]
    assert [name_of(code, row) for row in code.values.having(Op.GLOBAL)].count(None) == 1


def test_without_debug_information_symbols_are_the_names():
    source = 'int puts(const char *) __asm__("_puts"); int count; int f(void) { int own = 1; return puts("x") + own; }'
    code = link([read_unit("plain.bc", compiled(source, "-target", "x86_64-apple-macos13"))])
    assert sorted(filter(None, (name_of(code, row) for row in range(len(code.values))))) == ["count", "f", "puts"]
    assert (code.files, code.values.line.max(), code.values.file.min()) == ([], 0, NONE)


def test_debug_calls_become_names_and_not_instructions():
    flags = ("-g", "-mllvm", "-write-experimental-debuginfo-iterators-to-bitcode=false")
    bitcode = compiled("void f(void) {\n int own = 1; }", *flags)
    assert b"llvm.dbg.declare" in bitcode
    code = link([read_unit("calls.bc", bitcode)])
    assert (code.functions.symbols, callees(code, "f"), code.values.line[named(code, "own")]) == (["f"], [], 2)


@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_textual_ir_is_read_as_people_save_it(save):
    code = link([read_unit("pick.ll", save(SMALL_IR))])
    assert (code.files, code.values.line[named(code, "slot")]) == (["/project/src/pick.c"], 5)


def test_typed_pointers_in_old_ir_are_brought_up_to_date():
    code = from_ir("define i8* @f(i8** %slot) {\n %held = load i8*, i8** %slot\n ret i8* %held\n}")
    assert code.values.kind[instructions(code, "f", Op.LOAD)].tolist() == [Kind.POINTER]


def test_calls_say_which_arguments_are_copied():
    source = "struct big { long a[9]; } x; void take(int, struct big, void *, struct big);"
    code = from_c(source + "void f(void) { take(1, x, &x, x); f(); }", "-target", "x86_64-linux-gnu")
    assert code.values.number[instructions(code, "f", Op.CALL)].tolist() == [0b1010, 0]


def test_globals_carry_their_flags():
    code = from_c(
        'extern int outer; const int fixed = 1; static int own; __attribute__((visibility("hidden"))) int hidden;'
        "int f(void) { return outer + own; }"
    )
    constant, defined, exported = GlobalFlag
    flags = [code.values.detail[named(code, name)] for name in ("outer", "fixed", "own", "hidden")]
    assert flags == [exported, constant | defined | exported, defined, defined]


def test_constructors_and_destructors_are_listed_and_their_tables_are_gone():
    code = from_c(
        "__attribute__((constructor)) static void early(void) {} __attribute__((destructor)) void late(void) {}"
        "__attribute__((used)) static void kept(void) {} static void placed(void) {}"
        '__attribute__((section(".init_array"))) void (*entry)(void) = placed;'
    )
    assert sorted(code.functions.symbols[each] for each in code.constructors) == ["early", "late", "placed"]
    assert [name_of(code, row) for row in code.initializers.value] == ["placed"]


def test_an_ifunc_calls_its_resolver_and_then_the_result():
    code = from_c(
        "static long fast(long a, char *b) { return a; } static void *pick(unsigned long features) { return fast; }"
        'long run(long, char *) __attribute__((ifunc("pick"))); long f(void) { return run(1, 0); }',
        *("-target", "x86_64-linux-gnu"),
    )
    assert callees(code, "f") == [named(code, "run")]
    resolve, forward = instructions(code, "run", Op.CALL)
    assert operands_of(code, resolve)[0] == named(code, "pick")
    assert operands_of(code, forward) == [resolve, *instructions(code, "run", Op.PARAMETER)]
    assert operands_of(code, *instructions(code, "run", Op.RETURN)) == [forward]
    assert code.values.detail[forward] == code.functions.signature[code.functions.symbols.index("fast")]


def test_threads_read_at_once():
    contents = [compiled(VARIED_C, "-target", "x86_64-linux-gnu", "-O0"), assembled(SMALL_IR)]
    alone = [read_unit("unit", content).code.values for content in contents]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(read_unit, ["unit"] * 40, contents * 20))
    for unit, expected in zip(together, alone * 20, strict=True):
        assert np.array_equal(unit.code.values.operands.values, expected.operands.values)
        assert np.array_equal(unit.code.values.line, expected.line)


def test_a_module_with_several_fields_in_each_byte_is_read():
    count = 50_000
    text = f"@target = global i8 0\n@table = global [{count} x ptr] [{', '.join(['ptr @target'] * count)}]"
    assert 2 * len(assembled(text)) < count
    code = from_ir(text)
    assert code.initializers.value.tolist() == [named(code, "target")]
