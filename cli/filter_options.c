#include "cli/filter_options.h"

bool kt_argument_filter(const struct kt_arguments *arguments, struct kt_filter_options *filter,
                        struct kt_error *error)
{
    *filter = (struct kt_filter_options){.kernel = kt_argument(arguments, "kernel"),
                                         .launches = kt_argument(arguments, "launch"),
                                         .blocks = kt_argument(arguments, "blocks"),
                                         .time = kt_argument(arguments, "time"),
                                         .subtract_probes =
                                             kt_argument(arguments, "subtract-probes") != NULL};
    return kt_filter_check(filter, error);
}

bool kt_argument_waits(const struct kt_arguments *arguments, struct kt_wait_rules *rules,
                       struct kt_error *error)
{
    *rules =
        (struct kt_wait_rules){kt_argument(arguments, "wait"), kt_argument(arguments, "not-wait")};
    return kt_wait_rules_check(rules, error);
}

bool kt_open_filtered(struct kt_trace *trace, const char *path,
                      const struct kt_open_options *options, const struct kt_filter_options *filter,
                      struct kt_error *error)
{
    if (!kt_trace_open_with(trace, path, options, error))
        return false;
    if (!kt_filter_apply(filter, trace, error))
        return kt_fail_in(error, "%s", path);
    return true;
}
