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
    if (!list)
        return true;
    if (!kt_spec_expect(reader, list, KT_NODE_LIST))
        return false;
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
    if (!defines)
        return true;
    if (!kt_spec_keys(reader, defines, NULL))
        return false;
    kt_array_each (define, &defines->children) {
        if (!kt_spec_identifier(reader, define, define->key))
            return false;
        if (!kt_spec_expression(reader, define))
            return false;
    }
    return true;
}

static bool is_mapped(const struct kt_spec *spec, size_t tensor)
{
    for (size_t i = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].kind == KT_ARGUMENT_MAP && spec->arguments[i].tensor == tensor)
            return true;
    return false;
}

/* The kernel takes maps in place of their tensors, and the reference takes the tensors. */
static bool is_passed_by_default(const struct kt_spec *spec, const struct kt_spec_kernel *kernel,
                                 size_t argument)
{
    if (kernel == &spec->reference)
        return spec->arguments[argument].kind != KT_ARGUMENT_MAP;
    return !is_mapped(spec, argument);
}

static bool read_passed(struct kt_spec_reader *reader, const struct kt_node *list,
                        struct kt_spec_kernel *kernel)
{
    const struct kt_spec *spec = reader->spec;
    kernel->passed_count = 0;
    if (!list) {
        for (size_t i = 0; i < spec->argument_count; i++)
            if (is_passed_by_default(spec, kernel, i))
                kernel->passed[kernel->passed_count++] = i;
        return true;
    }
    if (!kt_spec_expect(reader, list, KT_NODE_LIST))
        return false;
    if (list->children.count > KT_MAX_ARGUMENTS)
        return kt_spec_fail(reader, list, "a kernel may take up to %d arguments", KT_MAX_ARGUMENTS);
    kt_array_each (name, &list->children) {
        if (!kt_spec_find_argument(reader, name, &kernel->passed[kernel->passed_count]))
            return false;
        kernel->passed_count++;
    }
    return true;
}

/* How a kernel is compiled. What the object leaves out stays as it is in `kernel`. */
static bool read_compilation(struct kt_spec_reader *reader, const struct kt_node *object,
                             struct kt_spec_kernel *kernel)
{
    if (!kt_spec_path(reader, kt_node_get(object, "source"), &kernel->source))
        return false;
    if (!kt_spec_string(reader, kt_node_get(object, "entry"), &kernel->entry))
        return false;

    const struct kt_node *compiler = kt_node_get(object, "compiler");
    if (!kt_spec_word(reader, compiler, KT_WORDS("nvrtc", "nvcc"), "compiler", NULL))
        return false;
    if (compiler)
        kernel->uses_nvcc = strcmp(compiler->text, "nvcc") == 0;

    const struct kt_node *options = kt_node_get(object, "options");
    if (!read_options(reader, options))
        return false;
    if (options)
        kernel->options = options;

    const struct kt_node *defines = kt_node_get(object, "defines");
    if (!read_defines(reader, defines))
        return false;
    if (defines)
        kernel->defines = defines;
    return true;
}

static bool read_launch(struct kt_spec_reader *reader, const struct kt_node *object,
                        struct kt_spec_kernel *kernel)
{
    kernel->grid = kt_node_get(object, "grid");
    kernel->block = kt_node_get(object, "block");
    kernel->cluster = kt_node_get(object, "cluster");
    kernel->shared = kt_node_get(object, "shared");
    if (!kt_spec_expressions(reader, kernel->grid, 3))
        return false;
    if (!kt_spec_expressions(reader, kernel->block, 3))
        return false;
    if (!kt_spec_expressions(reader, kernel->cluster, 3))
        return false;
    if (!kt_spec_expression(reader, kernel->shared))
        return false;
    return read_passed(reader, kt_node_get(object, "pass"), kernel);
}

static bool read_kernel(struct kt_spec_reader *reader, const struct kt_node *object,
                        struct kt_spec_kernel *kernel)
{
    if (!kt_spec_require(reader, object, KT_WORDS("entry", "grid", "block")))
        return false;
    if (!read_compilation(reader, object, kernel))
        return false;
    return read_launch(reader, object, kernel);
}

static bool names_function(const struct kt_node *object)
{
    return kt_node_get(object, "library") || kt_node_get(object, "function");
}

