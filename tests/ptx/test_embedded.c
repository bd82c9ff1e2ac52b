/* The PTX that -lineinfo leaves in a cubin, with the real compilers. */
#include "base/file.h"
#include "capture/patch/elf_file.h"
#include "capture/ptx/ptxas_options.h"
#include "tests/ptx/loading.h"

#define GEMM " -Icapture/include kernels/examples/hopper_gemm.cu "
#define CUBIN " $SCRATCH/k.cubin "

static const char *kept(const char *words)
{
    struct kt_buffer options = {0};
    kt_ptxas_options_keep_text(&options, words, strlen(words));
    const char *text = text_of("%s", kt_buffer_text(&options));
    kt_buffer_free(&options);
    return text;
}

static void only_options_that_shape_the_code_are_kept(void **state)
{
    assert_string_equal(kept("-O 2 -lineinfo  -arch sm_90 -m 64 -fmad false -v"),
                        " --generate-line-info --fmad=false --opt-level=2");
    assert_string_equal(kept("in.ptx -O3 --opt-level 0 -dlcm=cg -c"),
                        " --compile-only --def-load-cache=cg --opt-level=0");
    assert_string_equal(kept("-o out -optf file --options-file=file -Ofc=max -maxrregcount"),
                        " --Ofast-compile=max");
}

static const char *places(const char *file)
{
    return run_ok("$KTRACE instrument --instrument ptx --list %s", file).out;
}

static void its_places_are_those_of_the_ptx_that_it_came_from(void **state)
{
    static const char *const builds[] = {"-arch=sm_75" KERNELS, "-arch=sm_90a" GEMM,
                                         "-arch=sm_100f" KERNELS,
                                         "-arch=sm_120 \"$SCRATCH/a µ.cu\""};
    need_toolkit();
    run_ok("cp" KERNELS "\"$SCRATCH/a µ.cu\"");
    for (size_t i = 0; i < KT_COUNT(builds); i++) {
        run_ok("rm -rf $SCRATCH/kept; mkdir $SCRATCH/kept; " NVCC
               "-cubin -lineinfo --keep --keep-dir $SCRATCH/kept %s -o $SCRATCH/kept/k.cubin",
               builds[i]);
        const char *expected = places("$SCRATCH/kept/*.ptx");
        assert_contains(expected, "block_barrier ");
        assert_lacks(expected, "#1");
        assert_string_equal(places("$SCRATCH/kept/k.cubin"), expected);
    }
}

static void instrument_uses_it_where_the_patcher_cannot_serve(void **state)
{
    need_toolkit();
    run_ok(NVCC "-cubin -arch=sm_80 -lineinfo" KERNELS "-o" CUBIN);
    assert_contains(run_ok("$KTRACE instrument" CUBIN "-o $SCRATCH/twins.cubin").err, "1 of 1");
    assert_contains(run_ok("readelf -sW $SCRATCH/twins.cubin").out, "bare" KT_TWIN_SUFFIX);
    run_ok("$KTRACE instrument $SCRATCH/twins.cubin | cmp - $SCRATCH/twins.cubin");
    run_ok("$KTRACE instrument --auto=off" CUBIN "| cmp -" CUBIN);
    assert_int_equal(run("$KTRACE instrument --instrument sass --list" CUBIN).status, 1);

    run_ok(NVCC "-cubin -arch=sm_90 -lineinfo" KERNELS "-o" CUBIN);
    assert_contains(run_ok("$KTRACE instrument --auto=loops --list" CUBIN).out, "loop kernels.cu:");

    run_ok(NVCC "-cubin -arch=sm_80" KERNELS "-o" CUBIN);
    struct outcome outcome = run("$KTRACE instrument" CUBIN "-o $SCRATCH/none.cubin");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "sm_80 without PTX; build it with -lineinfo");
    run_ok("test ! -e $SCRATCH/none.cubin");
}

static void a_closed_librarys_kernel_is_not_compiled(void **state)
{
    need_toolkit();
    run_ok("printf '.version 8.0\\n.target sm_90\\n.address_size 64\\n.entry bare() { ret; }\\n"
           ".entry nvjet_gemm() { ret; }\\n' > $SCRATCH/k.ptx; " PTXAS
           "-arch=sm_90 -lineinfo $SCRATCH/k.ptx -o" CUBIN);
    assert_contains(run("$KTRACE instrument --instrument ptx --list" CUBIN).err,
                    "closed libraries");
    assert_contains(load("", BY_PTX, "module", CUBIN), "plain");
    assert_string_equal(calls(), "");
}

