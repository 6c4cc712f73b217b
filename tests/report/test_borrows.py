import json

from headrace.report import borrows
from headrace.rust import Finding, Report
from headrace.rust.outcome import Stats

STATS = Stats("cpu", functions=1200, points=9, loans=1, dialect="rustc", seconds={"load": 0.5, "solve": 0.25})
FINDING = Finding("move", "E0382", "spend", "use of moved `_1`", "Mid(bb0[2])")
DOUBT = Finding("lifetime", None, "f-{closure#0}", "`'?1` must outlive `'?2`", None)


def test_text_only_counts_what_is_undecided():
    assert borrows.as_text(Report([FINDING], [DOUBT], [], [], STATS)) == (
        "error[E0382]: use of moved `_1`\n"
        "  --> spend at Mid(bb0[2]) (move rule)\n"
        "\n"
        "1 finding in 1,200 functions, 1 undecided (see --show-undecided); 0.75 s on cpu\n"
    )


def test_text_lists_what_is_undecided_on_request():
    text = borrows.as_text(Report([], [DOUBT], [], [], STATS), show_undecided=True)
    assert text.startswith("undecided: `'?1` must outlive `'?2`\n  --> f-{closure#0} (lifetime rule)\n")


def test_a_name_cannot_drive_the_terminal_or_break_the_encoding():
    name = "größe\x1b[2J\udcff"
    report = Report([Finding("loan", None, name, "message", None)], [], [], [], STATS)
    assert "größe\\x1b[2J\\udcff" in borrows.as_text(report)
    assert json.loads(borrows.as_json(report).encode())["findings"][0]["function"] == name
