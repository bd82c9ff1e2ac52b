#include "capture/launcher/staging.h"

#include "base/text.h"
#include "capture/spool/salvage.h"
#include "formats/bundle/bundle.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIST_FILE ".ktrace-files"

static bool is_previous(const struct kt_staging *staging, const char *name)
{
    kt_array_each (known, &staging->previous)
        if (strcmp(*known, name) == 0)
            return true;
    return false;
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

/* Appends the listed names that are still files. */
static bool read_list(const char *directory, kt_strings *names)
{
    char *path = kt_text_format("%s/" LIST_FILE, directory), *line = NULL;
    FILE *list = path ? fopen(path, "re") : NULL;
    size_t capacity = 0;
    bool read = path != NULL;
    while (read && list && getline(&line, &capacity, list) > 0) {
        line[strcspn(line, "\r\n")] = 0;
        char *file = kt_text_format("%s/%s", directory, line);
        read = file && (strchr(line, '/') || kt_file_is_directory(file) || !exists(file) ||
                        kt_strings_take(names, strdup(line)));
        free(file);
    }
    if (list)
        fclose(list);
    free(line);
    free(path);
    return read;
}

/* A bundle that is not on the list would stay, and open as part of the new capture. */
static bool check_target(struct kt_staging *staging, bool clobber, struct kt_error *error)
{
    kt_strings bundles = {0};
    bool usable = (read_list(staging->target, &staging->previous) || kt_fail_memory(error)) &&
                  kt_file_list(&bundles, staging->target, KT_BUNDLE_SUFFIX, error);
    if (usable && bundles.count && !clobber)
        usable = kt_fail(error,
                         "%s already holds a capture; add --clobber to replace it, or name another "
                         "directory with -o",
                         staging->target);
    kt_array_each (bundle, &bundles)
        if (usable && !is_previous(staging, basename(*bundle)))
            usable = kt_fail(error,
                             "%s was not put there by ktrace capture, so --clobber leaves it; move "
                             "it, or name another directory with -o",
                             *bundle);
    kt_strings_free(&bundles);
    return usable;
}

bool kt_staging_list_foreign(const char *directory, kt_strings *paths, struct kt_error *error)
{
    struct kt_staging found = {0};
    kt_strings entries = {0};
    bool listed = (read_list(directory, &found.previous) || kt_fail_memory(error)) &&
                  kt_file_list(&entries, directory, "", error);
    kt_array_each (entry, &entries) {
        const char *name = basename(*entry);
        bool is_own = is_previous(&found, name) || strcmp(name, LIST_FILE) == 0 ||
                      strncmp(name, KT_STAGING_PREFIX, strlen(KT_STAGING_PREFIX)) == 0;
        listed =
            listed && (is_own || kt_strings_take(paths, strdup(*entry)) || kt_fail_memory(error));
    }
    kt_strings_free(&entries);
    kt_strings_free(&found.previous);
    return listed;
}

bool kt_staging_begin(struct kt_staging *staging, const char *target, bool clobber,
                      struct kt_error *error)
{
    *staging = (struct kt_staging){.target = strdup(target), .made_target = !exists(target)};
    if (!staging->target)
        return kt_fail_memory(error);
    for (size_t end = strlen(target); end > 1 && staging->target[end - 1] == '/';)
        staging->target[--end] = 0;
    if (!kt_file_make_directories(target, error) || !check_target(staging, clobber, error))
        return false;
    /* The program may change its directory, so the agent needs a full path. */
    char *full = realpath(target, NULL),
         *directory = full ? kt_text_format("%s/" KT_STAGING_PREFIX "XXXXXX", full) : NULL;
    free(full);
    if (!directory || !mkdtemp(directory)) {
        kt_error_set_errno(error, "cannot write to %s", target);
        free(directory);
        return false;
    }
    staging->directory = directory;
    staging->results = kt_text_format("%s/results", directory);
    return (staging->results || kt_fail_memory(error)) &&
           kt_file_make_directories(staging->results, error);
}

/* Someone else's file keeps its name, and ours takes another. */
static char *free_path(const struct kt_staging *staging, const char *directory, const char *name)
{
    char *path = kt_text_format("%s/%s", directory, name);
    for (int number = 2; path && exists(path) && !is_previous(staging, basename(path)); number++) {
        free(path);
        path = kt_text_format("%s/%d-%s", directory, number, name);
    }
    return path;
}

/* Another ktrace may have published there meanwhile, and its files stay on the list. */
static bool write_list(const struct kt_staging *staging, const char *directory,
                       const kt_strings *paths, struct kt_error *error)
{
    struct kt_output output;
    kt_strings others = {0};
    char *path = kt_text_format("%s/" LIST_FILE, directory);
    bool opened = path && read_list(directory, &others) ? kt_output_open(&output, path, error)
                                                        : kt_fail_memory(error);
    kt_array_each (name, &others)
        if (opened && !is_previous(staging, *name))
            fprintf(output.stream, "%s\n", *name);
    kt_array_each (listed, paths)
        if (opened)
            fprintf(output.stream, "%s\n", basename(*listed));
    kt_strings_free(&others);
    free(path);
    return opened && kt_output_close(&output, true, error);
}

static void remove_previous(const struct kt_staging *staging, const kt_strings *published)
{
    kt_array_each (name, &staging->previous) {
        bool replaced = false;
        kt_array_each (path, published)
            replaced |= strcmp(basename(*path), *name) == 0;
        char *path = replaced ? NULL : kt_text_format("%s/%s", staging->target, *name);
        if (path)
            unlink(path);
        free(path);
    }
}

bool kt_staging_publish(struct kt_staging *staging, bool run_failed, kt_strings *published,
                        struct kt_error *error)
{
    bool aside = run_failed && staging->previous.count;
    char *directory = aside ? kt_text_format("%s/failed-%s", staging->target,
                                             strrchr(staging->directory, '-') + 1)
                            : strdup(staging->target);
    kt_strings results = {0};
    int lock = open(staging->target, O_RDONLY | O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    bool moved = (directory || kt_fail_memory(error)) &&
                 kt_file_make_directories(directory, error) &&
                 kt_file_list(&results, staging->results, "", error);
    kt_array_each (result, &results) {
        moved = moved &&
                (kt_strings_take(published, free_path(staging, directory, basename(*result))) ||
                 kt_fail_memory(error));
        if (moved && rename(*result, published->items[published->count - 1]) != 0)
            moved = kt_fail_errno(error, "cannot move %s to %s", *result, directory);
    }
    if (moved && !aside)
        remove_previous(staging, published);
    moved = moved && write_list(staging, directory, published, error);
    if (lock >= 0)
        close(lock);
    kt_strings_free(&results);
    free(directory);
    return moved;
}

void kt_staging_end(struct kt_staging *staging, bool keep)
{
    if (staging->directory && !keep)
        kt_file_remove_tree(staging->directory);
    if (staging->target && staging->made_target)
        rmdir(staging->target); /* only if it is empty */
    free(staging->target);
    free(staging->directory);
    free(staging->results);
    kt_strings_free(&staging->previous);
}
