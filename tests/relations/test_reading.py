import subprocess
import sys

import pytest

from headrace import InputError, LimitError
from headrace.relations.reading import parse_rules, read_rules
from headrace.relations.rules import Clause, Declaration, Transfer, Type

PATHS = """.decl edge, path(a: number, b: number)
.input edge
.output path
edge(1, 2). // A fact.
path(a, b) :- edge(a, b).
path(a, c) :-
    path(a, b), /* and then */ edge(b, c).
"""


def order(program):
    return [set(stratum.relations) for stratum in program.strata]


def test_strata_come_in_order_and_hold_only_what_is_wanted():
    program = parse_rules("""
        .decl a, b, c, d, e, unused, empty(x: number)
        .input e, unused  .output a  .printsize empty
        unused(1). e(2).
        a(x) :- b(x), !d(x).  b(x) :- c(x).  c(x) :- b(x) ; d(x).  d(x) :- e(x).  unused(x) :- a(x).
    """)
    assert order(program) == [{"e"}, {"d"}, {"b", "c"}, {"a"}, {"empty"}]
    assert [len(stratum.rules) for stratum in program.strata] == [0, 1, 3, 1, 0]
    assert program.inputs == (Transfer("e", "e.facts"),)
    assert program.facts == {"e": [(2,)]}
    assert program.printed_sizes == ("empty",)


def test_a_rule_knows_its_clause():
    text = "path(a, c) :-\n    path(a, b), /* and then */ edge(b, c)."
    assert parse_rules(PATHS).strata[-1].rules[-1].clause == Clause("<rules>", 6, text)


def test_types_stand_for_their_bases_in_any_order():
    program = parse_rules("""
        .decl r(a: Node, b: Size, c: Old, d: Line)  .output r
        .type Node = Leaf | Branch  .type Leaf <: Name  .type Branch <: symbol  .type Name = symbol
        .type Size <: unsigned  .type Old  .number_type Line
    """)
    assert program.declarations["r"].types == (Type.SYMBOL, Type.UNSIGNED, Type.SYMBOL, Type.NUMBER)


def test_hints_change_nothing():
    hinted = PATHS.replace("number)", "number) brie inline no_magic") + ".plan 0: (2, 1), 1: (1, 2)"
    assert parse_rules(hinted) == parse_rules(PATHS)


def test_a_relation_may_have_the_name_of_a_hint():
    assert parse_rules(".decl magic(x: number) output magic(1).").facts == {"magic": [(1,)]}


def test_parameters_of_inputs_and_outputs():
    program = parse_rules(r"""
        .decl a, b(x: number)
        .input a, b(IO=file, filename="in.csv", delimiter=",", headers=true)  .input a()  .input a
        .output a(IO="stdout", delimiter="\t")  .output b(filename="out/b.tsv", headers=false)
    """)
    listed = tuple(Transfer(name, "in.csv", ",", has_headers=True) for name in "ab")
    assert program.inputs == (*listed, Transfer("a", "a.facts"))
    assert program.outputs == (Transfer("a", "a.csv"), Transfer("b", "out/b.tsv"))


def test_given_relations_are_inputs_unless_the_rules_declare_them():
    given = {name: Declaration(name, ("x",), (Type.NUMBER,)) for name in ("used", "unused", "own")}
    program = parse_rules('.decl own(x: symbol)  .output own  own("a") :- used(_).', given)
    assert [each.relation for each in program.inputs] == ["used"]
    assert program.declarations == {"used": given["used"], "own": Declaration("own", ("x",), (Type.SYMBOL,))}


@pytest.mark.parametrize(
    "saved", [PATHS.replace("\n", "\r\n"), PATHS.replace("\n", "\r"), "\ufeff" + PATHS, PATHS.rstrip(), PATHS + "//"]
)
def test_how_a_file_was_saved_changes_nothing(saved, tmp_path):
    path = tmp_path / "paths.dl"
    path.write_text(PATHS)
    clean = read_rules(path)
    path.write_bytes(saved.encode())
    assert read_rules(path) == clean


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_another_encoding_is_named_as_the_cause(encoding, tmp_path):
    (tmp_path / "paths.dl").write_bytes(f"{PATHS} // café".encode(encoding))
    with pytest.raises(InputError, match=r"paths\.dl:\d: .*UTF-8"):
        read_rules(tmp_path / "paths.dl")


def read_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return read_rules(folder / "main.dl")


def test_includes_are_relative_to_the_including_file_and_may_be_read_once(tmp_path):
    files = {
        "main.dl": '#pragma once\n.include "lib/graph.dl"\n#include "lib/../lib/schema.dl"\n.output edge',
        "lib/graph.dl": '.include "schema.dl" .include "../main.dl" edge(1, 2).',
        "lib/schema.dl": ".once\n.decl edge(a: number, b: number)",
    }
    assert read_files(tmp_path, files).facts == {"edge": [(1, 2)]}


@pytest.mark.parametrize(
    ("included", "message"),
    [
        ('.include "main.dl"', r"lib\.dl:1: a file includes itself: \S+main\.dl -> \S+lib\.dl -> \S+main\.dl"),
        ('\n.include "gone.dl"', r"lib\.dl:2: cannot read \S+gone\.dl: No such file"),
        (".decl a()", r"(?s)`a` is already declared at \S+lib\.dl:1.*start this file with `\.once`"),
        ("\n\nb(1).", r"lib\.dl:3: unknown relation `b`"),
    ],
)
def test_a_mistake_in_an_included_file_is_placed_there(included, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_files(tmp_path, {"main.dl": '.include "lib.dl" .include "lib.dl"', "lib.dl": included})


def test_includes_that_double_at_each_level_are_refused(tmp_path):
    files = {f"{level}.dl": f'.include "{level + 1}.dl" ' * 2 for level in range(40)}
    with pytest.raises(LimitError, match="included more than 1,000 times"):
        read_files(tmp_path, {**files, "40.dl": "", "main.dl": '.include "0.dl"'})


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match=r"cannot read \S+gone\.dl"):
        read_rules(tmp_path / "gone.dl")


def test_many_facts_on_one_line():
    facts = [(number - 5, f"s, {number})") for number in range(30_000)]
    text = " ".join(f'r({number},"{symbol}").' for number, symbol in facts)
    assert parse_rules(f".decl r(a: number, b: symbol) .output r {text}").facts == {"r": facts}


def test_long_chains_need_no_deep_stack():
    links = range(1200)
    text = "".join(f".type T{at} = T{at + 1} .decl r{at}(x: T0) r{at}(x) :- r{at + 1}(x).\n" for at in links)
    program = parse_rules(f"{text} .type T1200 <: number .decl r1200(x: T0) .output r0")
    assert order(program) == [{f"r{at}"} for at in reversed(range(1201))]


def test_reading_rules_imports_no_numpy():
    script = "import sys, headrace.relations.reading; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
