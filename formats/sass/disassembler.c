#include "formats/sass/disassembler.h"

#include "base/tool.h"
#include "formats/cubin/cubin.h"

#include <string.h>

static bool run(const char *tool, const char *path, uint32_t number, enum kt_sass_lines lines,
                double seconds, struct kt_buffer *sass, struct kt_error *error)
{
    struct kt_label function = kt_text_label("--cuda-function-index=%u", number);
    const char *arguments[7] = {tool, path, "--print-code"}, **more = arguments + 3;
    if (number)
        *more++ = function.text;
    if (lines != KT_SASS_NO_LINES)
        *more++ = lines == KT_SASS_ALL_LINES ? "--print-line-info-inline" : "--print-line-info";
    if (lines == KT_SASS_ALL_LINES)
        *more = "--print-line-info-ptx";
    struct kt_tool_result result = {0};
    bool ran =
        kt_tool_run(arguments, seconds, &result, error) &&
        (strstr(kt_buffer_text(&result.out), "/*0000*/") ||
         kt_fail(error, "nvdisasm printed no instructions. %.500s", kt_buffer_text(&result.err)));
    if (ran)
        kt_buffer_append(sass, result.out.bytes, result.out.size);
    kt_tool_result_free(&result);
    return ran && (!sass->failed || kt_fail_memory(error));
}

bool kt_disassemble(const struct kt_buffer *cubin, const char *symbol, enum kt_sass_lines lines,
                    double seconds, struct kt_buffer *sass, struct kt_error *error)
{
    uint32_t number = 0;
    if (symbol && !kt_cubin_locate(cubin->bytes, cubin->size, symbol, &number, NULL, error))
        return false;
    char *tool = kt_tool_find("nvdisasm", error);
    if (!tool)
        return kt_fail(
            error,
            "%s, or install conda-forge's cuda-nvdisasm (in a checkout, scripts/sass-tools does)",
            (struct kt_error[]) { *error } -> message);
    char *scratch = kt_tool_make_scratch(error);
    char *path = scratch
                     ? kt_tool_write_input(scratch, "code.cubin", cubin->bytes, cubin->size, error)
                     : NULL;
    bool done = path && run(tool, path, number, lines, seconds, sass, error);
    free(path);
    kt_tool_remove_scratch(scratch);
    free(tool);
    return done;
}
