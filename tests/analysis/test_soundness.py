import inspect
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr
from headrace import analysis
from headrace.analysis import Accesses, Bound, Soundness
from headrace.graphs import Graph
from tests.analysis.flow.dataflow_samples import random_accesses, random_batch, sides

EXACT, OVER, UNDER, MIXED = (Soundness(bound, f"the {bound} facts") for bound in Bound)
GRAPH = Graph.from_edges(1, [])


@pytest.mark.parametrize("name", sorted({*analysis.__all__} - {"draw", "literal"}))
def test_every_public_analysis_declares_its_soundness(name):
    public = getattr(analysis, name)
    assert inspect.isclass(public) or (public.soundness.bound != Bound.MIXED and public.soundness.of)


def test_importing_the_package_loads_no_analysis():
    script = "import sys, headrace.analysis; assert not [m for m in sys.modules if m.startswith('headrace.analysis.')]"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("inputs", "bound"),
    [([], "exact"), ([EXACT, OVER], "over"), ([UNDER, UNDER], "under"), ([OVER, UNDER.complement()], "over")],
)
def test_inputs_that_err_one_way_pass_it_on(inputs, bound):
    assert analysis.mod_ref(GRAPH, [], [], inputs=inputs).soundness.bound == bound


@pytest.mark.parametrize(
    "run",
    [
        lambda **options: analysis.mod_ref(GRAPH, [], [], inputs=[OVER, UNDER], **options),
        lambda **options: analysis.gen_kill(GRAPH, [], soundness=OVER, inputs=[UNDER], **options),
        lambda **options: analysis.def_use_chains(GRAPH, Accesses([], [], [], MIXED), **options),
    ],
)
def test_over_with_under_is_refused_unless_asked_for(run):
    with pytest.raises(hr.InputError, match="allow_mixed=True"):
        run()
    assert run(allow_mixed=True).soundness.bound == Bound.MIXED


@pytest.mark.parametrize(
    ("run", "bound"),
    [
        (analysis.live_variables, "over"),
        (analysis.reaching_definitions, "over"),
        (analysis.definitely_initialized, "under"),
    ],
)
def test_a_result_errs_as_it_says_when_writes_are_left_out(run, bound):
    rng = np.random.default_rng(0)
    batch, _ = random_batch(rng)
    true = random_accesses(rng, batch)
    # A write that is left out becomes a read that never happens, which keeps the rows' numbers.
    is_write = true.is_write & (rng.random(len(true.node)) < 0.6)
    result = run(batch, Accesses(true.node, true.variable, is_write, OVER))
    hidden = set(np.flatnonzero(true.is_write & ~is_write)) if run is analysis.reaching_definitions else set()

    assert result.soundness.bound == bound
    pairs = [
        (set(exact) - hidden, set(found))
        for both in zip(sides(run(batch, true), batch), sides(result, batch), strict=True)
        for exact, found in zip(*both, strict=True)
    ]
    assert all(exact <= found if bound == "over" else exact >= found for exact, found in pairs)
    assert any(exact != found for exact, found in pairs)


def test_what_is_no_soundness_is_refused():
    with pytest.raises(hr.InputError, match="exact, over, under"):
        Soundness("sound", "anything")
    with pytest.raises(hr.InputError, match=r"give its `\.soundness`"):
        analysis.mod_ref(GRAPH, [], [], inputs=[analysis.gen_kill(GRAPH, [])])
    with pytest.raises(hr.InputError, match="`soundness` is 'over'"):
        analysis.gen_kill(GRAPH, [], soundness="over")
