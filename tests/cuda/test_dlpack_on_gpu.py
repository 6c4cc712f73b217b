"""A GPU's memory shared through DLPack. Capsules are read here by offset, apart from the code under test."""

import ctypes
import struct
import weakref

import pytest

import headrace as hr
from headrace import ops
from tests.cuda.kernels import shift
from tests.lang.support import words

LEGACY_STREAM, SIDE_STREAM = 1, 0x5000

pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def opened(capsule):
    """The flags, the address, the device, the type and the shape."""
    contents = ctypes.string_at(pointer_in(capsule, b"dltensor_versioned"), 80)
    flags, address, place, ordinal, rank, code, bits, lanes, shape, _, offset = struct.unpack(
        "24xQQiiiBBHQQQ", contents
    )
    return (
        flags,
        address + offset,
        (place, ordinal),
        (code, bits, lanes),
        (ctypes.c_int64 * rank).from_address(shape)[:],
    )


def cells(address, count):
    return (ctypes.c_uint32 * count).from_address(address)


class Tensor:
    """Words on a GPU, from a library that works on a side stream. `cells` shows them without waiting."""

    def __init__(self, machine, values, ordinal=0, step=1):
        self.machine, self.ordinal, self.step, self.streams = machine, ordinal, step, []
        self.cells = cells(machine.allocate(4 * len(values), ordinal), len(values))
        self.cells[:] = values

    def __dlpack_device__(self):
        return 2, self.ordinal

    def __dlpack__(self, *, stream=None):
        self.streams.append(stream)
        self.machine.enqueue(stream, lambda: self.machine.drain(SIDE_STREAM))
        capsule = words(range(len(self.cells)))[:: self.step].__dlpack__()
        start = struct.pack("Qii", ctypes.addressof(self.cells), *self.__dlpack_device__())
        ctypes.memmove(pointer_in(capsule, b"dltensor"), start, len(start))
        return capsule


@pytest.mark.parametrize("ordinal", [0, 1])
def test_launch_comes_between_the_producers_earlier_and_later_work(gpu, machine, ordinal):
    values, out = Tensor(machine, [1, 2], ordinal), Tensor(machine, [0, 0], ordinal)
    machine.enqueue(SIDE_STREAM, lambda: values.cells.__setitem__(0, 10))
    shift.launch(values, 5, out, threads=2)
    assert (list(out.cells), out.streams) == ([15, 7], [LEGACY_STREAM])
    assert not machine.calls["cuMemAlloc"]


def test_ops_and_devices_take_tensors(gpu, machine):
    tensor = Tensor(machine, [1, 2])
    assert ops.add(tensor, 1).numpy().tolist() == [2, 3]
    assert gpu.array(tensor, copy=False).storage.address == ctypes.addressof(tensor.cells)


def test_interface_is_preferred_only_if_it_names_a_stream(gpu, machine):
    tensor = Tensor(machine, [1])
    interface = {"version": 3, "shape": (1,), "typestr": "<u4", "data": (ctypes.addressof(tensor.cells), False)}
    for stream, asked in [(LEGACY_STREAM, []), (None, [LEGACY_STREAM])]:
        tensor.__cuda_array_interface__ = interface | {"stream": stream}
        gpu.array(tensor, copy=False)
        assert tensor.streams == asked


def test_unusable_tensor_is_refused(gpu, machine):
    with pytest.raises(hr.InputError, match="A Tensor on the GPU is not in C order"):
        gpu.array(Tensor(machine, [1, 2, 3, 4], step=2))
    with pytest.raises(hr.InputError, match="on cuda:1, not cuda"):
        gpu.array(Tensor(machine, [1], ordinal=1))
    with pytest.raises(hr.InputError, match="on a GPU, not the host"):
        hr.device("cpu").array(Tensor(machine, [1]), copy=False)
    with pytest.raises(hr.InputError, match="share memory"):
        shift.launch(tensor := Tensor(machine, [1]), 1, tensor, threads=1)


def test_array_exports_its_own_memory_or_a_copy(gpu, machine):
    array = hr.device("cuda:1").array(words([[1, 2, 3], [4, 5, 6]]))
    assert array.__dlpack_device__() == (2, 1)
    assert opened(array.__dlpack__(max_version=(1, 0))) == (0, array.storage.address, (2, 1), (1, 32, 1), [2, 3])
    flags, address, *_ = opened(capsule := array.__dlpack__(max_version=(1, 0), copy=True, stream=SIDE_STREAM))
    assert (flags, list(cells(address, 6))) == (2, [1, 2, 3, 4, 5, 6])
    assert address != array.storage.address
    assert pointer_in(capsule := array.__dlpack__(), b"dltensor"), capsule
    assert opened(gpu.empty(0).__dlpack__(max_version=(1, 0)))[:3] == (0, 0, (2, 0))


@pytest.mark.parametrize(("stream", "waits"), [(None, 0), (-1, 0), (LEGACY_STREAM, 0), (2, 1), (SIDE_STREAM, 1)])
def test_export_waits_only_for_a_consumer_on_another_stream(gpu, machine, stream, waits):
    array = gpu.array(words([7]))
    array.__dlpack__(stream=stream)
    assert machine.calls["cuStreamSynchronize"] == waits
    assert (cells(array.storage.address, 1)[0] == 7) == bool(waits)


def test_ambiguous_stream_is_refused(gpu):
    with pytest.raises(BufferError, match="no CUDA stream 0"):
        gpu.zeros(1).__dlpack__(stream=0)


def test_capsule_keeps_the_array_alive(gpu):
    array = gpu.zeros(1)
    owner, capsule = weakref.ref(array), array.__dlpack__()
    del array
    assert owner() is not None
    del capsule
    assert owner() is None
