#include "analyze/code/resource_changes.h"
#include "base/demangle.h"
#include "cli/inspection.h"
#include "cli/print.h"
#include "formats/open.h"
#include "kernels/inspect/dump.h"

#include <string.h>
#include <unistd.h>

struct request {
    struct kt_compiler_options compiler;
    enum kt_table_format format;
    const char *function, *sort;
    /* Each is KT_UNKNOWN unless it was given. */
    int64_t threads, dynamic_shared, max_registers, max_spills;
};

/* What rows borrow their strings from. */
struct build {
    struct kt_code_input input;
    kt_functions functions;
};

static bool read_figure(const struct kt_arguments *arguments, const char *name, uint32_t least,
                        int64_t *figure, struct kt_error *error)
{
    uint32_t value = KT_NONE;
    bool read = kt_argument_count(arguments, name, least, &value, error);
    *figure = value == KT_NONE ? KT_UNKNOWN : (int64_t)value;
    return read;
}

static bool read_request(const struct kt_arguments *arguments, struct request *request,
                         struct kt_error *error)
{
    request->function = kt_argument(arguments, "function");
    request->sort = kt_argument(arguments, "sort");
    if (!arguments->operands.count && isatty(STDIN_FILENO))
        return kt_fail(error, "give a build log, a binary or a capture, or pipe a log in");
    if (kt_argument(arguments, "compare") && arguments->operands.count != 2)
        return kt_fail(error, "--compare takes two files: the build before, and the build after");
    return kt_argument_format(arguments, &request->format, error) &&
           kt_argument_compiler(arguments, &request->compiler, error) &&
           read_figure(arguments, "block-size", 1, &request->threads, error) &&
           read_figure(arguments, "dynamic-smem", 0, &request->dynamic_shared, error) &&
           read_figure(arguments, "max-registers", 0, &request->max_registers, error) &&
           read_figure(arguments, "max-spills", 0, &request->max_spills, error) &&
           (!request->sort || kt_resource_rows_sort(&(kt_resource_rows){0}, request->sort, error));
}

static bool is_chosen(const struct kt_resource_row *row, const struct request *request)
{
    const char *arch = request->compiler.arch;
    return (!arch || kt_arch_number(arch) == kt_arch_number(row->arch)) &&
           (!request->function ||
            kt_function_is_called(row->caller ? row->caller : row->symbol, request->function));
}

static bool has_resources(const struct kt_trace *trace)
{
    kt_array_each (kernel, &trace->kernels)
        if (kernel->resources.registers != KT_UNKNOWN)
            return true;
    return false;
}

/* A log may start with a bracket too, so only reading the text as a trace can tell. */
static bool is_imported_trace(const struct kt_code_input *input)
{
    if (input->kind != KT_INPUT_TEXT)
        return input->trace.origin;
    struct kt_trace trace;
    struct kt_error ignored;
    bool is_trace = kt_trace_open_memory(&trace, input->bytes, input->size, input->name,
                                         &(struct kt_open_options){0}, &ignored);
    kt_trace_free(&trace);
    return is_trace;
}

static void explain_empty(const struct kt_code_input *input)
{
    if (is_imported_trace(input))
        kt_say("%s is an imported trace, which has no registers or spills; give the program that "
               "was traced, or its build log",
               input->name);
    else if (input->kind == KT_INPUT_TEXT)
        kt_say("%s holds no report of a kernel; build with -Xptxas -v, and keep stderr (2>&1)",
               input->name);
    else
        kt_say("%s holds no kernel", input->name);
}

static bool add_rows(struct build *build, const char *path, const struct request *request,
                     kt_resource_rows *rows, struct kt_error *error)
{
    const struct kt_code_input *input = &build->input;
    size_t first = rows->count, kept = first;
    if (!kt_code_input_open(&build->input, path, error) ||
        (input->kind != KT_INPUT_CAPTURE &&
         !kt_dump_functions(input, &request->compiler, &build->functions, error)))
        return false;
    if (!kt_resource_rows_of_trace(rows, &input->trace, path) ||
        !kt_resource_rows_of_functions(rows, &build->functions, path))
        return kt_fail_memory(error);
    if (input->trace.origin ? !has_resources(&input->trace) : rows->count == first) {
        explain_empty(input);
        rows->count = first;
    }
    for (size_t i = first; i < rows->count; i++) {
        kt_resource_row_launch(&rows->items[i], request->threads, request->dynamic_shared);
        if (is_chosen(&rows->items[i], request))
            rows->items[kept++] = rows->items[i];
    }
    if (kept == first && rows->count > first)
        kt_say("no kernel of %s passes --arch and --function", input->name);
    rows->count = kept;
    return true;
}

