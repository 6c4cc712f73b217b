import os
import select
import signal
import subprocess
import sys

import pytest

from headrace import rust
from headrace.errors import InputError
from tests.tools import require_tool

MANIFEST = '[package]\nname = "mill"\nversion = "0.1.0"\nedition = "2021"\n'
VALID = "pub fn grind(grain: &u32) -> &u32 { grain }\n"
LOAN_ERROR = "pub fn spill() -> u32 { let mut level = 1; let gauge = &level; level = 2; *gauge }\n"
MOVE_ERROR = "pub fn twice(sack: String) -> (String, String) { (sack, sack) }\n"
LIFETIME_ERROR = "pub fn swap<'a, 'b>(_: &'a u32, lower: &'b u32) -> &'a u32 { lower }\n"
MAIN = "fn main() {}\n"


@pytest.fixture
def package(tmp_path):
    require_tool("cargo")

    def write(files):
        for name, text in ({"Cargo.toml": MANIFEST} | files).items():
            path = tmp_path / "the mill" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return tmp_path / "the mill"

    return write


def found(report):
    return {(finding.rule, finding.function) for finding in report.findings}


def test_a_second_run_sees_every_body_and_the_project_is_left_alone(package):
    folder = package({"src/lib.rs": VALID + "pub fn idle() {}\n", "target/mine": "kept"})
    for path in (folder, folder / "Cargo.toml"):
        report = rust.check(path)
        assert (report.findings, report.errors, report.stats.functions) == ([], [], 2)
    files = {str(path.relative_to(folder)) for path in folder.rglob("*")}
    assert files == {"Cargo.toml", "Cargo.lock", "src", "src/lib.rs", "target", "target/mine"}

    package({"src/lib.rs": VALID + LOAN_ERROR})
    assert found(rust.check(folder)) == {("loan", "spill")}


def test_errors_that_we_find_explain_rustcs_refusal(package):
    report = rust.check(package({"src/main.rs": MAIN + LOAN_ERROR + MOVE_ERROR + LIFETIME_ERROR}))
    assert found(report) == {("loan", "spill"), ("move", "twice"), ("lifetime", "swap")}
    assert report.errors == []


def test_targets_are_kept_apart(package):
    files = {"src/lib.rs": VALID, "src/bin/a.rs": MAIN + LOAN_ERROR, "src/bin/b.rs": MAIN + "fn spill() {}"}
    report = rust.check(package(files | {"build.rs": MAIN}))
    assert (found(report), report.errors, report.stats.functions) == ({("loan", "spill")}, [], 5)
    assert report.findings[0].crate == "a"


def test_binaries_that_cargo_would_not_check_are_named(package):
    extra = '[features]\nextra = []\n[[bin]]\nname = "b"\nrequired-features = ["extra"]\n'
    files = {"Cargo.toml": MANIFEST + extra, "src/lib.rs": LOAN_ERROR, "src/bin/a.rs": MAIN, "src/bin/b.rs": MAIN}
    report = rust.check(package(files))
    assert (found(report), report.errors) == ({("loan", "spill")}, [])
    assert sorted(warning.partition(" of")[0] for warning in report.warnings) == ["binary `a`", "binary `b`"]


def test_a_denied_lint_is_no_error(package):
    report = rust.check(package({"src/lib.rs": "#![deny(warnings)]\nfn unused() {}\n"}))
    assert (report.errors, report.stats.functions) == ([], 1)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"src/lib.rs": VALID + 'pub fn f() -> u32 { "" }'}, "src/lib.rs:2: error[E0308]"),
        ({"src/lib.rs": LOAN_ERROR + 'pub fn f() -> u32 { "" }'}, "E0308"),
        ({"src/lib.rs": "pub fn f( {"}, "unclosed delimiter"),
        ({"src/lib.rs": VALID, "build.rs": 'fn main() { panic!("no water") }'}, "no water"),
    ],
    ids=["type error", "beside a finding", "syntax", "build script"],
)
def test_an_unexplained_failure_is_never_clean(package, files, cause):
    folder = package(files)
    assert cause in "\n".join(rust.check(folder).errors)
    assert {path.name for path in folder.iterdir()} <= {"Cargo.toml", "Cargo.lock", "src", "build.rs"}


def test_a_crate_without_bodies_is_clean(package):
    report = rust.check(package({"src/lib.rs": "pub struct Wheel;"}))
    assert (report.findings, report.errors, report.warnings, report.stats.functions) == ([], [], [], 0)


