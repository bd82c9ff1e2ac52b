#include "tests/fuzz/targets.h"

#include "base/demangle.h"
#include "capture/ptx/pass.h"
#include "formats/cubin/binary.h"
#include "formats/cubin/cubin.h"
#include "formats/ptxas/log.h"

#include <string.h>

void fuzz_abort(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, condition);
    abort();
}

static char *as_text(const uint8_t *bytes, size_t size)
{
    char *text = size ? strndup((const char *)bytes, size) : strdup("");
    fuzz_require(text);
    return text;
}

static void check_and_free(kt_functions *functions)
{
    kt_array_each (function, functions) {
        fuzz_require(function->symbol && strlen(function->arch.text) < sizeof function->arch.text);
        fuzz_require(function->caller == KT_NONE || function->caller < functions->count);
    }
    kt_functions_free(functions);
}

static void fuzz_ptxas_log(const uint8_t *bytes, size_t size)
{
    struct kt_error error;
    kt_functions functions = {0};
    kt_ptxas_log_read(bytes, size, &functions, &error);
    check_and_free(&functions);
}

static void fuzz_cubin(const uint8_t *bytes, size_t size)
{
    struct kt_error error;
    kt_functions functions = {0};
    struct kt_buffer text = {0};
    kt_code_offsets spills = {0};
    uint32_t number;
    kt_cubin_read(bytes, size, &functions, &error);
    kt_cubin_read_ptx(bytes, size, NULL, &text, &error);
    kt_cubin_read_options(bytes, size, &text, &error);
    kt_cubin_arch(bytes, size);
    if (functions.count)
        kt_cubin_locate(bytes, size, functions.items[0].symbol, &number, &spills, &error);
    kt_array_free(&spills);
    kt_buffer_free(&text);
    check_and_free(&functions);
}

/* Bare, or within an object or an archive. */
static void fuzz_fatbin(const uint8_t *bytes, size_t size)
{
    struct kt_error error;
    kt_binary_modules modules = {0};
    struct kt_buffer code = {0};
    if (kt_binary_read(bytes, size, &modules, &error)) {
        kt_array_each (module, &modules) {
            kt_fatbin_choose(module, KT_IMAGE_CUBIN, 90);
            kt_array_each (entry, module)
                kt_fatbin_unpack(entry, &code, &error);
        }
    }
    kt_buffer_free(&code);
    kt_binary_free(&modules);
}

static void fuzz_ptx(const uint8_t *bytes, size_t size)
{
    for (uint32_t level = KT_AUTO_OFF; level <= KT_AUTO_LOOPS; level++) {
        struct kt_error error;
        struct kt_ptx_result result;
        if (kt_ptx_instrument(&result, (const char *)bytes, size,
                              &(struct kt_ptx_options){.level = level}, &error))
            fuzz_require(result.instrumented <= result.kernels.count);
        kt_ptx_result_free(&result);
    }
}

static void fuzz_symbol(const uint8_t *bytes, size_t size)
{
    char *symbol = as_text(bytes, size), *name = kt_demangle_short(symbol);
    fuzz_require(name);
    free(name);
    free(symbol);
}

const struct fuzz_target fuzz_targets[] = {
    {"bundle", fuzz_bundle},       {"contents", fuzz_contents},
    {"spool", fuzz_spool},         {"import", fuzz_import},
    {"ptxas-log", fuzz_ptxas_log}, {"cubin", fuzz_cubin},
    {"fatbin", fuzz_fatbin},       {"ptx", fuzz_ptx},
    {"symbol", fuzz_symbol},       {0},
};
