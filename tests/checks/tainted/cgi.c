/* A CGI script that decodes its query into a table of parameters. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct parameter { char name[32]; char *value; };
static struct parameter parameters[16];
static int parameter_count;

static int digit(int c) { return isdigit(c) ? c - '0' : tolower(c) - 'a' + 10; }

static char *decode(const char *text, size_t length) {
    char *decoded = malloc(length + 1), *out = decoded;
    for (size_t at = 0; at < length; at++) {
        if (text[at] == '%' && at + 2 < length) {
            *out++ = digit(text[at + 1]) << 4 | digit(text[at + 2]);
            at += 2;
        } else
            *out++ = text[at] == '+' ? ' ' : text[at];
    }
    *out = 0;
    return decoded;
}

static void parse(char *query) {
    for (char *pair; parameter_count < 16 && (pair = strsep(&query, "&"));) {
        char *equals = strchr(pair, '=');
        if (!equals) continue;
        struct parameter *parameter = &parameters[parameter_count++];
        snprintf(parameter->name, sizeof parameter->name, "%.*s", (int)(equals - pair), pair);
        parameter->value = decode(equals + 1, strlen(equals + 1));
    }
}

static const char *find(const char *name, const char *otherwise) {
    for (int at = 0; at < parameter_count; at++)
        if (!strcmp(parameters[at].name, name)) return parameters[at].value;
    return otherwise;
}

static char *read_body(void) {
    size_t length = strtoul(getenv("CONTENT_LENGTH"), NULL, 10);
    char *body = malloc(length + 1);
    body[fread(body, 1, length, stdin)] = 0;
    return body;
}

static void send_file(const char *path) {
    char block[512];
    FILE *file = fopen(path, "rb"); // path-traversal
    for (size_t count; file && (count = fread(block, 1, sizeof block, file));) fwrite(block, 1, count, stdout);
}

int main(void) {
    const char *method = getenv("REQUEST_METHOD");
    parse(strcmp(method, "POST") ? strdup(getenv("QUERY_STRING")) : read_body());

    char path[256], command[256], title[40];
    snprintf(path, sizeof path, "/srv/pages/%s.html", find("page", "index"));
    send_file(path);
    snprintf(command, sizeof command, "tail -n %d /var/log/site", atoi(find("lines", "10")));
    popen(command, "r");
    snprintf(command, sizeof command, "grep '%s' /var/log/site", find("word", ""));
    popen(command, "r"); // command-injection
    snprintf(path, sizeof path, "/srv/pages/%s.css", strcmp(find("theme", ""), "dark") ? "light" : "dark");
    fopen(path, "r");
    for (int at = 0; at < parameter_count; at++) strcpy(title, parameters[at].name);
    strcpy(title, find("title", "none")); // unbounded-copy
    printf("<h1>%s</h1>\n", title);
    printf(find("footer", "")); // format-string
    return 0;
}
