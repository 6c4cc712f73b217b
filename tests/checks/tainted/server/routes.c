#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server.h"

int sqlite3_exec(void *database, const char *statement, void *callback, void *context, char **error);
char *sqlite3_mprintf(const char *format, ...);
static void *database;

static void serve_file(struct request *request) {
    struct text path = {0};
    text_add_string(&path, request->root);
    text_add_string(&path, request->target);
    open(path.bytes, O_RDONLY); // path-traversal
}

static void serve_status(struct request *request) {
    struct text command = {0};
    text_add_string(&command, "du -s ");
    text_add_string(&command, request->root);
    popen(command.bytes, "r");
}

static void serve_account(struct request *request) {
    char statement[200];
    const char *user = request_field(request, "X-User");
    sqlite3_exec(database, sqlite3_mprintf("insert into visits values (%Q)", user), NULL, NULL, NULL);
    snprintf(statement, sizeof statement, "select * from accounts where name = '%s'", user);
    sqlite3_exec(database, statement, NULL, NULL, NULL); // sql-injection
}

static const struct route { const char *prefix, *log; void (*serve)(struct request *); } routes[] = {
    {"/status", "status.log", serve_status}, {"/account", "account.log", serve_account}, {"/", "file.log", serve_file},
};

void route(struct request *request) {
    const struct route *route = routes;
    while (strncmp(request->target, route->prefix, strlen(route->prefix))) route++;
    dprintf(open(route->log, O_WRONLY), "%s %s\n", request->method, request->target);
    route->serve(request);
}
