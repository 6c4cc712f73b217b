import os
import re
from pathlib import Path
from random import Random

import numpy as np
import pytest

from headrace.errors import InputError, LimitError
from headrace.ops.arrays import NONE
from headrace.rust.facts import loader
from headrace.rust.facts.loader import load
from tests.rust.facts import CLEAN, RELATIONS, WRITE_WHILE_BORROWED, random_body, respelled, write_bodies

COLUMNS = {
    "cfg_edge": "point point",
    "loan_issued_at": "origin loan point",
    "loan_killed_at": "loan point",
    "loan_invalidated_at": "loan point",
    "universal_region": "origin",
    "known_placeholder_subset": "origin origin",
    "var_used_at": "variable point",
    "var_defined_at": "variable point",
    "var_dropped_at": "variable point",
    "use_of_var_derefs_origin": "variable origin",
    "drop_of_var_derefs_origin": "variable origin",
    "child_path": "path path",
    "path_is_var": "path variable",
    "path_assigned_at_base": "path point",
    "path_moved_at_base": "path point",
    "path_accessed_at_base": "path point",
}


@pytest.fixture(params=[64, 1000, loader.CHUNK_BYTES], ids=lambda size: f"chunks of {size}")
def chunk_bytes(request, monkeypatch):
    monkeypatch.setattr(loader, "CHUNK_BYTES", request.param)


def random_bodies(count):
    random = Random(count)
    return {f"body{index:02}": random_body(random) for index in range(count)}


def spelled_rows(crate, body, rows, kinds):
    """A body's rows as text. Loans keep no spelling, so they are named in the order of their issue, as by rustc."""
    starts = [getattr(crate.facts, f"{kind}_starts")[body : body + 2] for kind in kinds]
    return [
        tuple(
            atom - int(first) if kind == "loan" else getattr(crate, f"{kind}_names")[atom]
            for kind, atom, (first, _) in zip(kinds, row, starts, strict=True)
        )
        for row in np.transpose(rows).tolist()
        if all(first <= atom < end for atom, (first, end) in zip(row, starts, strict=True))
    ]


def assert_holds(crate, bodies):
    assert crate.body_names == sorted(bodies)
    for body, name in enumerate(crate.body_names):
        facts = bodies[name]
        loans = {loan: number for number, (_, loan, _) in enumerate(facts["loan_issued_at"])}
        for relation, kinds in COLUMNS.items():
            rows = getattr(crate.facts, relation)
            assert all(column.flags.c_contiguous for column in rows)
            expected = [tuple(loans.get(cell, cell) for cell in row) for row in facts[relation]]
            if relation == "loan_invalidated_at":
                expected = [row[::-1] for row in expected]
            assert spelled_rows(crate, body, rows, kinds.split()) == expected
        subsets = facts["subset_base"]
        outlives = spelled_rows(crate, body, crate.facts.outlives, ["origin"] * 2)
        assert list(dict.fromkeys(outlives)) == list(dict.fromkeys(row[:2] for row in subsets))
        at_entry = spelled_rows(crate, body, crate.outlives_at_entry, ["origin"] * 2)
        assert set(at_entry) == {row[:2] for row in subsets if row[2] == "Start(bb0[0])"}


@pytest.mark.usefixtures("chunk_bytes")
def test_rows_keep_their_order_and_repeats(tmp_path):
    bodies = random_bodies(12)
    bodies["body03"] = respelled(bodies["body03"])
    crate = load(write_bodies(tmp_path, bodies))
    assert_holds(crate, bodies)
    assert crate.spelled_by_rustc.tolist() == [index != 3 for index in range(12)]


