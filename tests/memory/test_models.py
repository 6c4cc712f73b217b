import tomllib
from collections import Counter
from importlib.resources import files

import pytest

from headrace.errors import InputError
from headrace.memory.effects import (
    ERRNO,
    NEW,
    REST,
    RESULT,
    WORD,
    AccessPath,
    Assign,
    Callback,
    Move,
    Read,
    Root,
    Size,
    Step,
    Write,
    argument,
)
from headrace.memory.models import LIBRARIES, expanded, library, read_models

BUILT_IN = read_models()


def read(folder, text):
    path = folder / "my modèls.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_models([path])


def with_effect(effect):
    return f'[[model]]\nfunctions = ["f"]\neffects = ["{effect}"]'


def is_symbol(name):
    """The others are source names of C++ or Rust, which only a mangled symbol can match."""
    return "::" not in name and not name.startswith(("operator", "__gnu_*", "*"))


def stated(model):
    """Without the reads and the write of `errno` that a model has by default."""
    return tuple(effect for effect in model if not isinstance(effect, Read) and effect != Write(ERRNO))


@pytest.mark.parametrize("name", LIBRARIES)
def test_every_built_in_model_can_be_translated(name):
    assert [each for each, found in library(name).functions.items() if not isinstance(found.model, tuple)] == []


@pytest.mark.parametrize("name", LIBRARIES)
def test_every_built_in_name_is_found(name):
    own = library(name)
    assert [each for each in own.functions if is_symbol(each) and BUILT_IN.find(each.replace("*", "x")) is None] == []
    assert [each for each in own.variables if is_symbol(each) and not BUILT_IN.has_variable(each)] == []


def test_no_function_has_two_built_in_models():
    paths = files("headrace.memory").joinpath("libraries").iterdir()
    documents = {path.name.removesuffix(".toml"): tomllib.loads(path.read_text(encoding="utf-8")) for path in paths}
    assert sorted(documents) == sorted(LIBRARIES)
    entries = [entry for each in documents.values() for entry in each["model"]]
    assert {key for entry in entries for key in entry} == {"names", "effects", "pure", "replaces"}
    counts = Counter(name for entry in entries for name in expanded(entry["names"]))
    assert [name for name, count in counts.items() if count > 1] == []


def test_other_libraries_are_read_only_for_a_function_that_needs_them():
    library.cache_clear()
    for name, files_read in ("malloc", 1), ("inflate", 2), ("sqlite3_step", 3):
        assert read_models().find(name)
        assert library.cache_info().currsize == files_read


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("__isoc99_sscanf", "sscanf"),
        ("__isoc23_strtol", "strtol"),
        ("__memcpy_chk", "memcpy"),
        ("__fputs_unlocked", "fputs"),
        ("__fgets_unlocked_chk", "__fgets_chk"),
        ("__recvfrom_chk", "__recvfrom_chk"),
        ("__open64_2", "open"),
        ("__sigsetjmp", "sigsetjmp"),
        ("__fstat64_time64", "fstat"),
        ("readdir64_r", "readdir_r"),
        ("stat$INODE64", "stat"),
        ("realpath$DARWIN_EXTSN", "realpath"),
        ("llvm.memcpy.inline.p0.p0.i64", "llvm.memcpy"),
        ("llvm.vector.reduce.or.v2i64", "llvm.vector.reduce"),
        ("llvm.lifetime.start.p0", "llvm"),
    ],
)
def test_decorated_symbol_finds_its_closest_model(symbol, name):
    assert name in BUILT_IN.functions
    assert BUILT_IN.find(symbol) == BUILT_IN.find(name)


@pytest.mark.parametrize("symbol", ["my_malloc", "llvm_malloc", "png_read_info", "timer_add", "__atomic_load_16", ""])
def test_other_symbol_has_no_model(symbol):
    assert BUILT_IN.find(symbol) is None


