/* Text passes through the C library, zlib, OpenSSL and libevent. */
#define _GNU_SOURCE
#include <dirent.h>
#include <glob.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wordexp.h>

struct z_stream { char *next_in; long avail_in, total_in; char *next_out; long rest[10]; };
int inflate(struct z_stream *, int), uncompress(char *, long *, const char *, long);
int SSL_read(void *, void *, int), BIO_gets(void *, char *, int), EVP_DecodeBlock(char *, const char *, int);
int EVP_DecryptUpdate(void *, char *, int *, const char *, int), X509_NAME_get_text_by_NID(void *, int, char *, int);
void *BIO_new_mem_buf(const void *, int), *SSL_get1_peer_certificate(void *), *X509_get_subject_name(void *);
void *evbuffer_new(void), *bufferevent_get_input(void *), *bufferevent_get_output(void *);
int evbuffer_add(void *, const void *, size_t), evbuffer_add_buffer(void *, void *);
int evbuffer_add_printf(void *, const char *, ...), evbuffer_remove(void *, void *, size_t);
char *evbuffer_readln(void *, size_t *, int), *evbuffer_pullup(void *, long), *evhttp_request_get_uri(void *);
char *evhttp_find_header(void *, const char *), *evhttp_uri_get_path(void *);
void *evhttp_uri_parse(const char *), *bufferevent_socket_new(void *, int, int);
int evhttp_parse_query(const char *, void *);
size_t evbuffer_get_length(void *);

void streams(void) {
    char line[64], fixed[64] = "date", first[64], second[64], third[64], *grown, *counted;
    size_t size;
    fgets(line, sizeof line, stdin);
    FILE *text = open_memstream(&grown, &size), *number = open_memstream(&counted, &size);
    fputs(line, text);
    fprintf(number, "sleep %d", line[0]);
    fprintf(fmemopen(third, sizeof third, "w"), "ls %s", line);
    fgets(first, sizeof first, fmemopen(line, sizeof line, "r"));
    fgets(second, sizeof second, fmemopen(fixed, sizeof fixed, "r"));
    system(grown); // command-injection
    system(counted);
    system(third); // command-injection
    system(first); // command-injection
    system(second);
}

static int compare(const void *left, const void *right) { return strcmp(left, right); }
static void visit(const void *node, VISIT order, int depth) {
    system(*(char *const *)node); // command-injection
}

void tables(void) {
    char line[64];
    void *names = NULL, *allowed = NULL;
    fgets(line, sizeof line, stdin);
    tsearch(line, &names, compare);
    tsearch("date", &allowed, compare);
    system(*(char **)tfind("date", &names, compare)); // command-injection
    system(*(char **)tfind(line, &allowed, compare));
    twalk(names, visit);
    hsearch((ENTRY){"pager", line}, ENTER);
    system(hsearch((ENTRY){"pager"}, FIND)->data); // command-injection
}

void scattered(int peer) {
    char head[8], body[256], control[256], small[16], unread[8] = "date";
    struct iovec parts[] = {{head, sizeof head}, {body, sizeof body}}, part = {control, sizeof control};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    memcpy(small, body, readv(peer, parts, 2));        // unbounded-copy
    memcpy(small, control, recvmsg(peer, &message, 0)); // unbounded-copy
    system(body);                                       // command-injection
    system(control);                                    // command-injection
    system(unread);
}

void beside(int peer) {
    char command[8] = "date";
    struct { char text[64], *handler; } packet = {"", command};
    readv(peer, &(struct iovec){packet.text, sizeof packet.text}, 1);
    system(packet.text); // command-injection
    system(packet.handler);
}

