import json
from dataclasses import replace

from headrace.report import borrows, borrows_sarif, live_ranges
from headrace.rust import Finding, Report
from headrace.rust.example import check_example
from headrace.rust.explanation import Explanation, LiveRange, Row
from headrace.rust.findings import Label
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


def placed(*labels):
    first = next(label for label in labels if label.primary)
    finding = Finding("loan", "E0506", "f", "bad", None, first.file, first.line, first.column, labels, ("mind it",))
    return Report([finding], [], [], [], STATS)


def label(text, word, line, *, primary=False, file="mill.rs"):
    column = text.index(word) + 1
    return Label(
        "invalidated" if primary else "borrowed", "here", primary, file, line, column, line, column + len(word), text
    )


def test_marks_stand_under_their_span_after_tabs_and_wide_or_combining_letters():
    text = "\t/* 水e\u0301\x1b */ größe = 水;"
    report = placed(label(text, "größe", 9, primary=True), label(text, "水;", 9), label("x", "x", 11))
    assert borrows.as_text(report).splitlines()[:10] == [
        "error[E0506]: bad",
        "  --> mill.rs:9:13 in f",
        "   |",
        " 9 |     /* 水e\u0301\\x1b */ größe = 水;",
        "   |                   ^^^^^ here",
        "   |                           --- here",
        "...",
        "11 | x",
        "   | - here",
        "   = note: mind it",
    ]


def test_a_long_line_is_cut_around_its_label_and_another_file_is_named():
    text = "a " * 5000 + "level" + " b" * 5000
    lines = borrows.as_text(placed(label(text, "level", 1, primary=True), label("x", "x", 1, file="b.rs"))).splitlines()
    assert max(map(len, lines)) < 200
    assert lines[3].index("level") == lines[4].index("^^^^^")
    assert lines[5] == " ::: b.rs:1:1"


def test_text_names_the_crate_unless_the_file_does():
    (finding,) = placed(label("a = 1", "a", 3, primary=True)).findings
    entries = [replace(finding, crate="mill"), replace(finding, crate="tools"), replace(FINDING, crate="tools")]
    places = [line for line in borrows.as_text(Report(entries, [], [], [], STATS)).splitlines() if "-->" in line]
    assert [" of crate " in line for line in places] == [False, True, True]
    assert places[1] == " --> mill.rs:3:1 in f of crate tools"


def test_json_has_the_labels():
    (entry,) = json.loads(borrows.as_json(placed(label("a = 1", "a", 3, primary=True))))["findings"]
    assert [(each["role"], each["line"], each["end_column"], each["primary"]) for each in entry["labels"]] == [
        ("invalidated", 3, 2, True)
    ]


def sarif_results(report):
    return json.loads(borrows_sarif.render(report, "facts"))["runs"][0]["results"]


def test_sarif_has_the_primary_span_the_others_and_their_order_in_time():
    result = sarif_results(check_example())[0]
    region = result["locations"][0]["physicalLocation"]["region"]
    assert (result["ruleId"], region) == ("E0506", {"startLine": 6, "startColumn": 5, "endLine": 6, "endColumn": 14})
    steps = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [step["location"]["physicalLocation"]["region"]["startLine"] for step in steps] == [5, 6, 7]
    assert len(result["relatedLocations"]) == 2


def test_sarif_puts_a_finding_without_a_position_in_the_input_and_ranks_the_lists():
    results = sarif_results(Report([FINDING], [DOUBT], [], [], STATS, nll_only=[replace(FINDING, rule="loan")]))
    assert [result["level"] for result in results] == ["error", "note"]
    assert results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "facts"


def test_a_fingerprint_survives_moving_its_line_but_not_changing_it():
    first, moved, changed = (
        sarif_results(placed(label(text, "a", line, primary=True)))[0]["partialFingerprints"]
        for text, line in (("a = 1", 3), ("  a = 1", 30), ("a = 2", 3))
    )
    assert first == moved != changed


def test_loans_share_a_lane_only_where_their_ranges_are_apart():
    def loan(name, issued, live, conflicts=()):
        return LiveRange(name, "'?2", "it is borrowed", issued, tuple(live), conflicts, ())

    rows = tuple(Row(str(line), f"line {line}") for line in range(1, 6))
    loans = loan("bw0", "1", "23", ("3",)), loan("bw1", "3", "4"), loan("bw2", "4", "5")
    assert live_ranges.as_text(Explanation("f", None, "mill.rs", rows, loans, 0)).splitlines()[2:7] == [
        "  bw0      1  line 1",
        "   |       2  line 2",
        "   X  bw1  3  line 3",
        "  bw2  |   4  line 4",
        "   |       5  line 5",
    ]
