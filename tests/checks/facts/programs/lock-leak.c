#include <pthread.h>
#include <stdlib.h>

struct queue { int length; pthread_mutex_t lock, other; };
pthread_mutex_t big;
int total;

int early_return(struct queue *queue) {
    pthread_mutex_lock(&queue->lock); // FINDING on line 11
    if (!queue->length)
        return -1;
    pthread_mutex_unlock(&queue->lock);
    return 0;
}
int every_path(struct queue *queue) {
    pthread_mutex_t *lock = &queue->lock;
    pthread_mutex_lock(lock);
    if (queue->length < 0)
        abort();
    if (!queue->length) {
        pthread_mutex_unlock(&queue->lock);
        return -1;
    }
    pthread_mutex_unlock(lock);
    return 0;
}
void never(void) {
    pthread_mutex_lock(&big); // FINDING on line 30
    total++;
}
void wrong_lock(struct queue *queue) {
    pthread_mutex_lock(&queue->lock); // FINDING
    pthread_mutex_unlock(&queue->other);
}
int may_fail(void) {
    int error = pthread_mutex_lock(&big);
    if (error != 0)
        return error;
    return pthread_mutex_unlock(&big);
}
void only_if_shared(int shared, int other) {
    if (shared)
        pthread_mutex_lock(&big);
    total++;
    if (shared)
        pthread_mutex_unlock(&big);
    if (shared)
        pthread_mutex_lock(&big); // FINDING
    if (other)
        pthread_mutex_unlock(&big);
}
void called_with_it_held(void) {
    pthread_mutex_unlock(&big);
    total++;
    pthread_mutex_lock(&big);
    total++;
}

static void enter(void) { pthread_mutex_lock(&big); total++; }
static void leave(void) { pthread_mutex_unlock(&big); }
void through_wrappers(void) {
    enter();
    leave();
}
void leaks_through_wrappers(void) {
    enter(); // FINDING
    if (total)
        leave();
}

pthread_mutex_t small;
int under_another_lock(void) {
    pthread_mutex_lock(&big); // FINDING
    return total++;
}
void holds_another_lock(void) {
    pthread_mutex_lock(&small);
    under_another_lock();
    pthread_mutex_unlock(&small);
}
static void leave_small(void) { pthread_mutex_unlock(&small); }
void wrong_wrapper(void) {
    enter(); // FINDING
    leave_small();
}
static void leave_other(struct queue *queue) { pthread_mutex_unlock(&queue->other); }
void wrappers_of_members(struct queue *queue) {
    pthread_mutex_lock(&queue->other);
    leave_other(queue);
    pthread_mutex_lock(&queue->lock); // FINDING
    leave_other(queue);
}
void tried(void) {
    if (pthread_mutex_trylock(&big)) // FINDING
        return;
    if (total)
        pthread_mutex_unlock(&big);
}
static int try_big(void) { return pthread_mutex_trylock(&big) == 0; }
void compares_the_result(void) {
    if (pthread_mutex_lock(&small) < 0)
        return;
    pthread_mutex_unlock(&small);
    if (pthread_mutex_trylock(&small) == 16)
        return;
    pthread_mutex_unlock(&small);
    if (try_big())
        leave();
}
void cleans_up(void) {
    pthread_mutex_lock(&big);
    pthread_cleanup_push((void (*)(void *))pthread_mutex_unlock, &big);
    total++;
    pthread_cleanup_pop(1);
}
