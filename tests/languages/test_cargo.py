"""A workspace whose binary depends on a crate with C in it. It is only ever compiled, never run."""

import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from headrace import InputError, projects
from tests.c.projects import project, write  # noqa: F401
from tests.cli.running import run
from tests.languages.marks import PROGRAMS, line_of, wrong_targets
from tests.languages.running import document, folded, names
from tests.tools import require_tool

APP, BINDINGS, NATIVE = map(Path, ["app/src/main.rs", "wire-sys/src/lib.rs", "wire-sys/native/wire.c"])
MANIFEST = '[package]\nname = "mill"\nversion = "0.1.0"\nedition = "2021"\n'


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """With a cache that lasts for all tests of this file."""
    root = tmp_path_factory.mktemp("cargo").resolve() / "the relay"
    shutil.copytree(PROGRAMS / "relay", root, ignore=shutil.ignore_patterns("target", "Cargo.lock"))
    for tool in ("cargo", "cc", "ar"):
        require_tool(tool)
    with pytest.MonkeyPatch.context() as patch:
        enter(root, patch)
        program = projects.load(".")
    return root, program


def enter(root, patch):
    patch.chdir(root)
    patch.setenv("HEADRACE_CACHE_DIR", str(root.with_name("cache")))
    patch.setenv("HEADRACE_CLANG", require_tool("clang-19"))


@pytest.fixture
def relay(copy, monkeypatch):
    """The program of the default members, with the workspace as the working directory."""
    root, program = copy
    enter(root, monkeypatch)
    return program


def own_functions(*options):
    functions = document("callgraph", *options)["functions"]
    return {each["name"] for each in functions if not (each["library"] or each["external"])}


def built():
    """When each crate and object file was last written."""
    files = Path(os.environ["HEADRACE_CACHE_DIR"], "cargo").rglob("*")
    return {each.name: each.stat().st_mtime_ns for each in files if each.suffix in (".bc", ".o")}


@pytest.mark.parametrize("path", [APP, BINDINGS, NATIVE], ids=str)
def test_calls_cross_the_boundary_both_ways_and_through_pointers(relay, path):
    assert wrong_targets(folded(relay), path) == ({}, {})


def test_c_that_no_build_script_compiles_is_named_and_nothing_is_guessed(relay):
    assert relay.warnings == ["left out, since no build script compiles them: wire-sys/native/elsewhere.c"]
    assert (relay.errors, relay.call_graph().unknown_externals) == ([], [])


def test_taint_goes_from_a_socket_into_c_and_from_c_into_a_command(relay):
    found = {each.sink: each for each in relay.taint()}
    places = sorted((each.file, each.line) for each in relay.taint())
    assert places == [(str(APP), line_of(APP, "Command::new")), (str(NATIVE), line_of(NATIVE, "memcpy(received"))]
    copied = found.pop("memcpy")
    assert (copied.source_kind, copied.severity, copied.path[0].line) == (
        "network",
        "error",
        line_of(APP, "read_exact"),
    )
    assert list(dict.fromkeys(step.function for step in copied.path)) == [
        "app::serve",
        "wire_sys::unpack",
        "wire_unpack",
    ]
    (command,) = found.values()
    assert (command.rule, command.source_kind, command.path[0].file) == (
        "command-injection",
        "environment",
        str(NATIVE),
    )


def test_slice_follows_a_value_through_c_and_back(relay):
    lines = {(Path(each.file), each.line) for each in relay.slice(APP, line_of(APP, "wire_codec"), thin=True)}
    passed = [(APP, "black_box(40)"), (NATIVE, "hooks->frame"), (APP, "fn on_frame")]
    assert [(path, text) for path, text in passed if (path, line_of(path, text)) not in lines] == []
    assert (NATIVE, line_of(NATIVE, "hooks->close")) not in lines


@pytest.mark.usefixtures("relay")
def test_second_run_builds_only_what_changed_and_leaves_the_project_alone(request):
    for path in (APP, NATIVE):
        request.addfinalizer(partial(path.absolute().write_bytes, path.read_bytes()))
    projects.load(".")
    before = built()
    assert "wire.o" in before
    assert len(document("taint", "Cargo.toml", status=1)["findings"]) == 2
    assert built() == before

    APP.write_text(APP.read_text() + "fn added() {}\n")
    assert "app::added" in own_functions(".")
    assert [name.partition("-")[0] for name, time in built().items() if before.get(name) != time] == ["app"]

    NATIVE.write_text(NATIVE.read_text().replace("scramble", "shuffle"))
    assert "shuffle" in own_functions(".")
    assert sorted(os.listdir()) == ["Cargo.lock", "Cargo.toml", "app", "tool", "wire-sys"]


@pytest.mark.usefixtures("relay")
@pytest.mark.parametrize(
    ("options", "present"),
    [
        (["app"], {"app::main", "wire_run"}),
        ([".", "-p", "tool"], {"tool::main"}),
        ([".", "-p", "wire-sys"], {"wire_run"}),
        ([".", "--workspace", "--features", "app/audit"], {"app::main", "app::audit", "tool::main", "wire_run"}),
        ([".", "--tests"], {"app::main", "app::greets", "wire_run"}),
    ],
)
def test_options_select_what_is_compiled(options, present):
    assert own_functions(*options) & {"app::main", "app::audit", "app::greets", "tool::main", "wire_run"} == present


@pytest.mark.usefixtures("relay")
def test_every_binary_and_every_test_is_an_entry():
    graph = folded(projects.load(".", workspace=True, all_targets=True))
    reached = names(set(graph.functions) - set(graph.unreachable()))
    assert {"app::serve", "tool::sharpen", "app::greets"} <= reached


