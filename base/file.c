#include "base/file.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool map_descriptor(struct kt_mapping *mapping, int file, const char *path,
                           struct kt_error *error)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return kt_fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return kt_fail(error, "cannot read %s: it is not a regular file", path);
    if (!status.st_size)
        return true;
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return kt_fail_errno(error, "cannot read %s", path);
    *mapping = (struct kt_mapping){bytes, (size_t)status.st_size};
    return true;
}

bool kt_file_map(struct kt_mapping *mapping, const char *path, struct kt_error *error)
{
    *mapping = (struct kt_mapping){(const uint8_t *)"", 0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return kt_fail_errno(error, "cannot open %s", path);
    bool mapped = map_descriptor(mapping, file, path, error);
    close(file);
    return mapped;
}

void kt_file_unmap(struct kt_mapping *mapping)
{
    if (mapping->size)
        munmap((void *)mapping->bytes, mapping->size);
    *mapping = (struct kt_mapping){0};
}

bool kt_file_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool kt_file_is_same(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool kt_output_open(struct kt_output *output, const char *path, struct kt_error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool in_place = exists && !S_ISREG(status.st_mode);
    /* Renaming over a link would replace the link, not the file that it names. */
    *output = (struct kt_output){.path = exists && !in_place ? realpath(path, NULL) : strdup(path)};
    if (output->path && !in_place)
        output->temporary_path = kt_text_format("%s.%d.partial", output->path, (int)getpid());
    const char *opened = in_place ? output->path : output->temporary_path;
    output->stream = opened ? fopen(opened, "we") : NULL;
    if (output->stream)
        return true;
    kt_error_set_errno(error, "cannot write %s", path);
    free(output->path);
    free(output->temporary_path);
    return false;
}

bool kt_output_close(struct kt_output *output, bool written, struct kt_error *error)
{
    bool flushed = !ferror(output->stream);
    flushed = fclose(output->stream) == 0 && flushed;
    if (written &&
        (!flushed || (output->temporary_path && rename(output->temporary_path, output->path) != 0)))
        written = kt_fail_errno(error, "cannot write %s", output->path);
    if (!written && output->temporary_path)
        unlink(output->temporary_path);
    free(output->path);
    free(output->temporary_path);
    *output = (struct kt_output){0};
    return written;
}

bool kt_file_write(const char *path, const void *bytes, size_t size, struct kt_error *error)
{
    struct kt_output output;
    if (!kt_output_open(&output, path, error))
        return false;
    if (size)
        fwrite(bytes, 1, size, output.stream);
    return kt_output_close(&output, true, error);
}

bool kt_strings_take(kt_strings *strings, char *text)
{
    if (text && kt_array_push(strings, text))
        return true;
    free(text);
    return false;
}

void kt_strings_free(kt_strings *strings)
{
    kt_array_each (text, strings)
        free(*text);
    kt_array_free(strings);
}

bool kt_file_list(kt_strings *paths, const char *directory, const char *suffix,
                  struct kt_error *error)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, NULL, versionsort);
    if (count < 0)
        return kt_fail_errno(error, "cannot list %s", directory);
    const char *separator = kt_text_ends_with(directory, "/") ? "" : "/";
    bool listed = true;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (listed && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            kt_text_ends_with(name, suffix))
            listed = kt_strings_take(paths, kt_text_format("%s%s%s", directory, separator, name));
        free(entries[i]);
    }
    free(entries);
    return listed || kt_fail_memory(error);
}

bool kt_file_make_directories(const char *path, struct kt_error *error)
{
    char *partial = kt_text_format("%s/", path);
    if (!partial)
        return kt_fail_memory(error);
    bool made = true;
    for (char *slash = partial; made && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        if (mkdir(partial, 0777) != 0 && !kt_file_is_directory(partial))
            made = kt_fail_errno(error, "cannot create the directory %s", partial);
    }
    free(partial);
    return made;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void kt_file_remove_tree(const char *path)
{
    int saved = errno;
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    errno = saved;
}
