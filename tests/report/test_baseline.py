import json

import pytest

from headrace.errors import InputError
from headrace.report import sarif
from headrace.report.baseline import read_baseline

REPORT = {
    "schema": 1,
    "errors": [],
    "findings": [{"fingerprint": "a:1"}],
    "baseline": {"version": 2, "hidden": ["b:1"], "unlisted": ["c:1@note"]},
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_is_read_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "known.txt").write_text(json.dumps(REPORT, indent=1), encoding=encoding, newline="\r\n")
    assert read_baseline(path).entries == {"a:1", "b:1", "c:1@note"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not JSON"),
        (b"\xff\x00\xc3", "is not JSON"),
        pytest.param(b"[" * 100_000, "is not JSON", id="deep"),
        ([], "no report of Headrace's"),
        ({"schema": 1, "functions": [], "calls": [], "errors": []}, "no report of Headrace's"),
        ({"runs": [{"tool": {"driver": {"name": "other"}}, "results": []}]}, "no report of Headrace's"),
        (json.loads(sarif.render_failure("no compiler")), "the run that wrote this baseline failed"),
        (REPORT | {"schema": 2}, "`schema` is 2"),
        (REPORT | {"baseline": {"version": 3}, "findings": [{}]}, "has version 3, and this Headrace reads 1 to 2"),
        (REPORT | {"baseline": {"version": 1, "hidden": [[]]}}, "a list of strings in `hidden`"),
        (REPORT | {"baseline": {"version": 2, "hidden": [], "unlisted": "a"}}, "a list of strings in"),
        (REPORT | {"findings": [{"fingerprint": "a:1"}, 7]}, "finding 2 of the baseline has no fingerprint"),
    ],
)
def test_anything_else_is_refused_with_its_name(tmp_path, content, message):
    (path := tmp_path / "known.json").write_bytes(
        content if isinstance(content, bytes) else json.dumps(content).encode()
    )
    with pytest.raises(InputError, match=f"known.json: .*{message}"):
        read_baseline(path)
