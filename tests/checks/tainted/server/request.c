#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

#include "server.h"

static char *next_line(int socket) {
    struct text line = {0};
    for (char byte; recv(socket, &byte, 1, 0) == 1 && byte != '\n';) text_add(&line, &byte, 1);
    return line.bytes;
}

int read_request(struct request *request) {
    char *rest, *line = next_line(request->socket);
    if (!line) return -1;
    strcpy(request->method, strtok_r(line, " ", &rest)); // unbounded-copy
    request->target = strtok_r(NULL, " ", &rest);
    while ((line = next_line(request->socket)) && (rest = strchr(line, ':'))) {
        struct field *field = malloc(sizeof *field);
        *field = (struct field){request->fields, strndup(line, rest - line), rest + 1 + strspn(rest + 1, " ")};
        request->fields = field;
    }
    return 0;
}

const char *request_field(const struct request *request, const char *name) {
    for (const struct field *field = request->fields; field; field = field->next)
        if (!strcasecmp(field->name, name)) return field->value;
    return "";
}
