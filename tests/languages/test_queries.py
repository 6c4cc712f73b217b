"""The queries for Rust, on a library with a dependency."""

import pytest

from headrace import projects
from headrace.c.program import unwrap
from headrace.checks.facts import SCHEMA
from headrace.checks.queries import example_text
from headrace.checks.query import run_query
from headrace.relations.reading import parse_rules
from tests.tools import require_tool

MANIFEST = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
FILES = {
    "Cargo.toml": MANIFEST.format("mill") + '[dependencies]\nsack = { path = "sack" }\n',
    "sack/Cargo.toml": MANIFEST.format("sack"),
    "sack/src/lib.rs": """pub struct Stack<T>(pub Vec<T>);
        impl<T: Copy> Stack<T> {
            pub fn peek(&self) -> T { unsafe { *self.0.as_ptr() } }
            pub fn is_empty(&self) -> bool { self.0.is_empty() }
        }
        mod files { pub fn remove(path: &str) { let _ = std::fs::remove_file(path); } }
        pub use files::remove;""",
    "src/lib.rs": """extern "C" { fn getpid() -> i32; }
        fn first(bytes: &[u8]) -> u8 { bytes[0] }
        fn down(count: u8) -> u8 { if count == 0 { first(&[]) } else { down(count / 2) } }
        pub fn recursive(count: u8) -> u8 { down(count) }
        pub fn mapped(bytes: &[u8]) -> Option<u8> { Some(bytes).map(first) }
        pub fn unwrapped(byte: Option<u8>) -> u8 { byte.unwrap() }
        pub fn calm(stack: &sack::Stack<u8>) -> bool { stack.is_empty() }
        pub fn process() -> i32 { unsafe { getpid() } }
        pub fn top(stack: &sack::Stack<u8>) -> u8 { stack.peek() }
        pub fn named(name: &str) { sack::remove(&std::env::var(name).unwrap_or_default()) }
        pub async fn later(byte: Option<u8>) -> u8 { byte.unwrap() }
        pub fn generic<T>(_: T) { panic!() }""",
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    require_tool("cargo")
    folder = tmp_path_factory.mktemp("mill")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return projects.load(folder)


def chains(program, rules):
    return [each.message.split(" -> ") for each in run_query(unwrap(program), parse_rules(rules, SCHEMA)).findings]


def test_panics_are_found_through_recursion_and_the_library(program):
    bounds = "a panic in `core::panicking::panic_bounds_check`"
    found = [each for each in chains(program, example_text("panics")) if each[0] != "`mill::named`"]
    assert found.pop()[0] == "`mill::later::{closure#0}`"
    assert found == [
        ["`mill::recursive`", "`mill::down`", "`mill::first`", bounds],
        ["`mill::mapped`", "`core::option::Option::map`", "`mill::first`", bounds],
        ["`mill::unwrapped`", "`core::option::Option::unwrap`", "a panic in `core::option::unwrap_failed`"],
    ]


def test_unsafe_code_counts_in_dependencies_but_not_in_the_standard_library(program):
    found = chains(program, example_text("unsafe-code"))
    assert [each[:-1] for each in found] == [["`mill::process`"], ["`mill::top`", "`sack::Stack<u8>::peek`"]]
    assert found[1][-1].endswith("sack/src/lib.rs:3")


def test_foreign_call_is_named(program):
    assert chains(program, example_text("foreign-calls")) == [["`mill::process`", "the foreign function `getpid`"]]


def test_function_of_a_dependency_is_found_by_its_path(program):
    rules = example_text("reaches").replace(".input wanted", 'wanted("sack::Stack::peek"). wanted("sack::remove").')
    assert chains(program, rules) == [["`mill::top`", "`sack::Stack::peek`"], ["`mill::named`", "`sack::remove`"]]


def test_finding_in_a_dependency_is_placed_at_the_programs_call(program):
    (finding,) = program.taint()
    assert (finding.function, finding.line, finding.sink) == ("mill::named", 10, "std::fs::remove_file")


def test_function_that_has_no_code_is_named(program):
    (warning,) = program.warnings
    assert "generic (" in warning
    assert warning.endswith("src/lib.rs:12)")
