import random
import re
import subprocess

import numpy as np
import pytest

from headrace.errors import InputError, LimitError
from headrace.llvm import bitcode
from headrace.llvm.bitcode.bitstream import as_words, decode
from headrace.llvm.bitcode.records import CODE_BITS, Block, Records, Tag
from tests.checks.facts.samples import PROGRAMS, Facts, load_modules, load_source
from tests.llvm.bitcode_samples import compiled
from tests.tools import require_tool

MEMBERS = (PROGRAMS / "members.c").read_text()

FIRST_UNIT = """
struct apple { int seeds; char *colour; };
struct pear { int weight; char *origin; } shared;
void grow(struct apple *apple) { apple->seeds = 1; } // w:apple.seeds
"""
SECOND_UNIT = """#line 10
struct pear { int weight; char *origin; };
struct plum { int stones; char *taste; };
struct crate { struct plum *top; };
extern struct pear shared;
void pack(struct pear *pear, struct crate *crate, void *any) {
    pear->origin = 0; // w:pear.origin
    crate->top->stones = 0; // r:crate.top w:plum.stones
    ((struct plum *)any)->taste = 0; // w:plum.taste
    shared.weight = 0; // w:pear.weight
    *pear = (struct pear){1}; // w:pear.weight w:pear.origin r:pear.weight r:pear.origin
}
"""


def marked(source, first_line=1):
    return {
        (number, way, *name.rsplit(".", 1))
        for number, line in enumerate(source.splitlines(), first_line)
        for way, name in re.findall(r"\b([rw]):([\w.]+)", line.partition("//")[2])
    }


def touched(program):
    facts = Facts(program)
    assert facts.member_access == facts.member_read | facts.member_write
    ways = ("r", "member_read"), ("w", "member_write")
    return {(line, way, *name) for way, relation in ways for line, *name in facts.by_line(relation)}


def llvm_link(folder, *modules):
    paths = [folder / f"{number}.bc" for number in range(len(modules))]
    for path, content in zip(paths, modules, strict=True):
        path.write_bytes(content)
    return subprocess.run([require_tool("llvm-link-19"), *paths, "-o", "-"], check=True, capture_output=True).stdout


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("clang-19", ()), ("clang-19", ("-fno-builtin",)), ("clang-19", ("-target", "powerpc64-linux-gnu")), ("zig", ())],
)
def test_each_line_touches_the_members_that_it_is_marked_with(compiler, flags):
    assert touched(load_source(MEMBERS, *flags, compiler=compiler)) == marked(MEMBERS)


def test_a_linker_does_not_change_the_members(tmp_path):
    assert touched(load_modules(llvm_link(tmp_path, compiled(MEMBERS, "-g", "-O0")))) == marked(MEMBERS)


@pytest.mark.parametrize("is_prelinked", [False, True])
def test_structs_of_one_layout_keep_their_names(tmp_path, is_prelinked):
    modules = [compiled(each, "-g") for each in (FIRST_UNIT, SECOND_UNIT)]
    if is_prelinked:
        modules = [llvm_link(tmp_path, *modules)]
    assert touched(load_modules(*modules)) == marked(FIRST_UNIT) | marked(SECOND_UNIT, first_line=9)


def test_a_cast_between_structs_of_one_layout_names_its_target():
    source = "struct a { int x; }; struct b { int y; };\nvoid f(struct a *a) { ((struct b *)a)->y = 1; } // w:b.y"
    assert touched(load_source(source)) == marked(source)


def test_optimised_code_has_the_members_of_its_variables():
    source = """struct list { long key; struct list *next; };
    void unlink(struct list *list) {
        struct list *next = list->next; // r:list.next
        next->key = 0; // w:list.key
    }"""
    assert touched(load_source(source, "-O2")) == marked(source)


def test_an_address_is_in_the_members_on_its_way():
    facts = Facts(load_source(MEMBERS))
    line = MEMBERS.splitlines().index("    int *inside = &point->x;") + 1
    assert {row for row in facts.by_line("member_address") if row[0] == line} == {(line, "point", "x")}


def test_there_are_no_members_without_debug_information():
    assert Facts(load_modules(compiled(MEMBERS))).member_access == set()


def test_unions_of_unions_do_not_multiply_the_work():
    levels = "".join(f"union u{n + 1} {{ union u{n} left, right; }};" for n in range(40))
    source = f"union u0 {{ int *leaf; }}; {levels} int f(union u40 *u) {{ return **(int **)u; }}"
    assert len(Facts(load_source(source)).member_access) == 1 + 2 * 40


def test_damaged_debug_information_is_refused_or_harmless(monkeypatch):
    content, rng, sizes = compiled(MEMBERS, "-g", "-O0"), random.Random(3), set()
    clean = decode(as_words(content), len(content))
    is_debug = (clean.tags >> CODE_BITS == Block.METADATA) | np.isin(clean.tags, (Tag.DECLARE, Tag.ATTACHMENT))
    positions = np.flatnonzero(np.repeat(is_debug & (clean.tags != Tag.STRINGS), np.diff(clean.starts))).tolist()
    for _ in range(40):
        records = Records(clean.tags, clean.starts, clean.fields.copy())
        for position in rng.sample(positions, 60):
            records.fields[position] = rng.choice([0, 1, rng.randrange(400), rng.randrange(400), 2**32 - 1, 2**64 - 1])
        monkeypatch.setattr(bitcode, "decode", lambda words, size, records=records: records)
        try:
            facts = Facts(load_modules(content))
        except (InputError, LimitError):
            continue
        sizes.add(len(facts.member_access) + len(facts.member_address))
    assert len(sizes) > 10
