import itertools

import pytest

from headrace.errors import InputError
from headrace.llvm.bitcode import read_unit
from headrace.llvm.code import GlobalFlag, Op
from headrace.llvm.linking import link, pull
from tests.llvm.bitcode_oracle import compare_with_llvm
from tests.llvm.bitcode_samples import (
    SMALL_IR,
    VARIED_C,
    assembled,
    callees,
    compiled,
    instructions,
    name_of,
    named,
    operands_of,
)


def unit(text, name="unit.c"):
    return read_unit(name, assembled(text))


def returning(name, number, linkage=""):
    return f"define {linkage} i32 @{name}() {{\n br label %next\nnext:\n ret i32 {number}\n}}\n"


def calling(name, *others, declare=True):
    calls = "".join(f" call i32 @{other}()\n" for other in others)
    declarations = "".join(f"declare i32 @{other}()\n" for other in others if declare)
    return f"{declarations}define i32 @{name}() {{\n{calls} ret i32 0\n}}\n"


def result_of(code, row):
    """What the function in this row returns."""
    last = code.functions.body_ends[code.values.detail[row]] - 1
    return code.values.number[operands_of(code, last)[0]]


def test_a_later_unit_keeps_its_instructions_edges_and_places():
    content = compiled(VARIED_C, "-target", "x86_64-linux-gnu", "-O0", "-g", "-fexceptions")
    # All that the first unit has is overridden, so what remains must be the second alone.
    loser = unit(returning("choose", 1, "weak") + "@shared = external global i8\ndeclare i32 @jump(i32)")
    compare_with_llvm(link([loser, read_unit("varied.bc", content)]), content)


def test_units_share_names_and_files_and_keep_their_own_blocks():
    other = SMALL_IR.replace("@table =", "@table = internal").replace("@wide =", "@wide = internal")
    code = link([unit(SMALL_IR), unit(other.replace("define", "define internal"))])
    assert (code.functions.symbols, code.functions.is_exported.tolist()) == (["pick", "pick"], [True, False])
    assert (code.files, sorted(code.names)) == (["/project/src/pick.c"], ["pick", "slot", "table", "wide"])
    assert code.block_edges.tolist() == [[0, 0, 1, 3, 3, 4], [1, 2, 2, 4, 5, 5]]
    assert code.initializers.value[::2].tolist() == code.functions.value.tolist()


def test_declarations_merge_and_statics_stay_apart():
    code = link(
        [
            unit(
                returning("own", 1, "internal") + "declare i32 @puts()\n" + calling("a", "own", "puts", declare=False)
            ),
            unit(returning("own", 2, "internal") + calling("b", "own", declare=False) + calling("c", "puts", "a")),
        ]
    )
    assert sorted(code.functions.symbols) == ["a", "b", "c", "own", "own", "puts"]
    assert [result_of(code, callees(code, name)[0]) for name in "ab"] == [1, 2]
    assert callees(code, "c") == [callees(code, "a")[1], named(code, "a")]


@pytest.mark.parametrize(
    ("weaker", "stronger"),
    [("weak", ""), ("linkonce_odr", ""), ("available_externally", ""), ("available_externally", "weak")],
)
def test_the_stronger_definition_wins_in_any_order(weaker, stronger):
    first = unit(returning("f", 1, weaker) + calling("user", "f", declare=False))
    for units in itertools.permutations([first, unit(returning("f", 2, stronger)), unit(calling("other", "f"))]):
        code = link(units)
        assert callees(code, "user") == callees(code, "other") == [named(code, "f")]
        assert result_of(code, named(code, "f")) == 2
        assert (code.functions.block_starts[-1], code.block_edges.shape[1]) == (4, 1)
        assert len(code.values.having(Op.RETURN)) == 3


def test_the_first_weak_definition_and_the_largest_common_one_win():
    code = link(
        [
            unit(returning("f", number, "weak") + f"@pool = common global [{size} x i8] zeroinitializer")
            for number, size in [(1, 4), (2, 40), (3, 8)]
        ]
    )
    assert (result_of(code, named(code, "f")), code.values.number[named(code, "pool")]) == (1, 40)


def test_an_overridden_variable_loses_its_initial_value():
    code = link(
        [
            unit(f"declare void @{name}()\n@hook = {kind} global ptr @{name}")
            for name, kind in [("a", "weak"), ("b", "")]
        ]
    )
    assert [name_of(code, row) for row in code.initializers.value] == ["b"]


