"""Each case marks with `‸` where the caret belongs."""

import re
from random import Random

import pytest

from headrace import InputError, LimitError
from headrace.relations.reading import parse_rules
from tests.relations.random_programs import generate

DECLARATIONS = """.decl edge(a: number, b: number)  .decl name(n: number, text: symbol)  .decl size(n: unsigned)
.decl p, q, r(x: number)  .output r
"""

MISTAKES = {
    "r(x) :- edge(x, _)‸": "expected `.`, but found the end of the file",
    "r(x) :- edge(x, _)‸\nr(1).": "expected `.`, but found `r`",
    "r(x) :- edge(x ‸y).": "expected `,` or `)`",
    "r(x) :- p(x), ‸.": "expected a value or a condition",
    "r(x) :- p(x), x ‸== 1.": "test equality with `=`",
    "r(x) :- p(x), ‸done.": "a value stands where a condition belongs",
    "r(x) :- p(y), x = (y ‸< 1).": "a condition stands where a value belongs",
    "r(‸strln(t)) :- name(_, t).": "did you mean `strlen`",
    "r(‸count) :- p(count).": "`count` is a reserved word",
    ".decl ‸match(x: number)": "`match` is a reserved word",
    "‸.ouput r": "did you mean `.output`",
    "‸% a comment": "A comment starts with `//`",
    "r(1). ‸/* open": "never closed",
    'name(1, ‸"open).': "close the symbol",
    "name(1, ‸'a').": "double quotes",
    r'name(1, "a‸\.c").': r"double the backslash: `\\.`",
    "r(‸12ab).": "is not a number",
    f"r(‸{'9' * 5000}).": "does not fit in 32 bits",
    "r(x) :- ‸egde(x, _).": "did you mean `edge`",
    "‸Edge(1, 2).": "did you mean `edge`",
    "‸other(x) :- false.": "declare it with `.decl other(...)`",
    ".input ‸edges": "did you mean `edge`",
    ".decl s(x: ‸Number)": "did you mean `number`",
    ".decl ‸edge(x: number)": "already declared at <rules>:1",
    ".decl s(x: number, ‸x: number)": "two columns are named `x`",
    ".decl ‸s(x: number, y: symbol) eqrel": "two columns of one type",
    ".type A = B  .type B <: ‸A": "`A` is defined by itself",
    ".type A = number | ‸symbol": "one base type",
    ".type ‸symbol <: number": "built in",
    ".input p(‸headers=yes)": "`true` or `false`",
    '.input p(‸delimiter="")': "cannot separate columns",
    '.output ‸p(filename="./r.csv")': "`r` is already written to r.csv",
    "r(x) :- ‸edge(x).": "`edge` has 2 columns, but is given 1",
    "r(1). ‸r(1, 2).": "`r(x: number)`",
    "r(‸strlen(t, t)) :- name(_, t).": "takes 1 argument, but is given 2",
    "r(‸t) :- name(_, t).": "`t` is a symbol, but column `x` of `r` takes a number",
    'r(1). r(‸"1").': "convert it with `to_number`",
    "name(1, ‸2).": "column `text` of `name` takes a symbol",
    "r(x) :- x < ‸n, p(x), size(n).": "`n` is an unsigned, but `<` here takes a number",
    "r(‸t + 1) :- name(_, t).": "`t` is a symbol",
    "r(n) :- n = min ‸t : name(_, t).": "`min` takes a number",
    "r(1) :- n = max ‸t : name(_, t), name(_, n).": "count : { s(y), y > x } = 0",
    "r(x) :- p(x), ‸not q(x).": "write a negation as `!`",
    r"r(x) :- p(x), ‸\+ q(x).": "write a negation as `!`",
    "r(x) :- p(x), x ‸<> 1.": "write `!=`",
    r"r(x) :- p(x), x ‸\= 1.": "write `!=`",
    "name(1, ‸“a”).": "straight double quotes",
    "r(‸1u).": "is an unsigned",
    "r(‸as(t, number)) :- name(_, t).": "convert it with `to_number`",
    "r(‸2147483648).": "from -2147483648 to 2147483647",
    "r(‸-2147483649).": "out of range for a number",
    "size(‸-1).": "from 0 to 4294967295",
    'r(n) :- name(n, t), match(‸"*.c", t).': "not a valid regular expression",
    "r(‸y) :- p(x).": "nothing binds the variable `y`",
    "r(‸x) :- p(x) ; q(y).": "nothing binds the variable `x`",
    "r(‸x) :- p(x + 1).": "nothing binds the variable `x`",
    "r(x) :- x = ‸y + 1.": "nothing binds the variable `y`",
    "r(x) :- p(x), !edge(x, ‸y).": "write `_` if any value will do",
    "r(n) :- n = count : { p(x), x < ‸y }.": "nothing binds the variable `y`",
    "r(‸a) :- a = count : p(b), b = count : q(a).": "nothing binds the variable `a`",
    "name(1, ‸main).": 'write `"main"`',
    "r(‸_) :- p(_).": "`_` can only be an argument",
    "r(x) :- p(x), x != ‸_.": "`_` can only be an argument",
    "edge(a, n) :- n = count : name(‸a, _).": "to group by `a`, bind it",
    "r(n) :- n = ‸count : { p(x) ; q(x) }.": "cannot hold a choice",
    "r(x) :- p(x), !‸r(x).": "through negation: r -> r",
    "q(x) :- r(x). p(x) :- q(x). r(x) :- p(x), !(x = 1, ‸p(x + 1)).": "through negation: r -> p -> q -> r",
    "p(x) :- r(x). r(n) :- n = count : ‸p(_).": "through an aggregate: r -> p -> r",
    "edge(x, x) :- r(x). r(n) :- n = sum x : { p(x), ‸edge(x, _) }.": "through an aggregate: r -> edge -> r",
}

