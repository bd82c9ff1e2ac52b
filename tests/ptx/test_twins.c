/* The pass leaves each kernel as it is, and adds a twin that has the probes. */
#include "base/file.h"
#include "capture/agent/release1/layout.h"
#include "capture/include/ktrace_symbols.h"
#include "capture/instrument/instrumenter.h"
#include "capture/ptx/module.h"
#include "formats/cubin/cubin.h"
#include "tests/ptx/twins.h"
#include "tests/support/toolkit.h"

#define GRAMMAR "tests/ptx/fixtures/grammar.ptx"
#define RELEASE_1 "tests/ptx/fixtures/release1.ptx"
#define KERNELS "tests/ptx/fixtures/kernels.cu"
#define HEAD ".version 8.1\n.target sm_90\n.address_size 64\n"

static struct kt_ptx_result result;

static const char *pass(const char *ptx, uint32_t level)
{
    kt_ptx_result_free(&result);
    assert_ok(kt_ptx_instrument(&result, ptx, strlen(ptx), &(struct kt_ptx_options){.level = level},
                                &error));
    return text_of("%s", kt_buffer_text(&result.text));
}

/* The text, but for each twin and the variables between it and its kernel. */
static const char *without_twins(const char *ptx)
{
    struct kt_ptx_module module;
    struct kt_buffer rest = {0};
    const char *copied = ptx;
    assert_ok(kt_ptx_parse(&module, ptx, strlen(ptx), &error));
    kt_array_each (function, &module.functions) {
        if (!kt_text_ends_with(text_of("%.*s", KT_PTX_SHOW(function->name)), KT_TWIN_SUFFIX))
            continue;
        kt_buffer_append(&rest, copied, (size_t)(function[-1].body.end - copied));
        copied = function->body.end;
    }
    const char *text = text_of("%s%s", kt_buffer_text(&rest), copied);
    kt_buffer_free(&rest);
    kt_ptx_module_free(&module);
    return text;
}

static void the_original_text_is_untouched(void **state)
{
    const char *grammar = read_file(GRAMMAR);
    for (uint32_t level = KT_AUTO_OFF; level <= KT_AUTO_LOOPS; level++) {
        const char *ptx = pass(grammar, level);
        assert_string_not_equal(ptx, grammar);
        assert_string_equal(without_twins(ptx), grammar);
    }
}

static void a_twin_has_its_kernels_directives_and_one_more_parameter(void **state)
{
    static const char *const lists[] = {"", "()", "( /* none */ )", "(.param .u8 a)",
                                        "(.param .u64 .ptr .align 16 a, .param .f32 b // last\n)"};
    static const uint32_t counts[] = {0, 0, 0, 1, 2};
    for (size_t i = 0; i < KT_COUNT(lists); i++) {
        const char *ptx =
            pass(text_of(HEAD ".visible .entry k%s .maxntid 64 { ret; }", lists[i]), KT_AUTO_WAITS);
        assert_contains(ptx, ".visible .entry k" KT_TWIN_SUFFIX "(");
        assert_contains(twin_in(ptx, "k"), "ktrace_handover[9]) .maxntid 64 {");
        assert_int_equal(facts_in(ptx, "k").parameter_count, counts[i]);
        assert_true(facts_in(ptx, "k").takes_parameter);
        write_file(scratch_path("k.ptx"), ptx, strlen(ptx));
        run_ok("%s -arch=sm_90 $SCRATCH/k.ptx -o /dev/null", need_tool("ptxas"));
    }
}

static void a_twin_with_no_room_for_a_parameter_has_a_word_of_its_own(void **state)
{
    static const struct {
        const char *version;
        unsigned size;
        bool fits;
    } cases[] = {{"8.1", 32752, true}, {"8.1", 32753, false}, {"8.1", 32764, false},
                 {"8.0", 4336, true},  {"8.0", 4337, false},  {"8.0", 4352, false}};
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        const char *ptx = pass(text_of(".version %s\n.target sm_90\n.address_size 64\n"
                                       ".entry k(.param .b8 all[%u]) { ret; }",
                                       cases[i].version, cases[i].size),
                               KT_AUTO_WAITS);
        assert_int_equal(facts_in(ptx, "k").takes_parameter, cases[i].fits);
        assert_int_equal(!strstr(ptx, "ktrace_k" KTRACE_HANDOVER_SUFFIX), cases[i].fits);
        write_file(scratch_path("k.ptx"), ptx, strlen(ptx));
        run_ok("%s -arch=sm_90 $SCRATCH/k.ptx -o /dev/null", need_tool("ptxas"));
    }
}

