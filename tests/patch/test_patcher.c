#include "capture/include/ktrace_layout.h"
#include "capture/instrument/vendor.h"
#include "capture/patch/emitter.h"
#include "capture/patch/kernel_info.h"
#include "capture/patch/patcher.h"
#include "formats/cubin/cubin.h"
#include "tests/ptx/loading.h"
#include "tests/support/toolkit.h"

#define ZOO "tests/patch/fixtures/instructions.cu"
#define FLOWS "tests/gpu/programs/patched.cu"
#define GEMM "kernels/examples/hopper_gemm.cu"

/* Builds each cubin once, and returns its path. */
static const char *build(const char *name, const char *flags, const char *source)
{
    const char *path = scratch_path(name);
    run_ok("test -e %s || %s -std=c++17 -O3 -I. -Icapture/include -cubin %s %s -o %s", path,
           need_tool("nvcc"), flags, source, path);
    return path;
}

static const char *zoo(void)
{
    return build("zoo.cubin", "-arch=sm_90a", ZOO);
}

static const char *flows(void)
{
    return build("flows.cubin", "-arch=sm_90", FLOWS);
}

static const char *gemm(void)
{
    return build("gemm.cubin", "-arch=sm_90a -lineinfo", GEMM);
}

static struct kt_buffer contents_of(const char *path)
{
    struct kt_mapping file;
    struct kt_buffer copy = {0};
    assert_ok(kt_file_map(&file, path, &error));
    kt_buffer_append(&copy, file.bytes, file.size);
    kt_file_unmap(&file);
    return copy;
}

/* Where a section of a cubin begins. */
static uint8_t *section_in(const struct kt_buffer *cubin, const char *name)
{
    struct kt_editor editor;
    assert_ok(kt_editor_open(&editor, cubin->bytes, cubin->size, &error));
    uint32_t index = kt_editor_find(&editor, name);
    assert_int_not_equal(index, KT_NONE);
    uint8_t *start = cubin->bytes + kt_editor_section(&editor, index)->header.sh_offset;
    kt_editor_free(&editor);
    return start;
}

static struct outcome check(const char *ktrace, const char *cubins)
{
    return run("PATH=$(dirname %s):$PATH python3 -B tests/patch/check_cubins.py %s %s",
               need_tool("nvdisasm"), ktrace, cubins);
}

static void nvdisasm_finds_every_instruction_and_jump_intact(void **state)
{
    struct outcome outcome = check("$KTRACE", text_of("%s %s %s", zoo(), flows(), gemm()));
    assert_lacks(outcome.out, "at fault");
    assert_contains(outcome.out, "22 kernels patched");
    assert_contains(outcome.out, "2 refused: it calls printf");
    assert_int_equal(outcome.status, 0);
}

static void that_check_notices_a_jump_that_went_astray(void **state)
{
    enum {
        BRANCH = 0x947,
        PAST_THE_PROLOGUE = 0x600
    };
    run_ok("$KTRACE instrument %s -o $SCRATCH/astray.cubin", zoo());
    struct kt_buffer cubin = contents_of(scratch_path("astray.cubin"));
    uint8_t *at = section_in(&cubin, ".text.flow" KT_TWIN_SUFFIX) + PAST_THE_PROLOGUE;
    while (((at[0] | at[1] << 8) & 0xfff) != BRANCH || at[4] & 3)
        at += 16;
    at[2] += 0x40;
    write_file(scratch_path("astray.cubin"), cubin.bytes, cubin.size);
    kt_buffer_free(&cubin);
    run_ok("cd $SCRATCH; printf '#!/bin/sh\\ncp $SCRATCH/astray.cubin $4' >copy; chmod +x copy");
    assert_contains(check("$SCRATCH/copy", zoo()).out, "leads elsewhere");
}

static void the_gemm_has_the_places_that_the_ptx_pass_finds(void **state)
{
    const char *list = "$KTRACE instrument --list %s | cut -f 1-6 | sort -u";
    run_ok("%s -std=c++17 -O3 -Icapture/include -arch=sm_90a -lineinfo -ptx " GEMM
           " -o $SCRATCH/gemm.ptx",
           need_tool("nvcc"));
    const char *compiled = run_ok(list, "$SCRATCH/gemm.ptx").out;
    assert_contains(compiled, "mbarrier_wait hopper_gemm.cuh:");
    assert_string_equal(run_ok(list, gemm()).out, compiled);
}

