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
        ({"src/lib.rs": "pub fn f() { let level = 1; level = 2; }"}, "E0384"),
        ({"src/lib.rs": "pub fn f( {"}, "unclosed delimiter"),
        ({"src/lib.rs": VALID, "build.rs": 'fn main() { panic!("no water") }'}, "no water"),
        ({"src/lib.rs": VALID + f"pub fn {'f' * 300}() {{}}"}, "over 255 bytes"),
        ({"src/lib.rs": "pub struct Wheel;"}, "no bodies"),
    ],
    ids=["type error", "beside a finding", "not in the facts", "syntax", "build script", "crash", "no bodies"],
)
def test_an_unexplained_failure_is_never_clean(package, files, cause):
    folder = package(files)
    assert cause in "\n".join(rust.check(folder).errors)
    assert {path.name for path in folder.iterdir()} <= {"Cargo.toml", "Cargo.lock", "src", "build.rs"}


def test_an_error_erased_by_a_name_collision_is_never_clean(package):
    report = rust.check(package({"src/lib.rs": f"pub mod a {{ {LOAN_ERROR} }} pub fn a() {{ fn spill() {{}} }}"}))
    assert report.findings or "E0506" in "\n".join(report.errors)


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
