#include "formats/sass/disassembler.h"

#include "base/tool.h"
#include "formats/cubin/cubin.h"

#include <string.h>

static bool run_nvdisasm(const char *tool, const char *path, uint32_t number,
                         enum kt_sass_lines lines, double seconds, struct kt_tool_result *result,
                         struct kt_error *error)
{
    struct kt_label function = kt_text_label("--cuda-function-index=%u", number);
    const char *arguments[7] = {tool, path, "--print-code"};
    size_t count = 3;
    if (number)
        arguments[count++] = function.text;
    if (lines == KT_SASS_SOURCE_LINES)
        arguments[count++] = "--print-line-info";
    if (lines == KT_SASS_ALL_LINES) {
        arguments[count++] = "--print-line-info-inline";
        arguments[count++] = "--print-line-info-ptx";
    }
    arguments[count] = NULL;
    if (!kt_tool_run(arguments, seconds, result, error))
        return false;
    if (!strstr(kt_buffer_text(&result->out), "/*0000*/"))
        return kt_fail(error, "nvdisasm printed no instructions. %.500s",
                       kt_buffer_text(&result->err));
    return true;
}

/* Returns a path to free, or NULL. */
static char *find_nvdisasm(struct kt_error *error)
{
    struct kt_error absence;
    char *tool = kt_tool_find("nvdisasm", &absence);
    if (!tool)
        kt_error_set(
            error,
            "%s, or install conda-forge's cuda-nvdisasm (in a checkout, scripts/sass-tools does)",
            absence.message);
    return tool;
}

bool kt_disassemble(const struct kt_buffer *cubin, const char *symbol, enum kt_sass_lines lines,
                    double seconds, struct kt_buffer *sass, struct kt_error *error)
{
    uint32_t number = 0;
    if (symbol && !kt_cubin_locate(cubin->bytes, cubin->size, symbol, &number, NULL, error))
        return false;
    char *tool = find_nvdisasm(error);
    if (!tool)
        return false;

    bool done = false;
    char *path = NULL;
    struct kt_tool_result result = {0};
    char *scratch = kt_tool_make_scratch(error);
    if (!scratch)
        goto clean_up;
    path = kt_tool_write_input(scratch, "code.cubin", cubin->bytes, cubin->size, error);
    if (!path)
        goto clean_up;
    if (!run_nvdisasm(tool, path, number, lines, seconds, &result, error))
        goto clean_up;
    kt_buffer_append(sass, result.out.bytes, result.out.size);
    done = kt_buffer_check(sass, error);

clean_up:
    kt_tool_result_free(&result);
    free(path);
    kt_tool_remove_scratch(scratch);
    free(tool);
    return done;
}
