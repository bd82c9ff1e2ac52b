#include "kernels/spec/spec.h"

#include "kernels/spec/spec_reader.h"

#include <libgen.h>
#include <string.h>

#define KERNEL_KEYS                                                                                \
    "source", "entry", "compiler", "options", "defines", "grid", "block", "cluster", "shared",     \
        "pass"

/* Include directories start from the spec, as its other paths do. */
static bool read_options(struct kt_spec_reader *reader, const struct kt_node *list)
{
    const char *text = "";
    if (!list || !kt_spec_expect(reader, list, KT_NODE_LIST))
        return !list;
    kt_array_each (option, &list->children) {
        if (!kt_spec_string(reader, option, &text))
            return false;
        if (strcmp(text, "-I") == 0 || strncmp(text, "-I ", 3) == 0)
            return kt_spec_fail(reader, option,
                                "write -I and its directory as one word, without a space");
        if (strncmp(text, "-I", 2) != 0 || text[2] == '/')
            continue;
        char *whole = kt_text_format("-I%s/%s", reader->directory, text + 2);
        if (!whole)
            return kt_fail_memory(reader->error);
        free(option->text);
        option->text = whole;
    }
    return true;
}

static bool read_defines(struct kt_spec_reader *reader, const struct kt_node *defines)
{
    if (!defines || !kt_spec_keys(reader, defines, NULL))
        return !defines;
    kt_array_each (define, &defines->children)
        if (!kt_spec_identifier(reader, define, define->key) || !kt_spec_formula(reader, define, 0))
            return false;
    return true;
}

static bool is_mapped(const struct kt_spec *spec, size_t tensor)
{
    for (size_t i = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].kind == KT_ARGUMENT_MAP && spec->arguments[i].tensor == tensor)
            return true;
    return false;
}

/* Unless the spec lists them, the kernel takes maps in place of their tensors, and the reference
 * takes the tensors. */
static bool read_passed(struct kt_spec_reader *reader, const struct kt_node *list,
                        struct kt_spec_kernel *kernel)
{
    const struct kt_spec *spec = reader->spec;
    kernel->passed_count = 0;
    for (size_t i = 0; !list && i < spec->argument_count; i++)
        if (kernel == &spec->kernel ? !is_mapped(spec, i)
                                    : spec->arguments[i].kind != KT_ARGUMENT_MAP)
            kernel->passed[kernel->passed_count++] = i;
    if (!list || !kt_spec_expect(reader, list, KT_NODE_LIST))
        return !list;
    if (list->children.count > KT_MAX_ARGUMENTS)
        return kt_spec_fail(reader, list, "a kernel may take up to %d arguments", KT_MAX_ARGUMENTS);
    kt_array_each (name, &list->children)
        if (!kt_spec_expect(reader, name, KT_NODE_STRING) ||
            !kt_spec_find_argument(reader, name, name->text,
                                   &kernel->passed[kernel->passed_count++]))
            return false;
    return true;
}

/* `kernel` comes with the source, compiler, options and defines that it has unless it says
 * otherwise. */
static bool read_kernel(struct kt_spec_reader *reader, const struct kt_node *object,
                        struct kt_spec_kernel *kernel)
{
    const struct kt_node *options = kt_node_get(object, "options");
    const struct kt_node *defines = kt_node_get(object, "defines");
    size_t compiler = kernel->uses_nvcc;
    kernel->options = options ? options : kernel->options;
    kernel->defines = defines ? defines : kernel->defines;
    kernel->grid = kt_node_get(object, "grid");
    kernel->block = kt_node_get(object, "block");
    kernel->cluster = kt_node_get(object, "cluster");
    kernel->shared = kt_node_get(object, "shared");
    bool valid =
        kt_spec_require(reader, object, KT_WORDS("entry", "grid", "block")) &&
        kt_spec_path(reader, kt_node_get(object, "source"), &kernel->source) &&
        kt_spec_string(reader, kt_node_get(object, "entry"), &kernel->entry) &&
        kt_spec_word(reader, kt_node_get(object, "compiler"), KT_WORDS("nvrtc", "nvcc"), "compiler",
                     &compiler) &&
        read_options(reader, options) && read_defines(reader, defines) &&
        kt_spec_formula(reader, kernel->grid, 3) && kt_spec_formula(reader, kernel->block, 3) &&
        kt_spec_formula(reader, kernel->cluster, 3) && kt_spec_formula(reader, kernel->shared, 0) &&
        read_passed(reader, kt_node_get(object, "pass"), kernel);
    kernel->uses_nvcc = compiler;
    return valid;
}

