#include "kernels/worker/host_function.h"

#include "capture/include/ktrace_harness.h"

#include <dlfcn.h>
#include <string.h>

_Static_assert((int)KTRACE_F64 == (int)KT_F64, "the public types are the harness's");

/* Returns the function's address, or fails with NULL. The library stays loaded. */
static void *find(const struct kt_spec_function *function, struct kt_error *error)
{
    void *library = dlopen(function->library, RTLD_NOW);
    if (!library) {
        kt_error_set(error, "%s", dlerror());
        return NULL;
    }
    void *address = dlsym(library, function->name);
    if (!address)
        kt_error_set(error, "%s; in C++, declare it extern \"C\"", dlerror());
    return address;
}

static struct ktrace_tensor view_of(const char *name, const struct kt_tensor *tensor)
{
    return (struct ktrace_tensor){
        .name = name,
        .type = (enum ktrace_type)tensor->type,
        .rank = tensor->shape.rank,
        .count = tensor->shape.count,
        .shape = tensor->shape.sizes,
        .data = tensor->bytes,
    };
}

/* Describes each argument as users' functions take it. Tensors that `instead` has bytes for stand
 * in for the inputs; it may be NULL. */
static void view_arguments(struct kt_workload *workload, struct kt_plan *plan,
                           const struct kt_tensor *instead, struct ktrace_tensor *views)
{
    for (size_t i = 0; i < workload->spec->argument_count; i++) {
        const struct kt_spec_argument *argument = &workload->spec->arguments[i];
        const struct kt_tensor *tensor = &workload->tensors[i].input;
        if (instead && instead[i].bytes)
            tensor = &instead[i];
        views[i] = view_of(argument->name, tensor);
        if (argument->kind == KT_ARGUMENT_SCALAR)
            views[i].data = &plan->arguments[i].bits;
    }
}

/* Calls a supply or a reference, with the scalars of the default configuration. */
static bool call(struct kt_workload *workload, const struct kt_spec_function *function,
                 const struct kt_tensor *instead, struct kt_error *error)
{
    const struct kt_spec *spec = workload->spec;
    ktrace_reference_function *address = (ktrace_reference_function *)find(function, error);
    if (!address)
        return false;
    struct kt_plan plan;
    if (!kt_plan_make(&plan, spec, &spec->kernel, spec->default_configuration, &workload->gpu,
                      error))
        return false;
    struct ktrace_tensor views[KT_MAX_ARGUMENTS];
    view_arguments(workload, &plan, instead, views);
    int status = address(views, spec->argument_count);
    if (status)
        return kt_fail(error, "%s returned %d", function->name, status);
    return true;
}

bool kt_host_supply(struct kt_workload *workload, struct kt_error *error)
{
    return call(workload, &workload->spec->supply_function, NULL, error);
}

/* The function gets copies, since it may overwrite its inputs as a kernel may. */
bool kt_host_reference(struct kt_workload *workload, bool second_poison, struct kt_tensor *outputs,
                       struct kt_error *error)
{
    for (size_t i = 0; i < workload->spec->argument_count; i++) {
        const struct kt_tensor *input = &workload->tensors[i].input;
        outputs[i].type = input->type;
        outputs[i].shape = input->shape;
        if (!workload->tensors[i].address)
            continue;
        if (!kt_tensor_allocate(&outputs[i], error))
            return false;
        if (input->bytes)
            memcpy(outputs[i].bytes, input->bytes, kt_tensor_size(input));
        else
            memset(outputs[i].bytes, kt_poison(input->type, second_poison), kt_tensor_size(input));
    }
    bool called = call(workload, &workload->spec->reference_function, outputs, error);
    for (size_t i = 0; i < workload->spec->argument_count; i++)
        if (!workload->spec->arguments[i].is_output)
            kt_tensor_free(&outputs[i]);
    return called;
}

bool kt_host_find_check(const struct kt_spec *spec, struct kt_error *error)
{
    if (!spec->check_function.name)
        return true;
    return find(&spec->check_function, error) != NULL;
}

bool kt_host_check(struct kt_workload *workload, struct kt_plan *plan,
                   const struct kt_tensor *outputs, bool *passed, struct kt_error *error)
{
    const struct kt_spec *spec = workload->spec;
    ktrace_check_function *address = (ktrace_check_function *)find(&spec->check_function, error);
    if (!address)
        return false;

    struct ktrace_tensor views[KT_MAX_ARGUMENTS];
    struct ktrace_tensor expected[KT_MAX_ARGUMENTS];
    view_arguments(workload, plan, outputs, views);
    view_arguments(workload, plan, NULL, expected);
    for (size_t i = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].is_output)
            expected[i] = view_of(spec->arguments[i].name, &workload->tensors[i].expected);

    char message[512] = "";
    int status = address(views, spec->has_reference ? expected : NULL, spec->argument_count,
                         message, sizeof message - 1);
    *passed = status == 0;
    if (status)
        kt_error_set(error, "%s returned %d%s%s", spec->check_function.name, status,
                     *message ? ": " : "", message);
    return true;
}
