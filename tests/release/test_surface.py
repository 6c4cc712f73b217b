from pathlib import Path

from tests.release.surface import surface

PINNED = Path(__file__).with_name("surface.txt").read_text().splitlines()


def test_nothing_public_is_gone_or_changed():
    """A line may change only so that every old call still works, as by a new keyword with a default."""
    assert sorted(set(PINNED) - set(surface())) == []


def test_nothing_becomes_public_by_accident():
    """It could never be taken back. If it is meant, write the list again with `python -m tests.release.surface`."""
    assert sorted(set(surface()) - set(PINNED)) == []
