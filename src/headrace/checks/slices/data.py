"""The data dependences of a whole program, which slices, writers and the reasons for call targets all start from."""

from headrace.checks.slices.library import add_library
from headrace.memory.dependence.accesses import AccessLog
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.non_returning import calls_to, long_jumps
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.statements import add_calls, add_loads_and_stores, add_operations
from headrace.memory.program import AnalysedProgram
from headrace.memory.versions import calls_that_return_twice


def add_data(graph: GraphBuilder, program: AnalysedProgram, *, thin: bool = False) -> tuple[AccessLog, Regions]:
    """Adds the edges from the operands that `graph.is_computed` marks. Those through memory are still to be found."""
    uses, calls, accesses = program.uses, program.calls, AccessLog()
    regions = Regions(uses, program.lowered, program.solution)
    add_operations(graph, uses, graph.is_computed)
    add_loads_and_stores(graph, accesses, regions)
    add_calls(graph, accesses, regions, calls)
    add_library(graph, accesses, regions, calls, program.models, thin=thin)
    # Any `longjmp` may give any `setjmp` its result.
    graph.add_all_to_all(calls_to(calls, long_jumps(uses)), calls_that_return_twice(uses))
    return accesses, regions
