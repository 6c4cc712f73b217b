/* A queue of jobs in an intrusive list, and a hash table of aliases. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

struct job {
    TAILQ_ENTRY(job) link;
    const char *folder;
    char command[];
};
static TAILQ_HEAD(, job) queue = TAILQ_HEAD_INITIALIZER(queue);

static void submit(const char *command) {
    size_t size = strlen(command) + 1;
    struct job *job = malloc(sizeof *job + size);
    job->folder = "/var/spool";
    memcpy(job->command, command, size);
    TAILQ_INSERT_TAIL(&queue, job, link);
}

struct link { struct link *next; };
struct alias { char *name, *target; const char *origin; struct link link; };
static struct link *buckets[31];
#define alias_of(pointer) ((struct alias *)((char *)(pointer) - offsetof(struct alias, link)))

static unsigned hash(const char *text) {
    unsigned sum = 0;
    while (*text) sum = sum * 33 + *text++;
    return sum % 31;
}

static void define(const char *name, const char *target) {
    struct alias *alias = calloc(1, sizeof *alias);
    *alias = (struct alias){strdup(name), strdup(target), "/etc/aliases", {buckets[hash(name)]}};
    buckets[hash(name)] = &alias->link;
}

static struct alias *look_up(const char *name) {
    for (struct link *link = buckets[hash(name)]; link; link = link->next)
        if (!strcmp(alias_of(link)->name, name)) return alias_of(link);
    return NULL;
}

int main(void) {
    char *line = NULL, name[32], target[64];
    size_t room = 0;
    while (getline(&line, &room, stdin) > 0) {
        if (sscanf(line, "alias %31s %63s", name, target) == 2) define(name, target);
        else if (sscanf(line, "drop %s", name) == 1) puts(name); // unbounded-copy
        else submit(strtok(line, "\n"));
    }
    struct job *job;
    TAILQ_FOREACH(job, &queue, link) {
        chdir(job->folder);
        system(job->command); // command-injection
    }
    struct alias *alias = look_up("log");
    fopen(alias->origin, "r");
    fopen(alias->target, "a"); // path-traversal
    return 0;
}