void names(void) {
    char target[64] = "", installed[64] = "", line[64];
    struct dirent **entries;
    glob_t found;
    wordexp_t words, usual;
    scandir(".", &entries, NULL, alphasort);
    glob("*.txt", 0, NULL, &found);
    readlink("latest", target, sizeof target - 1);
    readlink("/proc/self/exe", installed, sizeof installed - 1);
    fgets(line, sizeof line, stdin);
    wordexp(line, &words, WRDE_NOCMD); // command-injection
    wordexp("date -u", &usual, 0);
    system(entries[1]->d_name); // command-injection
    system(found.gl_pathv[1]);  // command-injection
    unlink(found.gl_pathv[1]);
    system(target);             // command-injection
    unlink(words.we_wordv[1]);  // path-traversal
    system(installed);
    unlink(usual.we_wordv[1]);
}

void packed(void *connection) {
    char received[64], fixed[64] = "x", a[64], b[64], c[64], d[64], e[64], f[64], g[64], h[64], name[64];
    long size;
    int count;
    SSL_read(connection, received, sizeof received);
    struct z_stream theirs = {received, .next_out = a}, ours = {fixed, .next_out = b};
    inflate(&theirs, 0), inflate(&ours, 0);
    uncompress(c, &size, received, 64), uncompress(d, &size, fixed, received[0]);
    EVP_DecryptUpdate(connection, e, &count, received, 64), EVP_DecodeBlock(f, fixed, 1);
    BIO_gets(BIO_new_mem_buf(received, 64), g, 64), BIO_gets(BIO_new_mem_buf(fixed, 64), h, 64);
    X509_NAME_get_text_by_NID(X509_get_subject_name(SSL_get1_peer_certificate(connection)), 13, name, sizeof name);
    system(a); // command-injection
    system(b);
    system(c); // command-injection
    system(d);
    system(e); // command-injection
    system(f);
    system(g); // command-injection
    system(h);
    system(name); // command-injection
}

void events(void *request) {
    char taken[64], copy[64];
    void *event = bufferevent_socket_new(NULL, -1, 0), *query[2];
    void *input = bufferevent_get_input(event), *kept = evbuffer_new(), *own = evbuffer_new();
    char *line = evbuffer_readln(input, NULL, 0);
    evbuffer_add(bufferevent_get_output(event), line, 4);
    evbuffer_add_buffer(kept, input);
    evbuffer_add_printf(own, "sleep %d", line[0]);
    evbuffer_remove(input, copy, evbuffer_get_length(input)); // unbounded-copy
    memcpy(copy, taken, evbuffer_remove(kept, taken, sizeof taken));
    evhttp_parse_query(evhttp_request_get_uri(request), query);
    system(line);  // command-injection
    system(taken); // command-injection
    system(evbuffer_pullup(own, -1));
    unlink(evhttp_find_header(query, "file")); // path-traversal
    unlink(evhttp_uri_get_path(evhttp_uri_parse("/index")));
}

void translated(const unsigned char *table) {
    static const char digits[] = "0123456789abcdef", widths[256] = {1};
    unsigned char line[64];
    char mapped[64], decoded[64], encoded[64], small[8];
    fgets((char *)line, sizeof line, stdin);
    for (int i = 0; i < 32; i++) {
        const char *high = strchr(digits, line[2 * i]);
        mapped[i] = table[line[i]];
        decoded[i] = (high - digits) * 16;
        encoded[i] = digits[line[i] >> 4];
    }
    memcpy(small, line, widths[line[0]]);
    system(mapped);  // command-injection
    system(decoded); // command-injection
    system(encoded);
}

void arguments(int peer) {
    char line[256], small[32];
    recv(peer, line, sizeof line, 0);
    int count = atoi(line);
    sprintf(small, "%d %.*s", 1, count, line); // unbounded-copy
    sprintf(small, "%d %.*s", count, 8, line);
    if (count >= 0 && count < 16)
        sprintf(small, "%.*s", count, line);
    execle("/bin/date", "date", NULL, environ);
    execle("/bin/date", "date", line, NULL, environ); // command-injection
}

int main(void) {
    translated(malloc(256));
}