VARIANTS = {
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "CR": lambda text: text.replace(b"\n", b"\r"),
    "byte order mark": lambda text: b"\xef\xbb\xbf" + text,
    "blank rows": lambda text: b"\n" + text.replace(b"\n", b"\n\r\n \t\n"),
    "no last newline": lambda text: text.rstrip(),
    "unquoted": lambda text: text.replace(b'"', b""),
    "partly quoted": lambda text: re.sub(rb'(?m)^"([^"]*)"', rb"\1", text),
    "padded": lambda text: text.replace(b"\t", b" \t ").replace(b"\n", b" \t\n "),
    "unquoted and padded": lambda text: text.replace(b'"', b" "),
    "renamed loans": lambda text: text.replace(b"bw", "the loan! №".encode()),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_save_them_load_the_same(tmp_path, variant):
    bodies = random_bodies(4)
    for path in write_bodies(tmp_path, bodies).glob("*/*"):
        path.write_bytes(VARIANTS[variant](path.read_bytes()))
    crate = load(tmp_path)
    assert_holds(crate, bodies)
    assert crate.spelled_by_rustc.all()


def test_a_pair_given_at_every_point_becomes_one_row(tmp_path):
    points = [point for edge in WRITE_WHILE_BORROWED["cfg_edge"] for point in edge]
    subsets = [(*pair, point) for pair in (("'?1", "'?2"), ("'?1", "'?20")) for point in points]
    crate = load(write_bodies(tmp_path, {"f": WRITE_WHILE_BORROWED | {"subset_base": subsets}}))
    assert crate.origin_number[np.stack(crate.facts.outlives)].T.tolist() == [[1, 2], [1, 20]]


def test_atoms_that_share_buckets_stay_apart(tmp_path):
    count = 300_000
    edges = [(f"Mid(bb{index}[0])", f"Mid(bb{(index + 1) % count}[0])") for index in range(count)]
    crate = load(write_bodies(tmp_path, {"f": {"cfg_edge": edges}}))
    assert np.array_equal(crate.point_block, np.arange(count))
    assert np.array_equal(crate.facts.cfg_edge, [np.arange(count), (np.arange(count) + 1) % count])


def test_one_spelling_may_name_atoms_of_different_kinds(tmp_path):
    facts = {"cfg_edge": [("a", "b")], "var_used_at": [("b", "b"), ("a", "a")]}
    crate = load(write_bodies(tmp_path, {"f": facts}))
    assert np.stack(crate.facts.var_used_at).tolist() == [[0, 1], [1, 0]]


def test_numbers_are_read_from_rustcs_spellings(tmp_path):
    facts = {
        "cfg_edge": [("Start(bb12[345])", "Mid(bb0[999999999])")],
        "use_of_var_derefs_origin": [("_70", "'?8"), ("_0", r"\'_#7r"), ("_0", "'_#60r"), ("_0", r"\'?5")],
        "path_is_var": [("any path", "_0")],
    }
    crate = load(write_bodies(tmp_path, {"f": facts}))
    assert crate.point_block.tolist() == [12, 0]
    assert crate.point_statement.tolist() == [345, 999999999]
    assert crate.point_is_mid.tolist() == [False, True]
    assert crate.variable_number.tolist() == [70, 0]
    assert crate.origin_number.tolist() == [8, 7, 60, 5]
    assert crate.spelled_by_rustc.tolist() == [True]


@pytest.mark.parametrize(
    ("kind", "spellings"),
    [
        (
            "point",
            ["Mid(bb1[2]", "Mid(bb1[2])x", "Mid(bb[2])", "Mid(bb01[2])", "Mid(bb4294967296[0])", "Start(bb", "M"],
        ),
        ("variable", ["_", "_1a", "1", "__1", "_01"]),
        ("origin", ["'a", "'?", "'?1r", "'_#1", "'_#r", "\\"]),
    ],
)
def test_a_near_miss_is_not_rustcs_spelling(tmp_path, kind, spellings):
    valid = {"variable": "_1", "point": "Mid(bb0[0])", "origin": "'?1"}
    bodies = {}
    for index, spelling in enumerate(spellings):
        variable, point, origin = (valid | {kind: spelling}).values()
        rows = {"var_used_at": [(variable, point)], "use_of_var_derefs_origin": [(variable, origin)]}
        bodies[f"f{index}"] = CLEAN | rows
    crate = load(write_bodies(tmp_path, bodies))
    assert not crate.spelled_by_rustc.any()
    assert (getattr(crate, "point_block" if kind == "point" else f"{kind}_number") == NONE).sum() == len(spellings)


DAMAGED_ROWS = {
    "too few cells": b'"\'?1"\t"\'?2"',
    "too many cells": b'"\'?1"\t"\'?2"\t"p"\t"q"',
    "unclosed quote": b'"\'?1"\t"\'?2"\t"Mid(bb',
    "unopened quote": b'"\'?1"\t\'?2"\t"p"',
    "text after a quote": b'"\'?1"\t"\'?2"\t"p"q',
    "empty cell": b'"\'?1"\t""\t"p"',
    "empty last cell": b'"\'?1"\t"\'?2"\t',
    "spaces for tabs": b'"\'?1" "\'?2" "p"',
    "zero bytes": b"\0\0\0\0",
    "UTF-16": "a\tb\tc".encode("utf-16"),
}


@pytest.mark.usefixtures("chunk_bytes")
@pytest.mark.parametrize("damage", DAMAGED_ROWS)
def test_a_damaged_row_is_named_by_file_and_line(tmp_path, damage):
    path = write_bodies(tmp_path, {"a": CLEAN, "b": CLEAN, "c": CLEAN}) / "b" / "subset_base.facts"
    path.write_bytes(b"\r\n" + b'"\'?1"\t"\'?2"\t"Mid(bb0[0])"\n' * 70 + DAMAGED_ROWS[damage])
    with pytest.raises(InputError, match=re.escape(f"{path}:72: damaged row")):
        load(tmp_path)


@pytest.mark.parametrize("relation", RELATIONS)
def test_every_relation_is_checked(tmp_path, relation):
    (write_bodies(tmp_path, {"f": CLEAN}) / "f" / f"{relation}.facts").write_text("a\tb\tc\td\n")
    with pytest.raises(InputError, match=rf"{relation}\.facts:1: "):
        load(tmp_path)


def test_a_row_longer_than_a_chunk_is_refused(tmp_path):
    write_bodies(tmp_path, {"f": CLEAN | {"universal_region": [("a" * loader.CHUNK_BYTES,)]}})
    with pytest.raises(LimitError, match=r"universal_region\.facts: a row is longer"):
        load(tmp_path)


@pytest.mark.parametrize("harm", ["missing", "empty"])
def test_a_body_without_edges_is_refused(tmp_path, harm):
    path = write_bodies(tmp_path, {"a": CLEAN, "b": {}}) / "b" / "cfg_edge.facts"
    if harm == "missing":
        path.unlink()
    for folder in (tmp_path, tmp_path / "b"):
        with pytest.raises(InputError, match=re.escape(f"{path} is {harm}")):
            load(folder)


def test_an_empty_folder_among_bodies_is_a_lost_body(tmp_path):
    (write_bodies(tmp_path, {"a": CLEAN}) / "b").mkdir()
    with pytest.raises(InputError, match=r"b/cfg_edge\.facts is missing"):
        load(tmp_path)


def test_a_folder_without_bodies_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no bodies"):
        load(tmp_path)
    write_bodies(tmp_path / "one level too deep", {"f": CLEAN})
    with pytest.raises(InputError, match="one level too deep/f is a body, but too deep"):
        load(tmp_path)


def test_one_body_is_named_after_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_bodies(tmp_path, {"größe-{closure#0}": CLEAN}) / "größe-{closure#0}")
    assert load(Path()).body_names == ["größe-{closure#0}"]


