/* A binary protocol whose lengths come from the peer, some checked and some not. */
#include <arpa/inet.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct header { uint16_t kind, length; };
struct session { int socket; char name[32]; unsigned char pending[1024]; size_t used; };

static int read_fully(int socket, void *buffer, size_t size) {
    for (char *at = buffer; size;) {
        ssize_t count = read(socket, at, size);
        if (count <= 0) return -1;
        at += count;
        size -= count;
    }
    return 0;
}

static void unchecked(struct session *session, const unsigned char *packet) {
    memcpy(session->name, packet + 1, packet[0]); // unbounded-copy
}

static int refused(struct session *session, const unsigned char *packet) {
    size_t length = packet[0] << 8 | packet[1];
    if (length >= sizeof session->name) return -1;
    memcpy(session->name, packet + 2, length);
    return 0;
}

static void clamped(struct session *session, const unsigned char *packet) {
    size_t length = packet[0];
    if (length > sizeof session->name - 1) length = sizeof session->name - 1;
    memcpy(session->name, packet + 1, length);
}

#define MIN(a, b) ((a) < (b) ? (a) : (b))
static void least(struct session *session, const unsigned char *packet) {
    size_t length = packet[0];
    memcpy(session->name, packet + 1, MIN(length, sizeof session->name));
}

static void appended(struct session *session, const unsigned char *packet) {
    size_t length = packet[0];
    if (!length || session->used + length > sizeof session->pending) return;
    memcpy(session->pending + session->used, packet + 1, length);
}

static void checked_from_below(struct session *session, const unsigned char *packet) {
    size_t length = packet[0];
    if (length < 2) return;
    memcpy(session->name, packet + 1, length); // unbounded-copy
}

static void checked_too_loosely(const unsigned char *packet) {
    char name[16];
    size_t length = packet[0];
    if (length > 200) return;
    memcpy(name, packet + 1, length); // unbounded-copy
}

static void checked_with_its_sign(const unsigned char *packet) {
    char name[16];
    int length = atoi((const char *)packet);
    if (length > 15) return;
    memcpy(name, packet + 1, length); // unbounded-copy
}

static void checked_but_only_logged(struct session *session, const unsigned char *packet) {
    size_t length = packet[0];
    if (length > sizeof session->name) write(2, "long\n", 5);
    memcpy(session->name, packet + 1, length); // unbounded-copy
}

static void by_header(struct session *session) {
    struct header header;
    char body[256];
    recv(session->socket, &header, sizeof header, 0);
    recv(session->socket, body, ntohs(header.length), 0); // unbounded-copy
    if (header.length > sizeof body) return;
    recv(session->socket, body, header.length, 0);
}

int main(void) {
    struct session *session = calloc(1, sizeof *session);
    unsigned char packet[300];
    read_fully(session->socket, packet, sizeof packet);
    unchecked(session, packet);
    refused(session, packet);
    clamped(session, packet);
    least(session, packet);
    appended(session, packet);
    checked_from_below(session, packet);
    checked_too_loosely(packet);
    checked_with_its_sign(packet);
    checked_but_only_logged(session, packet);
    by_header(session);
    return 0;
}
