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


def test_a_loan_that_a_destructor_may_use_is_always_shown_and_rustcs_error_is_passed_on(tmp_path):
    source = keeping("reset_while_watched", tmp_path / "watch.rs")
    assert as_json(source, "--rules", "polonius") == (2, ["undecided", "errors"])
    result = run("borrowck", source, "--rules", "polonius")
    assert "undecided[E0506]" in result.stdout
    assert "unless a destructor uses the borrow" in result.stdout
    assert re.search(r"rustc: .*watch.rs:\d+: error\[E0506\]", result.stderr)


@pytest.mark.parametrize(
    ("other", "beside"),
    [
        ("if let Some(first) = sacks.first() { return Err(first); }\nsacks.push(1);", "nll_only"),
        ("let first = &sacks[0];\nsacks.push(1);\nlet _seen = *first;", "findings"),
    ],
)
def test_another_entry_of_the_function_does_not_answer_for_an_undecided_loan(tmp_path, other, beside):
    both = f"""pub fn both<'a>(level: &'a mut u32, sacks: &'a mut Vec<u8>, keep: bool) -> Result<Watch<'a>, &'a u8> {{
        {other}
        let watch = Watch(level);
        if keep {{ return Ok(watch); }}
        *level = 0;
        Err(&0)
    }}"""
    source = keeping("nothing", tmp_path / "watch.rs", both)
    assert as_json(source, "--rules", "polonius") == (2, [beside, "undecided", "errors"])


def test_what_both_rules_reject_exits_1(tmp_path):
    assert as_json(keeping("repointed", tmp_path / "low.rs"), "--rules", "polonius") == (1, ["findings"])


def test_another_error_of_rustcs_still_exits_2(tmp_path):
    source = keeping("cached", tmp_path / "names.rs", "pub fn twice(level: u32) -> u8 { level }\n")
    assert as_json(source, "--rules", "polonius") == (2, ["nll_only", "errors"])


def test_a_target_that_rustc_never_reached_is_not_called_clean(tmp_path):
    require_tool("cargo")
    keeping("cached", tmp_path / "src" / "lib.rs")
    (tmp_path / "Cargo.toml").write_text('[package]\nname = "names"\nversion = "0.1.0"\nedition = "2021"\n')
    assert as_json(tmp_path, "--rules", "polonius") == (0, ["nll_only"])
    (tmp_path / "src" / "main.rs").write_text("fn main() {}\n")
    assert as_json(tmp_path, "--rules", "polonius") == (2, ["nll_only", "errors"])
