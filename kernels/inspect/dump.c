#include "kernels/inspect/dump.h"

#include "base/demangle.h"
#include "formats/bundle/bundle.h"
#include "formats/cubin/cubin.h"
#include "formats/ptxas/log.h"
#include "formats/sass/disassembler.h"

#include <string.h>

static bool names(const char *name, const char *wanted)
{
    size_t length = strlen(wanted), head = strcspn(name, "<");
    for (const char *at = name; at && at <= name + head;
         at = (at = strstr(at, "::")) ? at + 2 : NULL)
        if (strncmp(at, wanted, length) == 0 && (!at[length] || at[length] == '<'))
            return true;
    return false;
}

bool kt_function_is_called(const char *symbol, const char *wanted)
{
    char *name = kt_demangle_short(symbol), *signature = kt_demangle(symbol);
    bool is_called = strcmp(symbol, wanted) == 0 || (name && names(name, wanted)) ||
                     (signature && strcmp(signature, wanted) == 0);
    free(name);
    free(signature);
    return is_called;
}

bool kt_dump_record(struct kt_dump *dump, enum kt_stage stage, bool done,
                    const struct kt_error *error)
{
    if (dump->stages[stage].state != KT_STAGE_FAILED) {
        dump->stages[stage].state = done ? KT_STAGE_DONE : KT_STAGE_FAILED;
        if (!done)
            dump->stages[stage].error = *error;
    }
    return done;
}

bool kt_dump_is_ok(const struct kt_dump *dump)
{
    for (enum kt_stage stage = 0; stage < KT_STAGES; stage++)
        if (dump->stages[stage].state == KT_STAGE_FAILED)
            return false;
    return true;
}

/* The cubin has the figures; only the log has ptxas's notes. */
static bool read_functions(const struct kt_built *built, bool is_assembled, kt_functions *functions,
                           struct kt_error *error)
{
    kt_functions logged = {0};
    size_t first = functions->count;
    bool read = kt_cubin_read(built->cubin.bytes, built->cubin.size, functions, error) &&
                kt_ptxas_log_read(built->log.bytes, built->log.size, &logged, error);
    for (size_t i = first; i < functions->count; i++) {
        struct kt_function *function = &functions->items[i];
        kt_array_each (said, &logged)
            if (strcmp(said->symbol, function->symbol) == 0 &&
                (function->is_kernel || function->caller == KT_NONE))
                kt_resources_fill(&function->resources, &said->resources);
        function->resources.remarks |= is_assembled ? KT_REMARK_ASSEMBLED : 0;
    }
    kt_functions_free(&logged);
    return read;
}

static struct kt_dump_module *new_module(struct kt_dump *dump, struct kt_error *error)
{
    if (kt_array_push(&dump->modules, (struct kt_dump_module){0}))
        return &dump->modules.items[dump->modules.count - 1];
    kt_error_set(error, "out of memory");
    return NULL;
}

static void choose_arch(struct kt_dump *dump, const char *asked)
{
    dump->arch = asked ? kt_text_label("%s", asked) : kt_local_arch();
    if ((dump->arch_is_fallback = !*dump->arch.text))
        dump->arch = (struct kt_label){KT_DEFAULT_ARCH};
}

static bool from_source(struct kt_dump *dump, const struct kt_code_input *input,
                        struct kt_compiler_options compiler, struct kt_error *error)
{
    struct kt_dump_module *module = new_module(dump, error);
    if (!module)
        return false;
    struct kt_error failure;
    compiler.arch = dump->arch.text;
    dump->source = (const char *)input->bytes;
    dump->source_size = input->size;
    bool compiled = kt_compile_source(input, &compiler, &module->built, &failure);
    if (kt_dump_record(dump, KT_STAGE_PTX, compiled || module->built.ptx.size, &failure))
        kt_dump_record(dump, KT_STAGE_CUBIN, compiled, &failure);
    return true;
}

static void assemble(struct kt_dump *dump, struct kt_dump_module *module,
                     const struct kt_fatbin_entry *recorded, struct kt_compiler_options compiler)
{
    struct kt_error failure;
    compiler.arch = dump->arch.text;
    if (!module->built.cubin.size && strstr(kt_buffer_text(&module->built.ptx), ".entry"))
        kt_dump_record(dump, KT_STAGE_CUBIN,
                       kt_assemble_ptx(recorded, &compiler, &module->built, &failure), &failure);
}

static bool is_bare(const struct kt_code_input *input)
{
    return input->modules.count == 1 && input->modules.items[0].count == 1 &&
           input->modules.items[0].items[0].packed == input->bytes;
}

