/* A reader of `key = value` files that hands each line to a callback. */
#define _GNU_SOURCE
#include <ctype.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct settings {
    char *editor, *pager;
    char cache[128], lock[128];
    int jobs;
};
typedef int Handler(void *context, const char *key, const char *value);

static char *trim(char *text) {
    while (isspace((unsigned char)*text)) text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);) *--end = '\0';
    return text;
}

static int read_settings(const char *path, Handler *handler, void *context) {
    FILE *file = fopen(path, "r");
    char line[256];
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "#\n")] = '\0';
        char *equals = strchr(line, '=');
        if (!equals) continue;
        *equals = '\0';
        if (handler(context, trim(line), trim(equals + 1))) return -1;
    }
    return 0;
}

static int assign(void *context, const char *key, const char *value) {
    struct settings *settings = context;
    if (!strcmp(key, "editor")) settings->editor = strdup(value);
    else if (!strcmp(key, "cache")) strcpy(settings->cache, value); // unbounded-copy
    else if (!strcmp(key, "jobs")) settings->jobs = atoi(value);
    else return fprintf(stderr, "unknown key %s\n", key);
    return 0;
}

struct theme { char *name; long width; };
static const struct { const char *key; size_t offset; } theme_keys[] = {{"name", offsetof(struct theme, name)}};

static int assign_by_table(void *context, const char *key, const char *value) {
    for (size_t at = 0; at < sizeof theme_keys / sizeof *theme_keys; at++)
        if (!strcmp(key, theme_keys[at].key)) *(char **)((char *)context + theme_keys[at].offset) = strdup(value);
    return 0;
}

int main(void) {
    struct settings settings = {.editor = "vi", .pager = "less", .cache = "/tmp", .lock = "/run/tool.lock"};
    struct theme theme = {0};
    read_settings("/etc/tool.conf", assign, &settings);
    read_settings("/etc/theme.conf", assign_by_table, &theme);

    char *command;
    asprintf(&command, "make -j%d", settings.jobs);
    system(command);
    system(settings.editor); // command-injection
    system(settings.pager); // false alarm: command-injection
    mkdir(settings.cache, 0700); // path-traversal
    unlink(settings.lock); // false alarm: path-traversal
    fopen(theme.name, "r"); // path-traversal
    return 0;
}
