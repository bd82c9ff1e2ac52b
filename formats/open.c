#include "formats/open.h"

#include "base/file.h"
#include "formats/bundle/bundle.h"

#include <string.h>

/* Each rank of a job may have written a directory of its own. Hidden ones are being staged. */
static bool list_rank_bundles(kt_strings *bundles, const char *directory, struct kt_error *error)
{
    kt_strings entries = {0};
    bool listed = kt_file_list(&entries, directory, "", error);
    kt_array_each (entry, &entries)
        if (listed && strrchr(*entry, '/')[1] != '.' && kt_file_is_directory(*entry))
            listed = kt_file_list(bundles, *entry, KT_BUNDLE_SUFFIX, error);
    kt_strings_free(&entries);
    return listed;
}

static bool open_directory(struct kt_trace *trace, const char *directory, struct kt_error *error)
{
    kt_strings bundles = {0};
    bool opened = kt_file_list(&bundles, directory, KT_BUNDLE_SUFFIX, error) &&
                  (bundles.count || list_rank_bundles(&bundles, directory, error));
    if (opened && !bundles.count)
        opened =
            kt_fail(error, "%s holds no trace; record one with: ktrace capture -o %s -- PROGRAM",
                    directory, directory);
    kt_array_each (bundle, &bundles)
        opened = opened && kt_bundle_open(trace, *bundle, error);
    kt_strings_free(&bundles);
    return opened;
}

bool kt_trace_open(struct kt_trace *trace, const char *path, struct kt_error *error)
{
    return kt_trace_open_with(trace, path, &(struct kt_open_options){0}, error);
}

bool kt_trace_open_with(struct kt_trace *trace, const char *path,
                        const struct kt_open_options *options, struct kt_error *error)
{
    (void)options;
    *trace = (struct kt_trace){0};
    return kt_file_is_directory(path) ? open_directory(trace, path, error)
                                      : kt_bundle_open(trace, path, error);
}