static void every_kind_of_wait_is_found_and_named_by_address(void **state)
{
    static const char *const names[] = {
        "block_barrier flow+0x",     "cluster_barrier copies+0x",
        "mbarrier_wait copies+0x",   "tma_issue copies+0x",
        "bulk_copy_wait copies+0x",  "grid_dependency_wait copies+0x",
        "cp_async_wait matrices+0x", "named_barrier "};
    const char *list = run_ok("$KTRACE instrument --list %s", zoo()).out;
    for (size_t i = 0; i < KT_COUNT(names); i++)
        assert_contains(list, names[i]);
    assert_contains(run_ok("$KTRACE instrument --list %s", flows()).out, "block_barrier late+0x");
    assert_lacks(run_ok("$KTRACE instrument --list --auto=lifetimes %s", zoo()).out, "barrier");
}

static void a_wait_says_how_many_groups_it_leaves_running(void **state)
{
    run_ok("$KTRACE instrument %s -o $SCRATCH/pending.cubin", gemm());
    struct kt_buffer cubin = contents_of(scratch_path("pending.cubin"));
    kt_twins twins = {0};
    assert_ok(kt_twins_read(&twins, cubin.bytes, cubin.size, &error));
    const char *counts = "";
    kt_array_each (site, &twins.items[0].sites)
        if (kt_text_starts_with(site->name, "wgmma_wait"))
            counts = text_of("%s%u ", counts, site->type >> KTRACE_SITE_CONSTANT_SHIFT);
    assert_string_equal(counts, "1 0 ");
    kt_twins_free(&twins);
    kt_buffer_free(&cubin);
}

static void a_twin_has_the_resources_of_its_kernel(void **state)
{
    enum {
        FEWEST_REGISTERS = 10
    };
    run_ok("$KTRACE instrument %s -o $SCRATCH/resources.cubin", flows());
    struct kt_buffer cubin = contents_of(scratch_path("resources.cubin"));
    kt_functions functions = {0};
    kt_twins twins = {0};
    assert_ok(kt_cubin_read(cubin.bytes, cubin.size, &functions, &error));
    assert_ok(kt_twins_read(&twins, cubin.bytes, cubin.size, &error));
    assert_int_equal(twins.count, 14);
    kt_array_each (facts, &twins) {
        const char *name = text_of("%s" KT_TWIN_SUFFIX, facts->symbol);
        const struct kt_resources *own = &kt_functions_find(&functions, facts->symbol)->resources;
        const struct kt_resources *twin = &kt_functions_find(&functions, name)->resources;
        assert_int_equal(twin->registers, KT_MAX(own->registers, FEWEST_REGISTERS));
        assert_int_equal(twin->static_shared, own->static_shared);
        assert_int_equal(twin->stack, own->stack);
    }
    kt_twins_free(&twins);
    kt_functions_free(&functions);
    kt_buffer_free(&cubin);
}

static struct kt_code twin_code(const char *cubin, const char *symbol)
{
    struct kt_code code = {.architecture = &kt_sm90};
    struct kt_editor editor;
    run_ok("$KTRACE instrument %s -o $SCRATCH/twins.cubin --clobber", cubin);
    struct kt_buffer twins = contents_of(scratch_path("twins.cubin"));
    assert_ok(kt_editor_open(&editor, twins.bytes, twins.size, &error));
    uint32_t index = kt_editor_find(&editor, text_of(".text.%s" KT_TWIN_SUFFIX, symbol));
    assert_int_not_equal(index, KT_NONE);
    struct kt_reader text = kt_editor_contents(&editor, index);
    for (struct kt_code_line line; kt_reader_copy(&text, &line.instruction, 16);) {
        line.traits = kt_sm90.traits[kt_instruction_get(line.instruction, kt_sm90.opcode)];
        assert_true(kt_array_push(&code.lines, line));
    }
    kt_editor_free(&editor);
    kt_buffer_free(&twins);
    return code;
}

static void the_epilogue_can_wait_for_every_load_into_its_registers(void **state)
{
    struct kt_code code = twin_code(flows(), "_Z10abandoningPj");
    kt_array_each (line, &code.lines)
        if (line->traits & KT_IS_QUEUED && kt_code_writes_exit_register(&code, line))
            assert_true(kt_instruction_scoreboard(line->instruction, KT_WRITE_SCOREBOARD));
    kt_code_free(&code);
}

static void a_barrier_has_read_its_register_before_the_epilogue(void **state)
{
    enum {
        BARRIER_IN_REGISTER = 0x51d
    };
    struct kt_code code = twin_code(flows(), "_Z8arrivingPj");
    size_t barriers = 0;
    kt_array_each (line, &code.lines) {
        if ((line->instruction.low & 0xfff) != BARRIER_IN_REGISTER)
            continue;
        assert_true(kt_instruction_scoreboard(line->instruction, KT_READ_SCOREBOARD));
        barriers++;
    }
    assert_int_equal(barriers, 2);
    kt_code_free(&code);
}

