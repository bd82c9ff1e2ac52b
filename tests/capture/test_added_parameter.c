/* The parameter by which an annotated kernel is handed its room, in cubins, PTX and fatbins. */
#include "base/file.h"
#include "capture/instrument/instrumenter.h"
#include "capture/patch/elf_file.h"
#include "formats/cubin/attributes.h"
#include "formats/cubin/cubin.h"
#include "formats/cubin/fatbin.h"
#include "tests/support/toolkit.h"

#define SOURCE "tests/capture/fixtures/parameters.cu"

static struct kt_buffer original;
static struct kt_instrumented made;

static void compile(const char *flags, const char *name)
{
    run_ok("%s -DKTRACE -Icapture/include %s " SOURCE " -o $SCRATCH/%s", need_tool("nvcc"), flags,
           name);
}

static void load(struct kt_buffer *bytes, const char *name)
{
    struct kt_mapping file;
    assert_ok(kt_file_map(&file, scratch_path(name), &error));
    bytes->size = 0;
    kt_buffer_append(bytes, file.bytes, file.size);
    kt_file_unmap(&file);
}

/* As a capture does on sm_90. */
static bool try_patch(void)
{
    struct kt_instrument_job job = {.capabilities = (uint32_t[]){90}, .capability_count = 1};
    kt_instrumented_free(&made);
    return kt_instrument_annotated(&job, kt_image_of(original.bytes, original.size), &made, &error);
}

static void patch(const char *name)
{
    load(&original, name);
    assert_ok(try_patch());
}

static const char *parameters_among(struct kt_reader attributes)
{
    const char *text = "", *sizes = "", *place = "";
    for (struct kt_attribute attribute; kt_attribute_next(&attributes, &attribute);) {
        uint32_t second = kt_attribute_word(&attribute, 1),
                 third = kt_attribute_word(&attribute, 2);
        if (attribute.name == KT_ATTRIBUTE_KPARAM_INFO)
            text = text_of("%s #%u at %u of %u,", text, second & 0xffff, second >> 16, third >> 18);
        if (attribute.name == KT_ATTRIBUTE_KPARAM_INFO_V2)
            text = text_of("%s #%u at %u of %u,", text, second & 0xffff, second >> 16, third);
        if (attribute.name == KT_ATTRIBUTE_CBANK_PARAM_SIZE)
            sizes = text_of("%s %u in all,", sizes, attribute.value);
        if (attribute.name == KT_ATTRIBUTE_PARAM_CBANK)
            place = text_of("%s %u from %u,", place, second >> 16, second & 0xffff);
    }
    assert_false(attributes.failed);
    return text_of("%s%s%s", text, sizes, place);
}

/* All that a cubin says of a kernel's parameters. */
static const char *layout_of(const struct kt_buffer *cubin, const char *kernel)
{
    struct kt_patch_elf elf;
    const char *text = "";
    assert_ok(kt_patch_elf_read(&elf, cubin->bytes, cubin->size, &error));
    kt_array_each (section, &elf.sections) {
        if (kt_text_ends_with(section->name, text_of(".nv.info.%s", kernel)))
            text = text_of("%s%s:%s\n", text, section->name, parameters_among(section->contents));
        if (strcmp(section->name, text_of(".nv.constant0.%s", kernel)) == 0)
            text = text_of("%sbank of %zu\n", text, kt_reader_left(&section->contents));
    }
    kt_patch_elf_free(&elf);
    return text;
}

/* Every section but the patched kernels' attributes and banks is as it was, and all stay aligned.
 */
