#include "kernels/tuner/host_code.h"

#include "base/file.h"

#include <inttypes.h>
#include <string.h>

static const char preamble[] =
    "// Launches the kernel as it was tuned, for the sizes in params.json. Written by ktrace "
    "tune.\n"
    "//   nvcc -shared -Xcompiler -fPIC host_kernel.cu -o kernel_lib.so -lcuda\n"
    "#include <cuda.h>\n\n"
    "#define TRY(call) do { CUresult failure = (call); if (failure) return failure; } while "
    "(0)\n\n";

static void write_image(const struct kt_mapping *cubin, FILE *out)
{
    fputs("// kernel.cubin, which was compiled from device_kernel.cu.\n"
          "static const unsigned long long image[] = {",
          out);
    for (size_t at = 0; at < cubin->size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, cubin->bytes + at, KT_MIN(sizeof word, cubin->size - at));
        fprintf(out, "%s0x%" PRIx64 ",", at % 32 ? " " : "\n    ", word);
    }
    fputs("\n};\n\n", out);
}

static void write_map(const struct kt_spec *spec, const struct kt_spec_argument *map,
                      const struct kt_plan_argument *planned, FILE *out)
{
    size_t rank = map->shape.rank;
    uint64_t stride = kt_type_size(map->type);
    fprintf(out, "    CUtensorMap %s_;\n    {\n        const cuuint64_t sizes[] = {", map->name);
    /* The driver lists dimensions from the innermost. */
    for (size_t i = 0; i < rank; i++)
        fprintf(out, "%s%" PRId64, i ? ", " : "", map->shape.sizes[rank - 1 - i]);
    fputs("}, strides[] = {", out);
    for (size_t i = 0; i < rank; i++) {
        stride *= (uint64_t)map->shape.sizes[rank - 1 - i];
        fprintf(out, "%s%" PRIu64, i ? ", " : "", stride);
    }
    fputs("};\n        const cuuint32_t steps[] = {1, 1, 1, 1, 1}, box[] = {", out);
    for (size_t i = 0; i < rank; i++)
        fprintf(out, "%s%u", i ? ", " : "", planned->box[i]);
    fputs("};\n", out);
    fprintf(out,
            "        TRY(cuTensorMapEncodeTiled(&%s_, (CUtensorMapDataType)%d, %zu, %s_, sizes, "
            "strides,\n"
            "            box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, (CUtensorMapSwizzle)%u,\n"
            "            (CUtensorMapL2promotion)%u, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));\n    }\n",
            map->name, kt_plan_map_type(map->type), rank, spec->arguments[map->tensor].name,
            planned->swizzle, planned->l2_promotion);
}

/* Names from the spec end in _, which keeps them apart from keywords and from the launcher's own.
 */
static void write_arguments(const struct kt_spec *spec, const struct kt_plan *plan, FILE *out)
{
    fputs("// Takes the spec's tensors, in its order. The caller's context must be current.\n"
          "#ifdef __cplusplus\nextern \"C\"\n#endif\nCUresult call(",
          out);
    for (size_t i = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].kind == KT_ARGUMENT_TENSOR)
            fprintf(out, "void *%s_, ", spec->arguments[i].name);
    fputs("CUstream stream)\n{\n", out);
    for (size_t i = 0; i < spec->argument_count; i++) {
        const struct kt_spec_argument *argument = &spec->arguments[i];
        if (argument->kind == KT_ARGUMENT_MAP)
            write_map(spec, argument, &plan->arguments[i], out);
        else if (argument->kind == KT_ARGUMENT_SCALAR)
            fprintf(out, "    unsigned long long %s_ = 0x%" PRIx64 "; // the bits of %s %.10Lg\n",
                    argument->name, plan->arguments[i].bits, kt_type_names[argument->type],
                    kt_type_load(argument->type, &plan->arguments[i].bits));
    }
    fputs("    void *parameters[] = {", out);
    for (size_t i = 0; i < spec->kernel.passed_count; i++)
        fprintf(out, "&%s_, ", spec->arguments[spec->kernel.passed[i]].name);
    fputs("0};\n\n", out);
}

static void write_launch(const struct kt_plan *plan, const char *symbol, FILE *out)
{
    uint64_t cluster = kt_plan_cluster_size(plan);
    fprintf(
        out,
        "    static CUlibrary library;\n    CUkernel kernel;\n    CUfunction function;\n"
        "    if (!library)\n        TRY(cuLibraryLoadData(&library, image, 0, 0, 0, 0, 0, 0));\n"
        "    TRY(cuLibraryGetKernel(&kernel, library, \"%s\"));\n"
        "    TRY(cuKernelGetFunction(&function, kernel));\n"
        "    TRY(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "
        "%u));\n",
        symbol, plan->shared);
    if (cluster > KT_PORTABLE_CLUSTER_SIZE)
        fputs("    TRY(cuFuncSetAttribute(function, "
              "CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));\n",
              out);
    if (cluster > 1)
        fprintf(out,
                "    CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};\n"
                "    cluster.value.clusterDim.x = %u;\n"
                "    cluster.value.clusterDim.y = %u;\n"
                "    cluster.value.clusterDim.z = %u;\n",
                plan->cluster[0], plan->cluster[1], plan->cluster[2]);
    fprintf(out,
            "    CUlaunchConfig launch = {%u, %u, %u, %u, %u, %u, %u, stream, %s};\n"
            "    return cuLaunchKernelEx(&launch, function, parameters, 0);\n}\n",
            plan->grid[0], plan->grid[1], plan->grid[2], plan->block[0], plan->block[1],
            plan->block[2], plan->shared, cluster > 1 ? "&cluster, 1" : "0, 0");
}

bool kt_host_code_write(const struct kt_spec *spec, const struct kt_binary *binary,
                        const struct kt_gpu *gpu, FILE *out, struct kt_error *error)
{
    struct kt_plan plan;
    struct kt_mapping cubin;
    if (!kt_plan_make(&plan, spec, &spec->kernel, binary->configuration, gpu, error))
        return false;
    if (!kt_file_map(&cubin, binary->path, error))
        return false;
    fputs(preamble, out);
    write_image(&cubin, out);
    write_arguments(spec, &plan, out);
    write_launch(&plan, binary->symbol, out);
    kt_file_unmap(&cubin);
    return true;
}
