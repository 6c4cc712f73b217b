"""Applies a scalar function to arrays, one invocation to an element."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace import lang as hr
from headrace.errors import InputError
from headrace.ir import nodes
from headrace.ir.types import Access, Buffer, Scalar
from headrace.lang.lowering import lower_functions
from headrace.lang.source import SourceFunction
from headrace.ops.call import Call
from headrace.ops.conversion import DTYPE_OF, Values

if TYPE_CHECKING:
    from headrace.ops.declaration import ScalarOp

_INDEX = nodes.Id(nodes.IdKind.GLOBAL)


def map_kernel(source: SourceFunction, is_array: Sequence[bool]) -> hr.Kernel:
    """A kernel that takes a buffer or a uniform for each parameter of the function, and then the output."""
    functions = lower_functions([source], ["map"])
    function, (result,) = functions[0], functions[0].results
    parameters, arguments = [], list[nodes.Expression]()
    for declared, in_buffer in zip(function.parameters, is_array, strict=True):
        name, kind = f"{declared.name}_in", Scalar(str(declared.type))
        parameters.append(nodes.Declaration(name, Buffer(_stored(kind), Access.IN) if in_buffer else kind))
        arguments.append(nodes.Cast(kind, nodes.Load(name, _INDEX)) if in_buffer else nodes.Variable(name))
    out = Buffer(_stored(result), Access.OUT)
    body = (
        nodes.Call(("result",), function.name, tuple(arguments), location=function.location),
        nodes.Store("out", _INDEX, nodes.Cast(out.value_type, nodes.Variable("result"))),
    )
    entry = nodes.Function(
        "map", (*parameters, nodes.Declaration("out", out)), body, (nodes.Declaration("result", result),)
    )
    return hr.Kernel(nodes.Program(entry, tuple(functions), workgroup_size=256))


def _stored(kind: Scalar) -> Scalar:
    return Scalar.U8 if kind is Scalar.BOOL else kind


def apply(op: "ScalarOp", given: Mapping[str, object], out: object, device: hr.DeviceLike) -> Any:
    """All inputs of type `T` get one of the op's types. Arrays have one shape, and a scalar stands for any."""
    call, element, (inputs, (output,)) = Call(device, *given.values(), out=out), op.types[0], op.ports
    values: dict[str, Values] = {}
    if generic := [port.name for port in inputs if port.element == "T"]:
        element, converted = call.convert(
            [given[name] for name in generic], [f"`{name}`" for name in generic], op.types
        )
        values |= zip(generic, converted, strict=True)
    for name, kind in ((port.name, Scalar(port.element)) for port in inputs if port.element != "T"):
        (values[name],) = call.convert([given[name]], [f"`{name}`"], [kind])[1]
    if len(shapes := {array.shape for array in values.values() if array.shape}) > 1:
        found = ", ".join(f"`{name}` is {array.shape}" for name, array in values.items())
        raise InputError(f"The shapes differ: {found}. Give arrays of one shape, or scalars.")
    shape = shapes.pop() if shapes else ()
    arguments = [_argument(call, values[port.name]) for port in inputs]
    results = call.output(shape, DTYPE_OF[output.kind(element)], out, in_place=True)
    kernel = op.map_kernel(element, tuple(isinstance(each, hr.Array) for each in arguments))
    call.launch(kernel, *arguments, results, threads=results.size, in_place=True)
    result = call.result(results)
    return result[()] if isinstance(result, np.ndarray) and not shape and out is None else result


def _argument(call: Call, array: Values) -> object:
    """A buffer, or for a scalar a uniform."""
    if array.shape:
        return call.stage(array)
    return (array.numpy() if isinstance(array, hr.Array) else array).item()