static void assert_the_rest_is_kept(void)
{
    struct kt_patch_elf before, after;
    kt_functions functions = {0};
    assert_ok(kt_patch_elf_read(&before, original.bytes, original.size, &error));
    assert_ok(kt_patch_elf_read(&after, made.code.bytes, made.code.size, &error));
    assert_int_equal(after.sections.count, before.sections.count);
    kt_array_each (old, &before.sections) {
        const struct kt_patch_section *new = &after.sections.items[old - before.sections.items];
        uint64_t moved = new->header.sh_offset - old->header.sh_offset;
        assert_int_equal(moved % KT_MAX(old->header.sh_addralign, 1), 0);
        bool may_grow = strstr(old->name, ".nv.info.") || strstr(old->name, ".nv.constant0.");
        if (may_grow && !kt_text_ends_with(old->name, ".plain"))
            continue;
        assert_int_equal(new->header.sh_size, old->header.sh_size);
        assert_memory_equal(new->contents.at, old->contents.at, kt_reader_left(&old->contents));
    }
    assert_ok(kt_cubin_read(made.code.bytes, made.code.size, &functions, &error));
    kt_functions_free(&functions);
    kt_patch_elf_free(&before);
    kt_patch_elf_free(&after);
}

/* ptxas itself, given PTX with the parameter, says what the patched cubin must declare. */
static void check_against_ptxas(const char *arch, uint32_t ordinal)
{
    struct kt_buffer expected = {0};
    run_ok("cd $SCRATCH; for name in k more; do %s -arch=%s $name.ptx -o $name.cubin || exit; done",
           need_tool("ptxas"), arch);
    load(&expected, "more.cubin");
    patch("k.cubin");
    assert_int_equal(made.added.count, 1);
    assert_string_equal(made.added.items[0].kernel, "noted");
    assert_int_equal(made.added.items[0].ordinal, ordinal);
    assert_string_equal(layout_of(&made.code, "noted"), layout_of(&expected, "noted"));
    if (ordinal != KT_NONE)
        assert_contains(layout_of(&made.code, "noted"), " of 9,");
    assert_the_rest_is_kept();
    kt_buffer_free(&expected);
}

static void a_patched_cubin_declares_what_ptxas_would(void **state)
{
    static const struct {
        const char *parameters;
        uint32_t ordinal;
    } cases[] = {{"NONE", 0},
                 {"SOME", 3},
                 {"BYTES(4336)", 1},
                 {"BYTES(4353)", 1},
                 {"BYTES(32752)", 1},
                 {"BYTES(32753)", KT_NONE},
                 {"BYTES(32764)", KT_NONE}};
    static const char *const architectures[] = {"sm_75", "sm_90", "sm_100", "sm_120"};
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        compile(text_of("-ptx -arch=sm_75 '-DPARAMETERS=%s'", cases[i].parameters), "k.ptx");
        patch("k.ptx");
        assert_int_equal(made.added.items[0].ordinal, cases[i].ordinal);
        write_file(scratch_path("more.ptx"), made.code.bytes, made.code.size);
        for (size_t arch = 0; arch < KT_COUNT(architectures); arch++)
            check_against_ptxas(architectures[arch], cases[i].ordinal);
    }
}

/* With one more, ptxas would move them all on sm_75, and the code that reads them would change. */
static void parameters_do_not_grow_past_the_limit_of_their_form(void **state)
{
    static const unsigned sizes[] = {4337, 4352};
    for (size_t i = 0; i < KT_COUNT(sizes); i++) {
        compile(text_of("-cubin -arch=sm_75 '-DPARAMETERS=BYTES(%u)'", sizes[i]), "k.cubin");
        patch("k.cubin");
        assert_int_equal(made.added.items[0].ordinal, KT_NONE);
        assert_string_equal(layout_of(&made.code, "noted"), layout_of(&original, "noted"));
    }
}

static void annotated_kernels_share_an_offset_and_others_are_left_alone(void **state)
{
    static const char *const builds[] = {"", "-G", "-lineinfo", "-rdc=true"};
    for (size_t i = 0; i < KT_COUNT(builds); i++) {
        compile(text_of("-cubin -arch=sm_90 -DPARAMETERS=SOME -DOTHERS %s", builds[i]), "k.cubin");
        patch("k.cubin");
        assert_int_equal(made.added.count, 2);
        assert_contains(layout_of(&made.code, "noted"), " #3 at 104 of 9, #2 at 16 of 2,");
        assert_contains(layout_of(&made.code, "longer"), " #1 at 104 of 9, #0 at 0 of 100,");
        assert_the_rest_is_kept();
    }
    compile("-cubin -arch=sm_90 -DPARAMETERS=SOME -DOTHERS -UKTRACE", "k.cubin");
    patch("k.cubin");
    assert_int_equal(made.code.size, 0);
}

