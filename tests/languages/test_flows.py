"""Taint within one language. Input reaches the sink on each `BAD` line of the programs, and on no `OK` line."""

import pytest

from headrace import projects
from tests.languages.marks import PROGRAMS, line_of
from tests.languages.running import loaded
from tests.tools import require_tool

MIXED = {"zig": ["plain->command()"]}
"""With libc++, two objects that one constructor fills share their members."""


def marked(path, mark):
    lines = enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
    return {number for number, text in lines if text.endswith(f"/* {mark} */")}


@pytest.mark.parametrize(("name", "compiler"), [("flows.cpp", "clang"), ("flows.cpp", "zig"), ("flows.rs", "clang")])
def test_each_flow_is_found_in_the_programs_own_lines_and_no_twin_is(name, compiler):
    path, findings = PROGRAMS / name, loaded(name, compiler).taint()
    mixed = {line_of(path, each) for each in MIXED.get(compiler, ())}
    assert {each.line for each in findings} - mixed == marked(path, "BAD")
    assert all(step.file.endswith(name) for each in findings for step in each.path)


def test_coroutine_carries_input_to_its_promise(tmp_path):
    require_tool("clang-19")
    (tmp_path / "lines.cpp").write_text("""#include <coroutine>
        #include <cstdlib>
        struct Lines {
            struct promise_type {
                const char *line;
                Lines get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
                std::suspend_always initial_suspend() { return {}; }
                std::suspend_always final_suspend() noexcept { return {}; }
                std::suspend_always yield_value(const char *next) { line = next; return {}; }
                void return_void() {}
                void unhandled_exception() {}
            };
            std::coroutine_handle<promise_type> handle;
        };
        Lines echo(const char *line) { co_yield line; }
        int main() {
            Lines lines = echo(std::getenv("LINE"));
            lines.handle.resume();
            std::system(lines.handle.promise().line);
        }""")
    assert [each.line for each in projects.load(tmp_path / "lines.cpp", flags=["-std=c++20"]).taint()] == [19]