static void no_scoreboard_is_awaited_before_it_shows_as_busy(void **state)
{
    struct kt_emitter emitter = {.architecture = &kt_sm90};
    struct kt_instruction store = {0}, next = {0};
    kt_instruction_set(&store, KT_STALL, 1);
    kt_instruction_set(&store, KT_READ_SCOREBOARD, 5);
    for (unsigned awaited = 4; awaited <= 5; awaited++) {
        kt_instruction_set(&next, KT_WAIT_MASK, 1U << awaited);
        kt_emit(&emitter, store);
        kt_emit(&emitter, next);
    }
    const struct kt_instruction *written = emitter.streams[KT_IN_LINE].items;
    assert_int_equal(kt_instruction_get(written[0], KT_STALL), 1);
    assert_int_equal(kt_instruction_get(written[2], KT_STALL), 2);
    kt_emitter_free(&emitter);
}

/* What is said of the zoo once one byte of a section is changed. */
static const char *say_of_edited(const char *section, size_t offset, uint8_t byte)
{
    struct kt_buffer cubin = contents_of(zoo());
    section_in(&cubin, section)[offset] = byte;
    write_file(scratch_path("edited.cubin"), cubin.bytes, cubin.size);
    kt_buffer_free(&cubin);
    const char *said = run_ok("$KTRACE instrument --list $SCRATCH/edited.cubin").err;
    assert_contains(said, "6 of 7 kernels");
    return said;
}

static void a_kernel_that_is_not_understood_is_left_alone(void **state)
{
    assert_contains(say_of_edited(".text.lanes", 0x20, 0xff),
                    "lanes is left as it was: its instruction at 0x20 is of an unknown kind");
    assert_contains(say_of_edited(".nv.info.lanes", 1, 0xee),
                    "attribute of an unknown kind (0xee)");
    assert_contains(say_of_edited(".nv.info.lanes", 4, 200), "compiled by CUDA 20.0");
    assert_contains(say_of_edited(".nv.constant2.flow", 3, 1), "tables of jumps");
}

static bool studies(const uint8_t *attributes, size_t size)
{
    struct kt_code code = {.architecture = &kt_sm90};
    return kt_info_study((struct kt_reader){attributes, attributes + size, false}, &code, &error);
}

static void the_attributes_that_cuda_13_4_adds_are_known(void **state)
{
    uint8_t attributes[] = {3, 0x6b, 1, 0, 4,    0x66, 4, 0, 3, 0,    0, 0,
                            4, 0x37, 4, 0, 0x86, 0,    0, 0, 2, 0x6d, 1, 0};
    assert_ok(studies(attributes, sizeof attributes));
    attributes[2] = 0x10;
    assert_false(studies(attributes, sizeof attributes));
    assert_contains(error.message, "unknown kind (0x6b)");
}

static void assert_refused(const char *arguments, const char *reason)
{
    struct outcome outcome = run("$KTRACE instrument %s -o $SCRATCH/refused.cubin", arguments);
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, reason);
    run_ok("test ! -e $SCRATCH/refused.cubin");
}

static void a_cubin_that_cannot_be_patched_gets_the_cause(void **state)
{
    run_ok("head -c 3000 %s >$SCRATCH/cut.cubin", zoo());
    run_ok("$KTRACE instrument %s -o $SCRATCH/twice.cubin", zoo());
    assert_refused("$SCRATCH/cut.cubin", "cut.cubin: its ELF sections are cut short or damaged");
    assert_refused("$SCRATCH/twice.cubin", "has probes already");
    assert_refused(text_of("--auto=loops %s", zoo()), "only --auto=lifetimes, waits or edges");
    assert_refused(build("old.cubin", "-arch=sm_80", KERNELS), "sm_80");
    assert_refused(build("rdc.cubin", "-arch=sm_90 -rdc=true", KERNELS), "relocatable");
    assert_refused(build("vendor.cubin", "-arch=sm_90 -Dbare=nvjet_hsh_64x8", KERNELS),
                   "NVIDIA's closed libraries");
    assert_refused("$KTRACE", "neither PTX nor a cubin");
}

static void a_gzipped_cubin_reads_like_a_plain_one(void **state)
{
    run_ok("gzip -c %s | $KTRACE instrument - >$SCRATCH/piped.cubin", zoo());
    run_ok("$KTRACE instrument %s -o - | cmp - $SCRATCH/piped.cubin", zoo());
}