def test_a_crash_of_the_dump_does_not_hold_up_the_crates_that_follow(package):
    files = {"src/lib.rs": VALID + f"pub fn {'f' * 300}() {{}}", "src/main.rs": MAIN + LOAN_ERROR}
    report = rust.check(package(files))
    assert (found(report), report.errors) == ({("loan", "spill")}, [])
    assert ["over 255 bytes" in warning for warning in report.warnings] == [True]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_what_cargo_started(tmp_path, ending):
    (tmp_path / "Cargo.toml").write_text(MANIFEST)
    os.mkfifo(tmp_path / "alive")
    (tmp_path / "cargo").write_text("#!/bin/sh\n(echo started; exec sleep 60) > alive &\nwait\n")
    (tmp_path / "cargo").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, "-m", "headrace", "borrowck", tmp_path]
    with subprocess.Popen(command, env=environment) as process, (tmp_path / "alive").open() as alive:
        assert alive.readline() == "started\n"
        process.send_signal(ending)
        # The pipe ends when its last writer does.
        assert select.select([alive], [], [], 30)[0]
    assert process.returncode == 128 + ending


def test_a_bad_manifest_is_refused(package):
    with pytest.raises(InputError, match="Cargo cannot read"):
        rust.check(package({"Cargo.toml": "[package"}))


def test_missing_cargo_is_named_with_the_cure(tmp_path, monkeypatch):
    (tmp_path / "Cargo.toml").write_text(MANIFEST)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="Install Rust"):
        rust.check(tmp_path)


def test_a_feature_that_a_dependency_turns_on_is_on(package):
    manifest = MANIFEST + (
        '[dependencies]\nstone = { path = "stone", optional = true }\n[features]\ndefault = ["stone/fine"]\n'
        '[[bin]]\nname = "mill"\nrequired-features = ["stone"]\n'
    )
    stone = MANIFEST.replace("mill", "stone") + "[features]\nfine = []\n"
    files = {
        "Cargo.toml": manifest,
        "src/main.rs": MAIN + LOAN_ERROR,
        "stone/Cargo.toml": stone,
        "stone/src/lib.rs": "",
    }
    assert found(rust.check(package(files))) == {("loan", "spill")}


def test_an_error_in_one_member_explains_why_its_dependants_fail(package):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["axle", "mill"]\nresolver = "2"\n',
        "axle/Cargo.toml": MANIFEST.replace("mill", "axle") + '[dependencies]\nmill = { path = "../mill" }\n',
        "axle/src/lib.rs": VALID,
        "mill/Cargo.toml": MANIFEST,
        "mill/src/lib.rs": LOAN_ERROR,
    }
    report = rust.check(package(files))
    assert (found(report), report.errors) == ({("loan", "spill")}, [])
    assert report.warnings == ["library `axle` was not checked: something that it needs does not compile"]


def test_pushing_while_an_element_is_borrowed_has_rustcs_code(package):
    source = "pub fn push(sacks: &mut Vec<u8>) -> u8 { let first = &sacks[0]; sacks.push(1); *first }\n"
    assert [finding.code for finding in rust.check(package({"src/lib.rs": source})).findings] == ["E0502"]


def member(name, more=""):
    return MANIFEST.replace("mill", name) + more


def crates(report):
    return [(finding.crate, finding.function) for finding in report.findings]


@pytest.fixture
def village(package):
    """A virtual workspace whose members all have a body `spill`."""
    return package(
        {
            "Cargo.toml": '[workspace]\nmembers = ["*-mill", "well"]\ndefault-members = ["*-mill"]\nresolver = "2"\n',
            "wind-mill/Cargo.toml": member("wind-mill", "[features]\ngale = []\n"),
            "wind-mill/src/lib.rs": f'#[cfg(feature = "gale")] {LOAN_ERROR} {VALID}',
            "tide-mill/Cargo.toml": member("tide-mill"),
            "tide-mill/src/lib.rs": LOAN_ERROR,
            "well/Cargo.toml": member("well"),
            "well/src/lib.rs": LOAN_ERROR,
        }
    )


