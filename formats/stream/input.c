#include "formats/stream/input.h"

#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    PIECE_SIZE = 128 << 10,
    GZIP_WINDOW = 16 + MAX_WBITS,
    /* Room before a piece for the start of a character that the piece before it cut. */
    CARRY_SIZE = 4
};

struct kt_input_state {
    FILE *file;
    z_stream unpacker;
    bool in_member;
    bool is_utf16;
    iconv_t converter;
    size_t carried;
    uint8_t packed[PIECE_SIZE], plain[CARRY_SIZE + PIECE_SIZE], converted[2 * PIECE_SIZE];
};

static bool read_file(struct kt_input *input, uint8_t *to, size_t *size, struct kt_error *error)
{
    *size = fread(to, 1, PIECE_SIZE, input->state->file);
    input->file_offset += *size;
    if (input->progress.total)
        kt_progress_update(&input->progress, input->file_offset);
    return !ferror(input->state->file) || kt_fail_errno(error, "cannot read it");
}

/* A gzip file may be several members in a row, with zeroes after the last. */
static bool unpack_some(struct kt_input *input, struct kt_error *error)
{
    struct kt_input_state *state = input->state;
    z_stream *unpacker = &state->unpacker;
    if (!state->in_member && !*unpacker->next_in) {
        unpacker->next_in++;
        unpacker->avail_in--;
        return true;
    }
    int result = inflate(unpacker, Z_NO_FLUSH);
    state->in_member = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        result = inflateReset(unpacker);
    return result == Z_OK ||
           kt_fail(error, "its gzip data is damaged before byte %" PRIu64 " (%s); copy it again",
                   input->file_offset - unpacker->avail_in,
                   unpacker->msg ? unpacker->msg : zError(result));
}

static bool unpack(struct kt_input *input, uint8_t *to, struct kt_error *error)
{
    z_stream *unpacker = &input->state->unpacker;
    unpacker->next_out = to;
    unpacker->avail_out = PIECE_SIZE;
    while (unpacker->avail_out) {
        size_t size = unpacker->avail_in;
        if (!size && !read_file(input, unpacker->next_in = input->state->packed, &size, error))
            return false;
        unpacker->avail_in = (unsigned)size;
        if (!size)
            break;
        if (!unpack_some(input, error))
            return false;
    }
    input->size = PIECE_SIZE - unpacker->avail_out;
    return input->size || !input->state->in_member ||
           kt_fail(error, "its gzip data is cut short at byte %" PRIu64 "; copy it again",
                   input->file_offset);
}

static bool convert(struct kt_input *input, struct kt_error *error)
{
    struct kt_input_state *state = input->state;
    char *from = (char *)state->plain + CARRY_SIZE - state->carried, *to = (char *)state->converted;
    size_t left = state->carried + input->size, room = sizeof state->converted;
    if ((iconv(state->converter, &from, &left, &to, &room) == (size_t)-1 && errno != EINVAL) ||
        left > CARRY_SIZE)
        return kt_fail(error, "its UTF-16 text is damaged before byte %" PRIu64,
                       input->file_offset);
    memmove(state->plain + CARRY_SIZE - left, from, left);
    state->carried = left;
    input->bytes = state->converted;
    input->size = sizeof state->converted - room;
    return true;
}

bool kt_input_next(struct kt_input *input, struct kt_error *error)
{
    uint8_t *plain = input->state->plain + CARRY_SIZE;
    input->bytes = plain;
    return (input->is_gzip ? unpack(input, plain, error)
                           : read_file(input, plain, &input->size, error)) &&
           (!input->state->is_utf16 || convert(input, error));
}

bool kt_input_starts_with(const struct kt_input *input, const char *prefix)
{
    return input->size >= strlen(prefix) && memcmp(input->bytes, prefix, strlen(prefix)) == 0;
}

static bool begin_gzip(struct kt_input *input, struct kt_error *error)
{
    struct kt_input_state *state = input->state;
    if (inflateInit2(&state->unpacker, GZIP_WINDOW) != Z_OK)
        return kt_fail_memory(error);
    input->is_gzip = true;
    state->unpacker.next_in = memcpy(state->packed, input->bytes, input->size);
    state->unpacker.avail_in = (unsigned)input->size;
    return kt_input_next(input, error);
}

static bool begin_utf16(struct kt_input *input, struct kt_error *error)
{
    input->state->converter = iconv_open("UTF-8", "UTF-16");
    input->state->is_utf16 = (intptr_t)input->state->converter != -1;
    return input->state->is_utf16 ? convert(input, error)
                                  : kt_fail(error, "it is UTF-16; save it as UTF-8");
}

bool kt_input_begin(struct kt_input *input, FILE *file, struct kt_error *error)
{
    *input = (struct kt_input){.state = calloc(1, sizeof *input->state)};
    if (!input->state)
        return kt_fail_memory(error);
    input->state->file = file;
    if (!kt_input_next(input, error) ||
        (kt_input_starts_with(input, "\x1f\x8b") && !begin_gzip(input, error)))
        return false;
    if (kt_input_starts_with(input, "\xff\xfe") || kt_input_starts_with(input, "\xfe\xff"))
        return begin_utf16(input, error);
    size_t mark = kt_text_mark_size(input->bytes, input->size);
    input->bytes += mark;
    input->size -= mark;
    return true;
}

void kt_input_end(struct kt_input *input)
{
    if (input->is_gzip)
        inflateEnd(&input->state->unpacker);
    if (input->state && input->state->is_utf16)
        iconv_close(input->state->converter);
    free(input->state);
    *input = (struct kt_input){0};
}
