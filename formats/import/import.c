#include "formats/import/import.h"

#include "analyze/findings/notices.h"
#include "base/progress.h"
#include "formats/import/importer.h"

#include <ctype.h>
#include <string.h>

static const struct kt_importer *const importers[] = {&kt_iket_importer, &kt_chrome_importer};

/* The number after the last `word` of a path that has one, as in "rank_3" or "iket_pid_0x1f". */
static int64_t number_in_name(const char *name, const char *word, int base)
{
    int64_t found = KT_UNKNOWN;
    for (const char *at = name; (at = strcasestr(at, word)); at++) {
        const char *digits = at + strlen(word);
        digits += *digits == '_' || *digits == '-';
        char *end;
        unsigned long number = strtoul(digits, &end, base);
        if (isxdigit((unsigned char)*digits) && end > digits && number <= INT32_MAX &&
            (at == name || !isalpha((unsigned char)at[-1])))
            found = (int64_t)number;
    }
    return found;
}

static int compare_launches(const void *left, const void *right)
{
    const struct kt_launch *a = left, *b = right;
    return a->start_ns != b->start_ns ? KT_COMPARE(a->start_ns, b->start_ns)
                                      : KT_COMPARE(a->source, b->source);
}

/* A launch without warps has no time of its own, and takes that of the one before or after it. */
static void order_launches(struct kt_launch *launches, size_t count)
{
    int64_t nearby = 0;
    for (size_t i = count; i--;)
        nearby = launches[i].warp_count ? launches[i].start_ns : nearby;
    for (size_t i = 0; i < count; i++)
        launches[i].start_ns = nearby = launches[i].warp_count ? launches[i].start_ns : nearby;
    qsort(launches, count, sizeof *launches, compare_launches);
}

static bool state_origin(struct kt_import *import)
{
    struct kt_trace *trace = import->trace;
    char *own = kt_text_format("imported from %s: %s", import->source, import->times);
    if (!own)
        return false;
    import->text.size = 0;
    if (trace->origin && strstr(trace->origin, own))
        kt_buffer_printf(&import->text, "%s", trace->origin);
    else
        kt_buffer_printf(&import->text, "%s%s%s", trace->origin ? trace->origin : "",
                         trace->origin ? "; " : "", own);
    free(own);
    return (trace->origin = kt_trace_keep(trace, kt_buffer_text(&import->text))) != NULL;
}

static bool is_listed(const kt_strings *texts, const char *wanted)
{
    kt_array_each (text, texts)
        if (strcmp(*text, wanted) == 0)
            return true;
    return false;
}

/* A file that ktrace wrote holds its notices; those that its launches give again are left out. */
static bool keep_notes(struct kt_import *import, size_t first_launch, struct kt_error *error)
{
    struct kt_trace *trace = import->trace, own = *trace;
    kt_strings known = {0};
    own.launches.items = first_launch ? own.launches.items + first_launch : own.launches.items;
    own.launches.count -= first_launch;
    if (import->activities)
        own.activities.items += own.activities.count - import->activities;
    own.activities.count = import->activities;
    bool listed = !import->notes.count || kt_notices(&own, &known, error);
    import->text.size = 0;
    kt_array_each (note, &import->notes)
        if (!is_listed(&known, *note))
            kt_buffer_printf(&import->text, "%s\n", *note);
    kt_strings_free(&known);
    const char *notes = kt_trace_keep(trace, kt_buffer_text(&import->text));
    if (notes)
        trace->processes.items[trace->processes.count - 1].notes = notes;
    return listed && ((notes && !import->text.failed) || kt_fail_memory(error));
}

/* A file that ktrace wrote says so in a notice. */
static const char *find_sampling(const struct kt_import *import)
{
    kt_array_each (note, &import->notes)
        if (strncmp(*note, KT_SAMPLED_WITH, strlen(KT_SAMPLED_WITH)) == 0)
            return *note + strlen(KT_SAMPLED_WITH);
    return "";
}

static bool add_process(struct kt_import *import, const char *name, size_t first_launch,
                        struct kt_error *error)
{
    struct kt_trace *trace = import->trace;
    struct kt_process process = {.pid = number_in_name(basename(name), "pid_0x", 16),
                                 .rank = number_in_name(name, "rank", 10),
                                 .exit_status = KT_UNKNOWN,
                                 .sampling = find_sampling(import)};
    if (trace->launches.count > first_launch)
        order_launches(trace->launches.items + first_launch, trace->launches.count - first_launch);
    if (!state_origin(import) || kt_trace_add_process(trace, process) == KT_NONE)
        return kt_fail_memory(error);
    return kt_import_count_note(import, "ranges that end before they start, and are not measured",
                                import->reversed_spans, error) &&
           keep_notes(import, first_launch, error);
}

static bool read_with(const struct kt_json_reader *readers, struct kt_input *input,
                      struct kt_error *error)
{
    const struct kt_json_reader *chosen;
    if (!kt_json_read(input, readers, KT_COUNT(importers), &chosen, error))
        return false;
    if (!chosen)
        return kt_fail(error, "it is JSON, but no trace: it has neither run-iket's \"launches\" "
                              "nor Chrome's \"traceEvents\"");
    return importers[chosen - readers]->finish(chosen->self, error);
}

bool kt_import(struct kt_trace *trace, struct kt_input *input, const char *name, uint64_t size,
               const struct kt_open_options *options, bool *recognised, struct kt_error *error)
{
    struct kt_import import = {.trace = trace, .options = options};
    struct kt_json_reader readers[KT_COUNT(importers)];
    size_t first_launch = trace->launches.count;
    bool read = true;
    for (size_t i = 0; i < KT_COUNT(importers); i++) {
        struct kt_import **state = calloc(1, importers[i]->state_size);
        readers[i] = importers[i]->reader;
        readers[i].self = state;
        if (state)
            *state = &import;
        else
            read = kt_fail_memory(error);
    }
    input->progress = kt_progress_begin("ktrace: importing", size);
    read =
        read && read_with(readers, input, error) && add_process(&import, name, first_launch, error);
    kt_progress_end(&input->progress);
    *recognised = import.recognised;
    for (size_t i = 0; i < KT_COUNT(importers); i++) {
        if (readers[i].self)
            importers[i]->release(readers[i].self);
        free(readers[i].self);
    }
    kt_strings_free(&import.notes);
    kt_buffer_free(&import.text);
    kt_map_free(&import.devices);
    return read;
}