def test_what_is_not_facts_is_passed_over(tmp_path):
    write_bodies(tmp_path, {"a": CLEAN, "z z": WRITE_WHILE_BORROWED})
    for stray in (".DS_Store", "README", "a/notes.txt", ".git/HEAD", "mir/dump.mir"):
        (tmp_path / stray).parent.mkdir(exist_ok=True)
        (tmp_path / stray).write_text("stray")
    crate = load(tmp_path)
    assert crate.body_names == ["a", "z z"]
    assert crate.facts.point_starts.tolist() == [0, 2, 8]
    assert crate.stray_folders == [tmp_path / "mir"]


@pytest.mark.parametrize("make", [os.mkdir, lambda path: os.symlink(path, path)], ids=["folder", "link to itself"])
def test_an_unreadable_file_is_named(tmp_path, make):
    path = write_bodies(tmp_path, {"f": CLEAN}) / "f" / "var_used_at.facts"
    path.unlink()
    make(path)
    with pytest.raises(InputError, match=re.escape(f"{path}: cannot be read")):
        load(tmp_path)


@pytest.mark.usefixtures("chunk_bytes")
def test_facts_are_read_without_the_calls_that_windows_lacks(tmp_path, monkeypatch):
    write_bodies(tmp_path, {"f": CLEAN, "g": CLEAN})
    expected = loader.load(tmp_path).facts.cfgs.edges.tolist()
    with monkeypatch.context() as windows:
        windows.delattr("os.readv")
        windows.delattr("os.O_DIRECTORY")
        windows.setattr("os.supports_dir_fd", set())
        assert loader.load(tmp_path).facts.cfgs.edges.tolist() == expected
