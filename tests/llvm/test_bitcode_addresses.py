"""Offsets and sizes, against what the compiler says with `offsetof` and `sizeof`."""

import functools

import pytest

from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, Op
from headrace.ops.arrays import NONE
from tests.llvm.bitcode_samples import from_c, from_ir, instructions, name_of, named, operands_of

X86 = ("-target", "x86_64-linux-gnu")
TYPES = """
typedef void (*action)(void);
void one(void), two(void);
struct inner { action first; int count; action few[2]; };
union either { action run; long number; };
struct outer { char tag; struct inner inner; action many[20]; union either either; action last[3]; };
"""
INNER, OUTER = 32, 232


@functools.cache
def member(struct, offset):
    """The member's key, from that of the struct's first member in another unit."""
    code = from_c(TYPES + "struct inner inner; struct outer outer;", *X86)
    keys = {name: code.values.field[named(code, name)] for name in ("inner", "outer")}
    assert len({NONE, *keys.values()}) == 3
    return keys[struct] + offset


@pytest.mark.parametrize(
    "target",
    ["x86_64-linux-gnu", "i386-linux-gnu", "aarch64-linux-gnu", "armv7-linux-gnueabi", "i686-windows-msvc"],
)
def test_layouts_are_the_compilers(target):
    members = {
        "wide": "long long",
        "real": "double",
        "longest": "long double",
        "pointer": "void *",
        "vector": "lanes",
        "tight": "struct tight",
        "odd": "_BitInt(37)",
        "padded": "three",
        "complex": "_Complex float",
    }
    source = (
        "typedef int lanes __attribute__((vector_size(16))); typedef short three __attribute__((ext_vector_type(3)));"
        "struct __attribute__((packed)) tight { char a; long b; };"
        f"struct all {{ {''.join(f'char before_{name}; {kind} {name};' for name, kind in members.items())} }} all;"
        "long size(void) { struct all pair[2]; return sizeof pair; }"
    )
    for name in members:
        source += (
            f"long {name}(struct all *p) {{ void *q = &p->{name}; return __builtin_offsetof(struct all, {name}); }}"
        )
    code = from_c(source, "-target", target, "-w")

    def returned(function):
        return code.values.number[operands_of(code, *instructions(code, function, Op.RETURN))[0]]

    for name in members:
        assert code.values.number[instructions(code, name, Op.ADDRESS)].tolist() == [returned(name)]
    assert code.values.number[named(code, "pair")] == 2 * code.values.number[named(code, "all")] == returned("size")


@pytest.mark.parametrize(
    ("expression", "number", "stride", "span", "field", "indices"),
    [
        ("&p->inner", 8, 0, 0, ("inner", 0), 0),
        ("&p->inner.count", 8, 0, 0, ("inner", 8), 0),
        ("&p->inner.few[1]", 8, 0, 0, ("inner", 16), 0),
        ("&p->inner.few[i]", 0, 8, OPEN_ENDED, ("inner", 16), 1),
        ("&p->many[3]", 0, 8, 19 * 8, ("outer", 40), 0),
        ("&p->many[i]", 0, 8, 19 * 8, ("outer", 40), 1),
        ("&p->either", 200, 0, 0, NONE, 0),
        ("p + 1", 0, OUTER, UNBOUNDED, ("outer", 0), 1),
        ("(char *)p - 24", -24, 0, 0, NONE, 0),
        ("(char *)p + i", 0, 1, UNBOUNDED, NONE, 1),
        ("&(*(action (*)[1])p)[i]", 0, 8, OPEN_ENDED, NONE, 1),
    ],
)
def test_an_address_says_where_it_points(expression, number, stride, span, field, indices):
    code = from_c(TYPES + f"void *f(struct outer *p, long i) {{ return {expression}; }}", *X86)
    values, row = code.values, instructions(code, "f", Op.ADDRESS)[-1]
    assert (values.number[row], values.stride[row], values.span[row], values.field[row]) == (
        number,
        stride,
        span,
        field if field == NONE else member(*field),
    )
    assert len(operands_of(code, row)) == 1 + indices


def test_several_indices_share_one_stride():
    code = from_ir(
        "define ptr @f(ptr %p, i64 %i) {\n"
        " %at = getelementptr [5 x { i32, [3 x i64], i16 }], ptr %p, i64 0, i64 %i, i32 1, i64 %i\n ret ptr %at\n}"
    )
    values, (row,) = code.values, instructions(code, "f", Op.ADDRESS)
    # With no data layout, an i64 is aligned to four bytes.
    assert (values.number[row], values.stride[row], values.span[row]) == (4, 8, 4 * 32 + 2 * 8)


def test_variables_point_at_their_first_member():
    code = from_c(
        TYPES + "struct inner all[3]; union either any; void f(int n) { struct inner own; int vla[n]; }", *X86
    )
    rows = [named(code, name) for name in ("all", "any", "own", "vla")]
    assert code.values.field[rows].tolist() == [member("inner", 0), NONE, member("inner", 0), NONE]
    assert code.values.number[rows].tolist() == [3 * INNER, 8, INNER, 0]


def places(code, owner):
    found = code.initializers
    rows = zip(found.owner, found.value, found.offset, found.stride, found.span, found.field, strict=True)
    return [(name_of(code, value), *rest) for row, value, *rest in rows if row == named(code, owner)]


def test_initial_values_list_their_addresses():
    initial = "{1, {one, 2, {0, two}}, {[0 ... 18] = one, two}, {two}, {[2] = one}}"
    assert places(from_c(TYPES + f"struct outer full = {initial};", *X86), "full") == [
        ("one", 8, 0, 0, member("inner", 0)),
        ("two", 32, 0, 0, member("inner", 16)),
        ("one", 40, 8, 19 * 8, member("outer", 40)),
        ("two", 40, 8, 19 * 8, member("outer", 40)),
        ("two", 200, 0, 0, NONE),
        ("one", 224, 0, 0, member("outer", 208)),
    ]


def test_an_array_with_a_tail_of_zeros_is_still_one_member():
    code = from_c(TYPES + "struct outer sparse = {.many = {one, two}};", *X86)
    assert places(code, "sparse") == [("one", 40, 0, 0, member("outer", 40)), ("two", 48, 0, 0, member("outer", 40))]


def test_members_that_aggregates_share_are_listed_for_each_use():
    code = from_c(TYPES + "action grid[4][4] = {[0 ... 3] = {one, two, one, two}};", *X86)
    assert [(name, offset) for name, offset, *_ in places(code, "grid")] == [
        (("one", "two")[at % 2], 8 * at) for at in range(16)
    ]


def test_constant_expressions_are_rows_with_no_block():
    code = from_c(TYPES + "struct outer whole; long hidden = (long)&whole.inner.count;", *X86)
    values, (cast,) = code.values, code.initializers.value
    (address,) = operands_of(code, cast)
    assert values.op[[cast, address]].tolist() == [Op.CAST, Op.ADDRESS]
    assert (values.number[address], operands_of(code, address)) == (16, [named(code, "whole")])
    assert values.block[[cast, address]].tolist() == values.function[[cast, address]].tolist() == [NONE, NONE]