LEFT_OUT = {
    "‸.comp Graph { }": "components",
    "‸.init g = Graph": "components",
    "r(x) :- ‸g.node(x).": "qualified names such as `g.node`",
    ".type Pair = ‸[a: number, b: number]": "records",
    "r(x) :- p(‸[x, _]).": "records",
    "r(x) :- p(x), x != ‸nil.": "records",
    ".type Tree = Leaf ‸{} | Branch {x: Tree}": "algebraic data types",
    "r(‸$Leaf()).": "algebraic data type",
    "r(‸$).": "`$`",
    "r(‸autoinc()).": "`autoinc`",
    "r(x) ‸<= r(y) :- x < y.": "subsumption",
    ".decl s(x: ‸float)": "floats",
    "r(‸1.5).": "floats",
    "r(to_number(‸to_float(1))).": "floats",
    "r(n) :- n = ‸mean x : p(x).": "`mean`",
    ".decl s(x: number) ‸choice-domain x": "`choice-domain`",
    "‸.functor f(x: number): number": "user-defined functors",
    "r(‸@f(1)).": "user-defined functors",
    'r(‸ord("a")).': "`ord`",
    "r(x) :- x = ‸range(0, 5).": "`range`",
    "‸.limitsize r(n=5)": "`.limitsize`",
    '‸.pragma "legacy"': "`.pragma`",
    "‸.lattice L<> { }": "lattices",
    "‸#define TWICE(x) \\": "the preprocessor (`#define`)",
    "‸#include <lib.dl>": "`#include <...>`",
    ".input p(‸IO=sqlite)": "`IO=sqlite`",
    ".input p(‸IO=stdout)": "`IO=stdout` in `.input`",
    ".output p(‸rfc4180=true)": "the parameter `rfc4180`",
}