static const uint64_t primes_address = UINT64_C(0x7123456789a0);

static uint64_t find_variable(void *is_lost, const char *name, uint64_t size)
{
    if (strcmp(name, "primes") != 0)
        return 0x1000;
    assert_int_equal(size, 32);
    return is_lost ? 0 : primes_address;
}

static bool excerpt(struct kt_patched *patched, const char *symbol, void *is_lost,
                    uint32_t more_registers)
{
    struct kt_buffer cubin = contents_of(flows());
    kt_functions functions = {0};
    assert_ok(kt_cubin_read(cubin.bytes, cubin.size, &functions, &error));
    uint32_t registers = (uint32_t)kt_functions_find(&functions, symbol)->resources.registers;
    struct kt_loaded_code loaded = {symbol, registers + more_registers, {find_variable, is_lost}};
    kt_patched_free(patched);
    bool made = kt_patch_kernel(patched, cubin.bytes, cubin.size, &loaded, KT_PATCH_WAITS, &error);
    kt_functions_free(&functions);
    kt_buffer_free(&cubin);
    return made;
}

static void an_excerpt_has_one_kernel_and_the_addresses_of_its_variables(void **state)
{
    struct kt_patched patched = {0};
    assert_ok(excerpt(&patched, "_Z7windingPjj", NULL, 0));
    assert_non_null(memmem(patched.cubin.bytes, patched.cubin.size, &primes_address, 8));
    assert_null(memmem(patched.cubin.bytes, patched.cubin.size, "leaving", 7));
    assert_null(memmem(patched.cubin.bytes, patched.cubin.size, ".nv.global", 10));
    write_file(scratch_path("excerpt.cubin"), patched.cubin.bytes, patched.cubin.size);
    assert_string_equal(
        run_ok("%s $SCRATCH/excerpt.cubin | grep '^.text'", need_tool("nvdisasm")).out,
        ".text._Z7windingPjj:\n.text._Z7windingPjj" KT_TWIN_SUFFIX ":\n");

    assert_false(excerpt(&patched, "_Z7windingPjj", &patched, 0));
    assert_contains(error.message, "where its variable primes is");
    assert_false(excerpt(&patched, "_Z7windingPjj", NULL, 1));
    assert_contains(error.message, "the code that the driver runs is not");
    assert_false(excerpt(&patched, "_Z6scaledPj", NULL, 0));
    assert_contains(error.message, "__constant__");
    assert_false(excerpt(&patched, "_Z8pointingPjPKj", NULL, 0));
    assert_contains(error.message, "__constant__");
    kt_patched_free(&patched);
}

static void an_excerpt_does_not_take_the_names_of_sections_for_code(void **state)
{
    struct kt_buffer cubin = contents_of(flows());
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)cubin.bytes;
    Elf64_Shdr *sections = (Elf64_Shdr *)(cubin.bytes + header->e_shoff);
    sections[header->e_shstrndx].sh_flags = SHF_EXECINSTR;
    struct kt_loaded_code loaded = {"_Z5emptyv", 4, {find_variable, NULL}};
    struct kt_patched patched = {0};
    assert_false(
        kt_patch_kernel(&patched, cubin.bytes, cubin.size, &loaded, KT_PATCH_WAITS, &error));
    assert_contains(error.message, "sections are damaged");
    kt_patched_free(&patched);
    kt_buffer_free(&cubin);
}

static void vendors_are_told_from_their_users(void **state)
{
    static const char *const theirs[] = {
        "nvjet_sm90_tst_192x128_64x5_1x2_h_bz_coopB_NNT", "ampere_sgemm_128x64_nn",
        "sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_tilesize128x128x32",
        "_ZN5cudnn6fusion20convert_dq_to_16bitsILb1EEEvPKv",
        "_ZN7cutlass7Kernel2I41cutlass_80_tensorop_s1688gemm_64x64_16x6_nnEEvNT_6ParamsE"};
    static const char *const others[] = {
        "hopper_gemm", "ampere_style_gemm", "_Z13call_cublas_kPf", "triton_poi_fused_cudnn_0",
        "_ZN7cutlass13device_kernelINS_4gemm6kernel13GemmUniversalEEEvNT_6ParamsE"};
    for (size_t i = 0; i < KT_COUNT(theirs); i++) {
        assert_true(kt_vendor_owns_kernel(theirs[i]));
        assert_false(kt_vendor_owns_kernel(others[i]));
    }
    assert_true(kt_vendor_owns_library("libcublasLt.so.13"));
    assert_false(kt_vendor_owns_library("libcudart.so.13"));
    assert_false(kt_vendor_owns_library("libtorch_cuda.so"));
}

