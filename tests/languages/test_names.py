"""Source names, as they are shown and as options take them."""

import pytest

from headrace import InputError, projects
from headrace.llvm.mangling import Language, source_name, structor
from headrace.memory.models import read_models
from tests.c.projects import project, write  # noqa: F401
from tests.languages.running import folded, loaded, names, output

GATE_FLOWS = {f"<calls::{kind} as calls::Gate>::flow" for kind in ("Sluice", "Weir", "Spillway")}


@pytest.mark.parametrize(
    ("symbol", "text", "parameters", "path"),
    [
        ("_ZNK4mill4Gate4flowEv", "mill::Gate::flow", "() const", "mill::Gate::flow"),
        ("_Z5grindPFviEd", "grind", "(void (*)(int), double)", "grind"),
        ("_Z5twiceIiET_S0_", "twice<int>", "(int)", "twice"),
        ("_Z4pickIiEPFvT_Ev", "pick<int>", "()", "pick"),
        ("_ZN3BinIS_IiEE3putEi", "Bin<Bin<int>>::put", "(int)", "Bin::put"),
        ("_ZN4GateD2Ev", "Gate::~Gate", "()", "Gate::~Gate"),
        ("_ZN4GateclEi", "Gate::operator()", "(int)", "Gate::operator()"),
        ("_ZN4GateptEv", "Gate::operator->", "()", "Gate::operator->"),
        ("_ZN4GateixEi", "Gate::operator[]", "(int)", "Gate::operator[]"),
        ("_ZN4GatessEi", "Gate::operator<=>", "(int)", "Gate::operator<=>"),
        ("_ZN3BinIiErsEi", "Bin<int>::operator>>", "(int)", "Bin::operator>>"),
        ("_ZN4GateltIiEEbT_", "Gate::operator<<int>", "(int)", "Gate::operator<"),
        ("_ZNK4GatecvbEv", "Gate::operator bool", "() const", "Gate::operator bool"),
        ("_ZN12_GLOBAL__N_14hideEv", "hide", "()", "hide"),
        ("_ZL4hidev", "hide", "()", "hide"),
        ("_Z5labelB5cxx11v", "label", "()", "label"),
        ("_Z4hidev.cold.1", "hide", "()", "hide"),
        ("_ZThn8_N4Gate4flowEv", "Gate::flow (thunk)", "()", "Gate::flow"),
        ("_ZZ4mainENK3$_0clEi", "main::$_0::operator()", "(int) const", "main::$_0::operator()"),
    ],
)
def test_cxx_symbol_gives_its_name(symbol, text, parameters, path):
    name = source_name(symbol)
    assert (name.language, name.is_standard) == (Language.CXX, False)
    assert (name.text, name.parameters, name.paths[0]) == (text, parameters, path)


@pytest.mark.parametrize(
    ("symbol", "text", "paths"),
    [
        ("_RNvCs1_4mill5grind", "mill::grind", ["mill::grind"]),
        ("_RINvCs1_4mill5grindmE", "mill::grind::<u32>", ["mill::grind"]),
        ("_RINvCs1_4mill5grindFmEhE", "mill::grind::<fn(u32) -> u8>", ["mill::grind"]),
        ("_RNCNvCs1_4mill5grinds_0", "mill::grind::{closure#1}", ["mill::grind::{closure#1}"]),
        ("_RNvMCs1_4millNtCs1_4mill4Gate4shut", "mill::Gate::shut", ["mill::Gate::shut"]),
        ("_RNvMCs1_4millINtCs1_4mill3BinmE3put", "mill::Bin<u32>::put", ["mill::Bin::put"]),
        (
            "_RNvXCs1_4millNtCs1_4mill4WeirNtCs1_4mill4Gate4flow",
            "<mill::Weir as mill::Gate>::flow",
            ["mill::Weir::flow", "mill::Gate::flow"],
        ),
        ("_RNvCs1_4mill5grind.llvm.123", "mill::grind", ["mill::grind"]),
        ("_ZN4mill5grind17h0123456789abcdefE", "mill::grind", ["mill::grind"]),
        (
            "_ZN41_$LT$mill..Weir$u20$as$u20$mill..Gate$GT$4flow17h0123456789abcdefE",
            "<mill::Weir as mill::Gate>::flow",
            ["mill::Weir::flow", "mill::Gate::flow"],
        ),
    ],
)
def test_rust_symbol_gives_its_name(symbol, text, paths):
    name = source_name(symbol)
    assert (name.language, name.text, list(name.paths), name.is_standard) == (Language.RUST, text, paths, False)


@pytest.mark.parametrize("symbol", ["main", "", "_Z", "_Zebra", "_R", "_Run", "_ZN4mill", "_RNvC", "_Z9\udcff"])
def test_symbol_that_only_looks_mangled_is_its_own_name(symbol):
    assert source_name(symbol) is None


@pytest.mark.parametrize(
    ("symbol", "is_standard"),
    [
        ("_ZSt9terminatev", True),
        ("_ZNSt3__14stoiEv", True),
        ("_Znwm", True),
        ("_RNvNtCs1_3std7process4exit", True),
        ("_ZN4mill3std9terminateEv", False),
        ("_ZN4GatenwEm", False),
        ("_Z9terminateSt6vectorIiSaIiEE", False),
        ("_RNvNtCs1_4mill3std4exit", False),
    ],
)
def test_only_the_standard_library_gets_its_models(symbol, is_standard):
    assert source_name(symbol).is_standard == is_standard
    assert (read_models().find(symbol) is not None) == is_standard


