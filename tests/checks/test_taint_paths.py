"""Where a path starts, what its steps say, and how severe that makes the finding."""

import pytest

from headrace import c
from tests.c.projects import project, write  # noqa: F401

pytestmark = pytest.mark.usefixtures("project")

TOP = "".join(f"#include <{each}.h>\n" for each in ("fcntl", "stdio", "stdlib", "string", "sys/socket", "unistd"))


def findings(text):
    write({"a.c": f"{TOP}#line 1\n{text}"})
    return c.load("a.c").taint()


def test_the_kind_of_source_and_the_rule_set_the_severity():
    found = findings("""struct link { int socket, log; };
    int main(int argc, char **argv) {
        char a[9], b[9], c[9];
        struct link link = {accept(3, 0, 0), open("log", O_RDONLY)};
        read(link.socket, a, 8), unlink(a);
        read(link.log, b, 8), unlink(b);
        read(0, c, 8), unlink(c);
        unlink(getenv("HTTP_COOKIE"));
        unlink(getenv("TMPDIR"));
        unlink(argv[1]);
        system(argv[1]);
    }""")
    assert [(each.line, each.source_kind, each.severity) for each in found] == [
        (5, "network", "error"),
        (6, "file", "warning"),
        (7, "stdin", "warning"),
        (8, "network", "error"),
        (9, "environment", "note"),
        (10, "argv", "note"),
        (11, "argv", "warning"),
    ]


def test_a_path_starts_at_the_surest_source_of_the_worst_kind_though_others_are_nearer():
    (found,) = findings("""int main(int argc, char **argv) {
        char far[9], near[9], line[9];
        recv(3, far, 8, 0);
        strncpy(near, far, 8);
        strncpy(line, near, 8);
        if (argc > 1) read(argc > 2 ? accept(3, 0, 0) : open("log", O_RDONLY), line, 8);
        if (argc > 3) fgets(line, 8, stdin);
        return system(line);
    }""")
    assert [step.line for step in found.path] == [3, 4, 5, 8]
    assert [step.line for step in found.sources] == [3, 6, 7]


def test_a_path_avoids_an_unknown_function_where_it_can_and_else_marks_it():
    around, through = findings("""char *mystery(char *);
    int main(int argc, char **argv) {
        char *copy = strdup(strdup(strdup(argv[1])));
        system(argc > 2 ? mystery(argv[1]) : copy);
        system(mystery(getenv("EDITOR")));
    }""")
    assert not any(step.is_guessed for step in around.path)
    assert ["`mystery`" in step.message for step in through.path if step.is_guessed] == [True]


def test_each_call_of_a_wrapper_that_passes_input_has_a_path_that_names_the_member():
    found = findings("""struct job { char *command; };
    void run(struct job *job) { system(job->command); }
    int main(int argc, char **argv) {
        char *editor = getenv("EDITOR");
        struct job first = {argv[1]}, second = {"date"}, third = {editor};
        run(&first);
        run(&second);
        run(&third);
    }""")
    stores = {(each.line, each.caller.line): each.path[1].message for each in found}
    assert stores == {(2, 6): "stored in `first.command`", (2, 8): "stored in `third.command`"}


def test_copies_into_buffers_of_many_sizes_each_get_their_own_sources():
    copies = "".join(f"char to{size}[{size}]; memset(to{size}, 0, length);\n" for size in (8, 16, 32, 64, 128))
    found = findings(f"""unsigned length;
    void small(void) {{ unsigned read = atoi(getenv("SMALL")); if (read <= 12) length = read; }}
    void large(void) {{ unsigned read = atoi(getenv("LARGE")); if (read <= 40) length = read; }}
    void fill(void) {{
        {copies}}}
    int main(int argc, char **argv) {{ argc > 1 ? small() : large(), fill(); }}""")
    assert [(each.line, len(each.sources)) for each in found] == [(5, 2), (6, 1), (7, 1)]


def test_a_reading_helper_gives_each_caller_the_kind_of_its_descriptor():
    found = findings("""static void fill(int from, char *line) { read(from, line, 8); }
    static FILE *wrap(int from) { return fdopen(from, "r"); }
    static void dial(int ends[2]) { ends[0] = socket(2, 1, 0); }
    int main(void) {
        char a[9], b[9], c[9];
        int ends[2];
        dial(ends), wrap(ends[0]);
        fill(ends[0], a), system(a);
        fill(open("log", O_RDONLY), b), system(b);
        fgets(c, 8, wrap(open("log", O_RDONLY))), system(c);
    }""")
    assert [(each.source_kind, each.path[0].line) for each in found] == [("network", 1), ("file", 1), ("file", 10)]
