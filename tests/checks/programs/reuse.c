/* Memory that is written as one type, and read as another that the writer does not name. */
#include "marks.h"

struct handler { int kind; action run; };

void allocate_into(void *out, size_t size) {
    void *block = malloc(size);
    memcpy(out, &block, sizeof block);
}
KIND(copied_pointer) {
    struct handler *handler;
    allocate_into(&handler, sizeof *handler);
    handler->run = copied_pointer_a;
    handler->run(HERE);
}

struct heading { int kind, length; };
struct message { struct heading heading; action run; };
struct inbox { size_t used; char bytes[64]; };
KIND(downcast) {
    struct inbox *inbox = calloc(1, sizeof *inbox);
    struct message message = {{1, 0}, downcast_a};
    memcpy(inbox->bytes + inbox->used, &message, sizeof message);
    struct heading *heading = (void *)(inbox->bytes + inbox->used);
    if (heading->kind == 1) ((struct message *)heading)->run(HERE);
}

struct counted { int count; action run; int extra; };
KIND(added_offset) {
    struct counted *counted = malloc(sizeof *counted);
    counted->run = added_offset_a;
    (*(action *)((uintptr_t)counted + offsetof(struct counted, run)))(HERE);
}

struct page { action release; long used; };
struct cell { int left, right; };
KIND(page_mask) {
    struct page *page = aligned_alloc(1024, 1024);
    page->release = page_mask_a;
    struct cell *cell = (void *)(page + 1);
    cell->right = 1;
    ((struct page *)((uintptr_t)&cell->right & ~(uintptr_t)1023))->release(HERE);
}

struct closure { action run; };
struct task { int id; void *storage[3]; };
KIND(inline_storage) {
    struct task first, second;
    ((struct closure *)first.storage)->run = inline_storage_a;
    second = first;
    ((struct closure *)second.storage)->run(HERE);
}

struct longer { short version; action run; int added; };
struct shorter { short version; action run; };
KIND(copied_prefix) {
    struct longer *longer = malloc(sizeof *longer);
    longer->run = copied_prefix_a;
    void *any = longer;
    struct shorter shorter = *(struct shorter *)any;
    shorter.run(HERE);
}

struct frame { action resume; intptr_t position; };
KIND(words) {
    void **words = malloc(4 * sizeof *words);
    words[0] = (void *)words_a;
    ((struct frame *)words)->resume(HERE);
}

int main(void) { copied_pointer(), downcast(), added_offset(), page_mask(), inline_storage(), copied_prefix(), words(); }