static bool try_bytes(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = malloc(size); /* so that AddressSanitizer sees its end */
    assert_non_null(copy);
    memcpy(copy, bytes, size);
    kt_instrumented_free(&made);
    bool patched = kt_patch_add_parameters(copy, size, &made.code, &made.added, &error);
    free(copy);
    return patched;
}

static void a_cubin_that_is_cut_short_or_damaged_is_refused(void **state)
{
    compile("-cubin -arch=sm_90 -DPARAMETERS=SOME", "k.cubin");
    load(&original, "k.cubin");
    for (size_t cut = 1; cut < original.size; cut++) {
        assert_false(try_bytes(original.bytes, cut));
        assert_contains(error.message, "cut short or damaged");
        assert_int_equal(made.code.size, 0);
    }
    size_t refused = 0;
    for (size_t at = 0; at < original.size; at++) {
        original.bytes[at] ^= 0xff;
        refused += !try_bytes(original.bytes, original.size);
        original.bytes[at] ^= 0xff;
    }
    assert_true(refused > 0);

    char *name;
    while (
        (name = memmem(original.bytes, original.size, ".nv.info.noted", strlen(".nv.info.noted"))))
        *name = '_';
    assert_false(try_patch());
    assert_contains(error.message, "the parameters of noted are laid out in an unknown way");
    assert_int_equal(made.code.size, 0);
}

static kt_fatbin_entries entries_of(const struct kt_buffer *fatbin)
{
    kt_fatbin_entries entries = {0};
    struct kt_reader reader = {fatbin->bytes, fatbin->bytes + fatbin->size, false};
    assert_ok(kt_fatbin_read(&reader, &entries, &error));
    assert_int_equal(kt_reader_left(&reader), 0);
    return entries;
}

static void in_a_fatbin_only_the_code_that_will_run_changes(void **state)
{
    static const char *const builds[] = {"-gencode arch=compute_90,code=[sm_90,compute_90]",
                                         "-gencode arch=compute_90,code=compute_90"};
    for (size_t i = 0; i < KT_COUNT(builds); i++) {
        compile(text_of("-fatbin -Xfatbin -compress-all -DPARAMETERS=SOME -gencode "
                        "arch=compute_80,code=sm_80 %s",
                        builds[i]),
                "k.fatbin");
        patch("k.fatbin");
        kt_fatbin_entries before = entries_of(&original), after = entries_of(&made.code);
        const struct kt_fatbin_entry *runs =
            kt_fatbin_choose(&after, i ? KT_IMAGE_PTX : KT_IMAGE_CUBIN, 90);
        assert_int_equal(after.count, before.count);
        kt_array_each (entry, &after)
            if (entry != runs)
                assert_memory_equal(entry->whole.at, before.items[entry - after.items].whole.at,
                                    kt_reader_left(&entry->whole));
        struct kt_buffer code = {0};
        assert_ok(kt_fatbin_unpack(runs, &code, &error));
        if (runs->kind == KT_IMAGE_PTX)
            assert_contains(kt_buffer_text(&code), "ktrace_handover[9])");
        else
            assert_contains(layout_of(&code, "noted"), " #3 at 24 of 9,");
        kt_buffer_free(&code);
        kt_array_free(&before);
        kt_array_free(&after);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(a_patched_cubin_declares_what_ptxas_would),
                     TEST(parameters_do_not_grow_past_the_limit_of_their_form),
                     TEST(annotated_kernels_share_an_offset_and_others_are_left_alone),
                     TEST(a_cubin_that_is_cut_short_or_damaged_is_refused),
                     TEST(in_a_fatbin_only_the_code_that_will_run_changes));
}
