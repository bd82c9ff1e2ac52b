/* zlib's gzread does the unpacking: it reads gzip of one member or several, checks their sums, and
 * hands any other file through as it is. libarchive would not do, since it checks no sum. */
#include "formats/stream/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

enum {
    PIECE_SIZE = 128 << 10,
    /* zlib reads straight into a piece that is twice as large as its buffer. */
    ZLIB_BUFFER_SIZE = PIECE_SIZE / 2
};

/* Fails, with the cause, if the last read did. */
static bool check_read(gzFile file, struct kt_error *error)
{
    int status;
    const char *message = gzerror(file, &status);
    if (status == Z_OK)
        return true;
    if (status == Z_MEM_ERROR)
        return kt_fail_memory(error);

    /* zlib's messages start with "<fd:3>: ". */
    const char *colon = strstr(message, ": ");
    const char *cause = colon ? colon + strlen(": ") : message;
    if (status == Z_ERRNO)
        return kt_fail(error, "cannot read it: %s", cause);
    if (status == Z_BUF_ERROR)
        return kt_fail(error,
                       "its gzip data is cut short at byte %" PRId64
                       " of what it unpacks to; copy it again",
                       (int64_t)gztell(file));
    return kt_fail(error, "its gzip data is damaged (%s); copy it again", cause);
}

bool kt_input_next(struct kt_input *input, struct kt_error *error)
{
    int size = gzread(input->file, input->piece, PIECE_SIZE);
    input->bytes = input->piece;
    input->size = size > 0 ? (size_t)size : 0;
    if (!input->size)
        return check_read(input->file, error);
    if (input->progress.total)
        kt_progress_update(&input->progress, (uint64_t)gzoffset(input->file));
    return kt_transcode(&input->transcoder, &input->bytes, &input->size, error);
}

bool kt_input_begin(struct kt_input *input, int descriptor, struct kt_error *error)
{
    *input = (struct kt_input){.file = gzdopen(descriptor, "r"), .piece = malloc(PIECE_SIZE)};
    if (!input->file)
        close(descriptor);
    if (!input->file || !input->piece)
        return kt_fail_memory(error);
    gzbuffer(input->file, ZLIB_BUFFER_SIZE);
    if (!kt_input_next(input, error))
        return false;
    input->is_gzip = !gzdirect(input->file);
    return true;
}

bool kt_input_begin_path(struct kt_input *input, const char *path, struct kt_error *error)
{
    *input = (struct kt_input){0};
    bool is_stdin = strcmp(path, "-") == 0;
    int descriptor =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return kt_fail_errno(error, "cannot open it");
    return kt_input_begin(input, descriptor, error);
}

/* zlib reads only from a descriptor. Returns one at the start of these bytes, or -1. */
static int copy_to_memory_file(const uint8_t *bytes, size_t size)
{
    int descriptor = memfd_create("ktrace-input", MFD_CLOEXEC);
    if (descriptor < 0)
        return -1;
    size_t done = 0;
    while (done < size) {
        ssize_t written = pwrite(descriptor, bytes + done, size - done, (off_t)done);
        if (written <= 0) {
            close(descriptor);
            return -1;
        }
        done += (size_t)written;
    }
    return descriptor;
}

bool kt_input_begin_memory(struct kt_input *input, const uint8_t *bytes, size_t size,
                           struct kt_error *error)
{
    *input = (struct kt_input){0};
    int descriptor = copy_to_memory_file(bytes, size);
    if (descriptor < 0)
        return kt_fail_errno(error, "cannot copy it");
    return kt_input_begin(input, descriptor, error);
}

bool kt_input_read_rest(struct kt_input *input, struct kt_buffer *whole, uint64_t limit,
                        struct kt_error *error)
{
    while (input->size && whole->size <= limit) {
        kt_buffer_append(whole, input->bytes, input->size);
        if (whole->failed)
            return kt_fail_memory(error);
        if (!kt_input_next(input, error))
            return false;
    }
    return true;
}

bool kt_input_starts_with(const struct kt_input *input, const char *prefix)
{
    return input->size >= strlen(prefix) && memcmp(input->bytes, prefix, strlen(prefix)) == 0;
}

void kt_input_end(struct kt_input *input)
{
    if (input->file)
        gzclose(input->file);
    kt_transcoder_free(&input->transcoder);
    free(input->piece);
    *input = (struct kt_input){0};
}
