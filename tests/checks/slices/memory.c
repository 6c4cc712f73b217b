#include <stdio.h>
#include <stdlib.h>
struct pair { int left, right; };
struct big { long first, second, third; };
struct node { int value, tag; struct node *next; };
struct pair origin = {1, 2};        // +origin
int input(void);

static struct big make(long first, long third) {
    struct big made;
    made.first = first;             // -returned
    made.third = third;             // +returned
    return made;
}
static long second_of(struct big given) { return given.second; }    // +given
static int left_of(struct pair *given) { return given->left; }      // +pointed

void structs(void) {
    struct pair a, b;
    a.left = 0;                     // -member -copy
    a.left = 1;                     // +member +copy >left +pointed
    a.right = 2;                    // -member -copy -pointed
    printf("%d", a.left);           // <member +left
    printf("%d", a.right);          // -left
    b.left = 3;                     // -copy
    b = a;                          // +copy +left
    printf("%d", b.left);           // <copy +left
    printf("%d", b.right);          // -left
    int left = left_of(&a);         // +pointed +left
    printf("%d", left);             // <pointed
    long first = 4;                 // -returned
    long third = 5;                 // +returned
    struct big c = make(first, third);  // +returned
    printf("%ld", c.third);         // <returned
    c.second = 6;                   // +given
    c.first = 7;                    // -given
    long second = second_of(c);     // +given
    printf("%ld", second);          // <given
    printf("%d", origin.right);     // <origin
    union { int whole; char part; } both;
    both.whole = 256;               // +union
    both.part = 1;                  // +union
    printf("%d", both.whole);       // <union
}

void pointers(void) {
    int a = 1;                      // +maybe
    int b = 2;                      // -maybe
    int c = 3;                      // -surely
    int *p = &a;                    // +maybe
    if (input())                    // +maybe
        p = &b;                     // +maybe
    *p = 4;                         // +maybe -surely
    printf("%d", a);                // <maybe
    int *q = &c;                    // +surely
    int **deep = &q;                // +surely
    **deep = 5;                     // +surely -maybe
    printf("%d", c);                // <surely
}

void arrays(int count) {
    int table[40] = {1, 2, 3};      // +array
    int other[40], sized[count];
    int at = input();               // +array
    table[at] = 4;                  // +array
    other[at] = 5;                  // -array
    int from = input();             // +array
    printf("%d", table[from]);      // <array
    table[0] = 6;                   // -array
    sized[1] = 7;                   // +sized
    sized[0] = 8;
    printf("%d", sized[at]);        // <sized
}

static struct node *push(struct node *head, int value, int tag) {
    struct node *made = malloc(sizeof *made);   // +list
    made->value = value;                        // +list
    made->tag = tag;                            // -list
    made->next = head;                          // +list
    return made;                                // +list
}
static void *allocate(size_t size) { return malloc(size); }

void heap(void) {
    int *a = allocate(4);           // +heap
    int *b = allocate(4);
    *a = 1;                         // +heap
    *b = 2;                         // -heap
    a = realloc(a, 8);              // +heap
    printf("%d", *a);               // <heap
    free(a);                        // -heap
    int value = 3;                  // +list
    int tag = 4;                    // -list >tag
    struct node *list = NULL;       // +list
    list = push(list, value, tag);  // +list +tag
    list = push(list, 5, tag);      // +list
    int sum = 0;                    // +list
    for (; list; list = list->next) // +list -tag
        sum += list->value;         // +list
    printf("%d", sum);              // <list -tag
}

int main(void) {
    structs();
    pointers();
    arrays(9);
    heap();
}