static bool print_changes(const kt_resource_rows *before, const kt_resource_rows *after,
                          enum kt_table_format format, struct kt_error *error)
{
    struct kt_table table;
    size_t unchanged;
    bool for_people = format == KT_TABLE_ALIGNED;
    bool built = kt_resource_changes_table(before, after, for_people, &table, &unchanged, error);
    if (built && (kt_table_rows(&table) || !for_people))
        kt_print_known_columns(&table, format, false);
    if (built && for_people)
        printf("%zu kernel%s unchanged.\n", unchanged, kt_text_plural(unchanged));
    kt_table_free(&table);
    return built;
}

/* A figure that is unknown cannot be shown to be within the limit, so it fails too. */
static bool is_within(const struct kt_resource_row *row, int64_t figure, int64_t limit,
                      const char *unit, const char *option)
{
    if (limit < 0 || (figure >= 0 && figure <= limit))
        return true;
    char *name = kt_demangle_short(row->symbol);
    kt_say("%s%s%s has %s %s, %s --%s %lld", name ? name : row->symbol, *row->arch ? " for " : "",
           row->arch, figure < 0 ? "an unknown number of" : kt_text_count((uint64_t)figure).text,
           unit, figure < 0 ? "so it cannot pass" : "more than", option, (long long)limit);
    free(name);
    return false;
}

static bool passes_gates(const kt_resource_rows *rows, const struct request *request)
{
    bool passes = true;
    fflush(stdout);
    kt_array_each (row, rows) {
        if (!row->is_callee)
            passes &= is_within(row, row->resources.registers, request->max_registers, "registers",
                                "max-registers");
        if (!row->caller)
            passes &= is_within(row, kt_spill_bytes(&row->resources), request->max_spills,
                                "bytes of spills", "max-spills");
    }
    return passes;
}

static bool demangle_symbols(kt_resource_rows *rows, kt_strings *signatures)
{
    kt_array_each (row, rows) {
        if (!kt_strings_take(signatures, kt_demangle(row->symbol)))
            return false;
        row->signature = signatures->items[signatures->count - 1];
    }
    return true;
}

static bool report(kt_resource_rows *before, kt_resource_rows *rows,
                   const struct kt_arguments *arguments, const struct request *request,
                   struct kt_error *error)
{
    kt_strings signatures = {0};
    bool printed = (!request->sort || kt_resource_rows_sort(rows, request->sort, error)) &&
                   (!kt_argument(arguments, "demangle") || demangle_symbols(rows, &signatures) ||
                    kt_fail_memory(error)) &&
                   (kt_argument(arguments, "compare")
                        ? print_changes(before, rows, request->format, error)
                        : kt_print_resources(rows, arguments, request->format, error));
    kt_strings_free(&signatures);
    return printed && passes_gates(rows, request);
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    struct request request;
    if (!read_request(arguments, &request, error))
        return KT_EXIT_USAGE;
    size_t count = KT_MAX(arguments->operands.count, 1U);
    struct build *builds = calloc(count, sizeof *builds);
    kt_resource_rows before = {0}, rows = {0};
    bool done = builds || kt_fail_memory(error);
    for (size_t i = 0; done && i < count; i++)
        done = add_rows(&builds[i], arguments->operands.count ? arguments->operands.items[i] : "-",
                        &request, !i && kt_argument(arguments, "compare") ? &before : &rows, error);
    done = done && rows.count && report(&before, &rows, arguments, &request, error);
    for (size_t i = 0; builds && i < count; i++) {
        kt_code_input_close(&builds[i].input);
        kt_functions_free(&builds[i].functions);
    }
    kt_array_free(&before);
    kt_array_free(&rows);
    free(builds);
    return done ? KT_EXIT_OK : KT_EXIT_FAILURE;
}

static const struct kt_option options[] = {
    KT_FORMAT_OPTION,
    {"sort", 's', "KEY", "name, arch, registers, barriers, smem, stack, spills, cmem or occupancy"},
    {"arch", 0, "ARCH", "only this architecture; source and PTX are compiled for it"},
    {"function", 0, "NAME", "only this kernel: its symbol, or its name as in the source"},
    {"callees", 0, NULL, "give the callees that spill a row each"},
    {"demangle", 0, NULL, "show whole signatures, also in the column 'kernel'"},
    {"no-demangle", 0, NULL, "show symbols in the table too"},
    {"block-size", 0, "THREADS", "work out occupancy for this block"},
    {"dynamic-smem", 0, "BYTES", "and for this much dynamic shared memory"},
    {"compare", 0, NULL, "show what changed from the first file to the second"},
    {"max-registers", 0, "N", "exit with 1 if a kernel has more"},
    {"max-spills", 0, "BYTES", "the same for spill stores and loads together, with callees"},
    KT_TOOL_TIMEOUT_OPTION,
    {0},
};

const struct kt_command kt_resources_command = {
    .name = "resources",
    .synopsis = "[FILE...] [OPTIONS] [-- COMPILER FLAGS]",
    .summary = "List registers, spills and occupancy from a build log, a binary or a capture",
    .options = options,
    .max_operands = SIZE_MAX,
    .takes_rest = true,
    .run = run,
};
