#include <stddef.h>

struct text { char *bytes; size_t length, room; };
void text_add(struct text *text, const char *bytes, size_t length);
void text_add_string(struct text *text, const char *string);

struct field { struct field *next; char *name, *value; };
struct request {
    int socket;
    const char *root;
    char method[8], *target;
    struct field *fields;
};
int read_request(struct request *request);
const char *request_field(const struct request *request, const char *name);
void route(struct request *request);
