#include "base/file.h"
#include "formats/cubin/binary.h"
#include "formats/cubin/cubin.h"
#include "formats/ptxas/log.h"
#include "tests/support/toolkit.h"

static struct kt_mapping file;
static kt_functions functions;

static void map(const char *name)
{
    kt_file_unmap(&file);
    assert_ok(kt_file_map(&file, scratch_path(name), &error));
}

static void need_ptx(void)
{
    run_ok("test -e $SCRATCH/p.ptx || %s -ptx -arch=sm_80 -lineinfo -o "
           "$SCRATCH/p.ptx " PRESSURE_SOURCE,
           need_tool("nvcc"));
}

/* Returns the log. */
static const char *assemble(const char *arch, const char *options)
{
    need_ptx();
    const char *log =
        run_ok("cd $SCRATCH; %s -v -arch=%s %s -o p.cubin p.ptx", need_tool("ptxas"), arch, options)
            .err;
    map("p.cubin");
    kt_functions_free(&functions);
    assert_ok(kt_cubin_read(file.bytes, file.size, &functions, &error));
    return log;
}

static void compare_with_ptxas(const char *arch, const char *options)
{
    const char *log = assemble(arch, options);
    kt_functions logged = {0};
    assert_ok(kt_ptxas_log_read((const uint8_t *)log, strlen(log), &logged, &error));
    int kernels = 0, spillers = 0;
    kt_array_each (report, &logged) {
        if (!report->is_kernel)
            continue;
        const struct kt_function *function = kt_functions_find(&functions, report->symbol);
        assert_non_null(function);
        const struct kt_resources *said = &report->resources, *read = &function->resources;
        assert_string_equal(function->arch.text, arch);
        assert_int_equal(read->registers, said->registers);
        assert_int_equal(read->static_shared, KT_MAX(said->static_shared, 0));
        assert_int_equal(read->stack, said->stack);
        /* Whatever the log gives, the cubin must give too. */
        struct kt_resources agreed = *said;
        kt_resources_agree(&agreed, read);
        agreed.remarks = said->remarks;
        assert_memory_equal(&agreed, said, sizeof agreed);
        kernels++;
        spillers += read->spill_stores > 0 || read->callee_spill_stores > 0;
    }
    assert_int_equal(kernels, 5);
    assert_int_equal(spillers, 2);
    assert_int_equal(kt_functions_find(&functions, "_Z7spillerPfi")->resources.max_threads, 1024);
    kt_functions_free(&logged);
}

static void figures_are_those_of_ptxas(void **state)
{
    compare_with_ptxas("sm_80", "");
    compare_with_ptxas("sm_90a", "-lineinfo");
    compare_with_ptxas("sm_90", "--compile-only");
    assert_int_equal(functions.items[functions.count - 1].resources.remarks, KT_REMARK_NOT_LINKED);
    compare_with_ptxas("sm_100a", "");
    compare_with_ptxas("sm_100f", "-O1");
}

static void a_cubin_has_its_text_and_its_extent(void **state)
{
    struct kt_buffer text = {0};
    assemble("sm_90a", "-lineinfo -maxrregcount=64");
    assert_ok(kt_cubin_read_options(file.bytes, file.size, &text, &error));
    assert_contains(kt_buffer_text(&text), "-maxrregcount 64");
    assert_ok(kt_cubin_read_ptx(file.bytes, file.size, NULL, &text, &error));
    assert_contains(kt_buffer_text(&text), "\n.visible .entry plain(\n");
    assert_int_equal(kt_image_at(file.bytes).size, file.size);
    assert_false(kt_cubin_read(file.bytes, file.size / 2, &functions, &error));
    assert_contains(error.message, "cut short");
    kt_buffer_free(&text);
}

static void fatbins_unpack_to_what_went_in(void **state)
{
    static const char *const modes[] = {"none", "speed", "size"};
    assemble("sm_90a", "");
    for (size_t mode = 0; mode < KT_COUNT(modes); mode++) {
        run_ok("cd $SCRATCH; %s --create=p.fatbin -64 --compress-all --compress-mode=%s "
               "--cmdline=-maxrregcount=24 --image3=kind=elf,sm=90a,file=p.cubin "
               "--image3=kind=ptx,sm=80,file=p.ptx",
               need_tool("fatbinary"), modes[mode]);
        struct kt_mapping fatbin;
        kt_binary_modules modules = {0};
        struct kt_buffer code = {0};
        assert_ok(kt_file_map(&fatbin, scratch_path("p.fatbin"), &error));
        struct {
            uint32_t magic, version;
            const void *fatbin;
        } wrapper = {KT_FATBIN_WRAPPER_MAGIC, 1, fatbin.bytes};
        assert_int_equal(kt_image_at(&wrapper).size, fatbin.size);
        assert_ok(kt_binary_read(fatbin.bytes, fatbin.size, &modules, &error));
        assert_null(kt_fatbin_choose(modules.items, KT_IMAGE_CUBIN, 100));
        const struct kt_fatbin_entry *entry = kt_fatbin_choose(modules.items, KT_IMAGE_CUBIN, 90);
        assert_int_equal(entry->packing, mode);
        assert_ok(kt_fatbin_unpack(entry, &code, &error));
        assert_int_equal(code.size, file.size);
        assert_memory_equal(code.bytes, file.bytes, file.size);
        entry = kt_fatbin_choose(modules.items, KT_IMAGE_PTX, 100);
        assert_contains(text_of("%.*s", (int)entry->options_size, entry->options), "count=24");
        assert_ok(kt_fatbin_unpack(entry, &code, &error));
        assert_contains(kt_buffer_text(&code), ".entry plain(");
        assert_false(kt_binary_read(fatbin.bytes, fatbin.size - 8, &modules, &error));
        kt_buffer_free(&code);
        kt_binary_free(&modules);
        kt_file_unmap(&fatbin);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(figures_are_those_of_ptxas), TEST(a_cubin_has_its_text_and_its_extent),
                     TEST(fatbins_unpack_to_what_went_in));
}