static bool read_function(struct kt_spec_reader *reader, const struct kt_node *object,
                          struct kt_spec_function *function)
{
    if (!names_function(object))
        return true;
    if (!kt_spec_require(reader, object, KT_WORDS("library", "function")))
        return false;
    if (!kt_spec_path(reader, kt_node_get(object, "library"), &function->library))
        return false;
    return kt_spec_string(reader, kt_node_get(object, "function"), &function->name);
}

/* The same, for an object that may have no other key. */
static bool read_only_function(struct kt_spec_reader *reader, const struct kt_node *object,
                               struct kt_spec_function *function)
{
    if (!kt_spec_keys(reader, object, KT_WORDS("library", "function")))
        return false;
    return read_function(reader, object, function);
}

static bool read_expected_files(struct kt_spec_reader *reader, const struct kt_node *files)
{
    struct kt_spec *spec = reader->spec;
    const char *outputs[KT_MAX_ARGUMENTS + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].is_output)
            outputs[count++] = spec->arguments[i].name;
    if (!kt_spec_keys(reader, files, outputs))
        return false;
    if (!kt_spec_require(reader, files, outputs))
        return false;
    for (size_t i = 0; i < spec->argument_count; i++) {
        struct kt_spec_argument *argument = &spec->arguments[i];
        if (!kt_spec_path(reader, kt_node_get(files, argument->name), &argument->expected_file))
            return false;
    }
    return true;
}

/* A reference is .npy files, a host function or a kernel. */
static bool read_reference(struct kt_spec_reader *reader, const struct kt_node *object)
{
    struct kt_spec *spec = reader->spec;
    if (!object)
        return true;
    spec->has_reference = true;
    if (!kt_spec_keys(reader, object,
                      KT_WORDS(KERNEL_KEYS, "parameters", "library", "function", "files")))
        return false;

    const struct kt_node *files = kt_node_get(object, "files");
    if (files) {
        if (!kt_spec_keys(reader, object, KT_WORDS("files")))
            return false;
        return read_expected_files(reader, files);
    }
    if (names_function(object))
        return read_only_function(reader, object, &spec->reference_function);

    /* In the kernel's own source, it is compiled in the same way unless it says otherwise. */
    if (!kt_node_get(object, "source"))
        spec->reference = spec->kernel;
    spec->reference.fixed = kt_node_get(object, "parameters");
    if (!kt_spec_read_fixed(reader, spec->reference.fixed))
        return false;
    return read_kernel(reader, object, &spec->reference);
}

/* Leaves *bound alone if the key is absent. */
static bool read_bound(struct kt_spec_reader *reader, const struct kt_node *object, const char *key,
                       bool is_ratio, double *bound)
{
    const struct kt_node *node = kt_node_get(object, key);
    if (!node)
        return true;
    if (!kt_spec_real(reader, node, bound))
        return false;
    if (*bound < 0 || (is_ratio && *bound > 1))
        return kt_spec_fail(reader, node, "%s must be from 0%s", key, is_ratio ? " to 1" : " up");
    return true;
}

static bool read_check(struct kt_spec_reader *reader, const struct kt_node *object)
{
    struct kt_spec *spec = reader->spec;
    spec->tolerance =
        (struct kt_tolerance){.atol = 0.01, .rtol = 0.01, .max_mismatched_ratio = 0.01};
    spec->repeat_tolerance = (struct kt_tolerance){.atol = 1e-8, .rtol = 1e-5};
    const struct {
        const char *key;
        bool is_ratio;
        double *value;
    } bounds[] = {
        {"atol", false, &spec->tolerance.atol},
        {"rtol", false, &spec->tolerance.rtol},
        {"max_mismatched_ratio", true, &spec->tolerance.max_mismatched_ratio},
        {"repeat_atol", false, &spec->repeat_tolerance.atol},
        {"repeat_rtol", false, &spec->repeat_tolerance.rtol},
    };
    if (!kt_spec_keys(reader, object,
                      KT_WORDS("atol", "rtol", "max_mismatched_ratio", "repeat_atol", "repeat_rtol",
                               "library", "function")))
        return false;
    for (size_t i = 0; i < KT_COUNT(bounds); i++)
        if (!read_bound(reader, object, bounds[i].key, bounds[i].is_ratio, bounds[i].value))
            return false;
    return read_function(reader, object, &spec->check_function);
}

static bool read_seed(struct kt_spec_reader *reader, const struct kt_node *seed)
{
    if (!seed)
        return true;
    struct kt_value value;
    if (!kt_spec_constant(reader, seed, &value))
        return false;
    if (!kt_type_holds(KT_U64, value.number))
        return kt_spec_fail(reader, seed, "the seed is a whole number from 0");
    reader->spec->seed = (uint64_t)value.number;
    return true;
}

