/* Packs one spool on a given number of threads, whatever the machine has.
 * Usage: pack_spool SPOOL BUNDLE THREADS */
#include "capture/spool/spool_reader.h"

#include <fcntl.h>

static bool pack(char **words, struct kt_error *error)
{
    int spool = open(words[1], O_RDONLY | O_CLOEXEC);
    if (spool < 0)
        return kt_fail_errno(error, "cannot open %s", words[1]);
    struct kt_bundle_writer *bundle = kt_bundle_create(words[2], error);
    if (!bundle)
        return false;
    struct kt_trace trace = {0};
    bool read = kt_spool_read(&trace, spool, bundle, strtoul(words[3], NULL, 10), error);
    bool packed = kt_bundle_finish(bundle, read ? &trace : NULL, error);
    kt_trace_free(&trace);
    return packed;
}

int main(int count, char **words)
{
    struct kt_error error = {"usage: pack_spool SPOOL BUNDLE THREADS"};
    if (count == 4 && pack(words, &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
