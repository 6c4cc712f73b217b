"""The context and the stream in which all of a device's work runs."""

import threading

from headrace.backends.cuda.libraries import Driver

STREAM = 1
"""The legacy default stream. CuPy and PyTorch use it too by default, so their work and ours stay in order."""


class Context:
    """A GPU's primary context, which other libraries share. `with` gives the driver to one thread at a time.

    The thread's own context is put back afterwards, since it is how those libraries know their current device.
    """

    def __init__(self, driver: Driver, gpu: object) -> None:
        self._driver = driver
        self._handle = driver.cuDevicePrimaryCtxRetain(gpu)
        self._lock = threading.RLock()

    def __enter__(self) -> Driver:
        # Before the lock, which a forked child may have inherited in the held state.
        self._driver.check_process()
        self._lock.acquire()
        try:
            self._driver.cuCtxPushCurrent(self._handle)
        except BaseException:
            self._lock.release()
            raise
        return self._driver

    def __exit__(self, *_: object) -> None:
        try:
            self._driver.cuCtxPopCurrent()
        finally:
            self._lock.release()

    def synchronize(self, stream: int = STREAM) -> None:
        with self as driver:
            driver.cuStreamSynchronize(stream)
