import json
import re

import pytest

from tests.cli.running import run
from tests.rust.test_polonius import PROGRAM
from tests.tools import require_tool


@pytest.fixture(autouse=True)
def _rustc():
    require_tool("rustc")


def keeping(function, path, more=""):
    """Writes the program with one of its rejected functions."""
    others = rf"^(///.*\n)?pub fn (?!{function}\b)(.|\n)*?^}}\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(re.sub(others, "", PROGRAM.read_text(), flags=re.MULTILINE) + more)
    return path


def as_json(path, *options):
    result = run("borrowck", path, "--format", "json", *options)
    document = json.loads(result.stdout)
    document["undecided"] = [entry for entry in document["undecided"] if entry["rule"] == "loan"]
    keys = ("findings", "nll_only", "undecided", "errors")
    return result.exit_code, [key for key in keys if document[key]]


def test_what_only_nll_rejects_exits_0_although_rustc_refuses_it(tmp_path):
    source = keeping("cached", tmp_path / "names.rs")
    assert as_json(source) == (1, ["findings"])
    assert as_json(source, "--rules", "polonius") == (0, ["nll_only"])
    text = run("borrowck", source, "--rules", "polonius").stdout
    assert "location-sensitive rules accept this" in text
    assert "1 rejected by NLL only" in text


def test_a_loan_that_a_destructor_may_use_is_always_shown(tmp_path):
    source = keeping("reset_while_watched", tmp_path / "watch.rs")
    assert as_json(source, "--rules", "polonius") == (0, ["undecided"])
    text = run("borrowck", source, "--rules", "polonius").stdout
    assert "undecided[E0506]" in text
    assert "unless a destructor uses the borrow" in text


def test_what_both_rules_reject_exits_1(tmp_path):
    assert as_json(keeping("repointed", tmp_path / "low.rs"), "--rules", "polonius") == (1, ["findings"])


def test_another_error_of_rustcs_still_exits_2(tmp_path):
    source = keeping("cached", tmp_path / "names.rs", "pub fn twice(level: u32) { level = 1; }\n")
    assert as_json(source, "--rules", "polonius") == (2, ["nll_only", "errors"])


def test_a_target_that_rustc_never_reached_is_not_called_clean(tmp_path):
    require_tool("cargo")
    keeping("cached", tmp_path / "src" / "lib.rs")
    (tmp_path / "Cargo.toml").write_text('[package]\nname = "names"\nversion = "0.1.0"\nedition = "2021"\n')
    assert as_json(tmp_path, "--rules", "polonius") == (0, ["nll_only"])
    (tmp_path / "src" / "main.rs").write_text("fn main() {}\n")
    assert as_json(tmp_path, "--rules", "polonius") == (2, ["nll_only", "errors"])