static void only_the_last_wait_of_a_block_reads_the_timer(void **state)
{
    const char *ptx = pass(HEAD ".entry k() { bar.sync 0; bar.sync 0; ret; }", KT_AUTO_WAITS);
    const uint32_t barrier = KTRACE_SITE_PUSH | KTRACE_SITE_WAIT | KTRACE_SITE_BARRIER;
    assert_string_equal(sites_of(ptx, "k"), text_of("%x block_barrier #1\n%x block_barrier #2\n",
                                                    barrier | KTRACE_SITE_UNTIMED, barrier));
    assert_int_equal(count_of(ptx, "%globaltimer_lo"), 1);
    assert_int_equal(facts_in(ptx, "k").most_cells, 2);
}

static void a_wait_ends_before_the_timer_is_read(void **state)
{
    static const char *const waits[] = {
        "bar.sync 0;", "cp.async.wait_all;",
        "L: mbarrier.try_wait.parity.shared.b64 p, [a], 0; @!p bra L;"};
    for (size_t i = 0; i < KT_COUNT(waits); i++) {
        const char *ptx = pass(text_of(HEAD ".entry k() { %s ret; }", waits[i]), KT_AUTO_WAITS);
        assert_int_equal(count_of(ptx, "%globaltimer_lo"), 1);
        assert_contains(strstr(ptx, "mov.b64 {ktrace_pop_clock,"), "%globaltimer_lo");
    }
}

static size_t fences_in(const char *body, uint32_t level)
{
    return count_of(pass(text_of(HEAD ".entry k() { %s ret; }", body), level), "@ktrace_never st");
}

static void a_fence_stands_only_after_a_barrier(void **state)
{
    assert_int_equal(fences_in("cp.async.wait_all;", KT_AUTO_WAITS), 0);
    assert_int_equal(fences_in("bar.sync 0; cp.async.wait_all;", KT_AUTO_WAITS), 1);
    assert_int_equal(fences_in("\n// ktrace: push \"a\"\n// ktrace: pop\n", KT_AUTO_OFF), 0);
    assert_int_equal(
        fences_in("\n// ktrace: push \"a\"\nbar.sync 0;\n// ktrace: pop\n", KT_AUTO_OFF), 1);
}

/* Each flush, and each pop, has one store of the pop alone. */
static size_t flushes_in(const char *body, uint32_t level)
{
    const char *ptx = pass(text_of(HEAD ".entry k() { bar.sync 0; %s ret; }", body), level);
    return count_of(ptx, "ktrace_pop_word, 0, 0}") - count_of(ptx, "mov.pred ktrace_popped, 1");
}

static void a_pop_is_stored_before_code_that_may_hang_without_an_event(void **state)
{
    const char *poll = "L: ld.volatile.global.u32 r, [a]; @p bra L;";
    assert_int_equal(flushes_in(poll, KT_AUTO_WAITS), 1);
    assert_int_equal(flushes_in(poll, KT_AUTO_LIFETIMES), 0);
    assert_int_equal(flushes_in(poll, KT_AUTO_LOOPS), 0);
    assert_int_equal(flushes_in(text_of("O: mov.b32 r, 0; %s @q bra O;", poll), KT_AUTO_WAITS), 1);
    assert_int_equal(flushes_in(text_of("O: mov.b32 r, 0; %s @q bra O;", poll), KT_AUTO_LOOPS), 1);
    assert_int_equal(flushes_in(text_of("O: bar.sync 0; %s @q bra O;", poll), KT_AUTO_WAITS), 1);
    assert_int_equal(flushes_in("L: bar.sync 0; @p bra L;", KT_AUTO_WAITS), 0);
    assert_int_equal(flushes_in("call f;", KT_AUTO_WAITS), 1);
    assert_int_equal(flushes_in("setmaxnreg.inc.sync.aligned.u32 240;", KT_AUTO_WAITS), 1);
}

static kt_functions assembled(const char *ptx, const char *flags)
{
    struct kt_mapping cubin;
    kt_functions functions = {0};
    write_file(scratch_path("k.ptx"), ptx, strlen(ptx));
    assert_string_equal(
        run_ok("%s %s $SCRATCH/k.ptx -o $SCRATCH/k.cubin", need_tool("ptxas"), flags).err, "");
    assert_ok(kt_file_map(&cubin, scratch_path("k.cubin"), &error));
    assert_ok(kt_cubin_read(cubin.bytes, cubin.size, &functions, &error));
    kt_file_unmap(&cubin);
    return functions;
}

