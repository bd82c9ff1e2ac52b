#include "kernels/harness/comparison.h"

#include "base/array.h"

#include <math.h>
#include <string.h>

static bool is_close(struct kt_comparison *result, long double value, long double expected,
                     const struct kt_tolerance *tolerance)
{
    if (!isfinite(value) || !isfinite(expected))
        return value == expected || (isnan(value) && isnan(expected));
    double distance = (double)fabsl(value - expected), size = (double)fabsl(expected);
    result->max_absolute = KT_MAX(result->max_absolute, distance);
    if (size > 0 && distance > result->max_relative * size)
        result->max_relative = distance / size;
    return distance <= tolerance->atol + tolerance->rtol * size;
}

struct kt_comparison kt_compare(const struct kt_tensor *output, const struct kt_tensor *expected,
                                const struct kt_tolerance *tolerance)
{
    struct kt_comparison result = {0};
    size_t checked = 0, width = kt_type_size(output->type), other = kt_type_size(expected->type);
    for (size_t i = 0; i < output->shape.count; i++) {
        if (expected->unwritten && expected->unwritten[i])
            continue;
        long double value = kt_type_load(output->type, output->bytes + i * width);
        long double wanted = kt_type_load(expected->type, expected->bytes + i * other);
        bool has_number = !isnan(wanted);
        bool unwritten = has_number && output->unwritten && output->unwritten[i];
        checked++;
        result.compared += has_number;
        if (!unwritten && is_close(&result, value, wanted, tolerance))
            continue;
        result.unwritten += unwritten;
        result.nans += !unwritten && isnan(value);
        if (!result.mismatched++) {
            result.first_bad = i;
            result.first_value = unwritten ? NAN : (double)value;
            result.first_expected = (double)wanted;
        }
    }
    result.allowed = (uint64_t)((double)checked * tolerance->max_mismatched_ratio);
    result.passed = result.mismatched <= result.allowed && !result.nans && !result.unwritten;
    return result;
}

void kt_comparison_describe(const struct kt_comparison *comparison, const char *name,
                            const struct kt_shape *shape, struct kt_error *words)
{
    kt_error_set(words,
                 "%s: %s of %s elements differ (%s allowed), %s unwritten and %s NaN; "
                 "the first, %s, is %.9g for %.9g",
                 name, kt_text_count(comparison->mismatched).text, kt_text_count(shape->count).text,
                 kt_text_count(comparison->allowed).text, kt_text_count(comparison->unwritten).text,
                 kt_text_count(comparison->nans).text,
                 kt_shape_index_text(shape, comparison->first_bad).text, comparison->first_value,
                 comparison->first_expected);
}

uint8_t kt_poison(enum kt_type type, bool second_run)
{
    return kt_type_is_float(type) ? 0xff : second_run ? 0x5a : 0xa5;
}

bool kt_poison_find(struct kt_tensor *output, bool second_run, struct kt_error *error)
{
    uint8_t poison[8];
    memset(poison, kt_poison(output->type, second_run), sizeof poison);
    size_t width = kt_type_size(output->type), found = 0;
    bool *earlier = output->unwritten, *marks = NULL;
    for (size_t i = 0; i < output->shape.count; i++) {
        const uint8_t *element = output->bytes + i * width;
        if (element[width - 1] != *poison || memcmp(element, poison, width) != 0 ||
            (second_run && !(earlier && earlier[i])))
            continue;
        if (!found++ && !(marks = calloc(output->shape.count, sizeof *marks)))
            return kt_fail_memory(error);
        marks[i] = true;
    }
    free(earlier);
    output->unwritten = marks;
    return true;
}
