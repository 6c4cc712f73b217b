/* Usage: sqlite DATABASE SQL... Runs each argument in turn and prints its rows. */
#include <stdio.h>

#include "sqlite3.h"

static int print_row(void *unused, int count, char **values, char **names) {
    for (int column = 0; column < count; column++)
        printf("%s=%s\n", names[column], values[column] ? values[column] : "NULL");
    return 0;
}

int main(int argc, char **argv) {
    sqlite3 *database;
    if (argc < 2 || sqlite3_open(argv[1], &database) != SQLITE_OK)
        return 2;
    int status = 0;
    for (int index = 2; index < argc; index++) {
        char *message;
        if (sqlite3_exec(database, argv[index], print_row, NULL, &message) != SQLITE_OK) {
            fprintf(stderr, "argument %d: %s\n", index, message);
            status = 1;
        }
    }
    return sqlite3_close(database) == SQLITE_OK ? status : 2;
}