/* That of a kernel in $SCRATCH/k.cubin. A table of sites takes a place among the module's addresses
 * in constant bank 4, so the places there are left out. */
static const char *sass_of(const char *kernel)
{
    const char *sass =
        run_ok("%s -c $SCRATCH/k.cubin | awk '/^.text/ { ours = $0 == \".text.%s:\" } "
               "ours && /;/' | sed 's/c.0x4..0x[0-9a-f]*//; s/L_x_[0-9]*//'",
               need_tool("nvdisasm"), kernel)
            .out;
    assert_contains(sass, "EXIT");
    return sass;
}

/* Leaves the module with its twin in $SCRATCH/k.cubin, and returns its PTX. */
static const char *check_beside_twin(const char *original, const char *kernel, const char *flags)
{
    const char *ptx = pass(original, KT_AUTO_LOOPS);
    assert_string_equal(without_twins(ptx), original);
    kt_functions before = assembled(original, flags);
    const char *sass = sass_of(kernel);
    kt_functions after = assembled(ptx, flags);
    assert_string_equal(sass_of(kernel), sass);
    const struct kt_function *alone = kt_functions_find(&before, kernel);
    const struct kt_function *beside = kt_functions_find(&after, kernel);
    const struct kt_function *twin =
        kt_functions_find(&after, text_of("%s" KT_TWIN_SUFFIX, kernel));
    assert_non_null(twin);
    assert_int_equal(beside->resources.registers, alone->resources.registers);
    assert_int_equal(beside->resources.static_shared, alone->resources.static_shared);
    assert_int_equal(twin->resources.static_shared, alone->resources.static_shared);
    assert_int_not_equal(twin->code_hash, alone->code_hash);
    kt_functions_free(&before);
    kt_functions_free(&after);
    return ptx;
}

static void a_kernel_compiles_as_it_did_and_shares_its_callees_and_debug_sections(void **state)
{
    static const char *const builds[][2] = {
        {"", "-arch=sm_90"}, {"-lineinfo", "-lineinfo -arch=sm_90"}, {"-G", "-g -arch=sm_90"}};
    static const char *const shared[] = {".section", ".file", ".func"};
    for (size_t i = 0; i < KT_COUNT(builds); i++) {
        const char *original = run_ok("%s -ptx -arch=sm_90 %s " KERNELS " -o /dev/stdout",
                                      need_tool("nvcc"), builds[i][0])
                                   .out;
        const char *ptx = check_beside_twin(original, "bare", builds[i][1]);
        for (size_t part = 0; part < KT_COUNT(shared); part++)
            assert_int_equal(count_of(ptx, shared[part]), count_of(original, shared[part]));
        assert_contains(twin_in(ptx, "bare"), "_Z5twicef");
    }
}

/* The debug sections name labels of the kernel's body, which the twin's has too. */
static void a_debugger_is_still_pointed_at_the_kernel(void **state)
{
    const char *original =
        run_ok("%s -ptx -arch=sm_90 -G " KERNELS " -o /dev/stdout", need_tool("nvcc")).out;
    check_beside_twin(original, "bare", "-g -arch=sm_90");
    const char *relocations =
        run_ok("readelf -rW $SCRATCH/k.cubin | sed -n \"/debug_\\(info\\|loc\\)'/,/^$/p\"").out;
    assert_contains(relocations, " bare + ");
    assert_lacks(relocations, KT_TWIN_SUFFIX);
}

static void a_kernel_keeps_its_shared_memory_to_itself(void **state)
{
    check_beside_twin(read_file(GRAMMAR), "spins", "-arch=sm_90a");
}

static void a_triton_kernel_compiles_as_it_did(void **state)
{
    const char *triton = "PYTHONPATH=capture/python:$(scripts/triton-for-tests) "
                         "PYTHONDONTWRITEBYTECODE=1 TRITON_CACHE_DIR=$SCRATCH/triton python3";
    if (run("%s -c 'import triton'", triton).status)
        skip_because("Triton is not installed");
    run_ok("%s tests/gpu/programs/triton_kernels.py compile", triton);
    const char *original = run_ok("cat $SCRATCH/triton/*/attention.ptx").out;
    const char *ptx = check_beside_twin(original, "attention", "-lineinfo -arch=sm_90a");
    assert_contains(sites_of(ptx, "attention"), " wgmma_wait triton_kernels.py:");
    assert_int_equal(count_of(ptx, ".section"), count_of(original, ".section"));
}

