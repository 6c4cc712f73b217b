import pytest

from headrace.lang import registry


@pytest.fixture
def own_ops(monkeypatch):
    """Forgets what the test registers."""
    monkeypatch.setattr(registry, "_ops", registry.all_ops())
