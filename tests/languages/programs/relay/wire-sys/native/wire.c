#include <stdlib.h>
#include <string.h>

struct hooks {
    size_t (*frame)(size_t), (*close)(size_t);
};
void app_hook(const char *command);
static char received[ROOM], greeting[ROOM];

static size_t scramble(size_t word) { return ~word; }
size_t (*wire_codec(void))(size_t) { return scramble; }

size_t wire_run(const struct hooks *hooks, size_t size) {
    const char *command = getenv("WIRE_HOOK");
    app_hook(command);             /* app_hook */
    hooks->close(0);               /* app::on_close */
    return hooks->frame(size);     /* app::on_frame */
}

void wire_unpack(const unsigned char *packet) {
    memcpy(received, packet + 1, packet[0]);
}

void wire_greet(const unsigned char *packet) {
    memcpy(greeting, packet + 1, packet[0]);
}

size_t wire_once(struct hooks hooks, size_t (*last)(size_t)) {
    hooks.close(0); /* app::on_single */
    return last(0); /* app::on_last */
}