static bool read_function(struct kt_spec_reader *reader, const struct kt_node *object,
                          struct kt_spec_function *function)
{
    return (!kt_node_get(object, "library") && !kt_node_get(object, "function")) ||
           (kt_spec_require(reader, object, KT_WORDS("library", "function")) &&
            kt_spec_path(reader, kt_node_get(object, "library"), &function->library) &&
            kt_spec_string(reader, kt_node_get(object, "function"), &function->name));
}

static bool read_expected_files(struct kt_spec_reader *reader, const struct kt_node *files)
{
    struct kt_spec *spec = reader->spec;
    const char *outputs[KT_MAX_ARGUMENTS + 1] = {0};
    for (size_t i = 0, count = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].is_output)
            outputs[count++] = spec->arguments[i].name;
    if (!kt_spec_keys(reader, files, outputs) || !kt_spec_require(reader, files, outputs))
        return false;
    for (size_t i = 0; i < spec->argument_count; i++)
        if (!kt_spec_path(reader, kt_node_get(files, spec->arguments[i].name),
                          &spec->arguments[i].expected_file))
            return false;
    return true;
}

static bool read_reference(struct kt_spec_reader *reader, const struct kt_node *object)
{
    struct kt_spec *spec = reader->spec;
    spec->has_reference = object;
    if (!object ||
        !kt_spec_keys(reader, object,
                      KT_WORDS(KERNEL_KEYS, "parameters", "library", "function", "files")))
        return !object;
    if (kt_node_get(object, "files"))
        return kt_spec_keys(reader, object, KT_WORDS("files")) &&
               read_expected_files(reader, kt_node_get(object, "files"));
    if (kt_node_get(object, "library") || kt_node_get(object, "function"))
        return kt_spec_keys(reader, object, KT_WORDS("library", "function")) &&
               read_function(reader, object, &spec->reference_function);
    if (!kt_node_get(object, "source"))
        spec->reference = spec->kernel;
    spec->reference.fixed = kt_node_get(object, "parameters");
    return kt_spec_read_fixed(reader, spec->reference.fixed) &&
           read_kernel(reader, object, &spec->reference);
}

static bool read_bound(struct kt_spec_reader *reader, const struct kt_node *object, const char *key,
                       double *bound)
{
    const struct kt_node *node = kt_node_get(object, key);
    bool is_ratio = bound == &reader->spec->tolerance.max_mismatched_ratio;
    return kt_spec_real(reader, node, bound) &&
           (!node || (*bound >= 0 && (!is_ratio || *bound <= 1)) ||
            kt_spec_fail(reader, node, "%s must be from 0%s", key, is_ratio ? " to 1" : " up"));
}

static bool read_check(struct kt_spec_reader *reader, const struct kt_node *object)
{
    struct kt_spec *spec = reader->spec;
    spec->tolerance = (struct kt_tolerance){0.01, 0.01, 0.01};
    spec->repeat_tolerance = (struct kt_tolerance){1e-8, 1e-5, 0};
    return kt_spec_keys(reader, object,
                        KT_WORDS("atol", "rtol", "max_mismatched_ratio", "repeat_atol",
                                 "repeat_rtol", "library", "function")) &&
           read_bound(reader, object, "atol", &spec->tolerance.atol) &&
           read_bound(reader, object, "rtol", &spec->tolerance.rtol) &&
           read_bound(reader, object, "max_mismatched_ratio",
                      &spec->tolerance.max_mismatched_ratio) &&
           read_bound(reader, object, "repeat_atol", &spec->repeat_tolerance.atol) &&
           read_bound(reader, object, "repeat_rtol", &spec->repeat_tolerance.rtol) &&
           read_function(reader, object, &spec->check_function);
}