/* The spec's "supply" is a host function, or the kind that tensors have unless they name one. */
static bool read_default_supply(struct kt_spec_reader *reader, const struct kt_node *node,
                                struct kt_supply *supply)
{
    *supply = (struct kt_supply){.kind = KT_SUPPLY_AUTO, .deviation = 1};
    if (node && node->type == KT_NODE_OBJECT)
        return read_only_function(reader, node, &reader->spec->supply_function);
    size_t kind = supply->kind;
    if (!kt_spec_word(reader, node, kt_supply_names, "supply", &kind))
        return false;
    supply->kind = (enum kt_supply_kind)kind;
    return true;
}

/* "sm_", two or three digits, and perhaps a suffix of a or f. */
static bool is_architecture(const char *target)
{
    if (strncmp(target, "sm_", 3) != 0 || strlen(target) >= 8)
        return false;
    size_t digits = strspn(target + 3, "0123456789");
    const char *suffix = target + 3 + digits;
    return digits >= 2 && digits <= 3 && strspn(suffix, "af") == strlen(suffix);
}

static bool read_target(struct kt_spec_reader *reader, const struct kt_node *node)
{
    if (!node)
        return true;
    if (!kt_spec_expect(reader, node, KT_NODE_STRING))
        return false;
    if (strcmp(node->text, "native") == 0)
        return true;
    if (!is_architecture(node->text))
        return kt_spec_fail(reader, node, "a target is native, or such as sm_80 or sm_90a");
    reader->spec->target = node->text;
    return true;
}

/* The order matters: expressions need the variables, and kernels the arguments. */
static bool read_spec(struct kt_spec_reader *reader, const char *const *settings)
{
    struct kt_spec *spec = reader->spec;
    const struct kt_node *root = &spec->tree;
    if (!kt_spec_keys(reader, root,
                      KT_WORDS(KERNEL_KEYS, "target", "sizes", "parameters", "defaults",
                               "restrictions", "arguments", "outputs", "supply", "seed",
                               "reference", "check", "flops", "bytes")))
        return false;
    if (!kt_spec_require(reader, root, KT_WORDS("source")))
        return false;
    if (!read_target(reader, kt_node_get(root, "target")))
        return false;
    if (!kt_spec_read_variables(reader, settings))
        return false;

    struct kt_supply supply;
    if (!read_seed(reader, kt_node_get(root, "seed")))
        return false;
    if (!read_default_supply(reader, kt_node_get(root, "supply"), &supply))
        return false;
    if (!kt_spec_read_arguments(reader, &supply))
        return false;

    if (!read_kernel(reader, root, &spec->kernel))
        return false;
    if (!read_reference(reader, kt_node_get(root, "reference")))
        return false;
    if (!read_check(reader, kt_node_get(root, "check")))
        return false;

    spec->flops = kt_node_get(root, "flops");
    spec->bytes = kt_node_get(root, "bytes");
    if (!kt_spec_expression(reader, spec->flops))
        return false;
    return kt_spec_expression(reader, spec->bytes);
}

bool kt_spec_adopt(struct kt_spec *spec, struct kt_node *tree, const char *name,
                   const char *directory, const char *const *settings, struct kt_error *error)
{
    *spec = (struct kt_spec){.name = strdup(name), .tree = *tree};
    *tree = (struct kt_node){0};
    if (!spec->name)
        return kt_fail_memory(error);
    struct kt_spec_reader reader = {.spec = spec, .directory = directory, .error = error};
    return read_spec(&reader, settings);
}

bool kt_spec_read(struct kt_spec *spec, const char *path, const char *const *settings,
                  struct kt_error *error)
{
    struct kt_node tree;
    char *absolute = NULL;
    bool valid = false;
    *spec = (struct kt_spec){0};
    if (!kt_node_read(&tree, path, error))
        goto out;
    absolute = realpath(path, NULL);
    if (!absolute) {
        kt_error_set_errno(error, "cannot open %s", path);
        goto out;
    }
    valid = kt_spec_adopt(spec, &tree, path, dirname(absolute), settings, error);
out:
    kt_node_free(&tree);
    free(absolute);
    return valid;
}

void kt_spec_free(struct kt_spec *spec)
{
    kt_node_free(&spec->tree);
    free(spec->name);
    spec->name = NULL;
}
