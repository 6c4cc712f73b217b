"""What each part of the language means, with results worked out from Soufflé's manual and source."""

import pytest

from headrace import relations

SCORES = """
.decl score(name: symbol, round: number, points: number)
score("ann", 1, 5). score("ann", 2, 5). score("bob", 1, 2). score("bob", 2, 9). score("cy", 1, 2).
.decl player(name: symbol)
player("ann"). player("bob"). player("cy"). player("di").
"""


def rows(columns, rules):
    return relations.solve(f"{SCORES} .decl r({columns}) .output r\n{rules}", device="cpu")["r"].tolist()


def values(type, expressions):
    facts = "".join(f"r({at}, {expression}).\n" for at, expression in enumerate(expressions))
    found = dict(rows(f"at: number, value: {type}", facts))
    return {expression: found.get(at) for at, expression in enumerate(expressions)}


def test_operators_have_souffles_precedence():
    expected = {
        "2 + 3 * 4": 14,
        "10 - 4 - 3": 3,
        "2 ^ 3 ^ 2": 512,
        "-2 ^ 2": -4,
        "bnot 1 + 1": -1,
        "lnot 0 * 5": 5,
        "1 bshl 2 + 1": 8,
        "6 band 1 bshl 1": 2,
        "1 bor 3 bxor 5 band 4": 7,
        "1 land 0 bor 2": 1,
        "1 lor 1 lxor 1 land 1": 1,
    }
    assert values("number", expected) == expected


def test_numbers_wrap_and_division_truncates():
    expected = {
        "-7 / 2": -3,
        "-7 % 2": -1,
        "7 % -2": 1,
        "1 / 0": None,
        "1 % 0": None,
        "2147483647 + 1": -2147483648,
        "-2147483648 / -1": -2147483648,
        "2 ^ -1": 0,
        "(-1) ^ -3": -1,
        "0 ^ 0": 1,
        "1 bshl 33": 2,
        "-8 bshr 1": -4,
        "-8 bshru 28": 15,
        "lnot -2147483648": 0,
        "max(1, -5, 3, 2)": 3,
        "0x1F + 0b11 + 010": 44,
        "as(4294967295u, number)": -1,
        'strlen("año")': 3,
        'to_number("-0x10")': -16,
        'to_number(" 12 apples")': 12,
        'to_number("apples")': None,
        'to_number("2147483648")': None,
        f'to_number("{"9" * 5000}")': None,
    }
    assert values("number", expected) == expected


def test_unsigned_values_have_no_sign():
    expected = {
        "0 - 1": 4294967295,
        "4294967295 / 2": 2147483647,
        "0x80000000u bshr 31": 1,
        "bnot 1": 4294967294,
        "min(4294967295, 1)": 1,
        "to_unsigned(-2)": 4294967294,
        'to_unsigned("-2")': None,
        "count : player(_)": 4,
    }
    assert values("unsigned", expected) == expected


def test_functions_of_symbols():
    expected = {
        'cat("a", "", "bc")': "abc",
        'substr("hello", 1, 3)': "ell",
        'substr("hello", 3, 9)': "lo",
        'substr("hello", 1, -1)': "ello",
        'substr("hello", 6, 1)': "",
        'substr("hello", -1, 1)': "",
        "to_string(-5)": "-5",
        "to_string(4294967295)": "4294967295",
        'min("b", "B", "a")': "B",
        r'"tab\t\"quoted\" \\ // no comment"': 'tab\t"quoted" \\ // no comment',
    }
    assert values("symbol", expected) == expected


@pytest.mark.parametrize(
    ("condition", "names"),
    [
        ('contains("n", p)', "ann"),
        ('!contains("n", p)', "bob cy di"),
        ('match("b", p)', ""),
        ('match("[[:alpha:]]{2}", p)', "cy di"),
        ('!match(".o.|c.", p)', "ann di"),
        ('(match(cat("(", p), p) ; !match(cat("(", p), p))', ""),
        ('p > "ann", p <= "cy"', "bob cy"),
        ("!score(p, _, _)", "di"),
        ("!!score(p, 2, _)", "ann bob"),
        ("!(score(p, 1, 2), score(p, 2, _))", "ann cy di"),
        ('!(p = "di" ; score(p, 2, _))', "cy"),
        ('(p = "di" ; score(p, 1, x), (x + 1) * 2 > 6)', "ann di"),
        ("(false ; !true)", ""),
    ],
)
def test_conditions(condition, names):
    assert rows("name: symbol", f"r(p) :- player(p), {condition}.") == [[name] for name in names.split()]


@pytest.mark.parametrize(
    ("aggregate", "expected"),
    [
        ("count : score(p, _, _)", {"ann": 2, "bob": 2, "cy": 1, "di": 0}),
        ("count : { score(p, _, _), score(_, 2, _) }", {"ann": 4, "bob": 4, "cy": 2, "di": 0}),
        ("sum x : score(p, _, x)", {"ann": 10, "bob": 11, "cy": 2, "di": 0}),
        ("sum x : { score(p, round, x), player(p) }", {"ann": 10, "bob": 11, "cy": 2, "di": 0}),
        # Once there are two atoms, Soufflé's `sum` no longer tells rows apart by a wildcard.
        ("sum x : { score(p, _, x), player(p) }", {"ann": 5, "bob": 11, "cy": 2, "di": 0}),
        ("min (x + 1) * 2 : { score(p, _, x) }", {"ann": 12, "bob": 6, "cy": 6}),
        ("1 + max x : score(p, _, x) * 2", {"ann": 11, "bob": 19, "cy": 5}),
        ("count : { score(p, _, x), x > min y : score(_, _, y) }", {"ann": 2, "bob": 1, "cy": 0, "di": 0}),
        ("count : score(p, 1, x) + count : score(p, 2, x)", {"ann": 2, "bob": 2, "cy": 1, "di": 0}),
    ],
)
def test_aggregates_for_each_player(aggregate, expected):
    assert dict(rows("name: symbol, n: number", f"r(p, {aggregate}) :- player(p).")) == expected


def test_min_gives_all_its_witnesses():
    assert rows("name: symbol, n: number", "r(p, n) :- n = min x : score(p, _, x).") == [["bob", 2], ["cy", 2]]


def test_the_value_of_an_aggregate_hides_an_outer_variable_only_if_the_body_binds_it():
    assert rows("x: number, n: number", 'r(x, n) :- x = 2, n = sum x : score("bob", _, x).') == [[2, 11]]
    assert rows("x: number, n: number", 'r(x, n) :- x = 2, n = sum x * y : score("bob", _, y).') == [[2, 22]]


def test_an_eqrel_is_reflexive_symmetric_and_transitive():
    rules = ".decl same(a: number, b: number) eqrel  same(1, 2). same(3, 2). same(7, 7). r(a, b) :- same(a, b)."
    assert rows("a: number, b: number", rules) == [[a, b] for a in (1, 2, 3) for b in (1, 2, 3)] + [[7, 7]]
