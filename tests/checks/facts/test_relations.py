import re
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from headrace.checks.facts import SCHEMA, memory
from headrace.errors import LimitError
from tests.checks.facts.samples import Facts, load_modules, load_source
from tests.llvm.bitcode_samples import VARIED_C, compiled

CALLS = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct big { long words[9]; } one, two;
static int order(const void *a, const void *b) { return 0; }
static void greet(int times, const char *name) { puts("héllo"); puts(""); }
void (*hook)(int, const char *) = greet;
int main(void) {
    int count = -5;
    hook(7, "you");
    qsort(&one, 2, 4, order);
    one = two;
    memcpy(&one, &two, count);
    sscanf("1", "%d", &count);
    if (count > 2) __builtin_trap();
}
"""
FLOW = """int use(int);
void choose(int *p, int flag) {
    int value = 1;
    if (flag)
        value = 2;
    use(value);
    value = 3;
    if (__builtin_expect(!p, 0))
        use(value);
    while (p &&
           *p != 0)
        use(4);
    use(5);
}
"""
POINTERS = """void *malloc(unsigned long);
struct pair { int *first, *second; } pair;
int number;
int main(int which, char **words) {
    pair.first = &number;
    pair.second = malloc(4);
    *pair.first = 1;
    pair.second[which] = 2;
}
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_opcodes_and_predicates_are_spelt_as_by_llvm(level):
    source = VARIED_C + "typedef float four __attribute__((vector_size(16))); four half(four x) { return x / 2; }"
    content = compiled(source, "-target", "x86_64-linux-gnu", level, "-g", "-fexceptions")
    facts, functions = Facts(load_modules(content)), llvm.parse_bitcode(content).functions
    theirs = [(f.name, each) for f in functions for block in f.blocks for each in block.instructions]
    ours = [(facts.name[f], opcode) for _, f, opcode, _, _ in sorted(facts.instruction)]
    assert ours == [(name, each.opcode) for name, each in theirs]
    compared = [
        re.search(r"= [if]cmp (?:samesign )?(\w+)", str(each))[1] for _, each in theirs if each.opcode[1:] == "cmp"
    ]
    assert [predicate for _, predicate, _, _ in sorted(facts.comparison)] == compared


def test_every_relation_has_its_columns_even_in_a_program_with_nothing():
    full, empty = Facts(load_source(CALLS + FLOW)), Facts(load_source("typedef int nothing;"))
    for name, declaration in SCHEMA.items():
        kinds = tuple(str if each == "symbol" else int for each in declaration.types)
        assert {tuple(map(type, row)) for row in getattr(full, name)} <= {kinds}
        assert getattr(empty, name) == set() or name in ("memory_object", "expression")


def test_the_manual_has_every_relation_with_its_columns():
    manual = (Path(__file__).parents[3] / "docs" / "facts.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `(\w+\(.*?\))` \|", manual, re.M)
    assert sorted(listed) == sorted(f"{name}({', '.join(each.columns)})" for name, each in SCHEMA.items())


def test_calls_go_by_the_names_of_the_source():
    facts = Facts(load_source(CALLS))

    def calls(relation):
        return {(line, facts.name[callee]) for line, callee in facts.by_line(relation) if line > 8}

    direct = {(11, "qsort"), (12, "memcpy"), (13, "memcpy"), (14, "sscanf")}
    assert calls("direct_call") == direct
    assert calls("call_target") == direct | {(10, "greet"), (11, "order")}
    assert calls("callback") == {(11, "order")}
    assert {(line, name.split(".")[1]) for line, name in facts.by_line("intrinsic")} == {
        (12, "memcpy"),
        (13, "memcpy"),
        (15, "trap"),
    }
    assert ("sscanf", "__isoc99_sscanf") in {(facts.name[f], name) for f, name in facts.linker_name}
    assert {facts.name[f] for (f,) in facts.defined} == {"main", "order", "greet"}
    assert {facts.name[f] for (f,) in facts.entry} == {"main"}


