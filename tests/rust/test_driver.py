import pytest

from headrace import rust
from headrace.errors import InputError
from tests.rust.facts import CLEAN, WRITE_WHILE_BORROWED, write_bodies


def test_report_names_the_body_and_the_point(tmp_path, device):
    write_bodies(tmp_path, {"clean": CLEAN, "wrong": WRITE_WHILE_BORROWED})
    report = rust.check(str(tmp_path), device=device)
    assert [(entry.rule, entry.function, entry.point) for entry in report.findings] == [
        ("loan", "wrong", "Start(bb0[1])")
    ]
    assert report.undecided == report.errors == report.warnings == []
    assert (report.stats.functions, report.stats.points, report.stats.loans) == (2, 8, 1)


def test_a_body_with_nothing_but_an_edge_is_clean(tmp_path, device):
    report = rust.check(write_bodies(tmp_path, {"f": CLEAN}), device=device)
    assert report.findings == report.undecided == report.errors == []


@pytest.mark.parametrize(
    ("facts", "allow_missing", "complete"),
    [(CLEAN, False, False), (CLEAN, True, True), (WRITE_WHILE_BORROWED, False, True)],
)
def test_missing_files_spoil_only_a_clean_result(tmp_path, facts, allow_missing, complete):
    for path in write_bodies(tmp_path, {"a": facts, "b": facts, "c": facts}).glob("[bc]/child_path.facts"):
        path.unlink()
    report = rust.check(tmp_path, allow_missing=allow_missing)
    assert report.warnings == [
        f"{tmp_path / 'b' / 'child_path.facts'} is missing and counts as empty, as in 1 more of the bodies"
    ]
    assert (not report.errors) == complete


def test_progress_reaches_the_last_body(tmp_path):
    calls = []
    rust.check(write_bodies(tmp_path, {"a": CLEAN, "b": CLEAN}), progress=lambda *call: calls.append(call))
    assert calls == [("Reading facts", 2, 2), ("Solving", 0, 1)]


def test_a_path_that_is_no_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="absent: cannot be read"):
        rust.check(tmp_path / "absent")
    (tmp_path / "notes").touch()
    with pytest.raises(InputError, match="notes is a file"):
        rust.check(tmp_path / "notes")


@pytest.mark.parametrize("inner", ["crate", "f"])
def test_a_body_nested_too_deep_is_not_passed_over(tmp_path, inner):
    write_bodies(tmp_path, {"f": CLEAN})
    write_bodies(tmp_path / inner, {"g": WRITE_WHILE_BORROWED})
    with pytest.raises(InputError, match="g is a body, but too deep"):
        rust.check(tmp_path / "f" if inner == "f" else tmp_path)


def test_a_point_that_no_edge_touches_gets_a_warning(tmp_path):
    write_bodies(tmp_path, {"f": CLEAN})
    (tmp_path / "f" / "loan_invalidated_at.facts").write_text("bw0\tStart(bb0[0])\n")
    (warning,) = rust.check(tmp_path).warnings
    assert "`bw0` in f is used as a point" in warning