/* Without --arch, a binary gives the cubin that would run here, else its newest code. */
static void adapt_arch(struct kt_dump *dump, const kt_binary_modules *modules)
{
    const struct kt_fatbin_entry *best = NULL;
    uint32_t sm = kt_arch_number(dump->arch.text), best_rank = 0;
    kt_array_each (entries, modules) {
        kt_array_each (entry, entries) {
            bool is_cubin = entry->kind == KT_IMAGE_CUBIN;
            bool runs = entry == kt_fatbin_choose(entries, entry->kind, sm);
            uint32_t rank = (uint32_t)is_cubin << 31 | (uint32_t)runs << 30 |
                            (entry->sm & 0xffff) << 8 | (uint32_t)strlen(entry->arch.text);
            if (entry->kind != KT_IMAGE_OTHER && rank > best_rank) {
                best = entry;
                best_rank = rank;
            }
        }
    }
    bool suits_gpu = !dump->arch_is_fallback && best_rank >> 30 == 1;
    if (best && *best->arch.text && !suits_gpu)
        dump->arch = best->arch;
    dump->arch_is_fallback = false;
}

static const struct kt_fatbin_entry *find_cubin(const kt_fatbin_entries *entries, const char *arch)
{
    const struct kt_fatbin_entry *found = NULL;
    kt_array_each (entry, entries)
        if (entry->kind == KT_IMAGE_CUBIN && entry->sm == kt_arch_number(arch) &&
            (!found || strcmp(entry->arch.text, arch) == 0))
            found = entry;
    return found;
}

static void fail_arch(struct kt_dump *dump, const struct kt_code_input *input)
{
    struct kt_buffer held = {0};
    struct kt_error failure;
    kt_array_each (entries, &input->modules)
        kt_array_each (entry, entries)
            if (!strstr(kt_buffer_text(&held), kt_text_label(" %s,", entry->arch.text).text))
                kt_buffer_printf(&held, " %s,", entry->arch.text);
    if (strcmp(kt_buffer_text(&held), " ,") == 0)
        kt_error_set(&failure, "%s is cut short or damaged; build or copy it again", input->name);
    else
        kt_error_set(&failure, "%s has code for%.400s but none for %s", input->name,
                     kt_buffer_text(&held), dump->arch.text);
    kt_dump_record(dump, KT_STAGE_CUBIN, false, &failure);
    kt_buffer_free(&held);
}

static bool from_binary(struct kt_dump *dump, const struct kt_code_input *input,
                        const struct kt_compiler_options *compiler, struct kt_error *error)
{
    struct kt_error failure;
    if (!compiler->arch)
        adapt_arch(dump, &input->modules);
    kt_array_each (entries, &input->modules) {
        const struct kt_fatbin_entry *cubin = find_cubin(entries, dump->arch.text),
                                     *ptx = kt_fatbin_choose(entries, KT_IMAGE_PTX,
                                                             kt_arch_number(dump->arch.text));
        /* ptxas can say best why bare PTX does not suit. */
        if (is_bare(input) && entries->items->kind == KT_IMAGE_PTX)
            ptx = entries->items;
        if (!cubin && !ptx)
            continue;
        struct kt_dump_module *module = new_module(dump, error);
        if (!module)
            return false;
        if (ptx)
            kt_dump_record(dump, KT_STAGE_PTX, kt_fatbin_unpack(ptx, &module->built.ptx, &failure),
                           &failure);
        if (cubin) {
            kt_dump_record(dump, KT_STAGE_CUBIN,
                           kt_fatbin_unpack(cubin, &module->built.cubin, &failure), &failure);
            dump->arch = *cubin->arch.text ? cubin->arch : dump->arch;
        } else {
            module->is_assembled = !is_bare(input);
            assemble(dump, module, ptx, *compiler);
        }
    }
    if (!dump->modules.count)
        fail_arch(dump, input);
    return true;
}