def test_a_struct_copy_and_a_call_of_memcpy_have_one_callee():
    facts = Facts(load_source(CALLS, "-fno-builtin"))
    assert len({callee for line, callee in facts.by_line("direct_call") if line in (12, 13)}) == 1
    assert [name for _, name, _, _ in facts.function].count("memcpy") == 1


def test_arguments_constants_and_variables():
    facts = Facts(load_source(CALLS))
    constant = dict(facts.integer) | dict(facts.string)
    assert {(at, constant[v]) for line, at, v in facts.by_line("argument") if line == 10} == {(0, 7), (1, "you")}
    assert {text for _, text in facts.string} == {"héllo", "", "you", "1", "%d"}
    assert {(facts.name[to], constant[v]) for line, to, v in facts.by_line("store") if line == 9} == {("count", -5)}
    assert {(facts.name[variable], facts.name[v]) for variable, v in facts.initializer} == {("hook", "greet")}
    assert {name for _, name in facts.global_variable} == {"one", "two", "hook"}
    position = {v: at for v, f, at in facts.parameter if facts.name[f] == "greet"}
    assert {(facts.name[to], position[v]) for _, to, v in facts.store if v in position} == {("times", 0), ("name", 1)}


def test_a_load_gets_the_stores_that_reach_it():
    facts = Facts(load_source(FLOW))
    lines = {(facts.line[load], facts.line[store]) for load, store in facts.reaching_store if store in facts.line}
    assert lines == {(6, 3), (6, 5), (9, 7)}


def test_control_flow_joins_instructions_and_says_which_way_a_branch_goes():
    facts = Facts(load_source(FLOW))
    line, ((_, first),) = facts.line, facts.first_instruction
    reached, edges = {first}, facts.successor
    while more := {target for source, target in edges if source in reached} - reached:
        reached |= more
    assert reached == {row[0] for row in facts.instruction}
    assert (4, 5, 6) in {(line[i], line[yes], line[no]) for i, _, yes, no in facts.branch if line.get(i) == 4}


def test_a_zero_test_sees_through_negation_hints_and_loop_conditions():
    facts = Facts(load_source(FLOW))
    line, loads = facts.line, dict(facts.load)
    tests = {
        (line[v], facts.name.get(loads[v], "*p"), line[if_zero], line[if_nonzero])
        for _, v, if_zero, if_nonzero in facts.zero_test
        if v in loads
    }
    assert tests == {(4, "flag", 6, 5), (8, "p", 9, 10), (10, "p", 13, 11), (11, "*p", 13, 12)}


def test_values_that_are_spelt_alike_are_one_expression():
    facts = Facts(
        load_source(
            "struct s { int a, b; };\nvoid f(struct s *p, struct s *q) {\n"
            + "\n".join(f"{each} = 0;" for each in ("p->b", "p->a", "q->b", "p->b"))
            + "}"
        )
    )
    first = dict(facts.expression)
    one, other_member, other_base, again = (first[to] for line, to, _ in sorted(facts.by_line("store")))
    assert one == again
    assert len({one, other_member, other_base}) == 3


def test_an_address_points_to_the_objects_of_its_base():
    facts = Facts(load_source(POINTERS))
    kind, address = dict(facts.memory_object), {line: to for line, to, _ in facts.by_line("store")}

    def pointees(line):
        return {(kind[each], facts.line[each]) for v, each in facts.points_to if v == address[line]}

    assert [pointees(line) for line in (6, 7, 8)] == [{("global", 2)}, {("global", 3)}, {("heap", 6)}]
    assert facts.points_to == {
        (v, each) for v, one in facts.pointer_set for two, each in facts.set_object if one == two
    }


def test_too_many_rows_of_points_to_are_refused_with_the_other_way_to_ask(monkeypatch):
    monkeypatch.setattr(memory, "MOST_POINTS_TO", 3)
    with pytest.raises(LimitError, match=r"past the limit of 3\. Write `pointer_set"):
        load_source(POINTERS).query(".decl out(v: number) .output out  out(v) :- points_to(v, _).")
