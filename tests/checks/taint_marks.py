"""C programs whose comments name the rule of each finding on their line."""

import re
from pathlib import Path

from headrace import c
from tests.c.projects import write

HEADERS = "#define _GNU_SOURCE\n" + "".join(
    f"#include <{name}.h>\n" for name in ("fcntl", "stdio", "stdlib", "string", "sys/socket", "syslog", "unistd")
)


def marked(files):
    places = {
        (Path(file).name, number, rule)
        for file in files
        for number, text in enumerate(Path(file).read_text(encoding="utf-8").splitlines(), 1)
        for rule in re.findall(r"[a-z]+-[a-z]+", text.partition("// ")[2])
    }
    assert places
    return places


def reported(findings):
    return {(Path(each.file).name, each.line, each.rule) for each in findings}


def check(code, rules=""):
    """Holds the findings to the comments, and gives them."""
    write({"app.c": HEADERS + code, "rules.toml": rules})
    findings = c.load("app.c").taint(["rules.toml"])
    found, wanted = reported(findings), marked(["app.c"])
    assert found == wanted, f"missed: {sorted(wanted - found)}, not marked: {sorted(found - wanted)}"
    return findings
