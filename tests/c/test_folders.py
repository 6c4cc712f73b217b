from pathlib import Path

import pytest

from headrace.c.units import gather
from tests.c.projects import defined, each_compiler, names, project, write  # noqa: F401

pytestmark = pytest.mark.usefixtures("project")
HERE = [Path()]
MAIN = "int main(void) { return 0; }\n"


def test_hidden_files_probes_and_build_products_are_no_units():
    others = [".git/a.c", "._a.c", "build/CMakeFiles/probe.c", "a.bc", "a.i"]
    write({"a.c": "", "deep/er/b.c": "", "c.m": ""} | dict.fromkeys(others, "?"))
    Path("link.c").symlink_to("a.c")
    Path("loop").symlink_to(".")
    gathered = gather(HERE)
    assert (names(gathered.units), gathered.failed, names(gathered.skipped)) == (["a.c", "deep/er/b.c"], [], ["c.m"])


@pytest.mark.usefixtures("each_compiler")
def test_headers_are_found_without_hiding_those_of_the_system():
    includes = ["<stdio.h>", '"stdint.h"', "<app/api.h>", '"error.h"']
    write(
        {
            "src/a.c": "".join(f"#include {name}\n" for name in includes) + "void NAME(FILE *f, OURS x) {}",
            "include/app/api.h": '#include "names.h"',
            "generated/names.h": "#define NAME found",
            "support/error.h": "#define OURS uint8_t",
            "include/stdio.h": "#error",
            "stdio.h": "#error",
            "msvc/stdint.h": "#error",
        }
    )
    assert defined(gather(HERE)) == ["found"]


def test_nearest_header_wins_unless_the_user_names_a_folder():
    unit = '#include "config.h"\n#include "other.h"\nvoid NAME() {}'
    write({"one/src/a.c": unit, "two/src/b.c": unit, "one/inc/other.h": ""})
    write({f"{name}/inc/config.h": f"#define NAME {name}" for name in ["one", "two", "mine"]})
    assert defined(gather(HERE)) == ["one", "two"]
    assert defined(gather(HERE, flags=["-Imine/inc"])) == ["mine", "mine"]


def test_files_that_are_included_are_not_compiled_twice():
    write({"all.c": '#include "a.c"\n#include "b.c"', "a.c": "int x; void a() {}", "b.c": "void b() { x++; }"})
    write({"main.c": '#include "table.c"\n' + MAIN, "table.c": "void table() {}"})
    for _ in "cold", "cached":
        gathered = gather(HERE)
        assert defined(gathered) == ["a", "b", "main", "table"]
        assert names(gathered.included) == ["a.c", "b.c", "table.c"]


def test_library_that_a_test_includes_is_kept_for_other_programs():
    write({"library.c": "void f() {}", "tests/t.c": '#include "../library.c"\n' + MAIN, "tool.c": MAIN})
    assert names(gather(HERE).units) == ["library.c", "tests/t.c", "tool.c"]


def test_included_file_is_a_unit_once_its_includer_is_excluded():
    write({"all.c": '#include "a.c"', "a.c": ""})
    assert names(gather(HERE, exclude=["all.c"]).units) == ["a.c"]


def test_alternative_for_another_platform_is_no_failure():
    chooser = '#ifdef OTHER\n#include "kqueue.c"\n#include "alone.c"\n#else\n#include "poll.c"\n#endif'
    write({"loop.c": chooser, "kqueue.c": "#include <absent.h>", "poll.c": "", "alone.c": ""})
    write({"typo.c": '#include "lost.c"', "lost.c": "#include <absent.h>"})
    gathered = gather(HERE)
    assert (names(gathered.units), names(gathered.included)) == (["alone.c", "loop.c"], ["kqueue.c", "poll.c"])
    assert names(gathered.failed) == ["lost.c", "typo.c"]


def test_configured_tree_gets_its_config_header():
    write({"src/a.c": "#ifdef HAVE_CONFIG_H\n#include <config.h>\n#endif\nvoid NAME() {}"})
    write({"config.h": "#define NAME configured"})
    assert defined(gather(HERE)) == ["NAME"]
    write({"config.status": ""})
    assert defined(gather(HERE)) == ["configured"]


def test_failed_guess_points_to_the_database_of_the_build():
    write({"a.c": "int version = VERSION;", "build/compile_commands.json": []})
    assert "give build/compile_commands.json instead" in gather(HERE).failed[0].message
    assert "build/" not in gather([Path("a.c")]).failed[0].message


def test_linked_folders_are_read_once_and_lead_no_higher():
    write({"app/z/a.c": "#include <b.h>", "lib/b.c": "", "lib/b.h": "", "outside.c": "?"})
    for link, target in {"app/lib": "../lib", "app/again": "z", "app/up": "..", "lib/back": "../app"}.items():
        Path(link).symlink_to(target)
    gathered = gather([Path("app")])
    assert (names(gathered.units), gathered.failed) == (["app/lib/b.c", "app/z/a.c"], [])
