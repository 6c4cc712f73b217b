/* A web server with a thread for each client. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server.h"

static void *serve(void *given) {
    struct request *request = given;
    if (!read_request(request)) route(request);
    chdir(request->root);
    return NULL;
}

int main(void) {
    for (int client; (client = accept(0, NULL, NULL)) >= 0;) {
        pthread_t thread;
        struct request *request = calloc(1, sizeof *request);
        request->socket = client;
        request->root = "/srv";
        pthread_create(&thread, NULL, serve, request);
    }
    return 0;
}
