"""The taint check, from a program and rules to findings."""

from headrace.checks.taint.binding import Binder, with_models_from_rules
from headrace.checks.taint.buffers import regions_for_taint
from headrace.checks.taint.findings import Finding
from headrace.checks.taint.rules import RuleSet
from headrace.checks.taint.tracker import Tracker
from headrace.memory.program import AnalysedProgram


def taint_findings(program: AnalysedProgram, rules: RuleSet) -> list[Finding]:
    if not program.defined_functions:
        return []
    binder = Binder(program.listing, program.models)
    program = program.with_models(with_models_from_rules(binder, program.models, rules))
    calls = program.calls
    with program.stage("Following input"):
        regions = regions_for_taint(program.uses, program.lowered, program.solution)
        tracker = Tracker(binder, regions, calls, program.models, rules, program.device, by_member=program.type_filter)
        return tracker.findings()
