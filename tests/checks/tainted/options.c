/* A command-line tool with its options in a struct. */
#include <dirent.h>
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct options {
    const char *output, *filter, *journal;
    char suffix[16];
    int level, file_count;
    char **files;
};
static const struct option spelled[] = {{"output", 1, 0, 'o'}, {"filter", 1, 0, 'f'}, {0}};
static const char *program;

static void usage(void) {
    fprintf(stderr, "usage: %s [-o FILE] FILE...\n", program);
    exit(2);
}

static struct options parse(int count, char **words) {
    struct options options = {.output = "out.txt", .journal = "journal.txt"};
    for (int letter; (letter = getopt_long(count, words, "o:f:s:l:", spelled, NULL)) != -1;)
        switch (letter) {
        case 'o': options.output = optarg; break;
        case 'f': options.filter = optarg; break;
        case 's': strncpy(options.suffix, optarg, sizeof options.suffix - 1); break;
        case 'l': options.level = strtol(optarg, NULL, 10); break;
        default: usage();
        }
    options.files = words + optind;
    options.file_count = count - optind;
    return options;
}

static void filter(const struct options *options, char *file) {
    char level[16], *words[4];
    int count = 0;
    sprintf(level, "-%d", options->level);
    words[count++] = (char *)options->filter;
    words[count++] = file;
    words[count] = NULL;
    if (!fork()) execvp(words[0], words); // command-injection
    if (!fork()) execlp("gzip", "gzip", level, "out.txt", NULL);
}

static void back_up(const struct options *options, const char *file) {
    char name[PATH_MAX], suffix[32];
    strcpy(suffix, options->suffix);
    if (strlen(file) >= sizeof name) return;
    strcpy(name, file);
    rename(file, name); // path-traversal
}

int main(int argc, char **argv) {
    program = basename(argv[0]);
    struct options options = parse(argc, argv);
    FILE *output = fopen(options.output, "w"); // path-traversal
    FILE *journal = fopen(options.journal, "a");
    if (!output) fprintf(journal, strerror(errno));
    for (int at = 0; at < options.file_count; at++) {
        filter(&options, options.files[at]);
        back_up(&options, options.files[at]);
    }
    char scratch[] = "/tmp/toolXXXXXX";
    close(mkstemp(scratch));
    return unlink(scratch);
}
