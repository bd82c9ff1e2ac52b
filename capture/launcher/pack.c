#include "capture/launcher/pack.h"

#include "capture/agent/settings.h"
#include "capture/launcher/activities.h"
#include "capture/launcher/modules.h"
#include "capture/launcher/sources.h"
#include "capture/spool/spool_packer.h"

#include <string.h>
#include <unistd.h>

enum {
    MOST_STRAY_NOTES = 20
};

struct packing {
    const char *directory;
    const struct kt_run_facts *run;
    struct kt_map packed_pids;
};

/* Most processes have none. */
static void read_notes(const char *directory, int pid, struct kt_buffer *notes)
{
    struct kt_mapping file;
    struct kt_error ignored;
    char *path = kt_text_format(KT_NOTES_FILE, directory, pid);
    if (path && kt_file_map(&file, path, &ignored)) {
        kt_buffer_append(notes, file.bytes, file.size);
        kt_file_unmap(&file);
    }
    free(path);
}

static bool describe_process(struct kt_trace *trace, const struct kt_run_facts *run,
                             struct kt_buffer *notes)
{
    struct kt_process *process = trace->processes.items;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    process->host = kt_trace_keep(trace, host);
    process->sampling = kt_trace_keep(trace, run->sampling);
    process->notes = kt_trace_keep(trace, kt_buffer_text(notes));
    if (process->pid == run->pid)
        process->exit_status = run->status;
    if (*run->ending && *process->incomplete) {
        char *reason = kt_text_format("%s; %s", run->ending, process->incomplete);
        process->incomplete = reason ? kt_trace_keep(trace, reason) : NULL;
        free(reason);
    }
    return process->host && process->sampling && process->notes && process->incomplete &&
           !notes->failed;
}

static bool finish_process(void *self, struct kt_trace *trace, struct kt_error *error)
{
    struct packing *packing = self;
    const struct kt_run_facts *run = packing->run;
    int pid = (int)trace->processes.items[0].pid;
    struct kt_buffer notes = {0};
    read_notes(packing->directory, pid, &notes);
    bool finished = kt_modules_attach(trace, packing->directory, pid, error) &&
                    kt_activities_attach(trace, packing->directory, &notes) &&
                    (run->no_sources || kt_sources_attach(trace, run->directory, &notes)) &&
                    describe_process(trace, run, &notes) &&
                    kt_map_set(&packing->packed_pids, (uint64_t)pid, 0);
    kt_buffer_free(&notes);
    return finished || kt_fail_memory(error);
}

static bool add_new_lines(kt_strings *lines, char *text)
{
    for (char *line; lines->count < MOST_STRAY_NOTES && (line = strsep(&text, "\n"));) {
        bool known = !*line;
        kt_array_each (earlier, lines)
            known |= strcmp(*earlier, line) == 0;
        if (!known && !kt_strings_take(lines, strdup(line)))
            return false;
    }
    return true;
}

static bool gather_stray_notes(const struct packing *packing, kt_strings *lines,
                               struct kt_error *error)
{
    kt_strings files = {0};
    struct kt_buffer notes = {0};
    bool gathered = kt_file_list(&files, packing->directory, strrchr(KT_NOTES_FILE, '.'), error);
    kt_array_each (file, &files) {
        int pid = (int)strtol(basename(*file), NULL, 10);
        if (kt_map_get(&packing->packed_pids, (uint64_t)pid) == KT_NONE)
            read_notes(packing->directory, pid, &notes);
    }
    if (gathered && *kt_buffer_text(&notes))
        gathered = add_new_lines(lines, (char *)notes.bytes) || kt_fail_memory(error);
    kt_buffer_free(&notes);
    kt_strings_free(&files);
    return gathered;
}

bool kt_pack_run(const char *agent_directory, const char *bundle_directory,
                 const struct kt_run_facts *run, size_t *bundle_count, kt_strings *stray_notes,
                 struct kt_error *error)
{
    struct packing packing = {.directory = agent_directory, .run = run};
    struct kt_trace_finisher finisher = {finish_process, &packing};
    bool packed =
        kt_spools_pack(agent_directory, bundle_directory, &finisher, bundle_count, error) &&
        gather_stray_notes(&packing, stray_notes, error);
    kt_map_free(&packing.packed_pids);
    return packed;
}
