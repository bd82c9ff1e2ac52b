#include "kernels/worker/host_function.h"

#include "capture/include/ktrace_harness.h"

#include <dlfcn.h>
#include <string.h>

_Static_assert((int)KTRACE_F64 == (int)KT_F64, "the public types are the harness's");

static void *find(const struct kt_spec_function *function, struct kt_error *error)
{
    void *library = dlopen(function->library, RTLD_NOW);
    void *address = library ? dlsym(library, function->name) : NULL;
    if (!address)
        kt_error_set(error, "%s%s", dlerror(), library ? "; in C++, declare it extern \"C\"" : "");
    return address;
}

static void expose(struct ktrace_tensor *view, const struct kt_tensor *tensor)
{
    *view = (struct ktrace_tensor){view->name,          (enum ktrace_type)tensor->type,
                                   tensor->shape.rank,  tensor->shape.count,
                                   tensor->shape.sizes, tensor->bytes};
}

/* Tensors that `instead` has bytes for stand in for the inputs. */
static void expose_all(struct kt_rig *rig, struct kt_plan *plan, const struct kt_tensor *instead,
                       struct ktrace_tensor *views)
{
    for (size_t i = 0; i < rig->spec->argument_count; i++) {
        views[i].name = rig->spec->arguments[i].name;
        expose(&views[i], instead && instead[i].bytes ? &instead[i] : &rig->tensors[i].input);
        if (rig->spec->arguments[i].kind == KT_ARGUMENT_SCALAR)
            views[i].data = &plan->arguments[i].bits;
    }
}

static bool call(struct kt_rig *rig, const struct kt_spec_function *function,
                 const struct kt_tensor *instead, struct kt_error *error)
{
    const struct kt_spec *spec = rig->spec;
    struct ktrace_tensor views[KT_MAX_ARGUMENTS];
    struct kt_plan plan;
    ktrace_reference_function *address = (ktrace_reference_function *)find(function, error);
    if (!address ||
        !kt_plan_make(&plan, spec, &spec->kernel, spec->default_configuration, &rig->gpu, error))
        return false;
    expose_all(rig, &plan, instead, views);
    int status = address(views, spec->argument_count);
    return !status || kt_fail(error, "%s returned %d", function->name, status);
}

bool kt_host_supply(struct kt_rig *rig, struct kt_error *error)
{
    return call(rig, &rig->spec->supply_function, NULL, error);
}

/* The function gets copies, since it may overwrite its inputs as a kernel may. */
bool kt_host_reference(struct kt_rig *rig, bool second_poison, struct kt_tensor *outputs,
                       struct kt_error *error)
{
    for (size_t i = 0; i < rig->spec->argument_count; i++) {
        const struct kt_tensor *input = &rig->tensors[i].input;
        outputs[i].type = input->type;
        outputs[i].shape = input->shape;
        if (!rig->tensors[i].address)
            continue;
        if (!kt_tensor_allocate(&outputs[i], error))
            return false;
        if (input->bytes)
            memcpy(outputs[i].bytes, input->bytes, kt_tensor_size(input));
        else
            memset(outputs[i].bytes, kt_poison(input->type, second_poison), kt_tensor_size(input));
    }
    bool called = call(rig, &rig->spec->reference_function, outputs, error);
    for (size_t i = 0; i < rig->spec->argument_count; i++)
        if (!rig->spec->arguments[i].is_output)
            kt_tensor_free(&outputs[i]);
    return called;
}

bool kt_host_find_check(const struct kt_spec *spec, struct kt_error *error)
{
    return !spec->check_function.name || find(&spec->check_function, error);
}

bool kt_host_check(struct kt_rig *rig, struct kt_plan *plan, const struct kt_tensor *outputs,
                   bool *passed, struct kt_error *error)
{
    const struct kt_spec *spec = rig->spec;
    struct ktrace_tensor views[KT_MAX_ARGUMENTS], expected[KT_MAX_ARGUMENTS];
    char message[512] = "";
    ktrace_check_function *address = (ktrace_check_function *)find(&spec->check_function, error);
    if (!address)
        return false;
    expose_all(rig, plan, outputs, views);
    expose_all(rig, plan, NULL, expected);
    for (size_t i = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].is_output)
            expose(&expected[i], &rig->tensors[i].expected);
    int status = address(views, spec->has_reference ? expected : NULL, spec->argument_count,
                         message, sizeof message - 1);
    *passed = !status;
    if (status)
        kt_error_set(error, "%s returned %d%s%s", spec->check_function.name, status,
                     *message ? ": " : "", message);
    return true;
}
