import pytest

from tests.cuda.emulator import devices_on, install, stand_in


@pytest.fixture
def machine():
    return stand_in(gpus=2, memory=64 << 20)


@pytest.fixture
def gpu(machine, monkeypatch):
    """The machine's first GPU. The second answers to `cuda:1`."""
    devices = devices_on(machine)
    install(monkeypatch, *devices)
    return devices[0]
