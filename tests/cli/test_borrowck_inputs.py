import json
import subprocess
import sys

import pytest

from tests.rust.test_cargo import LOAN_ERROR, MANIFEST, VALID
from tests.rust.test_rustc import COLLISION, UNDECIDED
from tests.tools import require_tool


def borrowck(folder, *arguments):
    require_tool("cargo")
    command = [sys.executable, "-m", "headrace", "borrowck", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(("text", "status"), [(UNDECIDED, 0), (LOAN_ERROR, 1), (COLLISION, 2)], ids=range(3))
def test_a_file_is_clean_only_if_rustc_finished_and_agrees(tmp_path, text, status):
    (tmp_path / "mill.rs").write_text(text)
    run = borrowck(tmp_path, "mill.rs", "--edition", "2021", "--format", "json")
    assert run.returncode == status
    assert any(error.startswith("rustc: ") for error in json.loads(run.stdout)["errors"]) == (status == 2)


def test_cargos_options_reach_it_and_a_finding_names_its_crate(tmp_path):
    (tmp_path / "Cargo.toml").write_text(MANIFEST + '[lib]\npath = "lib.rs"\n[features]\nwet = []\ncold = []\n')
    (tmp_path / "lib.rs").write_text(f'{VALID}#[cfg(all(test, feature = "wet", feature = "cold"))] {LOAN_ERROR}')
    options = ".", "-p", "mill", "-F", "wet", "--features=cold", "--tests"
    (finding,) = json.loads(borrowck(tmp_path, *options, "--format=json").stdout)["findings"]
    assert (finding["crate"], finding["function"]) == ("mill", "spill")
