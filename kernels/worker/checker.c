#include "kernels/worker/checker.h"

#include "base/file.h"
#include "kernels/spec/npy.h"
#include "kernels/worker/host_function.h"

/* `kernel` is NULL for the reference function. */
static bool run_once(struct kt_rig *rig, struct kt_loaded *kernel, bool second,
                     struct kt_tensor *outputs, struct kt_error *error)
{
    if (!(kernel ? kt_rig_reset(rig, second, error) && kt_rig_launch(rig, kernel, error) &&
                       kt_rig_finish(rig, error)
                 : kt_host_reference(rig, second, outputs, error)))
        return false;
    for (size_t i = 0; i < rig->spec->argument_count; i++) {
        const struct kt_spec_argument *argument = &rig->spec->arguments[i];
        if (argument->is_output &&
            ((kernel && !kt_rig_download(rig, i, &outputs[i], error)) ||
             (!argument->is_input && !kt_poison_find(&outputs[i], second, error))))
            return false;
    }
    return true;
}

static bool produce(struct kt_rig *rig, struct kt_loaded *kernel, struct kt_tensor *outputs,
                    struct kt_error *error)
{
    if (!run_once(rig, kernel, false, outputs, error))
        return false;
    for (size_t i = 0; i < rig->spec->argument_count; i++)
        if (outputs[i].unwritten && !kt_type_is_float(outputs[i].type))
            return run_once(rig, kernel, true, outputs, error);
    return true;
}

static bool produce_expected(struct kt_rig *rig, const struct kt_binary *reference,
                             struct kt_tensor *outputs, struct kt_error *error)
{
    if (rig->spec->reference_function.name)
        return produce(rig, NULL, outputs, error);
    if (rig->spec->reference.entry) {
        struct kt_loaded kernel;
        bool produced =
            kt_rig_load(rig, reference, &kernel, error) && produce(rig, &kernel, outputs, error);
        kt_rig_unload(&kernel);
        return produced || kt_fail_in(error, "the reference, %s", rig->spec->reference.entry);
    }
    for (size_t i = 0; i < rig->spec->argument_count; i++) {
        const char *file = rig->spec->arguments[i].expected_file;
        outputs[i] = rig->tensors[i].expected;
        if (file && !kt_npy_read(&outputs[i], file, false, error))
            return false;
    }
    return true;
}

bool kt_checker_prepare(struct kt_rig *rig, const struct kt_binary *reference,
                        struct kt_error *error)
{
    struct kt_tensor outputs[KT_MAX_ARGUMENTS] = {0};
    bool produced =
        kt_host_find_check(rig->spec, error) && produce_expected(rig, reference, outputs, error);
    for (size_t i = 0; i < rig->spec->argument_count; i++) {
        rig->tensors[i].expected = outputs[i];
        /* Any kernel would pass. */
        if (produced && outputs[i].bytes &&
            !kt_compare(&outputs[i], &outputs[i], &rig->spec->tolerance).compared)
            produced = kt_fail(error, "the reference leaves all of %s unwritten or NaN",
                               rig->spec->arguments[i].name);
    }
    return produced;
}

static bool judge(struct kt_rig *rig, struct kt_loaded *kernel, const struct kt_tensor *outputs,
                  struct kt_answer *answer)
{
    const struct kt_spec *spec = rig->spec;
    bool passed = true;
    answer->judged = spec->check_function.name;
    answer->compared = !answer->judged && spec->has_reference;
    if (answer->judged && !kt_host_check(rig, &kernel->plan, outputs, &passed, &answer->reason))
        return false;
    for (size_t i = 0; answer->compared && i < spec->argument_count; i++) {
        if (!spec->arguments[i].is_output)
            continue;
        answer->outputs[i] = kt_compare(&outputs[i], &rig->tensors[i].expected, &spec->tolerance);
        if (passed && !(passed = answer->outputs[i].passed))
            kt_comparison_describe(&answer->outputs[i], spec->arguments[i].name, &outputs[i].shape,
                                   &answer->reason);
    }
    answer->rejected = answer->judged && !passed;
    answer->status = passed ? KT_STATUS_OK : KT_STATUS_WRONG;
    return true;
}

/* Both ways, since what only one of the runs wrote is a difference too. */
static void compare_runs(const struct kt_spec *spec, size_t index, const struct kt_tensor *first,
                         const struct kt_tensor *again, struct kt_answer *answer)
{
    struct kt_tolerance tolerance =
        kt_type_is_float(first->type) ? spec->repeat_tolerance : (struct kt_tolerance){0};
    struct kt_comparison comparison = kt_compare(again, first, &tolerance);
    if (comparison.passed && first->unwritten)
        comparison = kt_compare(first, again, &tolerance);
    answer->disagreeing_runs[index] += !comparison.passed;
    if (comparison.passed || answer->status != KT_STATUS_OK)
        return;
    answer->status = KT_STATUS_WRONG;
    kt_comparison_describe(&comparison, spec->arguments[index].name, &first->shape,
                           &answer->reason);
    kt_error_prefix(&answer->reason, "runs on the same inputs disagree, as they do in a race");
}

static bool save(const struct kt_spec *spec, const struct kt_tensor *outputs, const char *directory,
                 struct kt_error *error)
{
    bool saved = kt_file_make_directories(directory, error);
    for (size_t i = 0; saved && i < spec->argument_count; i++) {
        char *path = kt_text_format("%s/%s.npy", directory, spec->arguments[i].name);
        saved = path ? !outputs[i].bytes || kt_npy_write(&outputs[i], path, error)
                     : kt_fail_memory(error);
        free(path);
    }
    return saved;
}

bool kt_checker_run(struct kt_rig *rig, struct kt_loaded *kernel, const struct kt_job *job,
                    struct kt_answer *answer)
{
    const struct kt_spec *spec = rig->spec;
    struct kt_tensor *first = rig->outputs, again[KT_MAX_ARGUMENTS] = {0};
    bool ran = produce(rig, kernel, first, &answer->reason) &&
               (!job->checks || judge(rig, kernel, first, answer));
    for (; ran && answer->repeats < job->repeats; answer->repeats++) {
        rig->renew_timeout();
        ran = produce(rig, kernel, again, &answer->reason);
        for (size_t i = 0; ran && i < spec->argument_count; i++)
            if (spec->arguments[i].is_output)
                compare_runs(spec, i, &first[i], &again[i], answer);
    }
    if (ran && *job->saves_to && !save(spec, first, job->saves_to, &answer->reason))
        answer->status = KT_STATUS_BROKEN;
    for (size_t i = 0; i < spec->argument_count; i++)
        kt_tensor_free(&again[i]);
    return ran;
}
