#include "kernels/harness/stored_kernel.h"

#include "formats/tuning/result.h"
#include "formats/tuning/trials.h"

/* Moves the "spec" out of `params`, which keeps its key. */
static bool take_spec(struct kt_node *params, const char *directory, struct kt_spec *spec,
                      struct kt_error *error)
{
    struct kt_node *member = kt_node_get(params, "spec");
    struct kt_node tree = *member;
    *member = (struct kt_node){.key = tree.key};
    tree.key = NULL;

    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/params.json", directory);
    return kt_spec_adopt(spec, &tree, name, directory, NULL, error);
}

static bool locate_cubin(struct kt_binary *binary, const char *directory, const char *name,
                         const char *symbol, struct kt_error *error)
{
    if (!symbol || !kt_result_has_file(directory, name))
        return kt_fail(error, "%s lacks its %s; tune again", directory, name);
    snprintf(binary->path, sizeof binary->path, "%s/%s", directory, name);
    snprintf(binary->symbol, sizeof binary->symbol, "%s", symbol);
    return true;
}

static bool describe_kernels(const struct kt_node *params, const char *directory,
                             const struct kt_spec *spec, struct kt_binary *best,
                             struct kt_binary *reference, struct kt_error *error)
{
    if (!locate_cubin(best, directory, "kernel.cubin", kt_node_string(params, "symbol"), error))
        return false;
    if (spec->reference.entry) {
        const char *symbol = kt_node_string(params, "reference_symbol");
        if (!locate_cubin(reference, directory, "reference.cubin", symbol, error))
            return false;
    }
    reference->configuration = spec->default_configuration;
    reference->is_reference = true;

    const struct kt_node *config = kt_node_get(params, "config");
    if (!kt_configuration_read_json(&spec->space, config, &best->configuration))
        return kt_fail(error, "%s has no valid \"config\"; tune again", spec->name);
    return true;
}

bool kt_stored_kernel_load(const char *directory, struct kt_spec *spec, struct kt_binary *best,
                           struct kt_binary *reference, struct kt_error *error)
{
    struct kt_node params;
    bool loaded = false;
    if (!kt_result_read_params(&params, directory, error))
        goto out;
    if (!take_spec(&params, directory, spec, error))
        goto out;
    loaded = describe_kernels(&params, directory, spec, best, reference, error);
out:
    kt_node_free(&params);
    return loaded;
}
