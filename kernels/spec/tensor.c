#include "kernels/spec/tensor.h"

#include "base/array.h"
#include "kernels/spec/spelling.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *const kt_type_names[] = {"bool", "i8",     "i16",    "i32", "i64",  "u8",  "u16", "u32",
                                     "u64",  "f8e4m3", "f8e5m2", "f16", "bf16", "f32", "f64", NULL};

static const struct {
    size_t size;
    const char *aliases[2];
    /* Only for floats under 32 bits, which C has no type for: */
    int mantissa_bits, bias;
    unsigned largest; /* the bits of the largest finite one */
} types[] = {
    [KT_BOOL] = {.size = 1},
    [KT_I8] = {.size = 1, .aliases = {"int8"}},
    [KT_I16] = {.size = 2, .aliases = {"int16"}},
    [KT_I32] = {.size = 4, .aliases = {"int32", "int"}},
    [KT_I64] = {.size = 8, .aliases = {"int64"}},
    [KT_U8] = {.size = 1, .aliases = {"uint8"}},
    [KT_U16] = {.size = 2, .aliases = {"uint16"}},
    [KT_U32] = {.size = 4, .aliases = {"uint32", "unsigned"}},
    [KT_U64] = {.size = 8, .aliases = {"uint64", "size_t"}},
    [KT_F8_E4M3] = {1, {"float8_e4m3fn", "fp8"}, 3, 7, 0x7e},
    [KT_F8_E5M2] = {1, {"float8_e5m2"}, 2, 15, 0x7b},
    [KT_F16] = {2, {"float16", "half"}, 10, 15, 0x7bff},
    [KT_BF16] = {2, {"bfloat16"}, 7, 127, 0x7f7f},
    [KT_F32] = {.size = 4, .aliases = {"float32", "float"}},
    [KT_F64] = {.size = 8, .aliases = {"float64", "double"}},
};

static bool has_alias(enum kt_type type, const char *name)
{
    for (size_t i = 0; i < KT_COUNT(types[type].aliases); i++) {
        const char *alias = types[type].aliases[i];
        if (alias && strcmp(name, alias) == 0)
            return true;
    }
    return false;
}

bool kt_type_parse(const char *name, enum kt_type *type, struct kt_error *error)
{
    for (enum kt_type each = 0; each < KT_COUNT(types); each++) {
        if (has_alias(each, name)) {
            *type = each;
            return true;
        }
    }
    size_t index;
    if (!kt_spelling_find(name, kt_type_names, "type", &index, error))
        return false;
    *type = (enum kt_type)index;
    return true;
}

size_t kt_type_size(enum kt_type type)
{
    return types[type].size;
}

bool kt_type_is_float(enum kt_type type)
{
    return type >= KT_F8_E4M3;
}

bool kt_type_is_signed(enum kt_type type)
{
    return kt_type_is_float(type) || (type >= KT_I8 && type <= KT_I64);
}

bool kt_type_holds(enum kt_type type, long double number)
{
    if (kt_type_is_float(type))
        return true;
    uint64_t element;
    kt_type_store(type, &element, number);
    return kt_type_load(type, &element) == number;
}

/* For exponents of normal doubles. It is faster than ldexp, and runs for every element. */
static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

static inline unsigned sign_bit(enum kt_type type)
{
    return 1U << (8 * types[type].size - 1);
}

/* A subnormal has the scale of exponent 1 and no leading one. So taking all but one from the
 * exponent field leaves the whole significand, of normals and subnormals alike. */
static inline double decode_small_float(enum kt_type type, unsigned bits)
{
    unsigned unsigned_bits = bits & (sign_bit(type) - 1);
    int places = types[type].mantissa_bits;
    int exponent = KT_MAX((int)(unsigned_bits >> places), 1);
    unsigned significand = unsigned_bits - ((unsigned)(exponent - 1) << places);
    double magnitude = significand * power_of_two(exponent - types[type].bias - places);
    if (unsigned_bits > types[type].largest) {
        /* E4M3 has no infinity. */
        bool is_infinite = unsigned_bits == types[type].largest + 1 && type != KT_F8_E4M3;
        magnitude = is_infinite ? INFINITY : NAN;
    }
    /* Signs are random in most data, so a branch on them would be slow. */
    bool is_negative = bits >= sign_bit(type);
    return copysign(magnitude, 0.5 - is_negative);
}

static float decode_bf16(uint16_t bits)
{
    uint32_t widened = (uint32_t)bits << 16;
    float number;
    memcpy(&number, &widened, sizeof number);
    return number;
}

/* The reverse of decode_small_float. A significand that rounds up carries into the exponent. */
static unsigned encode_small_float(enum kt_type type, double number)
{
    if (isnan(number))
        return sign_bit(type) - 1;
    int places = types[type].mantissa_bits;
    int least_exponent = 1 - types[type].bias;
    double magnitude = KT_MIN(fabs(number), 0x1p200); /* too large for all, and finite */
    int exponent = magnitude < power_of_two(least_exponent) ? least_exponent : ilogb(magnitude);
    unsigned significand = (unsigned)lrint(magnitude * power_of_two(places - exponent));
    unsigned bits = ((unsigned)(exponent - least_exponent) << places) + significand;

    /* fp8 saturates, and wider types overflow to infinity. */
    unsigned most = types[type].size == 1 ? types[type].largest : types[type].largest + 1;
    bits = KT_MIN(bits, most);
    return signbit(number) ? bits | sign_bit(type) : bits;
}