static void it_is_compiled_with_the_options_that_the_cubin_records(void **state)
{
    need_toolkit();
    run_ok(NVCC "-cubin -arch=sm_90 -lineinfo -fmad=false -maxrregcount=40 -Xptxas -O2,-dlcm=cg "
                "-DCROWDED=56" KERNELS "-o" CUBIN);
    assert_contains(load("", "", "module", CUBIN), "plain");
    assert_string_equal(calls(), "");
    assert_contains(load("", BY_PTX, "module", CUBIN), "with probes");
    assert_contains(calls(), "--def-load-cache=cg --fmad=false --maxrregcount=40 --opt-level=2");
    assert_contains(load("", BY_PTX, "path", CUBIN), "with probes");
    assert_string_equal(calls(), "");
}

static void a_fatbin_of_machine_code_alone_will_do(void **state)
{
    need_toolkit();
    run_ok(NVCC
           "-fatbin -gencode arch=compute_90,code=sm_90 -lineinfo -Xfatbin -compress-all" KERNELS
           "-o $SCRATCH/k.fatbin");
    assert_contains(load("", BY_PTX, "library", "$SCRATCH/k.fatbin"), "with probes");
}

static void markers_in_it_need_no_option(void **state)
{
    need_toolkit();
    run_ok("echo 'extern \"C\" __global__ void bare() { KTRACE_KERNEL(); KTRACE_MARK(\"here\"); }' "
           "> $SCRATCH/marked.cu; " NVCC "-cubin -arch=sm_90 -lineinfo -DKTRACE_MARKERS -include "
           "capture/include/ktrace.cuh $SCRATCH/marked.cu -o" CUBIN);
    assert_contains(load("", "", "module", CUBIN), "with probes");
    assert_contains(run_ok("$KTRACE instrument --list" CUBIN).out, "\there\t");
}

static void one_linked_object_is_linked_again_and_several_are_declined(void **state)
{
    need_toolkit();
    run_ok(NVCC "-cubin -rdc=true -arch=sm_90 -lineinfo" KERNELS "-o $SCRATCH/k.o && "
                "echo '__global__ void other(int *p) { *p = 1; }' > $SCRATCH/other.cu");
    assert_untouched(load("", BY_PTX, "module", "$SCRATCH/k.o"), "relocatable");

    run_ok("$CUDA_HOME/bin/nvlink -arch=sm_90 $SCRATCH/k.o -o" CUBIN);
    assert_contains(load("", BY_PTX, "module", CUBIN), "with probes");
    assert_contains(calls(), "--compile-only");

    const char *link = "cd $SCRATCH; " NVCC "-cubin -rdc=true -arch=sm_90 %s other.cu -o other.o "
                       "&& $CUDA_HOME/bin/nvlink -arch=sm_90 k.o other.o -o k.cubin";
    run_ok(link, "-lineinfo");
    assert_untouched(load("", BY_PTX, "module", CUBIN), "several objects");
    run_ok(link, "");
    assert_untouched(load("", BY_PTX, "module", CUBIN), "other machine code");
}

/* Flips a bit in the middle of a section of $SCRATCH/k.cubin, and writes $SCRATCH/edited.cubin. */
static void edit_section(const char *name)
{
    struct kt_mapping file;
    struct kt_patch_elf elf;
    struct kt_buffer copy = {0};
    assert_ok(kt_file_map(&file, scratch_path("k.cubin"), &error));
    assert_ok(kt_patch_elf_read(&elf, file.bytes, file.size, &error));
    kt_buffer_append(&copy, file.bytes, file.size);
    kt_array_each (section, &elf.sections)
        if (strcmp(section->name, name) == 0)
            copy.bytes[section->header.sh_offset + section->header.sh_size / 2] ^= 1;
    assert_memory_not_equal(copy.bytes, file.bytes, file.size);
    write_file(scratch_path("edited.cubin"), copy.bytes, copy.size);
    kt_buffer_free(&copy);
    kt_patch_elf_free(&elf);
    kt_file_unmap(&file);
}

static void a_cubin_that_was_edited_after_ptxas_runs_untouched(void **state)
{
    need_toolkit();
    run_ok(NVCC "-cubin -arch=sm_90 -lineinfo" KERNELS "-o" CUBIN);
    edit_section(".text.bare");
    assert_untouched(load("", BY_PTX, "module", "$SCRATCH/edited.cubin"), "changed after ptxas");
    edit_section(".nv.global.init");
    assert_untouched(load("", BY_PTX, "module", "$SCRATCH/edited.cubin"), "other machine code");
}