def test_an_alias_is_its_target_and_exports_it():
    aliases = "@near = internal alias i32 (), ptr @own\n@far = alias i32 (), ptr @near\n"
    variable = "@data = internal global i32 0\n@shown = alias i32, ptr @data\n"
    code = link([unit(calling("user", "far")), unit(returning("own", 1, "internal") + aliases + variable)])
    assert callees(code, "user") == [named(code, "own")]
    assert (code.functions.symbols, code.functions.is_exported.tolist()) == (["user", "own"], [True, True])
    assert code.values.detail[named(code, "data")] & GlobalFlag.EXPORTED


def test_a_weak_alias_is_overridden_but_an_alias_keeps_its_weak_target():
    weak = returning("f", 1, "weak") + "@kept = alias i32 (), ptr @f\n@soft = weak alias i32 (), ptr @f"
    code = link(
        [unit(weak), unit(returning("f", 2) + returning("soft", 3)), unit(calling("user", "f", "kept", "soft"))]
    )
    assert [result_of(code, row) for row in callees(code, "user")] == [2, 1, 3]


def test_an_alias_may_name_the_middle_of_a_variable():
    whole = "@whole = global [4 x i32] zeroinitializer\n@part = alias i32, getelementptr (i8, ptr @whole, i64 8)"
    code = link([unit("@part = external global i32\n@user = global ptr @part"), unit(whole)])
    (address,) = code.initializers.value
    assert (code.values.number[address], operands_of(code, address)) == (8, [named(code, "whole")])


def test_signatures_agree_across_units():
    code = link(
        [
            unit("%a = type { i64, ptr }\ndeclare %a @f(ptr, i32)\ndeclare %a @g(ptr, i64)\ndeclare void @h(...)"),
            unit(
                "define void @h(ptr %p) {\n call { i64, ptr } (ptr, i32, ...) %p(ptr null, i32 1, i8 2)\n"
                " call void %p(ptr %p)\n ret void\n}"
            ),
        ]
    )
    f, g, h = code.functions.signature.tolist()
    assert len({f, g, h}) == 3
    assert code.values.detail[instructions(code, "h", Op.CALL)].tolist() == [f, h]
    assert code.functions.parameter_count.tolist() == [2, 2, 1]


def test_two_strong_definitions_name_both_units():
    units = [unit(returning("f", 1), "a.c"), unit(calling("g", "f"), "b.c"), unit(returning("f", 2), "c.c")]
    with pytest.raises(InputError, match=r"`f` is defined in both a\.c and c\.c.*--main FILE.*--exclude GLOB"):
        link(units)
    code = link(units, first_wins=True)
    assert result_of(code, *callees(code, "g")) == 1


def test_several_mains_are_listed_before_any_other_clash():
    units = [unit(returning("f", 0) + returning("main", 0), name) for name in ("a.c", "b.c", "c.c")]
    with pytest.raises(InputError, match=r"3 units define `main`: a\.c, b\.c, c\.c\. .*--main FILE"):
        link(units)


def test_units_for_different_targets_are_refused():
    with pytest.raises(InputError, match=r"a\.c has pointers of 8 bytes, and b\.c of 4"):
        link([unit("", "a.c"), unit('target datalayout = "p:32:32"', "b.c")])


def test_an_empty_unit_links_and_no_unit_does_not():
    assert len(link([unit(""), unit("")]).values) == 0
    with pytest.raises(InputError, match="nothing to link"):
        link([])


def test_a_unit_defines_only_what_others_can_use():
    kinds = {"a": "", "b": "weak", "c": "internal", "d": "available_externally", "e": "hidden"}
    text = "".join(returning(name, 0, kind) for name, kind in kinds.items())
    assert unit(text + "declare void @f()\n@g = common global i8 0").defines == {"a", "b", "e", "g"}


def test_pull_follows_undefined_symbols_transitively():
    units = [
        unit(returning("leaf", 1), "leaf.c"),
        unit(returning("optional", 1), "optional.c"),
        unit(calling("middle", "leaf", "puts") + returning("main", 2), "middle.c"),
        unit(calling("main", "middle") + "declare extern_weak i32 @optional()", "main.c"),
    ]
    pulled = pull(units, [3])
    assert [each.name for each in pulled] == ["main.c", "middle.c", "leaf.c"]
    code = link(pulled, first_wins=True)
    assert callees(code, "main") == [named(code, "middle")]


def test_pull_prefers_no_main_then_the_nearest_folder_then_the_first():
    names = ["app/tool/test.c", "app/tool/x/first.c", "app/tool/second.c", "app/tools/far.c", "lib/farther.c"]
    providers = [unit(returning("f", 0) + returning("main", 0) * (name == names[0]), name) for name in names]
    root = unit(calling("main", "f"), "app/tool/main.c")
    order = []
    providers = [providers[each] for each in (0, 4, 3, 1, 2)]
    while providers:
        _, chosen = pull([root, *providers], [0])
        order.append(chosen.name)
        providers.remove(chosen)
    assert order == [*names[1:], names[0]]
