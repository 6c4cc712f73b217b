#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct record { int id, age; char name[16]; char city[16]; };
void unknown(int *);
static int direction;

static int compare(const void *a, const void *b) {
    return direction * (*(const int *)a - *(const int *)b);     // +sorted
}

void scanning(void) {
    int a, b;
    struct record record;
    scanf("%d", &a);                // +scanned >input
    scanf("%d", &b);                // -scanned +input
    double root = sqrt(a);          // +scanned +input
    printf("%f", root);             // <scanned +input
    sscanf("1", "%d", &record.id);  // -member -input
    sscanf("2", "%d", &record.age); // +member
    printf("%d", record.age);       // <member
    char text[9] = "12";            // +parsed
    sscanf(text, "%d", &b);         // +parsed
    printf("%d", b);                // <parsed
}

void strings(void) {
    char from[16], to[16], other[16];
    struct record record;
    fgets(from, 16, stdin);         // +copied +name +duplicate
    strcpy(other, "x");             // -copied
    strcpy(to, from);               // +copied
    strcat(to, "!");                // +copied
    puts(to);                       // <copied
    strcpy(record.name, from);      // +name
    strcpy(record.city, other);     // -name
    puts(record.name);              // <name
    char *again = strdup(from);     // +duplicate
    printf("%c", again[0]);         // <duplicate
    int number = 4;                 // +formatted
    sprintf(other, "%d", number);   // +formatted
    printf("%zu", strlen(other));   // <formatted
    char words[] = "a b";           // +token
    strtok(words, " ");             // +token
    puts(strtok(NULL, " "));        // <token
}

void filling(void) {
    struct record record;
    int fill = 0;                   // +filled
    record.age = 3;                 // -filled
    memset(&record, fill, sizeof record);   // +filled
    record.id = 4;                  // -filled +part
    printf("%d", record.age);       // <filled
    int values[50], copy[50];
    values[7] = 5;                  // +partly +moved
    memset(values, 0, 8);           // -partly
    printf("%d", values[7]);        // <partly
    memcpy(copy, values, fill + 40);    // +moved
    printf("%d", copy[7]);          // <moved
    memset(&record.age, 0, 4);      // -part
    printf("%d", record.id);        // <part
}

void others(void) {
    int values[3] = {3, 1, 2};      // +sorted
    direction = -1;                 // +sorted
    qsort(values, 3, sizeof *values, compare);  // +sorted
    printf("%d", values[0]);        // <sorted
    unsigned seed = 42;             // +random
    srand(seed);                    // +random
    printf("%d", rand());           // <random
    int given = 1;                  // +unknown
    unknown(&given);                // +unknown
    printf("%d", given);            // <unknown
}

void failing(char **arguments) {
    puts("start");                  // -errno
    errno = 0;                      // +errno -argument
    long number = strtol(arguments[1], NULL, 10);   // +errno +argument
    if (errno)                      // <errno
        printf("%ld", number + atoi(arguments[2]));
    printf("%ld", number);          // <argument
    FILE *file = fopen("a", "r");   // +position -errno
    fseek(file, 4, SEEK_SET);       // +position
    printf("%d", fgetc(file));      // <position
}

int main(int count, char **arguments) {
    scanning();
    strings();
    filling();
    others();
    failing(arguments);
}
