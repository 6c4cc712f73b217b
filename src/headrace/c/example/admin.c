/* A router's admin page. The web server passes a query such as "ping=example.org". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct request { const char *action, *argument; };
struct command { const char *name; int (*run)(const struct request *); };

static int show_uptime(const struct request *request) { return system("uptime"); }
static int show_version(const struct request *request) { return puts("1.4.2") < 0; }

static int ping_host(const struct request *request) {
    char line[256];
    snprintf(line, sizeof line, "ping -c 1 %s", request->argument);
    return system(line);
}

/* This has a handler's type, but it is in no table. */
int factory_reset(const struct request *request) { return remove("settings.conf"); }

static const struct command commands[] = {
    {"uptime", show_uptime}, {"version", show_version}, {"ping", ping_host}, {NULL, NULL},
};

static int dispatch(const struct request *request) {
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(command->name, request->action) == 0)
            return command->run(request);
    return 1;
}

int main(void) {
    char *query = getenv("QUERY_STRING");
    char *equals = query ? strchr(query, '=') : NULL;
    if (!equals)
        return 1;
    *equals = '\0';
    struct request request = {query, equals + 1};
    return dispatch(&request);
}