def test_effects_are_read_as_primitives(tmp_path):
    kept = AccessPath(Root.HIDDEN, name="kept")
    effects = '["result = load(inside(arg0, arg12))", " hidden.kept = call(arg1, hidden.kept)", "write(rest)"]'
    assert stated(read(tmp_path, f'[[model]]\nfunctions = ["f"]\neffects = {effects}').find("f")) == (
        Assign(RESULT, AccessPath(Root.ARGUMENT, 0, steps=(Step(Move.INSIDE, Size((12,))), Step(Move.LOAD)))),
        Callback(argument(1), (kept,)),
        Assign(kept, AccessPath(Root.CALLBACK, 0)),
        Write(REST),
    )


def test_size_is_a_product_and_an_offset_counts_words(tmp_path):
    third = argument(0).then(Move.OFFSET, WORD._replace(factor=3))
    model = read(tmp_path, with_effect("write(arg0 + 3, arg1 * arg2 * 2 * word)")).find("f")
    assert stated(model) == (Write(third, Size((1, 2), 2, is_in_words=True)),)


def test_nested_callback_comes_before_the_one_that_uses_its_result(tmp_path):
    assert stated(read(tmp_path, with_effect("result = call(call(arg0), arg1)")).find("f")) == (
        Callback(argument(0), ()),
        Callback(AccessPath(Root.CALLBACK, 0), (argument(1),)),
        Assign(RESULT, AccessPath(Root.CALLBACK, 1)),
    )


def test_file_adds_to_the_built_in_models_and_replaces_them(tmp_path):
    models = read(tmp_path, '\ufeffvariables = ["screen"]\r\n[[model]]\r\nfunctions = ["malloc", "draw"]\r\n')
    assert stated(models.find("malloc")) == stated(models.find("draw")) == ()
    assert stated(models.find("valloc")) == (Assign(RESULT, NEW),)
    assert [models.has_variable(name) for name in ("screen", "environ", "printer")] == [True, True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[model]", "line 1.*Save it as TOML"),
        ("version = 1".encode("utf-16"), "in UTF-8"),
        ("version = 2", "`version` is 2"),
        ("[[models]]", "unknown key `models`"),
        ("[model]", r"Start each with `\[\[model\]\]`"),
        ("[[model]]", "model 1 names no function"),
        ('[[model]]\nfunctions = ["f"]\n[[model]]\neffect = []', "model 2: unknown key `effect`"),
        ('[[model]]\nfunctions = "f"', "`functions` is 'f'. Give a list of strings"),
        ("variables = [1]", "Give a list of strings"),
        (with_effect(""), "is no effect"),
        (with_effect("result ="), "is no effect"),
        (with_effect("arg0 = new"), "is no effect"),
        (with_effect("write(arg0); write(arg1)"), "is no effect"),
        (with_effect("result = \\u0000"), "is no effect"),
        (with_effect("result = " + "load(" * 500 + "arg0" + ")" * 500), "is over 200 characters"),
        (with_effect("result = " + "-" * 190 + "1"), "is unknown"),
        (with_effect("result = fresh"), "`fresh` is unknown. Use one of arg0"),
        (with_effect("load(arg0)"), "is unknown. Use one of store"),
        (with_effect("result = store(arg0, arg1)"), "is unknown"),
        (with_effect("write(pointer=arg0)"), "is unknown"),
        (with_effect("store(arg0)"), "`store` has 1 operands. Give 2"),
        (with_effect("copy(arg0, arg1, arg2, arg3)"), "Give 2 to 3"),
        (with_effect("copy(arg0, arg1, new)"), "the size in `copy` is no argument"),
        (with_effect("write(arg0, 0)"), "the size in `write`"),
        (with_effect("write(arg0, arg1 + 1)"), "the size in `write`"),
        (with_effect("write(arg0 + arg1)"), "is unknown"),
        (with_effect("result = symbol(new)"), "the operand of `symbol` is no argument"),
        (with_effect("result = inside(arg0, load(arg1))"), "the size in `inside`"),
    ],
    ids=lambda value: ascii(value)[-40:],
)
def test_bad_file_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=f"my modèls.toml(:[1-4])?: .*{message}"):
        read(tmp_path, text)


def test_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"absent\.toml: cannot be read"):
        read_models([tmp_path / "absent.toml"])
