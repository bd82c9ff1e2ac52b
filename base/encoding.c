#include "base/encoding.h"

#include <errno.h>
#include <string.h>

static const struct mark {
    const char *bytes;
    enum kt_encoding encoding;
    const char *iconv_name; /* NULL: there is nothing to convert */
} marks[] = {
    {"\xef\xbb\xbf", KT_ENCODING_MARKED_UTF8, NULL},
    {"\xff\xfe", KT_ENCODING_UTF16, "UTF-16LE"},
    {"\xfe\xff", KT_ENCODING_UTF16, "UTF-16BE"},
};

/* iconv has to be told the encoding, and has no name for "whichever the mark says". */
static bool take_mark(struct kt_transcoder *transcoder, const uint8_t **bytes, size_t *size,
                      struct kt_error *error)
{
    for (const struct mark *mark = marks; mark < marks + KT_COUNT(marks); mark++) {
        size_t mark_size = strlen(mark->bytes);
        if (*size < mark_size || memcmp(*bytes, mark->bytes, mark_size) != 0)
            continue;
        *bytes += mark_size;
        *size -= mark_size;
        transcoder->encoding = mark->encoding;
        if (!mark->iconv_name)
            return true;
        iconv_t converter = iconv_open("UTF-8", mark->iconv_name);
        if ((intptr_t)converter == -1)
            return kt_fail(error, "it is UTF-16, which this system cannot read; save it as UTF-8");
        transcoder->converter = converter;
        return true;
    }
    return true;
}

static bool convert(struct kt_transcoder *transcoder, const uint8_t **bytes, size_t *size,
                    struct kt_error *error)
{
    struct kt_buffer *in = &transcoder->unconverted;
    struct kt_buffer *out = &transcoder->converted;
    kt_buffer_append(in, *bytes, *size);
    /* Two bytes of UTF-16 become at most three of UTF-8. */
    size_t room = in->size / 2 * 3;
    out->size = 0;
    if (!kt_buffer_reserve(in, 0) || !kt_buffer_reserve(out, room))
        return kt_fail_memory(error);

    char *from = (char *)in->bytes;
    char *to = (char *)out->bytes;
    size_t left = in->size;
    /* EINVAL: the piece ends within a character. */
    if (iconv(transcoder->converter, &from, &left, &to, &room) == (size_t)-1 && errno != EINVAL)
        return kt_fail(error, "its UTF-16 text is damaged");
    memmove(in->bytes, from, left);
    in->size = left;

    *bytes = out->bytes;
    *size = (size_t)(to - (char *)out->bytes);
    return true;
}

bool kt_transcode(struct kt_transcoder *transcoder, const uint8_t **bytes, size_t *size,
                  struct kt_error *error)
{
    if (!transcoder->started && !take_mark(transcoder, bytes, size, error))
        return false;
    transcoder->started = true;
    if (!transcoder->converter)
        return true;
    return convert(transcoder, bytes, size, error);
}

void kt_transcoder_free(struct kt_transcoder *transcoder)
{
    if (transcoder->converter)
        iconv_close(transcoder->converter);
    kt_buffer_free(&transcoder->unconverted);
    kt_buffer_free(&transcoder->converted);
    *transcoder = (struct kt_transcoder){0};
}

bool kt_text_file_open(struct kt_text_file *file, const char *path, struct kt_error *error)
{
    *file = (struct kt_text_file){.bytes = (const uint8_t *)""};
    if (!kt_file_map(&file->mapping, path, error))
        return false;
    const uint8_t *bytes = file->mapping.bytes;
    size_t size = file->mapping.size;
    if (!kt_transcode(&file->transcoder, &bytes, &size, error))
        return kt_fail_in(error, "%s", path);
    file->bytes = bytes;
    file->size = size;
    return true;
}

void kt_text_file_close(struct kt_text_file *file)
{
    kt_transcoder_free(&file->transcoder);
    kt_file_unmap(&file->mapping);
    *file = (struct kt_text_file){0};
}
