/* Round trips at every level and strategy, through streams, inflateBack and a gz file in the working directory. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "zlib.h"

enum { SIZE = 100000 };
static unsigned char plain[SIZE], packed[2 * SIZE], unpacked[SIZE];

static void *own_allocate(void *unused, unsigned count, unsigned size) { return calloc(count, size); }

static void own_free(void *unused, void *block) { free(block); }

static z_stream new_stream(int own_allocator) {
    z_stream stream = {0};
    if (own_allocator) {
        stream.zalloc = own_allocate;
        stream.zfree = own_free;
    }
    return stream;
}

/* Changes the level half way, and finishes on a copy of the stream. */
static unsigned pack(int level, int strategy, int own_allocator) {
    z_stream stream = new_stream(own_allocator), copy;
    assert(deflateInit2(&stream, level, Z_DEFLATED, -15, 8, strategy) == Z_OK);
    stream.next_in = plain;
    stream.avail_in = SIZE / 2;
    stream.next_out = packed;
    stream.avail_out = sizeof packed;
    assert(deflate(&stream, Z_FULL_FLUSH) == Z_OK);
    assert(deflateParams(&stream, 9 - level, strategy) == Z_OK);
    assert(deflateCopy(&copy, &stream) == Z_OK);
    deflateEnd(&stream);
    copy.avail_in = SIZE / 2;
    assert(deflate(&copy, Z_FINISH) == Z_STREAM_END);
    deflateEnd(&copy);
    return copy.total_out;
}

static void unpack(unsigned length, int own_allocator) {
    z_stream stream = new_stream(own_allocator), copy;
    assert(inflateInit2(&stream, -15) == Z_OK);
    stream.next_in = packed;
    stream.avail_in = length;
    stream.next_out = unpacked;
    stream.avail_out = SIZE / 2;
    assert(inflate(&stream, Z_NO_FLUSH) == Z_OK);
    assert(inflateCopy(&copy, &stream) == Z_OK);
    assert(inflateReset2(&stream, -9) == Z_OK);
    inflateEnd(&stream);
    copy.avail_out = SIZE / 2;
    assert(inflate(&copy, Z_FINISH) == Z_STREAM_END);
    inflateEnd(&copy);
    assert(memcmp(plain, unpacked, SIZE) == 0);
}

/* One byte at a time, so that inflateBack runs dry in each of its states. */
static unsigned next_byte(void *cursor, unsigned char **bytes) {
    *bytes = (*(unsigned char **)cursor)++;
    return 1;
}

static int compare_bytes(void *offset, unsigned char *bytes, unsigned length) {
    int differs = memcmp(plain + *(unsigned *)offset, bytes, length);
    *(unsigned *)offset += length;
    return differs;
}

static void unpack_with_callbacks(int own_allocator) {
    static unsigned char window[1 << 15];
    z_stream stream = new_stream(own_allocator);
    unsigned char *cursor = packed;
    unsigned offset = 0;
    assert(inflateBackInit(&stream, 15, window) == Z_OK);
    assert(inflateBack(&stream, next_byte, &cursor, compare_bytes, &offset) == Z_STREAM_END);
    inflateBackEnd(&stream);
}

static void round_trip_a_file(void) {
    gzFile file = gzopen("plain.gz", "wb1");
    assert(file && gzwrite(file, plain, SIZE) == SIZE);
    assert(gzsetparams(file, 9, Z_FILTERED) == Z_OK && gzprintf(file, "%d bytes\n", SIZE) > 0);
    assert(gzclose(file) == Z_OK);
    char line[32];
    file = gzopen("plain.gz", "rb");
    assert(file && gzread(file, unpacked, SIZE) == SIZE && gzgets(file, line, sizeof line));
    assert(gzseek(file, 10, SEEK_SET) == 10 && gzgetc(file) == plain[10]);
    assert(gzclose(file) == Z_OK);
}

int main(void) {
    for (int index = 0; index < SIZE; index++)
        plain[index] = index > 5000 && index % 64 < 40 ? plain[index - 4992] : 'a' + rand() % 20;
    for (int level = 0; level <= 9; level++)
        for (int strategy = Z_DEFAULT_STRATEGY; strategy <= Z_FIXED; strategy++)
            for (int own_allocator = 0; own_allocator <= 1; own_allocator++) {
                unpack(pack(level, strategy, own_allocator), own_allocator);
                unpack_with_callbacks(own_allocator);
            }
    uLongf packed_length = sizeof packed, unpacked_length = SIZE;
    assert(compress(packed, &packed_length, plain, SIZE) == Z_OK);
    assert(uncompress(unpacked, &unpacked_length, packed, packed_length) == Z_OK);
    round_trip_a_file();
    return 0;
}