/* What is said as a library of this name loads a fatbin that has PTX too. */
static const char *load_library(const char *name, const char *flags, const char *options)
{
    const char *source = "asm(\".section .rodata; .balign 8; .globl image; image: "
                         ".incbin \\\"k.fatbin\\\"\");\n";
    need_toolkit();
    write_file(scratch_path("library.c"), source, strlen(source));
    run_ok(NVCC "-arch=sm_90 -fatbin %s" KERNELS "-o $SCRATCH/k.fatbin", flags);
    run_ok("cd $SCRATCH; cc -shared library.c -o %s", name);
    return load("", options, "embedded", scratch_path(name));
}

static void a_module_is_patched_unless_only_its_ptx_serves(void **state)
{
    const char *header = "#include <cstdio>\n#define printf(...)\n";
    const char *quiet = "-include $SCRATCH/quiet.h";
    assert_contains(load_library("libown.so", "", "--auto --instrument auto"), "with probes");
    write_file(scratch_path("quiet.h"), header, strlen(header));
    assert_contains(load_library("libown.so", quiet, "--auto --instrument auto"), "patched\n");
    assert_string_equal(calls(), "");
    assert_contains(load("", "--auto=loops --instrument auto", "embedded", "$SCRATCH/libown.so"),
                    "with probes");
    assert_contains(load("", "--auto=loops --instrument sass", "embedded", "$SCRATCH/libown.so"),
                    "patched\n");
}

static void a_vendor_library_is_never_changed(void **state)
{
    static const char *const options[] = {"--instrument auto", "--instrument ptx --kernel bare"};
    for (size_t i = 0; i < KT_COUNT(options); i++) {
        const char *said = load_library("libcublas.so.13", "", text_of("--auto %s", options[i]));
        assert_contains(said, "plain\n");
        assert_lacks(said, "patched\n");
        assert_lacks(said, "with probes\n");
    }
}

static void a_vendor_library_within_another_is_not_compiled_either(void **state)
{
    static const char *const options[] = {"--auto", "--auto=loops", "--auto --instrument ptx"};
    const char *flags = "-DCROWDED=4 -Dcrowded=nvjet_hsh_64x8";
    load_library("libown.so", flags, "");
    for (size_t i = 0; i < KT_COUNT(options); i++) {
        const char *chosen = text_of("--instrument auto %s", options[i]);
        assert_contains(load("", chosen, "embedded", "$SCRATCH/libown.so"), "plain\n");
        assert_string_equal(calls(), "");
    }
    run_ok(NVCC "-arch=sm_80 -ptx %s" KERNELS "-o $SCRATCH/vendor.ptx", flags);
    assert_refused("$SCRATCH/vendor.ptx", "NVIDIA's closed libraries");
}

static void code_is_not_read_from_a_library_that_was_closed(void **state)
{
    load_library("libown.so", "", "");
    assert_untouched(load("", "--auto --instrument sass", "closed", "$SCRATCH/libown.so"),
                     "has been closed");
}

int main(void)
{
    return RUN_TESTS(TEST(nvdisasm_finds_every_instruction_and_jump_intact),
                     TEST(that_check_notices_a_jump_that_went_astray),
                     TEST(the_gemm_has_the_places_that_the_ptx_pass_finds),
                     TEST(every_kind_of_wait_is_found_and_named_by_address),
                     TEST(a_wait_says_how_many_groups_it_leaves_running),
                     TEST(a_twin_has_the_resources_of_its_kernel),
                     TEST(the_epilogue_can_wait_for_every_load_into_its_registers),
                     TEST(a_barrier_has_read_its_register_before_the_epilogue),
                     TEST(no_scoreboard_is_awaited_before_it_shows_as_busy),
                     TEST(a_kernel_that_is_not_understood_is_left_alone),
                     TEST(the_attributes_that_cuda_13_4_adds_are_known),
                     TEST(a_cubin_that_cannot_be_patched_gets_the_cause),
                     TEST(a_gzipped_cubin_reads_like_a_plain_one),
                     TEST(an_excerpt_has_one_kernel_and_the_addresses_of_its_variables),
                     TEST(an_excerpt_does_not_take_the_names_of_sections_for_code),
                     TEST(vendors_are_told_from_their_users),
                     TEST(a_module_is_patched_unless_only_its_ptx_serves),
                     TEST(a_vendor_library_is_never_changed),
                     TEST(a_vendor_library_within_another_is_not_compiled_either),
                     TEST(code_is_not_read_from_a_library_that_was_closed));
}