static void a_ptxas_that_builds_other_code_is_not_used(void **state)
{
    need_toolkit();
    run_ok(NVCC "-cubin -arch=sm_90 -lineinfo" KERNELS "-o $SCRATCH/ours.cubin");
    run_ok("cd $SCRATCH; sed 's/, V1[0-9]/, V99/' ours.cubin > k.cubin; printf '#!/bin/sh\\nexec "
           "%%s/bin/ptxas -O0 \"$@\"\\n' $CUDA_HOME > other; chmod +x other");
    assert_untouched(load("KTRACE_PTXAS=$SCRATCH/other", BY_PTX, "module", CUBIN),
                     "the ptxas that built it, 99.");
}

/* The PTX is CuTe DSL's, in which each line of inline assembly has a source line of its own. */
static void an_annotation_has_the_line_of_its_statement(void **state)
{
    need_toolkit();
    run_ok("rm -rf $SCRATCH/kept; mkdir $SCRATCH/kept; cp tests/ptx/fixtures/iket/cute.ptx "
           "$SCRATCH/kept; " PTXAS "-arch=sm_90a -lineinfo $SCRATCH/kept/cute.ptx -o "
           "$SCRATCH/kept/k.cubin");
    const char *found = places("$SCRATCH/kept/k.cubin");
    static const char *const expected[][2] = {{"begin", "13"},   {"all_rows", "15"},
                                              {"one_row", "20"}, {"float", "26"},
                                              {"long", "28"},    {"inside", "32"}};
    for (size_t i = 0; i < KT_COUNT(expected); i++)
        assert_string_equal(tsv_field(found, "name", expected[i][0], "line"), expected[i][1]);
    assert_string_equal(tsv_field(found, "name", "begin", "file"),
                        "tests/gpu/programs/dsl/in_cute.py");
}

/* Of the wait's assembly, only the try and its branch give machine code. */
static void a_wait_has_the_line_of_its_call(void **state)
{
    need_toolkit();
    run_ok("rm -rf $SCRATCH/kept; mkdir $SCRATCH/kept; " PTXAS "-arch=sm_90a -lineinfo "
           "tests/ptx/fixtures/iket/handoff_cute.ptx -o $SCRATCH/kept/k.cubin");
    const char *waits = run_ok("$KTRACE instrument --instrument ptx --list $SCRATCH/kept/k.cubin | "
                               "cut -f 2 | grep mbarrier_wait | sort -u")
                            .out;
    assert_string_equal(waits,
                        "mbarrier_wait handoff_cute.py:31\nmbarrier_wait handoff_cute.py:34\n");
}

static void the_ptxas_of_a_python_environment_is_found(void **state)
{
    need_toolkit();
    run_ok(PTXAS
           "-arch=sm_90a -lineinfo tests/ptx/fixtures/iket/cute.ptx -o" CUBIN "; cd $SCRATCH; "
           "mkdir -p site-packages/nvidia/cu13/bin; ln -s " PTXAS "site-packages/nvidia/cu13/bin; "
           "cc -shared -xc /dev/null -o site-packages/any.so");
    const char *said = load("KTRACE_PTXAS=/bin/false", "", "module", CUBIN);
    assert_contains(said, "pip install nvidia-cuda-nvcc");
    assert_lacks(said, "is annotated");
    said = load("KTRACE_PTXAS=/bin/false LD_PRELOAD=$SCRATCH/site-packages/any.so", "", "module",
                CUBIN);
    assert_contains(said, "with probes");
    said = load("KTRACE_PTXAS=/bin/false PYTHONPATH=:/none:$SCRATCH/site-packages", "", "module",
                CUBIN);
    assert_contains(said, "with probes");
}

int main(void)
{
    return RUN_TESTS(
        TEST(an_annotation_has_the_line_of_its_statement), TEST(a_wait_has_the_line_of_its_call),
        TEST(the_ptxas_of_a_python_environment_is_found),
        TEST(only_options_that_shape_the_code_are_kept),
        TEST(its_places_are_those_of_the_ptx_that_it_came_from),

        TEST(instrument_uses_it_where_the_patcher_cannot_serve),
        TEST(a_closed_librarys_kernel_is_not_compiled),
        TEST(it_is_compiled_with_the_options_that_the_cubin_records),
        TEST(a_fatbin_of_machine_code_alone_will_do), TEST(markers_in_it_need_no_option),
        TEST(one_linked_object_is_linked_again_and_several_are_declined),
        TEST(a_cubin_that_was_edited_after_ptxas_runs_untouched),
        TEST(a_ptxas_that_builds_other_code_is_not_used));
}
