import collections
import dataclasses

import pytest

from headrace.cli import generated_code
from headrace.cli.generated_code import keeping_generated_code


def make_classes(default):
    point = dataclasses.make_dataclass("Point", [("x", int), ("y", int, default)], frozen=True)
    return point, collections.namedtuple("Pair", "first second", defaults=[default])


def test_a_second_run_compiles_nothing_and_keeps_its_own_defaults(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path))
    with keeping_generated_code():
        make_classes(1)
    monkeypatch.setattr(generated_code, "compile", None, raising=False)
    with keeping_generated_code():
        point, pair = make_classes(2)
    assert (repr(point(0)), pair(0)) == ("Point(x=0, y=2)", (0, 2))
    with pytest.raises(dataclasses.FrozenInstanceError):
        point(0).x = 1


def test_the_standard_library_is_left_as_it_was():
    with pytest.raises(KeyError), keeping_generated_code():
        raise KeyError
    assert "exec" not in vars(dataclasses)
    assert "eval" not in vars(collections)
