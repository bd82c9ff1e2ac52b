#include "capture/launcher/doctor.h"
#include "cli/command.h"

static const char *const health_names[] = {"ok", "warning", "failed"};

static void print_lines(const struct kt_diagnoses *diagnoses)
{
    kt_array_each (diagnosis, &diagnoses->list) {
        printf("%-8s %-12s ", health_names[diagnosis->health], diagnosis->check);
        kt_text_write(stdout, diagnosis->found);
        putchar('\n');
        if (*diagnosis->remedy)
            printf("%21s -> %s\n", "", diagnosis->remedy);
    }
}

static bool print_table(const struct kt_diagnoses *diagnoses, enum kt_table_format format,
                        struct kt_error *error)
{
    static const struct kt_column columns[] = {
        {.key = "check"}, {.key = "state"}, {.key = "found"}, {.key = "remedy"}};
    struct kt_table table = {.columns = columns, .column_count = KT_COUNT(columns)};
    kt_array_each (diagnosis, &diagnoses->list) {
        kt_table_add_text(&table, diagnosis->check);
        kt_table_add_text(&table, health_names[diagnosis->health]);
        kt_table_add_text(&table, diagnosis->found);
        kt_table_add_text(&table, *diagnosis->remedy ? diagnosis->remedy : NULL);
    }
    bool printed = kt_table_check(&table, error);
    if (printed)
        printed = kt_command_print_table(&table, format, error);
    kt_table_free(&table);
    return printed;
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    enum kt_table_format format;
    if (!kt_argument_format(arguments, &format, error))
        return KT_EXIT_USAGE;
    struct kt_diagnoses diagnoses = {0};
    kt_doctor_check_gpus(&diagnoses);
    kt_doctor_check_software(&diagnoses);
    bool healthy = true;
    if (diagnoses.failed)
        healthy = kt_fail_memory(error);
    if (format == KT_TABLE_ALIGNED)
        print_lines(&diagnoses);
    else if (!print_table(&diagnoses, format, error))
        healthy = false;
    kt_array_each (diagnosis, &diagnoses.list)
        if (diagnosis->health == KT_HEALTH_FAILED)
            healthy = false;
    kt_array_free(&diagnoses.list);
    return healthy ? KT_EXIT_OK : KT_EXIT_FAILURE;
}

static const struct kt_option options[] = {KT_FORMAT_OPTION, {0}};

const struct kt_command kt_doctor_command = {
    .name = "doctor",
    .synopsis = "[OPTIONS]",
    .summary = "Check that this machine can capture, and say how to mend what is wrong",
    .options = options,
    .run = run,
};
