"""Keeps the rounds of a fixed point on `cpu` when they are too small to repay their trip to a GPU.

The costs are estimates, and change no result.
"""

from headrace import lang as hr

_SECONDS_PER_CALL = 5e-5
"""On the host, for a launch or a transfer."""
_SECONDS_PER_WORD_MOVED = 2e-9
LEAST_GAIN = 2
"""The work must outweigh its trip by this much, since the GPU then still has it to do."""


def device_for_round(device: hr.Device, *, core_seconds: float, calls: int, words_moved: int) -> hr.Device:
    """The device for work that starts and ends on the host. One CPU core would take about `core_seconds` for it."""
    trip = _SECONDS_PER_CALL * calls + _SECONDS_PER_WORD_MOVED * words_moved
    return hr.device("cpu") if device.is_gpu and core_seconds < LEAST_GAIN * trip else device