@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        (".", {}, ["tide_mill"]),
        (".", {"workspace": True}, ["tide_mill", "well"]),
        (".", {"package": "well"}, ["well"]),
        (".", {"package": ["w*"], "features": "gale"}, ["well", "wind_mill"]),
        (".", {"features": ["wind-mill/gale"]}, ["tide_mill", "wind_mill"]),
        ("well", {}, ["well"]),
    ],
)
def test_members_are_selected_as_cargo_selects_them(village, path, options, expected):
    report = rust.check(village / path, **options)
    assert (crates(report), report.errors) == ([(crate, "spill") for crate in expected], [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"package": "barn"}, "no package `barn`. Give one of: tide-mill, well, wind-mill"),
        ({"features": "storm"}, "storm"),
        ({"bin": "barn"}, "no bin target named `barn`"),
        ({"examples": True}, "no target that these options select"),
        ({"edition": 2018}, "Leave out --edition"),
    ],
)
def test_a_selection_that_matches_nothing_is_refused(village, options, cause):
    with pytest.raises(InputError, match=cause):
        rust.check(village, **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, {"spill"}), ({"no_default_features": True}, set()), ({"all_features": True}, {"spill", "twice"})],
)
def test_features_decide_which_bodies_exist(package, options, expected):
    files = {
        "Cargo.toml": MANIFEST + '[features]\ndefault = ["wet"]\nwet = []\ndry = []\n',
        "src/lib.rs": f'{VALID} #[cfg(feature = "wet")] {LOAN_ERROR} #[cfg(feature = "dry")] {MOVE_ERROR}',
    }
    report = rust.check(package(files), **options)
    assert ({finding.function for finding in report.findings}, report.errors) == (expected, [])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"lib": True}, []),
        ({"bins": True}, ["a_1", "b"]),
        ({"bin": "a-1"}, ["a_1"]),
        ({"examples": True}, ["show"]),
        ({"tests": True}, ["mill", "a_1", "b"]),
        ({"all_targets": True}, ["mill", "a_1", "b", "show"]),
    ],
)
def test_each_selected_target_gives_its_findings_once(package, options, expected):
    files = dict.fromkeys(["src/bin/a-1.rs", "src/bin/b.rs", "examples/show.rs"], MAIN + LOAN_ERROR)
    report = rust.check(package(files | {"src/lib.rs": f"{VALID} #[cfg(test)] {LOAN_ERROR}"}), **options)
    assert (crates(report), report.errors) == ([(crate, "spill") for crate in expected], [])


def test_an_integration_test_gets_all_that_cargo_gives_it(package):
    files = {
        "Cargo.toml": MANIFEST + '[dev-dependencies]\nstone = { path = "stone" }\n',
        "src/bin/my-tool.rs": MAIN,
        "tests/whole.rs": f'use stone::grind; const TOOL: &str = env!("CARGO_BIN_EXE_my-tool");\n{LOAN_ERROR}',
        "stone/Cargo.toml": member("stone"),
        "stone/src/lib.rs": VALID,
    }
    report = rust.check(package(files), tests=True)
    assert (crates(report), report.errors) == ([("whole", "spill")], [])


@pytest.fixture
def chain(package):
    """`axle` links `mill`, and uses it in its build script too."""
    uses = '[dependencies]\nmill = { path = "../mill" }\n[build-dependencies]\nmill = { path = "../mill" }\n'
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["axle", "mill"]\nresolver = "2"\n',
        "axle/Cargo.toml": member("axle", uses),
        "axle/build.rs": MAIN,
        "axle/src/lib.rs": "pub fn turn() { mill::grind(&1); }",
        "mill/Cargo.toml": MANIFEST,
        "mill/src/lib.rs": VALID + "pub fn idle() {}",
    }
    return package(files)


def test_a_member_that_was_built_as_a_dependency_is_still_dumped(chain):
    reports = [rust.check(chain, package=names) for names in ("axle", "mill", ["axle", "mill"])]
    assert [(report.stats.functions, report.errors) for report in reports] == [(1, []), (2, []), (3, [])]


def test_an_error_in_a_member_that_was_not_selected_is_passed_on(chain):
    (chain / "mill/src/lib.rs").write_text(LOAN_ERROR)
    report = rust.check(chain, package="axle")
    (error,) = report.errors
    assert error.startswith(f"rustc: {os.path.relpath(chain / 'mill/src/lib.rs')}:1: error[E0506]")


def test_an_error_in_a_member_that_is_built_twice_is_only_a_finding(chain):
    (chain / "mill/src/lib.rs").write_text(LOAN_ERROR)
    report = rust.check(chain)
    assert (crates(report), report.errors) == ([("mill", "spill")], [])


def test_the_users_own_flags_and_wrapper_lose_no_body(chain, tmp_path, monkeypatch):
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "1")
    monkeypatch.setenv("RUSTFLAGS", f"-Znll-facts -Znll-facts-dir={tmp_path / 'shared'}")
    monkeypatch.setenv("CARGO_INCREMENTAL", "1")
    monkeypatch.setenv("RUSTC_WRAPPER", "false")
    report = rust.check(chain)
    assert (report.stats.functions, report.errors) == (3, [])


def test_a_platform_that_is_not_installed_is_named_with_the_cure(package):
    folder, target = package({"src/lib.rs": VALID}), "wasm32v1-none"
    libraries = subprocess.check_output(["rustc", "--print=target-libdir", f"--target={target}"], text=True)
    if os.path.isdir(libraries.strip()):
        pytest.skip(f"{target} is installed")
    assert f"rustup target add {target}" in "\n".join(rust.check(folder, target=target).errors)