/* Its twin would have two prologues, and the second would look for a parameter that it lacks. */
static void a_kernel_that_calls_a_prologue_gets_no_twin(void **state)
{
    const char *source = "#include <ktrace.cuh>\n"
                         "__device__ __noinline__ void body() { KTRACE_KERNEL(); }\n"
                         "extern \"C\" __global__ void k() { body(); }\n";
    write_file(scratch_path("k.cu"), source, strlen(source));
    const char *ptx = run_ok("%s -ptx -arch=sm_90 -DKTRACE -Icapture/include $SCRATCH/k.cu -o "
                             "/dev/stdout",
                             need_tool("nvcc"))
                          .out;
    assert_lacks(pass(ptx, KT_AUTO_WAITS), KT_TWIN_SUFFIX);
}

static void the_command_tells_of_each_kernel_and_site_once(void **state)
{
    struct outcome first = run_ok("$KTRACE instrument " GRAMMAR " | tee $SCRATCH/once.ptx");
    assert_contains(first.err, "added probes to 4 of 4 kernels");
    assert_int_equal(count_of(first.err, "kinds: waits in functions"), 1);
    assert_lacks(first.err, KT_TWIN_SUFFIX);
    assert_int_equal(count_of(first.out, "0, // cluster_barrier #1\n"), 1);

    struct outcome second = run_ok("$KTRACE instrument $SCRATCH/once.ptx");
    assert_contains(second.err, "added probes to 0 of 4 kernels");
    assert_string_equal(second.out, first.out);
}

static void what_release_1_instrumented_is_known_and_left_alone(void **state)
{
    const char *old = read_file(RELEASE_1);
    struct kt_ptx_module module;
    assert_contains(old, KT_R1_CONTROL_SYMBOL);
    assert_ok(kt_ptx_parse(&module, old, strlen(old), &error));
    assert_true(module.functions.items[0].is_annotated);
    assert_false(module.functions.items[0].takes_handover);
    assert_false(module.has_control_block);
    kt_ptx_module_free(&module);

    struct kt_image image = kt_image_of((const uint8_t *)old, strlen(old));
    for (uint32_t level = KT_AUTO_OFF; level <= KT_AUTO_LOOPS; level++) {
        struct kt_instrumented made = {0};
        struct kt_instrument_job job = {.capabilities = (uint32_t[]){90},
                                        .capability_count = 1,
                                        .probes.level = level,
                                        .jit_options = ""};
        assert_string_equal(pass(old, level), old);
        assert_ok(kt_instrument_from_ptx(&job, image, &made, &error));
        assert_ok(kt_instrument_annotated(&job, image, &made, &error));
        assert_int_equal(made.code.size, 0);
        assert_int_equal(made.added.count, 0);
        kt_instrumented_free(&made);
    }
}

static void a_kernel_beside_one_of_release_1_gets_its_twin(void **state)
{
    const char *mixed =
        text_of("%s.visible .entry k() { bar.sync 0; ret; }\n", read_file(RELEASE_1));
    const char *ptx = check_beside_twin(mixed, "k", "-arch=sm_90");
    assert_int_equal(result.instrumented, 1);
    assert_contains(ptx, KTRACE_CONTROL_SYMBOL);
}

int main(void)
{
    return RUN_TESTS(
        TEST(the_original_text_is_untouched),
        TEST(a_twin_has_its_kernels_directives_and_one_more_parameter),
        TEST(a_twin_with_no_room_for_a_parameter_has_a_word_of_its_own),
        TEST(only_the_last_wait_of_a_block_reads_the_timer),
        TEST(a_wait_ends_before_the_timer_is_read), TEST(a_fence_stands_only_after_a_barrier),
        TEST(a_pop_is_stored_before_code_that_may_hang_without_an_event),
        TEST(a_kernel_compiles_as_it_did_and_shares_its_callees_and_debug_sections),
        TEST(a_debugger_is_still_pointed_at_the_kernel),
        TEST(a_kernel_keeps_its_shared_memory_to_itself), TEST(a_triton_kernel_compiles_as_it_did),
        TEST(a_kernel_that_calls_a_prologue_gets_no_twin),
        TEST(the_command_tells_of_each_kernel_and_site_once),
        TEST(what_release_1_instrumented_is_known_and_left_alone),
        TEST(a_kernel_beside_one_of_release_1_gets_its_twin));
}