/* Elements are aligned, and little-endian as on every host of CUDA. */
long double kt_type_load(enum kt_type type, const void *element)
{
    switch (type) {
    case KT_I8:
        return *(const int8_t *)element;
    case KT_I16:
        return *(const int16_t *)element;
    case KT_I32:
        return *(const int32_t *)element;
    case KT_I64:
        return *(const int64_t *)element;
    case KT_BOOL:
    case KT_U8:
        return *(const uint8_t *)element;
    case KT_U16:
        return *(const uint16_t *)element;
    case KT_U32:
        return *(const uint32_t *)element;
    case KT_U64:
        return *(const uint64_t *)element;
    case KT_F32:
        return *(const float *)element;
    case KT_F64:
        return *(const double *)element;
    case KT_F16:
    case KT_BF16:
        return decode_small_float(type, *(const uint16_t *)element);
    default:
        return decode_small_float(type, *(const uint8_t *)element);
    }
}

/* A loop for each type, so that the type is not looked at for each element. */
#define LOAD_EACH(element_type, number)                                                            \
    for (size_t i = 0; i < count; i++) {                                                           \
        element_type element = ((const element_type *)tensor->bytes)[first + i];                   \
        numbers[i] = number;                                                                       \
    }

bool kt_tensor_load(const struct kt_tensor *tensor, size_t first, size_t count, double *numbers)
{
    switch (tensor->type) {
    case KT_I8:
        LOAD_EACH(int8_t, element);
        return true;
    case KT_I16:
        LOAD_EACH(int16_t, element);
        return true;
    case KT_I32:
        LOAD_EACH(int32_t, element);
        return true;
    case KT_BOOL:
    case KT_U8:
        LOAD_EACH(uint8_t, element);
        return true;
    case KT_U16:
        LOAD_EACH(uint16_t, element);
        return true;
    case KT_U32:
        LOAD_EACH(uint32_t, element);
        return true;
    case KT_F8_E4M3:
    case KT_F8_E5M2:
        LOAD_EACH(uint8_t, decode_small_float(tensor->type, element));
        return true;
    case KT_F16:
        LOAD_EACH(uint16_t, decode_small_float(KT_F16, element));
        return true;
    case KT_BF16:
        LOAD_EACH(uint16_t, decode_bf16(element));
        return true;
    case KT_F32:
        LOAD_EACH(float, element);
        return true;
    case KT_F64:
        LOAD_EACH(double, element);
        return true;
    default:
        return false;
    }
}

/* Saturates, and turns NaN into the least value. */
static uint64_t encode_integer(enum kt_type type, long double number)
{
    bool is_signed = kt_type_is_signed(type);
    size_t value_bits = type == KT_BOOL ? 1 : 8 * types[type].size - is_signed;
    long double most = UINT64_MAX >> (64 - value_bits);
    long double least = is_signed ? -most - 1 : 0;
    if (number >= least)
        number = KT_MIN(rintl(number), most);
    else
        number = least;
    return is_signed ? (uint64_t)(int64_t)number : (uint64_t)number;
}

void kt_type_store(enum kt_type type, void *element, long double number)
{
    union {
        uint64_t bits;
        float f32;
        double f64;
    } coded;
    if (type == KT_F32)
        coded.f32 = (float)number;
    else if (type == KT_F64)
        coded.f64 = (double)number;
    else if (kt_type_is_float(type))
        coded.bits = encode_small_float(type, (double)number);
    else
        coded.bits = encode_integer(type, number);
    memcpy(element, &coded, types[type].size);
}

struct kt_label kt_shape_text(const struct kt_shape *shape)
{
    struct kt_label list = {""};
    for (size_t i = 0; i < shape->rank; i++)
        list = kt_text_label("%s%s%" PRId64, list.text, i ? ", " : "", shape->sizes[i]);
    return kt_text_label("[%s]", list.text);
}

struct kt_label kt_shape_index_text(const struct kt_shape *shape, size_t at)
{
    struct kt_shape index = {.rank = shape->rank};
    for (size_t i = shape->rank; i-- > 0;) {
        size_t size = (size_t)shape->sizes[i];
        index.sizes[i] = (int64_t)(at % size);
        at /= size;
    }
    return kt_shape_text(&index);
}

size_t kt_tensor_size(const struct kt_tensor *tensor)
{
    return tensor->shape.count * kt_type_size(tensor->type);
}

bool kt_tensor_allocate(struct kt_tensor *tensor, struct kt_error *error)
{
    if (tensor->bytes)
        return true;
    size_t size = kt_tensor_size(tensor);
    tensor->bytes = malloc(size + 1);
    if (!tensor->bytes)
        return kt_fail(error, "no memory for a tensor of %s", kt_text_bytes(size).text);
    return true;
}

void kt_tensor_free(struct kt_tensor *tensor)
{
    free(tensor->bytes);
    free(tensor->unwritten);
    tensor->bytes = NULL;
    tensor->unwritten = NULL;
}
