#include "capture/spool/spool_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Reads at least `least` bytes and at most `room`, and leaves their number in *size. */
static bool read_at(int descriptor, uint64_t offset, uint8_t *to, size_t least, size_t room,
                    size_t *size, struct kt_error *error)
{
    for (*size = 0; *size < least;) {
        ssize_t step = pread(descriptor, to + *size, room - *size, (off_t)(offset + *size));
        if (step > 0)
            *size += (size_t)step;
        else if (step == 0)
            return kt_fail(error, "it shrank while it was read");
        else if (errno != EINTR)
            return kt_fail_errno(error, "cannot read it");
    }
    return true;
}

static bool is_in_window(const struct kt_spool_file *file, uint64_t offset, size_t size)
{
    return offset >= file->window_offset &&
           offset + size <= file->window_offset + file->window_size;
}

bool kt_spool_file_read(struct kt_spool_file *file, uint64_t offset, void *to, size_t size,
                        struct kt_error *error)
{
    if (size > sizeof file->window / 2) {
        size_t read_size;
        return read_at(file->descriptor, offset, to, size, size, &read_size, error);
    }
    if (!is_in_window(file, offset, size)) {
        file->window_offset = offset;
        if (!read_at(file->descriptor, offset, file->window, size, sizeof file->window,
                     &file->window_size, error))
            return false;
    }
    memcpy(to, file->window + (offset - file->window_offset), size);
    return true;
}
