"""What to write instead of the Python and NumPy that newcomers most often try in a kernel."""

import ast
import inspect
import math

import numpy as np

_LOOP = "loop over the elements: `for index in range(len(values))`."
_SCRATCH = "for scratch memory, write `name = hr.local_array(hr.f32, 8)`; pass any other array as an argument."
_FUNCTIONS = "`abs`, `min`, `max`, `**`, and `hr.sqrt`, `exp`, `log`, `sin`, `cos`, `floor`, `ceil` and `fma`"
_INSTEAD = [
    ((int,), "cast with `hr.i32(...)` or `hr.u32(...)`."),
    ((float,), "cast with `hr.f32(...)` or `hr.f64(...)`."),
    ((math.floor, math.ceil), "use `hr.floor` or `hr.ceil`, which give a float, and cast that if you need an integer."),
    ((round, np.round, np.rint), "write `hr.floor(x + 0.5)`, which rounds halves up."),
    ((np.minimum, np.maximum, np.clip), "use `min` and `max`."),
    ((np.zeros, np.ones, np.empty, np.full, np.array, np.zeros_like, np.empty_like, list), _SCRATCH),
    ((sum, any, all, np.sum, np.min, np.max, np.mean, np.dot), f"{_LOOP[:-1]}, or call `hr.ops` before the launch."),
    ((print,), "call it as a statement of its own."),
]
_BY_IDENTITY = {id(callee): advice for callees, advice in _INSTEAD for callee in callees}


def for_call(callee: object, name: str) -> str:
    if id(callee) in _BY_IDENTITY:
        return _BY_IDENTITY[id(callee)]
    if "random" in name:
        return "draw the numbers before the launch, and pass them as an array."
    if inspect.isfunction(callee):
        return "decorate it with `@hr.func`, and annotate its parameters and its result."
    if hasattr(callee, "launch"):
        return "a kernel cannot call a kernel: decorate that one with `@hr.func`."
    return f"write it as an `@hr.func`, in terms of the operators, {_FUNCTIONS}."


def for_method(name: str) -> str:
    return f"a buffer has only `shape` and `size`, and a number has nothing; for `{name}`, {_LOOP}"


def for_buffer_as_scalar(name: str) -> str:
    return f"a kernel works on one element at a time, as in `{name}[hr.global_id()]`."


def for_syntax(node: ast.AST) -> str | None:
    match node:
        case ast.List() | ast.ListComp() | ast.Tuple() | ast.Dict() | ast.Set():
            return _SCRATCH
        case ast.Slice() | ast.GeneratorExp():
            return _LOOP
        case ast.Raise():
            return 'write `assert condition, "message"`, which makes the launch raise.'
        case ast.For(iter=ast.Call(ast.Name("prange") | ast.Attribute(attr="prange"))):
            return "the launch is the parallel loop: take `index = hr.global_id()`, and launch with `threads=count`."
    return None