static bool read_inputs(struct kt_spec_reader *reader)
{
    struct kt_spec *spec = reader->spec;
    const struct kt_node *supply = kt_node_get(&spec->tree, "supply");
    const struct kt_node *seed = kt_node_get(&spec->tree, "seed");
    struct kt_value value = {0};
    size_t kind = KT_SUPPLY_AUTO;
    if (!kt_spec_constant(reader, seed, &value))
        return false;
    if (seed && !kt_type_holds(KT_U64, value.number))
        return kt_spec_fail(reader, seed, "the seed is a whole number from 0");
    spec->seed = (uint64_t)value.number;
    return (supply && supply->type == KT_NODE_OBJECT
                ? kt_spec_keys(reader, supply, KT_WORDS("library", "function")) &&
                      read_function(reader, supply, &spec->supply_function)
                : kt_spec_word(reader, supply, kt_supply_names, "supply", &kind)) &&
           kt_spec_read_arguments(reader, &(struct kt_supply){.kind = kind, .deviation = 1});
}

static bool read_target(struct kt_spec_reader *reader, const struct kt_node *node)
{
    const char *target = "native";
    if (!kt_spec_string(reader, node, &target))
        return false;
    if (!node || strcmp(target, "native") == 0)
        return true;
    reader->spec->target = target;
    size_t digits = strncmp(target, "sm_", 3) == 0 ? strspn(target + 3, "0123456789") : 0;
    return (digits >= 2 && digits <= 3 && !target[3 + digits + strspn(target + 3 + digits, "af")] &&
            strlen(target) < 8) ||
           kt_spec_fail(reader, node, "a target is native, or such as sm_80 or sm_90a");
}

bool kt_spec_adopt(struct kt_spec *spec, struct kt_node *tree, const char *name,
                   const char *directory, const char *const *settings, struct kt_error *error)
{
    *spec = (struct kt_spec){.name = strdup(name), .tree = *tree};
    *tree = (struct kt_node){0};
    struct kt_spec_reader reader = {spec, directory, error};
    const struct kt_node *root = &spec->tree;
    spec->flops = kt_node_get(root, "flops");
    spec->bytes = kt_node_get(root, "bytes");
    return (spec->name || kt_fail_memory(error)) &&
           kt_spec_keys(&reader, root,
                        KT_WORDS(KERNEL_KEYS, "target", "sizes", "parameters", "defaults",
                                 "restrictions", "arguments", "outputs", "supply", "seed",
                                 "reference", "check", "flops", "bytes")) &&
           kt_spec_require(&reader, root, KT_WORDS("source")) &&
           read_target(&reader, kt_node_get(root, "target")) &&
           kt_spec_read_variables(&reader, settings) && read_inputs(&reader) &&
           read_kernel(&reader, root, &spec->kernel) &&
           read_reference(&reader, kt_node_get(root, "reference")) &&
           read_check(&reader, kt_node_get(root, "check")) &&
           kt_spec_formula(&reader, spec->flops, 0) && kt_spec_formula(&reader, spec->bytes, 0);
}

bool kt_spec_read(struct kt_spec *spec, const char *path, const char *const *settings,
                  struct kt_error *error)
{
    struct kt_node tree;
    char *whole = NULL;
    *spec = (struct kt_spec){0};
    bool valid = kt_node_read(&tree, path, error) &&
                 ((whole = realpath(path, NULL)) || kt_fail_errno(error, "cannot open %s", path)) &&
                 kt_spec_adopt(spec, &tree, path, dirname(whole), settings, error);
    kt_node_free(&tree);
    free(whole);
    return valid;
}

void kt_spec_free(struct kt_spec *spec)
{
    kt_node_free(&spec->tree);
    free(spec->name);
    spec->name = NULL;
}
