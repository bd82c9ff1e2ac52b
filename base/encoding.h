/* The one place where the bytes of a file become text. A file is UTF-8 unless its byte order mark
 * says UTF-16; nothing is guessed from its content. The text is UTF-8, without the mark. Invalid
 * UTF-8 passes through, so that a binary file can be told by its first bytes afterwards. */
#pragma once

#include "base/buffer.h"
#include "base/file.h"

#include <iconv.h>

enum kt_encoding {
    KT_ENCODING_UNMARKED,
    KT_ENCODING_MARKED_UTF8,
    KT_ENCODING_UTF16
};

/* All zeroes before the first piece of a file. */
struct kt_transcoder {
    enum kt_encoding encoding; /* known from the first piece on */
    bool started;
    iconv_t converter;
    struct kt_buffer unconverted; /* the start of a character that the last piece cut */
    struct kt_buffer converted;
};

/* Replaces the next piece of a file with its text. That is a part of the piece, or else the
 * transcoder's until the next call. The first piece must hold all of the mark. */
bool kt_transcode(struct kt_transcoder *transcoder, const uint8_t **bytes, size_t *size,
                  struct kt_error *error);
void kt_transcoder_free(struct kt_transcoder *transcoder);

/* The whole text of a regular file. */
struct kt_text_file {
    const uint8_t *bytes; /* not terminated */
    size_t size;
    struct kt_mapping mapping; /* the file as it is */
    struct kt_transcoder transcoder;
};

/* The file needs kt_text_file_close even after a failure, which leaves its text empty. */
bool kt_text_file_open(struct kt_text_file *file, const char *path, struct kt_error *error);
void kt_text_file_close(struct kt_text_file *file);
