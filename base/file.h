/* Whole files in, whole files out. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

struct kt_mapping {
    const uint8_t *bytes;
    size_t size;
};

/* Maps a regular file, for reading. A failure leaves an empty mapping. For text, see encoding.h. */
bool kt_file_map(struct kt_mapping *mapping, const char *path, struct kt_error *error);
void kt_file_unmap(struct kt_mapping *mapping);
/* These two follow links, and return false for what does not exist. */
bool kt_file_is_directory(const char *path);
bool kt_file_is_same(const char *path, const char *other);

/* A file that appears under its name only once it is whole. Devices and pipes are written in place.
 */
struct kt_output {
    FILE *stream;
    char *path, *temporary_path;
};

/* On success the caller writes to `stream`, need not check each write, and calls kt_output_close.
 */
bool kt_output_open(struct kt_output *output, const char *path, struct kt_error *error);
/* Publishes the file if `written`, else removes it. Returns whether it was published. */
bool kt_output_close(struct kt_output *output, bool written, struct kt_error *error);
/* Writes such a file in one go. */
bool kt_file_write(const char *path, const void *bytes, size_t size, struct kt_error *error);

/* Strings that the list owns. */
typedef KT_ARRAY(char *) kt_strings;

/* Takes over `text`. Fails when it is NULL, so an allocation can be passed straight in. */
bool kt_strings_take(kt_strings *strings, char *text);
void kt_strings_free(kt_strings *strings);

/* Appends the paths of a directory's entries whose names end in `suffix`, in natural order. */
bool kt_file_list(kt_strings *paths, const char *directory, const char *suffix,
                  struct kt_error *error);
/* Creates a directory and its missing parents. */
bool kt_file_make_directories(const char *path, struct kt_error *error);
/* Removes a tree without following links. Only for directories that ktrace itself made. */
void kt_file_remove_tree(const char *path);
