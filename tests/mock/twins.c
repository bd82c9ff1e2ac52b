/* The mock driver's kernel "twinned", which the PTX pass has given a twin. Each load of such code
 * is a module of its own. A twin records only its warps' lifetimes, or, if it has the probes of
 * --auto=memory, one uncoalesced load in each warp. */
#include "tests/mock/mock.h"

#include "base/array.h"
#include "capture/include/ktrace_symbols.h"
#include "capture/ptx/probes.h"
#include "model/trace.h"

#include <stdio.h>
#include <string.h>

#define NAME "twinned"
#define SITE_TEXT "global_load twinned.cu:7\0twinned.cu"
#define LOAD_TYPE (KTRACE_SITE_COUNT | 4 << KTRACE_SITE_CONSTANT_SHIFT) /* of 4 global bytes */

static struct twinned_module {
    struct CUmod_st module;
    struct CUfunc_st kernel, twin;
    struct mock_control control;
    struct table {
        struct kt_twin_facts facts;
        _Alignas(KTRACE_SITE_ALIGNMENT) struct kt_site_head head;
        char text[sizeof SITE_TEXT];
    } table;
} modules[4];

static size_t module_count;

static enum mock_progress run_kernel(void *work)
{
    const struct mock_launch *launch = work;
    const struct mock_job *job = &launch->parameters.job;
    if (job->awaits && !*job->awaits)
        return MOCK_BLOCKED;
    mock_finish_job(job);
    return MOCK_DONE;
}

static enum mock_progress run_twin(void *work)
{
    const struct mock_launch *launch = work;
    const struct twinned_module *module = (const struct twinned_module *)launch->kernel->module;
    struct kt_count_row row = {
        .requests = 1, .lanes = 32, .cost = 32, .ideal = 4, .site = offsetof(struct table, head)};
    mock_run_whole(launch, module->table.facts.count_rows ? &row : NULL);
    return MOCK_DONE;
}

static bool mentions(struct kt_image image, const char *text)
{
    return memmem(image.bytes, image.size, text, strlen(text));
}

bool mock_load_twinned(CUmodule *handle, struct kt_image image)
{
    if (!mentions(image, NAME KT_TWIN_SUFFIX))
        return false;
    if (module_count == KT_COUNT(modules))
        mock_fault("too many modules were loaded");
    bool counts = mentions(image, "global_load");
    puts(counts ? "loaded with counts" : "loaded with waits");

    struct twinned_module *module = &modules[module_count++];
    module->module = (struct CUmod_st){KTRACE_CONTROL_SYMBOL, &module->control, &module->table,
                                       &module->kernel, &module->twin};
    module->kernel = (struct CUfunc_st){NAME, &module->module, .step = run_kernel};
    module->twin = (struct CUfunc_st){NAME KT_TWIN_SUFFIX, &module->module, .takes_handover = true,
                                      .step = run_twin};
    module->twin.word =
        (uint64_t)offsetof(struct mock_parameters, handover) << 32 | KTRACE_HANDOVER_PARAMETER;
    module->table.facts = (struct kt_twin_facts){.magic = KTRACE_SITE_MAGIC,
                                                 .parameter_count = 1,
                                                 .takes_parameter = true,
                                                 .count_rows = counts};
    module->table.head = (struct kt_site_head){KTRACE_SITE_MAGIC, LOAD_TYPE, 7, sizeof SITE_TEXT};
    memcpy(module->table.text, SITE_TEXT, sizeof SITE_TEXT);
    *handle = &module->module;
    return true;
}
