import pytest

from headrace.ops import declaration


@pytest.fixture
def own_ops(monkeypatch):
    """Forgets what the test registers."""
    monkeypatch.setattr(declaration, "_ops", declaration.registry())
