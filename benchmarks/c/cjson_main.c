/* Parses, edits and prints a document, first with libc's allocator and then with hooks. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "cJSON.h"

static long live_blocks;

static void *counting_allocate(size_t size) {
    live_blocks++;
    return malloc(size);
}

static void counting_free(void *block) {
    live_blocks -= block != NULL;
    free(block);
}

static void print_and_free(char *text) {
    assert(text);
    puts(text);
    cJSON_free(text);
}

static void exercise(void) {
    cJSON *document = cJSON_Parse("{\"river\": \"Isar\", \"gauges\": [1, 2.5e3, null], \"weir\": {\"open\": true}}");
    assert(document);
    cJSON *readings = cJSON_AddArrayToObject(document, "readings");
    for (int hour = 0; hour < 200; hour++)
        cJSON_AddItemToArray(readings, cJSON_CreateNumber(hour * 0.25));
    cJSON_SetValuestring(cJSON_GetObjectItem(document, "river"), "a name longer than the last");
    cJSON_ReplaceItemInObject(document, "gauges", cJSON_CreateString("none"));
    cJSON_AddItemToObject(document, "sluice", cJSON_DetachItemFromObject(document, "weir"));
    cJSON *copy = cJSON_Duplicate(document, 1);
    assert(cJSON_Compare(document, copy, 1));
    print_and_free(cJSON_Print(document));
    print_and_free(cJSON_PrintUnformatted(copy));
    print_and_free(cJSON_PrintBuffered(copy, 8, 0));
    assert(!cJSON_Parse("[\"cut short\", {\"key\": "));
    cJSON_Delete(copy);
    cJSON_Delete(document);
}

int main(void) {
    exercise();
    cJSON_Hooks hooks = {counting_allocate, counting_free};
    cJSON_InitHooks(&hooks);
    exercise();
    return live_blocks != 0;
}
