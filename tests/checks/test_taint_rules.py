"""Rule files: what each kind of entry does, and how a faulty one is refused."""

import re
from pathlib import Path

import pytest

from headrace import InputError
from headrace.checks.taint.rules import read_rules
from tests.c.projects import project  # noqa: F401
from tests.checks.taint_marks import check

pytestmark = pytest.mark.usefixtures("project")
RULES = """\
version = 1
[[rule]]
id = "log-injection"
cwe = 117
[[source]]
functions = ["field"]
to = ["result"]
[[sink]]
rules = ["log-injection"]
functions = ["audit"]
from = ["arg1..."]
format = "arg1"
dialect = "printf"
[[propagator]]
functions = ["encode"]
from = ["arg1"]
to = ["arg0"]
replaces = true
size = "arg2"
[[sanitizer]]
functions = ["quote"]
to = ["result"]
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version", "verson", "unknown key `verson`. Use `version`"),
        ("[[sink]]", "[[snik]]", "unknown key `snik`. Use `sink`"),
        ("[[sink]]", "[sink]", "Start each with `[[sink]]`"),
        ('"log-injection"\n', '"log injection"\n', "rule 1: `id` is 'log injection'"),
        ("117", '"CWE-117"', "`cwe` is 'CWE-117'"),
        ('functions = ["field"]', 'function = ["field"]', "source 1: unknown key `function`. Use `functions`"),
        ('["field"]', '"field"', "`functions` is 'field'. Give a list"),
        ('["field"]', '["field()"]', "`functions` has 'field()'"),
        ('["log-injection"]', '["log-injektion"]', "unknown rule `log-injektion`. Use `log-injection`"),
        ('"arg1..."', '"args"', "sink 1: `from` has 'args'"),
        ('"printf"', '"prinf"', "`dialect` is 'prinf'. Use `printf`"),
        ("true", '"yes"', "`replaces` is 'yes'. Give true or false"),
        ('"arg2"', '"64"', "propagator 1: `size` is '64'"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_typo_is_an_error_at_its_key(old, new, message, ending):
    Path("règles.toml").write_text(RULES.replace(old, new), encoding="utf-8-sig", newline=ending)
    line = 1 + RULES.partition(old)[0].count("\n")
    with pytest.raises(InputError, match=f"^règles.toml:{line}: .*{re.escape(message)}"):
        read_rules([Path("règles.toml")])


def test_a_missing_key_is_an_error_at_its_table():
    Path("rules.toml").write_text(RULES.replace('from = ["arg1..."]\n', ""))
    with pytest.raises(InputError, match=r"^rules\.toml:8: sink 1: `from` is missing"):
        read_rules([Path("rules.toml")])


def test_entries_describe_external_functions():
    findings = check(
        """
char *field(const char *name), *quote(const char *text);
void audit(const char *channel, const char *format, ...), encode(char *to, const char *from, size_t size);
int main(void) {
    char *name = field("name"), out[32];
    audit(name, "login");
    audit("auth", "login of %s", name); // log-injection
    audit("auth", "login at %p", name);
    audit("auth", "login of %s", quote(name));
    audit("auth", getenv("USER")); // log-injection
    encode(out, name, sizeof out);
    system(out); // command-injection
    encode(out, "ls", sizeof out);
    return system(out);
}""",
        RULES,
    )
    assert [each.cwe for each in findings] == [117, 117, 78]


def test_sanitisers_hold_for_their_rules_and_from_their_call_on():
    check(
        """
static char *escaped(char *text) { return text; }
static void verify(const char *text) { if (strchr(text, '/')) exit(1); }
int main(int argc, char **argv) {
    char line[64], *name = getenv("NAME");
    fgets(line, sizeof line, stdin);
    system(escaped(name));
    unlink(escaped(name)); // path-traversal
    unlink(line); // path-traversal
    verify(line);
    verify(name);
    unlink(line);
    unlink(name);
    system(line); // command-injection
    fgets(line, sizeof line, stdin);
    return unlink(line); // path-traversal
}""",
        """sanitizer = [
            {functions = ["app.c:escaped"], to = ["result"], rules = ["command-injection"]},
            {functions = ["verify"], to = ["arg0"], rules = ["path-traversal"]},
            {functions = ["other.c:verify"], to = ["arg0"]},
        ]""",
    )


def test_sources_may_be_parameters_variables_and_numbers_for_some_rules():
    check(
        """
char *theme;
int port(void);
void reserve(long count), spawn(char **words);
void handle(char *own, char *given) {
    char *words[] = {"sh", given, NULL}, text[32];
    system(own);
    system(given); // command-injection
    spawn(words); // command-injection
    system(theme);
    unlink(theme); // path-traversal
    sprintf(text, "serve %d", port());
    system(text);
    reserve(port()); // unbounded-copy
}""",
        """source = [
            {functions = ["handle"], to = ["parameter1"]},
            {variables = ["theme"], rules = ["path-traversal"]},
            {functions = ["port"], to = ["result"], number = true},
        ]
        sink = [
            {functions = ["reserve"], from = ["arg0"], number = true, rules = ["unbounded-copy"]},
            {functions = ["spawn"], from = ["*arg0"], rules = ["command-injection"]},
        ]""",
    )


def test_a_programs_own_function_is_not_the_librarys():
    check("""
static void error(int status, int number, const char *text) { puts(text); }
int main(int argc, char **argv) {
    error(1, 0, argv[1]);
    return printf(argv[1]); // format-string
}""")


def test_a_sink_of_one_rule_may_return_its_text_to_another():
    check(
        """
char *logged(const char *text);
int main(void) {
    char line[64];
    fgets(line, sizeof line, stdin);
    char *same = logged(line); // log-injection
    system(logged("ls"));
    return system(same); // command-injection
}""",
        """rule = [{id = "log-injection"}]
        sink = [{functions = ["logged"], from = ["arg0"], rules = ["log-injection"]}]""",
    )
