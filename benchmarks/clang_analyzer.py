"""The taint checker of Clang's static analyzer, told of the sinks that it does not know by itself."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from benchmarks.inputs.c_programs import CLANG, DRIVERS
from benchmarks.workspace import run_tool

CHECKER = "alpha.security.taint.GenericTaint"
_CONFIGURATION = f"alpha.security.taint.TaintPropagation:Config={DRIVERS / 'clang_taint.yaml'}"


def tainted_places(file: Path) -> list[tuple[str, int]]:
    """The file and line of each finding. The analyzer sees one file at a time."""
    with TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.sarif"
        # A finding of another checker would end the path that it lies on.
        checkers = (
            "--analyzer-no-default-checks",
            "-Xanalyzer",
            f"-analyzer-checker=core.builtin,apiModeling,{CHECKER}",
        )
        settings = ("-Xanalyzer", "-analyzer-config", "-Xanalyzer", _CONFIGURATION)
        run_tool(CLANG, "--analyze", "-w", *checkers, *settings, "--analyzer-output", "sarif", file, "-o", report)
        results = json.loads(report.read_text(encoding="utf-8"))["runs"][0]["results"]
    places = (each["locations"][0]["physicalLocation"] for each in results if each["ruleId"] == CHECKER)
    return [(unquote(place["artifactLocation"]["uri"]), place["region"]["startLine"]) for place in places]