def test_constructors_and_destructors_are_recognised():
    symbols = ["_ZN3BinIiEC2Ev", "_ZN4mill4GateD0Ev", "_ZN4Gate4flowEv", "_RNvCs1_4mill4mill", "main"]
    assert list(map(structor, symbols)) == ["constructor", "destructor", None, None, None]


@pytest.mark.parametrize(
    ("program", "wanted", "found"),
    [
        ("calls.cpp", "mill::Sluice::flow", {"mill::Sluice::flow"}),
        ("calls.cpp", "Weir::flow", {"mill::Weir::flow"}),
        ("calls.cpp", "calls.cpp:Sluice::flow", {"mill::Sluice::flow"}),
        ("calls.cpp", "_ZNK4mill6Sluice4flowEv", {"mill::Sluice::flow"}),
        ("calls.cpp", "grind", {"mill::grind(int)", "mill::grind(double)"}),
        ("calls.cpp", "grind(double)", {"mill::grind(double)"}),
        ("calls.cpp", "twice", {"mill::twice<int>", "mill::twice<mill::Volume>"}),
        ("calls.cpp", "twice<mill::Volume>", {"mill::twice<mill::Volume>"}),
        ("calls.cpp", "Volume::operator<", {"mill::Volume::operator<"}),
        ("calls.cpp", "~Sluice", {"mill::Sluice::~Sluice"}),
        ("calls.cpp", "::dawn", {"dawn"}),
        ("calls.rs", "main", {"calls::main"}),
        ("calls.rs", "calls.rs:dawn", {"calls::dawn"}),
        ("calls.rs", "Sluice::shut", {"calls::Sluice::shut"}),
        ("calls.rs", "Weir::flow", {"<calls::Weir as calls::Gate>::flow"}),
        ("calls.rs", "Gate::flow", GATE_FLOWS),
        ("calls.rs", "measure", {"calls::measure::<calls::Sluice>", "calls::measure::<calls::Weir>"}),
        ("calls.rs", "closures::{closure#1}", {"calls::closures::{closure#1}"}),
    ],
)
def test_name_may_leave_out_scopes_and_arguments(program, wanted, found):
    assert names(loaded(program).call_graph().find_all(wanted)) == found


@pytest.mark.parametrize("program", ["calls.cpp", "calls.rs"])
def test_every_name_that_is_shown_is_accepted(program):
    graph = folded(loaded(program))
    assert [
        label for each, label in zip(graph.functions, graph.labels, strict=True) if each not in graph.find_all(label)
    ] == []


@pytest.mark.parametrize(
    ("program", "wanted", "advice"),
    [
        ("calls.cpp", "flow", "several functions.*`mill::Sluice::flow`"),
        ("calls.cpp", "mill::Sluice::flwo", "Did you mean `mill::Sluice::flow`"),
        ("calls.cpp", "luice::flow", "There is no function"),
        ("calls.cpp", "other.cpp:Sluice::flow", "calls.cpp:mill::Sluice::flow"),
        ("calls.rs", "flow", "several functions.*`calls::Weir::flow`"),
        ("calls.rs", "calls::dwan", "Did you mean `calls::dawn`"),
    ],
)
def test_unclear_name_gets_advice(program, wanted, advice):
    with pytest.raises(InputError, match=advice):
        folded(loaded(program)).find_all(wanted)


@pytest.mark.parametrize(
    ("program", "question", "answer"),
    [
        ("calls.cpp", ["--callers", "grind(double)"], "overloads -> mill::grind(double)"),
        ("calls.cpp", ["--callees", "twice<mill::Volume>"], "-> mill::Volume::operator+"),
        ("calls.cpp", ["--path", "main", "Panel::stop"], "member_pointers -> mill::Panel::stop"),
        ("calls.rs", ["--callers", "Latch::drop"], "calls::drop_glue -> <calls::Latch as"),
        ("calls.rs", ["--path", "futures", "noon"], "calls::later::{closure#0} -> calls::noon"),
    ],
)
def test_questions_take_source_names(program, question, answer):
    assert answer in output(program, "callgraph", *question)


@pytest.mark.parametrize(("program", "name"), [("calls.cpp", "mill::twice<int>"), ("calls.rs", "calls::Sluice::shut")])
def test_queries_see_source_names(program, name):
    rules = ".decl named(name: symbol) .output named\nnamed(name) :- function(_, name, _, _)."
    assert [name] in loaded(program).query(rules)["named"].tolist()


@pytest.mark.usefixtures("project")
def test_entries_models_and_rules_take_source_names():
    source = """\
namespace vendor { void later(void (*)()); const char *fetch(); void obey(const char *); }
namespace mill {
void start(int) {}
void job() { vendor::obey(vendor::fetch()); }
void start(double) { vendor::later(job); }
}
int main() {}
"""
    models = '[[model]]\nfunctions = ["vendor::later"]\neffects = ["call(arg0)"]\n'
    models += '[[model]]\nfunctions = ["vendor::fetch"]\neffects = ["result = new"]\n'
    rules = '[[source]]\nfunctions = ["vendor::fetch"]\nto = ["result"]\n'
    rules += '[[sink]]\nrules = ["command-injection"]\nfunctions = ["vendor::obey"]\nfrom = ["arg0"]\n'
    write({"app.cpp": source, "models.toml": models, "rules.toml": rules})
    program = projects.load("app.cpp", entries=["mill::start(double)"], models=["models.toml"])
    graph = program.call_graph()
    assert (names(graph.unreachable()), graph.unknown_externals) == ({"mill::start(int)"}, ["vendor::obey"])
    assert [(each.function, each.sink) for each in program.taint(["rules.toml"])] == [("mill::job", "vendor::obey")]
