#include "capture/launcher/capture.h"

#include "base/text.h"
#include "capture/launcher/environment.h"
#include "capture/launcher/pack.h"
#include "capture/launcher/staging.h"
#include "capture/launcher/stand_in.h"

#include <string.h>
#include <unistd.h>

bool kt_capture_check(const struct kt_capture_options *options, struct kt_error *error)
{
    struct kt_agent_settings settings;
    if (!options->command || !options->command[0])
        return kt_fail(error, "no program to run; put it after --, as in: ktrace capture -- ./app");
    if (!options->output || !*options->output)
        return kt_fail(error, "the output directory has no name");
    if (getenv(KT_DIRECTORY_VARIABLE))
        return kt_fail(error, "this process is being captured already, and captures do not nest");
    return kt_selection_settings(&options->selection, &settings, error);
}

static bool write_settings(const struct kt_capture_options *options, const char *directory,
                           struct kt_error *error)
{
    struct kt_agent_settings settings;
    struct kt_output output;
    char *path = kt_text_format("%s/" KT_SETTINGS_FILE, directory);
    bool opened = (path || kt_fail_memory(error)) &&
                  kt_selection_settings(&options->selection, &settings, error) &&
                  kt_output_open(&output, path, error);
    free(path);
    if (opened)
        fwrite(&settings, sizeof settings, 1, output.stream);
    return opened && kt_output_close(&output, true, error);
}

/* Without a driver the program runs as it is, and `why_empty` says why nothing will be recorded. */
static bool run_program(const struct kt_capture_options *options, const char *directory,
                        struct kt_capture_result *result, struct kt_error *error)
{
    kt_strings environment = {0};
    char *driver = kt_stand_in_find_driver(&result->why_empty), *agent = NULL, *links = NULL;
    bool ready = (kt_environment_copy(&environment) &&
                  kt_environment_set(&environment, KT_DIRECTORY_VARIABLE, directory)) ||
                 kt_fail_memory(error);
    if (ready && driver)
        ready = write_settings(options, directory, error) &&
                (agent = kt_stand_in_find_agent(error)) &&
                (links = kt_stand_in_install(agent, driver, &environment, error));
    struct kt_child_plan plan = {.command = options->command,
                                 .environment = kt_environment_list(&environment)};
    bool ran = ready && (plan.environment || kt_fail_memory(error)) &&
               kt_child_run(&plan, &result->run, error);
    if (links)
        kt_file_remove_tree(links);
    free(links);
    free(agent);
    free(driver);
    kt_strings_free(&environment);
    return ran;
}

static bool has_sign(const char *directory, enum kt_sign sign)
{
    char *path = kt_text_format(KT_SIGN_FILE, directory, (int)sign);
    bool found = path && access(path, F_OK) == 0;
    free(path);
    return found;
}

static const char *explain_empty(const char *directory)
{
    if (has_sign(directory, KT_SIGN_GAVE_UP))
        return "the agent stepped aside; its warning is above";
    if (!has_sign(directory, KT_SIGN_CUDA))
        return "the program did not use CUDA";
    if (!has_sign(directory, KT_SIGN_LAUNCH))
        return "the program launched no kernel";
    if (!has_sign(directory, KT_SIGN_ANNOTATED))
        return "no kernel that it launched is annotated. Start each with KTRACE_KERNEL(), and "
               "build with -DKTRACE and this version's ktrace.cuh";
    if (!has_sign(directory, KT_SIGN_MATCHED))
        return "no annotated kernel matches --kernel";
    if (has_sign(directory, KT_SIGN_PAUSED))
        return "recording was off: the program called cudaProfilerStop, or never cudaProfilerStart";
    return "--skip, --blocks or --warps left nothing, or no annotated kernel ran";
}

static bool pack(const struct kt_capture_options *options, const struct kt_staging *staging,
                 const struct kt_child_result *run, size_t *bundles, struct kt_error *error)
{
    struct kt_buffer sampling = {0};
    kt_selection_describe(&options->selection, &sampling);
    if (has_sign(staging->directory, KT_SIGN_PAUSED))
        kt_buffer_printf(&sampling, "%srecording turned off for some launches",
                         sampling.size ? ", and " : "");
    struct kt_label ending = {""};
    if (run->timed_out)
        ending = kt_text_label("the program ran past --timeout");
    else if (run->signal)
        ending = kt_text_label("the program was ended by signal %d (%s)", run->signal,
                               strsignal(run->signal));
    struct kt_run_facts facts = {kt_buffer_text(&sampling), ending.text, run->pid, run->status};
    bool packed = kt_pack_spools(staging->directory, staging->results, &facts, bundles, error);
    kt_buffer_free(&sampling);
    return packed;
}

static bool publish(const struct kt_capture_options *options, struct kt_staging *staging,
                    struct kt_capture_result *result, struct kt_error *error)
{
    size_t bundles;
    if (!pack(options, staging, &result->run, &bundles, error))
        return false;
    if (!bundles) {
        if (!*result->why_empty.message)
            kt_error_set(&result->why_empty, "%s", explain_empty(staging->directory));
        return true;
    }
    if (!kt_staging_publish(staging, result->run.status || result->run.timed_out, &result->files,
                            error))
        return false;
    const char *file = result->files.items[0];
    return (result->directory = strndup(file, (size_t)(strrchr(file, '/') - file) + 1)) ||
           kt_fail_memory(error);
}

bool kt_capture(const struct kt_capture_options *options, struct kt_capture_result *result,
                struct kt_error *error)
{
    struct kt_staging staging = {0};
    *result = (struct kt_capture_result){0};
    bool ran = kt_capture_check(options, error) &&
               kt_staging_begin(&staging, options->output, options->clobber, error) &&
               run_program(options, staging.directory, result, error);
    bool published = ran && publish(options, &staging, result, error);
    /* What was recorded is not thrown away because it could not be packed. */
    bool keep = ran && (options->keep || !published);
    if (keep)
        result->kept = strdup(staging.directory);
    kt_staging_end(&staging, keep);
    return published;
}

void kt_capture_result_free(struct kt_capture_result *result)
{
    free(result->directory);
    free(result->kept);
    kt_strings_free(&result->files);
}