static bool from_capture(struct kt_dump *dump, const struct kt_code_input *input,
                         const struct kt_compiler_options *compiler, struct kt_error *error)
{
    const struct kt_trace *trace = &input->trace;
    struct kt_error failure;
    dump->arch_is_fallback = false;
    kt_array_each (kept, &trace->modules) {
        const struct kt_kernel *user = NULL;
        kt_array_each (kernel, &trace->kernels)
            user = kernel->module == kept->id ? kernel : user;
        if (!user ||
            (compiler->arch && kt_arch_number(compiler->arch) != kt_arch_number(user->arch)))
            continue;
        struct kt_dump_module *module = new_module(dump, error);
        if (!module)
            return false;
        struct kt_built *built = &module->built;
        dump->arch = kt_text_label("%s", user->arch);
        if (kept->code[KT_CODE_PTX].size)
            kt_dump_record(dump, KT_STAGE_PTX,
                           kt_bundle_load_code(kept, KT_CODE_PTX, &built->ptx, &failure), &failure);
        if (kept->code[KT_CODE_CUBIN].size) {
            kt_dump_record(dump, KT_STAGE_CUBIN,
                           kt_bundle_load_code(kept, KT_CODE_CUBIN, &built->cubin, &failure),
                           &failure);
            continue;
        }
        struct kt_label specific = kt_text_label(".target %sa", user->arch);
        if (strstr(kt_buffer_text(&built->ptx), specific.text))
            dump->arch = kt_text_label("%sa", user->arch);
        module->is_assembled = true;
        assemble(dump, module, NULL, *compiler);
    }
    kt_array_each (file, &trace->files)
        if (!dump->source || kt_text_ends_with(file->path, ".cu"))
            dump->source_size = strlen(dump->source = file->text);
    return dump->modules.count ||
           kt_fail(error, "%s holds no code%s%s; give the program that was captured instead",
                   input->name, compiler->arch ? " for " : "",
                   compiler->arch ? compiler->arch : "");
}

static void free_module(struct kt_dump_module *module)
{
    kt_built_free(&module->built);
    kt_buffer_free(&module->sass);
    kt_functions_free(&module->functions);
}

static bool is_wanted(const struct kt_function *function, const char *wanted)
{
    return !wanted ||
           (function->caller == KT_NONE && kt_function_is_called(function->symbol, wanted));
}

static size_t count_wanted(const struct kt_dump_module *module, const char *wanted)
{
    size_t count = 0;
    kt_array_each (function, &module->functions)
        count += is_wanted(function, wanted);
    return count;
}

/* A program has modules without functions, and most have none of the wanted name. */
static bool drop_unwanted(struct kt_dump *dump, const char *wanted)
{
    size_t total = 0, kept = 0;
    kt_array_each (module, &dump->modules)
        total += count_wanted(module, wanted);
    if (!total)
        return false;
    kt_array_each (module, &dump->modules) {
        if (count_wanted(module, wanted) || (!wanted && !module->built.cubin.size &&
                                             strstr(kt_buffer_text(&module->built.ptx), ".entry")))
            dump->modules.items[kept++] = *module;
        else
            free_module(module);
    }
    dump->modules.count = kept;
    return true;
}

static void fail_function(struct kt_dump *dump, const struct kt_dump_options *options)
{
    struct kt_buffer known = {0};
    struct kt_error failure;
    kt_array_each (module, &dump->modules) {
        kt_array_each (function, &module->functions) {
            char *name = function->is_kernel ? kt_demangle_short(function->symbol) : NULL;
            if (name && known.size < sizeof failure.message)
                kt_buffer_printf(&known, "%s%s", known.size ? ", " : "", name);
            free(name);
        }
    }
    kt_error_set(&failure, "there is no function '%s'; the kernels are: %s", options->function,
                 known.size ? kt_buffer_text(&known) : "none");
    kt_dump_record(dump, options->sass ? KT_STAGE_SASS : KT_STAGE_RESOURCES, false, &failure);
    kt_buffer_free(&known);
}

static void disassemble(struct kt_dump *dump, struct kt_dump_module *module,
                        const struct kt_dump_options *options)
{
    struct kt_error failure;
    kt_array_each (function, &module->functions) {
        if (!is_wanted(function, options->function))
            continue;
        bool done =
            kt_disassemble(&module->built.cubin, options->function ? function->symbol : NULL,
                           options->compiler.line_info ? KT_SASS_SOURCE_LINES : KT_SASS_NO_LINES,
                           options->compiler.seconds, &module->sass, &failure);
        if (!kt_dump_record(dump, KT_STAGE_SASS, done, &failure) || !options->function)
            return;
    }
}

