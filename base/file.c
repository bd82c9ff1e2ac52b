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
    struct stat first;
    struct stat second;
    if (stat(path, &first) != 0 || stat(other, &second) != 0)
        return false;
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* Sets the output's paths. Returns the one to write to, or NULL with errno set. */
static const char *choose_paths(struct kt_output *output, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        output->path = strdup(path);
        return output->path;
    }
    /* Renaming over a link would replace the link, not the file that it names. */
    output->path = exists ? realpath(path, NULL) : strdup(path);
    if (!output->path)
        return NULL;
    output->temporary_path = kt_text_format("%s.%d.partial", output->path, (int)getpid());
    return output->temporary_path;
}

static void free_paths(struct kt_output *output)
{
    free(output->path);
    free(output->temporary_path);
    *output = (struct kt_output){0};
}

bool kt_output_open(struct kt_output *output, const char *path, struct kt_error *error)
{
    *output = (struct kt_output){0};
    const char *opened = choose_paths(output, path);
    if (opened)
        output->stream = fopen(opened, "we");
    if (output->stream)
        return true;
    kt_error_set_errno(error, "cannot write %s", path);
    free_paths(output);
    return false;
}

/* Closes the stream and gives the file its name. Returns false with errno set. */
static bool publish(struct kt_output *output)
{
    bool had_error = ferror(output->stream);
    if (fclose(output->stream) != 0 || had_error)
        return false;
    if (!output->temporary_path)
        return true;
    return rename(output->temporary_path, output->path) == 0;
}

bool kt_output_close(struct kt_output *output, bool written, struct kt_error *error)
{
    if (!written)
        fclose(output->stream);
    else if (!publish(output))
        written = kt_fail_errno(error, "cannot write %s", output->path);
    if (!written && output->temporary_path)
        unlink(output->temporary_path);
    free_paths(output);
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
        bool is_dots = strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
        if (listed && !is_dots && kt_text_ends_with(name, suffix))
            listed = kt_strings_take(paths, kt_text_format("%s%s%s", directory, separator, name));
        free(entries[i]);
    }
    free(entries);
    if (!listed)
        return kt_fail_memory(error);
    return true;
}

bool kt_file_make_directories(const char *path, struct kt_error *error)
{
    char *partial = kt_text_format("%s/", path);
    if (!partial)
        return kt_fail_memory(error);
    bool made = true;
    for (char *slash = strchr(partial + 1, '/'); made && slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (mkdir(partial, 0777) != 0 && !kt_file_is_directory(partial))
            made = kt_fail_errno(error, "cannot create the directory %s", partial);
        *slash = '/';
    }
    free(partial);
    return made;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    remove(path);
    return 0;
}

void kt_file_remove_tree(const char *path)
{
    int saved = errno;
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    errno = saved;
}
