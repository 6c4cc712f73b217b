"""Each limit of an adapter is worked around or refused. wgpu itself enforces the lowered ones."""

import numpy as np
import pytest

import headrace as hr
from headrace.analysis import loan_conflicts
from headrace.backends.webgpu.faults import DEEPEST_ON_SOFTWARE
from headrace.graphs import Graph, GraphBatch, reach, reachability
from headrace.rust import example
from tests.analysis.test_conflicts import oracle, random_function
from tests.graphs.samples import random_edges, reachable
from tests.lang.support import define, kernel_source, run, words
from tests.rust.test_programs import found, marked


@hr.kernel(workgroup_size=4)
def mark_ids(out: hr.Out[hr.u32]) -> None:
    hr.barrier()
    hr.atomic_add(out, hr.global_id(), 1 + hr.group_id() * 4 + hr.local_id())


@pytest.mark.parametrize("groups", [1, 8, 9, 64, 65, 449, 512])
def test_folded_grid_runs_each_workgroup_once(weakest, groups):
    assert run(mark_ids, weakest, size=4 * groups + 300, threads=4 * groups) == [*range(1, 4 * groups + 1)] + [0] * 300


def test_grid_folds_at_the_adapters_own_limit(webgpu):
    assert run(mark_ids, webgpu, size=280_004, threads=280_000) == [*range(1, 280_001), 0, 0, 0, 0]


def test_grid_past_all_three_axes_is_refused(weakest):
    with pytest.raises(hr.LimitError, match="at most 2,048 threads"):
        run(mark_ids, weakest, threads=2052)


def test_array_may_fill_a_binding_and_no_more(limited):
    device = limited(binding_bytes=4000)
    assert run(mark_ids, device, size=1000, threads=1000) == [*range(1, 1001)]
    with pytest.raises(hr.LimitError, match="limit of 1,000 on webgpu"):
        run(mark_ids, device, size=1001, threads=4)


def copier(kinds):
    parameters = [f"in{at}: hr.In[hr.{kind}], out{at}: hr.Out[hr.{kind}]" for at, kind in enumerate(kinds)]
    body = [f"out{at}[hr.global_id()] += in{at}[hr.global_id()]" for at in range(len(kinds))]
    return define(kernel_source("\n".join(body), ", ".join(parameters)))


@pytest.mark.parametrize("storage_buffers", [2, 8, 12])
def test_buffers_share_bindings_and_keep_their_own_bounds(limited, storage_buffers):
    dtypes = {"u8": np.uint8, "u32": np.uint32, "i32": np.int32, "f32": np.float32}
    kinds, sizes = [*dtypes, *dtypes], [5, 0, 3, 7, 2, 9, 1, 4]
    inputs = [np.arange(1, size + 1).astype(dtypes[kind]) for kind, size in zip(kinds, sizes, strict=True)]
    outputs = [np.full(size, 100, dtypes[kind]) for kind, size in zip(kinds, reversed(sizes), strict=True)]
    arguments = [array for pair in zip(inputs, outputs, strict=True) for array in pair]
    copier(kinds).launch(*arguments, threads=12, device=limited(storage_buffers=storage_buffers))
    for values, out in zip(inputs, outputs, strict=True):
        assert out.tolist() == [101 + index if index < len(values) else 100 for index in range(len(out))]


def test_shared_binding_past_the_binding_size_is_refused(limited):
    arguments = [np.zeros(600, np.uint32) for _ in range(4)]
    with pytest.raises(hr.LimitError, match="`in0`, `in1` of `main` share one binding"):
        copier(["u32"] * 2).launch(*arguments, threads=1, device=limited(storage_buffers=3, binding_bytes=4000))


@pytest.mark.parametrize("value", ["hr.u64(out[0]) << 40 >> 39", "hr.u64(1) if out[0] == 0 else hr.u64(2)"])
def test_u64_is_refused_where_the_adapter_has_none(weakest, value):
    with pytest.raises(hr.DeviceError, match="`main` uses u64"):
        run(define(kernel_source(f"out[0] = hr.u32({value})")), weakest)


def test_u64_in_a_name_is_not_a_use(weakest):
    assert run(define(kernel_source("u64 = as_u64_word = 3\nout[0] = u64 + as_u64_word")), weakest) == [6]


def exits(jump, count):
    steps = "".join(f" if n == {step}: {jump}\n out[n] += 1\n" for step in range(count))
    return define(kernel_source(f"n = hr.global_id()\nfor _ in range(1):\n{steps}"))


@pytest.mark.parametrize("jump", ["return", "break", "continue"])
def test_nesting_is_right_or_refused(webgpu, jump):
    count = DEEPEST_ON_SOFTWARE - 1
    assert run(exits(jump, count), webgpu, size=count, threads=count) == list(range(count))
    if webgpu.is_software:
        with pytest.raises(hr.LimitError, match=f"nests up to {count + 2} deep"):
            run(exits(jump, count + 1), webgpu)


@pytest.fixture(params=[None, 1 << 15], ids=["whole", "sharded"])
def constrained(request, limited):
    return limited(storage_buffers=8, groups_per_axis=8, binding_bytes=request.param, u64=False)


def test_loan_conflicts_run_on_the_weakest_adapter(constrained):
    rng = np.random.default_rng(0)
    functions = [random_function(rng) for _ in range(40)]
    assert loan_conflicts(functions, device=constrained) == [oracle(function) for function in functions]


@pytest.mark.parametrize("method", ["sweeps", "frontier", "batch"])
def test_reach_runs_on_the_weakest_adapter(constrained, monkeypatch, method):
    if method == "frontier":
        monkeypatch.setattr(reachability, "_LARGE_GRAPH_EDGES", 1)
    rng = np.random.default_rng(0)
    # 600 rows of 19 words do not fit the small binding.
    edges, queries = random_edges(rng, 600), words(range(600))
    graph = Graph.from_edges(600, edges)
    if method == "batch":
        rows, index = reach(GraphBatch([graph] * 2), [queries] * 2, device=constrained), 1
    else:
        rows, index = reach(graph, queries, device=constrained), None
    for query in range(0, 600, 23):
        assert set(rows.nodes_with(query, graph=index).tolist()) == reachable(edges, [query])


def test_borrow_check_runs_on_the_weakest_adapter(constrained):
    report = example.check_example(device=constrained)
    assert report.errors == []
    assert found(report.findings) == marked(example.source(), "error")