static void inspect(struct kt_dump *dump, const struct kt_dump_options *options)
{
    struct kt_error failure;
    kt_array_each (module, &dump->modules) {
        struct kt_built *built = &module->built;
        if (!built->cubin.size)
            continue;
        kt_dump_record(dump, KT_STAGE_RESOURCES,
                       read_functions(built, module->is_assembled, &module->functions, &failure),
                       &failure);
        if (!built->ptx.size &&
            kt_cubin_read_ptx(built->cubin.bytes, built->cubin.size, NULL, &built->ptx, &failure) &&
            built->ptx.size)
            kt_dump_record(dump, KT_STAGE_PTX, true, &failure);
    }
    if (!drop_unwanted(dump, options->function) && options->function &&
        dump->stages[KT_STAGE_RESOURCES].state == KT_STAGE_DONE)
        fail_function(dump, options);
    kt_array_each (module, &dump->modules)
        if (options->sass)
            disassemble(dump, module, options);
}

static bool fail_no_code(const struct kt_code_input *input, struct kt_error *error)
{
    return kt_fail(error,
                   "%s holds no GPU code; if that is in a library it loads, give the library",
                   input->name);
}

bool kt_dump_run(struct kt_dump *dump, const struct kt_code_input *input,
                 const struct kt_dump_options *options, struct kt_error *error)
{
    if (input->kind == KT_INPUT_TEXT)
        return kt_fail(error,
                       "%s is not CUDA source, PTX, a binary or a capture; for a build log, use "
                       "ktrace resources",
                       input->name);
    if (input->kind == KT_INPUT_BINARY && !input->modules.count)
        return fail_no_code(input, error);
    choose_arch(dump, options->compiler.arch);
    if (!(input->kind == KT_INPUT_SOURCE   ? from_source(dump, input, options->compiler, error)
          : input->kind == KT_INPUT_BINARY ? from_binary(dump, input, &options->compiler, error)
                                           : from_capture(dump, input, &options->compiler, error)))
        return false;
    inspect(dump, options);
    bool stopped = false;
    for (enum kt_stage stage = 0; stage < (options->sass ? KT_STAGE_FILES : KT_STAGE_SASS);
         stage++) {
        if (dump->stages[stage].state == KT_STAGE_NOT_ASKED)
            dump->stages[stage].state = stopped ? KT_STAGE_NOT_REACHED : KT_STAGE_NOT_IN_INPUT;
        stopped |= dump->stages[stage].state == KT_STAGE_FAILED;
    }
    return true;
}

void kt_dump_free(struct kt_dump *dump)
{
    kt_array_each (module, &dump->modules)
        free_module(module);
    kt_array_free(&dump->modules);
    kt_strings_free(&dump->paths);
}

/* PTX is assembled only for a module that has no machine code. */
static bool read_module(const kt_fatbin_entries *entries, bool bare,
                        struct kt_compiler_options compiler, kt_functions *functions,
                        struct kt_error *error)
{
    enum kt_image_kind wanted = KT_IMAGE_PTX;
    const char *asked = compiler.arch;
    bool read = true;
    kt_array_each (entry, entries)
        wanted = entry->kind == KT_IMAGE_CUBIN ? KT_IMAGE_CUBIN : wanted;
    kt_array_each (entry, entries) {
        struct kt_built built = {0};
        bool is_ptx = wanted == KT_IMAGE_PTX;
        if (!read || entry->kind != wanted)
            continue;
        compiler.arch = asked ? asked : entry->arch.text;
        read = kt_fatbin_unpack(entry, is_ptx ? &built.ptx : &built.cubin, error);
        if (read && (!is_ptx || strstr(kt_buffer_text(&built.ptx), ".entry")))
            read = (!is_ptx || kt_assemble_ptx(entry, &compiler, &built, error)) &&
                   read_functions(&built, is_ptx && !bare, functions, error);
        kt_built_free(&built);
    }
    return read;
}

bool kt_dump_functions(const struct kt_code_input *input, const struct kt_compiler_options *options,
                       kt_functions *functions, struct kt_error *error)
{
    bool read = true;
    if (input->kind == KT_INPUT_TEXT) {
        read = kt_ptxas_log_read(input->bytes, input->size, functions, error);
    } else if (input->kind == KT_INPUT_SOURCE) {
        struct kt_built built = {0};
        struct kt_compiler_options compiler = *options;
        struct kt_label local = options->arch ? (struct kt_label){""} : kt_local_arch();
        compiler.arch = options->arch ? options->arch : *local.text ? local.text : KT_DEFAULT_ARCH;
        read = kt_compile_source(input, &compiler, &built, error) &&
               read_functions(&built, false, functions, error);
        kt_built_free(&built);
    } else if (!input->modules.count) {
        return fail_no_code(input, error);
    }
    kt_array_each (entries, &input->modules)
        read = read && read_module(entries, is_bare(input), *options, functions, error);
    return read || kt_fail_in(error, "%s", input->name);
}