@pytest.mark.parametrize(
    ("marked", "expected"),
    [pytest.param(marked, expected, id=marked[:40]) for marked, expected in (MISTAKES | LEFT_OUT).items()],
)
def test_a_mistake_has_its_line_a_caret_and_a_cure(marked, expected):
    with pytest.raises(InputError) as raised:
        parse_rules(DECLARATIONS + marked.replace("‸", ""))
    cause, line, caret, cure = str(raised.value).split("\n")
    assert cause.startswith("<rules>:3: ")
    assert ("does not support" in cause) == (marked in LEFT_OUT)
    assert marked.replace("‸", "").startswith(line.removeprefix("  "))
    assert caret == "  " + " " * marked.index("‸") + "^"
    assert cure.startswith("  Fix: ")
    assert expected in cause + cure


def test_rules_with_no_output_are_told_to_name_one():
    with pytest.raises(InputError, match=r"(?s)no output.*as in `\.output q`"):
        parse_rules(".decl p, q(x: number)  q(x) :- p(x).")


def test_a_long_line_is_cut_and_control_characters_are_escaped():
    with pytest.raises(InputError) as raised:
        parse_rules(DECLARATIONS + "r(1). " * 1000 + 'name(1,\t"\x1b[2J"). r(x). name(2, "\x07").' + " r(1)." * 1000)
    _, line, caret, _ = str(raised.value).split("\n")
    assert line.isprintable()
    assert len(line) < 200
    assert line[len(caret) - 1 :].startswith("x)")


NESTINGS = {
    "values": lambda depth: f"r({'(' * depth}1{')' * depth}) :- p(1).",
    "conditions": lambda depth: f"r(1) :- {'!(' * depth}p(1){')' * depth}.",
    "calls": lambda depth: f"r({'max(1, ' * depth}1{')' * depth}).",
    "prefixes": lambda depth: f"r({'bnot ' * depth}1).",
    "sums": lambda depth: f"r(1{' + 1' * depth}).",
    "powers": lambda depth: f"r(1{' ^ 1' * depth}).",
}


@pytest.mark.parametrize("nested", NESTINGS.values(), ids=NESTINGS)
def test_deep_nesting_is_read_up_to_its_limit(nested):
    assert parse_rules(DECLARATIONS + nested(95)).strata[-1].rules
    with pytest.raises(LimitError, match="nested more than 100 deep"):
        parse_rules(DECLARATIONS + nested(5000))


@pytest.mark.parametrize(("depth", "limit"), [(9, 8), (5000, 100)])
def test_deeply_nested_aggregates_are_refused(depth, limit):
    with pytest.raises(LimitError, match=f"nested more than {limit} deep"):
        parse_rules(DECLARATIONS + f"r({'count : { p(_), 1 = ' * depth}1{' }' * depth}).")


def test_alternatives_that_multiply_are_refused_before_they_are_made():
    with pytest.raises(LimitError, match="more than 1,024 alternatives"):
        parse_rules(DECLARATIONS + f"r(x) :- {', '.join(['(p(x) ; q(x))'] * 200)}.")


@pytest.mark.parametrize("rule", ["r(x) :- p(x){}.", "r(n) :- n = count : {{ p(x){} }}."])
@pytest.mark.parametrize(
    ("part", "most", "cause"), [(", q(x)", 99, "100 atoms"), (", x != 1", 999, "1,000 conditions")]
)
def test_a_body_too_long_to_plan_is_refused(rule, part, most, cause):
    assert parse_rules(DECLARATIONS + rule.format(part * most)).strata[-1].rules
    with pytest.raises(LimitError, match=f"<rules>:3: this .* more than {cause}"):
        parse_rules(DECLARATIONS + rule.format(part * (most + 1)))


def test_damaged_rules_are_read_or_refused_with_a_place():
    random, refusals = Random(0), []
    words = re.findall(r"\s+|\w+|:-|.", generate(5).text)
    for _ in range(60):
        damaged, at = list(words), random.randrange(len(words))
        damaged[at : at + random.randrange(3)] = random.choices(words, k=random.randrange(3))
        try:
            parse_rules("".join(damaged))
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 30
    assert all(re.fullmatch(r"<rules>:\d+: .+\n.*\n +\^\n  Fix: .+", each) for each in refusals)
