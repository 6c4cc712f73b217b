#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern char *banner;
char *header(const char *name), *quote(const char *text);
void audit(const char *channel, const char *format, ...), receive(char *to, size_t size);
void escape(char *to, const char *from, size_t size), append(char *to, const char *from);
void on_request(void (*handler)(char *)), serve(void);
int port(void);

static void handle(char *body) {
    char packet[64], escaped[64], small[8];
    audit("web", "%s", banner);
    audit("web", "agent %s", header("Agent"));
    audit("web", "agent %s", quote(header("Agent")));
    audit("web", "port %d", port());
    receive(packet, sizeof packet);
    escape(escaped, packet, sizeof escaped);
    system(escaped);
    remove(escaped);
    append(small, packet);
    printf(body);
}

int main(void) {
    on_request(handle);
    serve();
    return system(getenv("AFTER"));
}
