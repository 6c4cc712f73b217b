"""Facts that are derived from MIR dumps, held to those that rustc writes in the same run."""

from pathlib import Path

import pytest

from headrace import lang as hr
from headrace.errors import InputError
from headrace.rust.facts.loader import load
from headrace.rust.mir.dump import dumps_in
from headrace.rust.mir.facts import write_facts
from headrace.rust.mir.places import Projection
from headrace.rust.rules.verdict import judge
from tests.rust.facts import RELATIONS, dump, read_bodies

PROGRAMS = Path(__file__).parent / "programs"
FLAGS = "-Zdump-mir=nll", "-Zverbose-internals", "-Zmir-include-spans=off"
ENTRY = "Start(bb0[0])"

MANY_FORMS = """
pub fn ends(levels: &mut [u8], names: [String; 4], at: usize) -> u8 {
    let [first, rest @ ..] = names;
    if let [low, middle @ .., high] = levels {
        std::mem::swap(low, high);
        middle[at] = *low;
    }
    drop((first, rest, "move _1"));
    levels[at]
}
pub fn guarded(mut gate: Option<Box<(String, u8)>>) {
    match gate {
        Some(_) if { gate = None; false } => {}
        Some(ref inner) if inner.1 > 0 => {}
        Some(inner) => drop((inner.0, inner.0)),
        None => {}
    }
}
pub fn recursive(depth: u8) -> impl Sized {
    if depth > 0 {
        let (first, second): (String, String) = recursive(depth - 1);
        drop((first, second));
    }
    (String::new(), String::new())
}
pub fn assembled(mut level: usize) -> usize {
    unsafe { std::arch::asm!("/* move _9 \\";\\n        {0} */", inout(reg) level) };
    level
}
pub fn indexed(levels: &mut Vec<usize>) {
    levels.push(levels.len());
    levels[levels.len() - 1] = 0;
    let mut held = &mut 0;
    let pointer = &raw mut *held;
    held = &mut levels[0];
    *held += levels.len() + unsafe { *pointer };
}
"""


def derive(source, scratch):
    real, _ = dump(source, scratch, *FLAGS)
    write_facts(dumps_in(scratch / "mir_dump"), scratch / "derived")
    return real, scratch / "derived"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("mir_facts")
    programs = [*sorted(PROGRAMS.glob("*.rs")), PROGRAMS / "polonius" / "location_sensitive.rs"]
    modules = "".join(f"pub mod {path.stem} {{\n{path.read_text()}}}\n" for path in programs)
    (scratch / "all.rs").write_text(modules + MANY_FORMS)
    return derive(scratch / "all.rs", scratch)


def without_repeats(subsets):
    everywhere = {row[:2] for row in subsets if row[2] == ENTRY}
    return {row for row in subsets if row[2] == ENTRY or row[:2] not in everywhere}


def test_the_relations_are_rustcs(folders):
    real, derived = map(read_bodies, folders)
    assert real.keys() == derived.keys()
    for body in real:
        for relation in RELATIONS:
            ours, theirs = set(derived[body][relation]), set(real[body][relation])
            if relation in ("loan_killed_at", "loan_invalidated_at"):
                assert ours <= theirs, (body, relation)
            elif relation == "known_placeholder_subset":
                assert ours >= theirs, (body, relation)
            elif relation == "subset_base":
                assert without_repeats(ours) == without_repeats(theirs), body
            else:
                assert ours == theirs, (body, relation)


@pytest.mark.parametrize("rules", ["nll", "polonius"])
def test_the_verdict_is_that_of_rustcs_facts(folders, rules):
    real, derived = (judge(load(folder), device=hr.device("cpu"), rules=rules) for folder in folders)
    assert {finding.rule for finding in real.findings} == {"loan", "move", "lifetime"}
    assert bool(real.nll_only) == (rules == "polonius")
    assert derived == real


def test_the_facts_grow_with_the_length_of_a_body(tmp_path):
    source = tmp_path / "long.rs"
    step = 'out.push(level); level += 1; println!("{level}");'
    source.write_text("".join(f"pub fn f{n}(out: &mut Vec<u8>, mut level: u8) {{ {step * n} }}\n" for n in (4, 8, 12)))
    bodies = read_bodies(derive(source, tmp_path)[1])
    sizes = [sum(map(len, bodies[f"f{n}"].values())) for n in (4, 8, 12)]
    assert sizes[2] - sizes[1] == sizes[1] - sizes[0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[: len(text) // 2],
        lambda text: text.replace("StorageLive(", "Conjure("),
        lambda text: text.replace("-> [return: bb", "-> [return: bb99"),
        lambda text: text.replace("&'?", "&"),
    ],
)
def test_a_dump_that_is_not_understood_is_refused(folders, tmp_path, damage):
    text = dumps_in(folders[0].parent / "mir_dump")["indexed"].read_text()
    (tmp_path / "dump").write_text(damage(text))
    with pytest.raises(InputError, match="MIR dump of `indexed` is not in a form that Headrace knows"):
        write_facts({"indexed": tmp_path / "dump"}, tmp_path / "derived")


@pytest.mark.parametrize(
    ("first", "second", "meet"),
    [
        ("0 of 2", "-1 of 2", False),
        ("0 of 1", "-1 of 1", True),
        ("0 of 2", "1:-1", False),
        ("-1 of 2", "1:-1", False),
        ("-2 of 2", ":-1", True),
        ("2 of 4", "1..3", True),
        ("_3", "0 of 1", True),
    ],
)
def test_parts_of_a_slice_meet_only_if_some_length_lets_them(first, second, meet):
    one, other = Projection("index", first), Projection("index", second)
    assert one.may_meet(other) == other.may_meet(one) == meet