@pytest.mark.usefixtures("relay")
@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["-p", "absent"], "absent"),
        (["--features", "absent"], "absent"),
        (["--bin", "absent"], "absent"),
        (["--edition", "2018"], "Leave out --edition"),
        (["--main", "app/src/main.rs"], "--bin"),
        (["--exclude", "app/src/main.rs"], "--package"),
    ],
)
def test_selection_that_cannot_be_met_is_refused(options, said):
    result = run("callgraph", ".", *options)
    assert (result.exit_code, result.stdout, said in result.stderr) == (2, "", True)


@pytest.mark.usefixtures("project")
def test_folder_holds_both_its_c_and_its_package():
    require_tool("cargo")
    library = '#[no_mangle]\npub extern "C" fn grind() { helper::sift() }\n'
    write({"main.c": "void grind(void);\nint main(void) { grind(); }\n", "rust/mill/src/lib.rs": library})
    write({"rust/mill/Cargo.toml": MANIFEST + '[dependencies]\nhelper = { path = "../../.vendor/helper" }\n'})
    write({".vendor/helper/Cargo.toml": MANIFEST.replace("mill", "helper")})
    write({".vendor/helper/src/lib.rs": "pub fn sift() {}\npub fn flawed() {}\n"})
    graph = projects.load(".").call_graph()
    assert [each.name for each in graph.path("main", "sift")] == ["main", "grind", "helper::sift"]
    assert graph.path("main", "helper::flawed") is None
    assert projects.load(".", exclude=["rust/*"]).call_graph().unknown_externals == ["grind"]


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"src/main.rs": "fn main() { absent() }"}, "src/main.rs:1.*E0425"),
        ({"src/main.rs": "fn main() {}", "build.rs": 'fn main() { panic!("no grain") }'}, "no grain"),
        ({"src/lib.rs": "", "Cargo.toml": MANIFEST + '[dependencies]\nlost = { path = "lost" }\n'}, "lost"),
    ],
)
def test_package_that_does_not_build_gives_the_cause(files, said):
    require_tool("cargo")
    write({"Cargo.toml": MANIFEST} | files)
    with pytest.raises(InputError, match=said):
        projects.load(".")


@pytest.mark.usefixtures("project")
def test_keep_going_names_the_crate_that_failed_and_analyses_the_rest():
    require_tool("cargo")
    write({"Cargo.toml": MANIFEST, "src/bin/good.rs": "fn main() {}", "src/bin/bad.rs": "fn main() { absent() }"})
    result = run("callgraph", ".", "--keep-going")
    assert (result.exit_code, "good::main" in result.stdout, "src/bin/bad.rs:1" in result.stderr) == (2, True, True)


@pytest.mark.usefixtures("project")
def test_package_with_a_profile_a_macro_and_native_code_of_every_kind(monkeypatch):
    monkeypatch.setenv("CC", require_tool("clang-19") + " -w")
    require_tool("cargo")
    manifest = MANIFEST + '[lib]\ncrate-type = ["cdylib", "rlib"]\n[dependencies]\nstamp = { path = "stamp" }\n'
    manifest += '[profile.dev]\nopt-level = 3\ndebug = false\npanic = "abort"\nlto = true\n'
    build = """\
fn main() {
    let out = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{out}/made.c"), "void made(void) {}").unwrap();
    for file in ["src/bridge.cpp", "src/spin.S", &format!("{out}/made.c")] {
        let arguments = ["-c", file, "-o", &format!("{out}/unit.o")];
        let compiler = std::env::var("CC").unwrap();
        let (program, flag) = compiler.rsplit_once(' ').unwrap();
        assert!(std::process::Command::new(program).arg(flag).args(arguments).status().unwrap().success());
    }
}
"""
    library = """\
stamp::stamp!();
extern "C" { fn bridge(back: extern "C" fn()); fn spin(); fn made(); }
extern "C" fn back() { stamped() }
pub fn turn() { unsafe { bridge(back); spin(); made() } }
"""
    macro = "use proc_macro::TokenStream;\n#[proc_macro]\n"
    macro += 'pub fn stamp(_: TokenStream) -> TokenStream { "fn stamped() {}".parse().unwrap() }\n'
    write(
        {"Cargo.toml": manifest, "build.rs": build, "src/lib.rs": library, "src/main.rs": "fn main() { mill::turn() }"}
    )
    write(
        {
            "stamp/Cargo.toml": MANIFEST.replace("mill", "stamp") + "[lib]\nproc-macro = true\n",
            "stamp/src/lib.rs": macro,
        }
    )
    write({"src/bridge.cpp": 'extern "C" void bridge(void (*back)()) { back(); }', "src/spin.S": ""})
    program = projects.load(".")
    graph = folded(program)
    assert (program.warnings, graph.unknown_externals) == (
        ["skipped, since they are not C or C++: src/spin.S"],
        ["spin"],
    )
    chain = [each.name for each in graph.path("mill::main", "stamped")]
    assert chain == ["mill::main", "mill::turn", "bridge", "mill::back", "mill::stamped"]
    assert (graph.find("made").external, graph.unreachable()) == (False, [])
    assert [graph.functions[each].name for each in graph.entries] == ["mill::main"]


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("path", [".", "src/lib.rs"])
def test_public_function_that_nothing_instantiates_is_named(path):
    require_tool("cargo")
    library = "pub fn grind<T>(_: T) {\n    sift()\n}\npub fn weigh<T>(_: T) {}\npub fn sift() {\n    weigh(1)\n}\n"
    write({"Cargo.toml": MANIFEST, "src/lib.rs": library})
    (warning,) = projects.load(path).warnings
    assert ("generic" in warning, "grind" in warning, "weigh" in warning) == (True, True, False)
