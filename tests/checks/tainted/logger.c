/* Variadic loggers and formatters, in layers. */
#define _GNU_SOURCE
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

static void write_entry(int level, const char *format, va_list list) {
    char entry[256];
    va_list copy;
    va_copy(copy, list);
    vsnprintf(entry, sizeof entry, format, copy);
    va_end(copy);
    syslog(level, "%s", entry);
    fprintf(stderr, entry); // format-string
}

static void note(const char *format, ...) {
    va_list list;
    va_start(list, format);
    write_entry(LOG_INFO, format, list);
    va_end(list);
}

static void fail(const char *format, ...) {
    va_list list;
    va_start(list, format);
    vfprintf(stderr, format, list); // format-string
    exit(1);
}

static char *formatted(const char *format, ...) {
    va_list list;
    va_start(list, format);
    int length = vsnprintf(NULL, 0, format, list);
    va_end(list);
    char *text = malloc(length + 1);
    va_start(list, format);
    vsprintf(text, format, list);
    va_end(list);
    return text;
}

static int shell(const char *format, ...) {
    char *command;
    va_list list;
    va_start(list, format);
    vasprintf(&command, format, list);
    va_end(list);
    return system(command);
}

static char *joined(const char *first, ...) {
    char *text = calloc(1, 4096);
    va_list list;
    va_start(list, first);
    for (const char *part = first; part; part = va_arg(list, const char *)) strncat(text, part, 100);
    va_end(list);
    return text;
}

int main(int argc, char **argv) {
    const char *user = getenv("USER");
    note("started by %s", user);
    if (argc < 2) fail(argv[0]);
    int process = atoi(argv[1]);
    shell("kill %d", process);
    shell("logger %s %ld", "stopped", (long)process);
    unlink(formatted("/run/%d.pid", process));
    unlink(formatted("/home/%s/.lock", user)); // path-traversal
    chdir(joined("/home/", user, NULL)); // path-traversal
    chdir(joined("/var", "/empty", NULL));
    return 0;
}
