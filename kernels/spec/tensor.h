/* Element types, and arrays of them in host memory. */
#pragma once

#include "base/text.h"

#include <stddef.h>

#define KT_MAX_RANK 8

/* As enum ktrace_type. */
enum kt_type {
    KT_BOOL,
    KT_I8,
    KT_I16,
    KT_I32,
    KT_I64,
    KT_U8,
    KT_U16,
    KT_U32,
    KT_U64,
    KT_F8_E4M3,
    KT_F8_E5M2,
    KT_F16,
    KT_BF16,
    KT_F32,
    KT_F64
};

extern const char *const kt_type_names[]; /* ends with NULL */

/* Finds a type by its name in kt_type_names, or by its name in NumPy, PyTorch or C. */
bool kt_type_parse(const char *name, enum kt_type *type, struct kt_error *error);
/* The bytes of one element. */
size_t kt_type_size(enum kt_type type);
bool kt_type_is_float(enum kt_type type);
/* Floats count as signed. */
bool kt_type_is_signed(enum kt_type type);
/* Whether an integer type has this very number. A float type takes any. */
bool kt_type_holds(enum kt_type type, long double number);
/* The exact value of an element, which must be aligned. */
long double kt_type_load(enum kt_type type, const void *element);
/* Writes an element. It rounds to nearest; integers and fp8 saturate. */
void kt_type_store(enum kt_type type, void *element, long double number);

struct kt_shape {
    size_t rank;
    size_t count; /* of elements: the product of the sizes */
    int64_t sizes[KT_MAX_RANK];
};

/* Such as "[2, 3]". */
struct kt_label kt_shape_text(const struct kt_shape *shape);
/* The coordinates of the element at a row-major index, such as "[1, 0]". */
struct kt_label kt_shape_index_text(const struct kt_shape *shape, size_t at);

/* Dense, in row-major order. */
struct kt_tensor {
    enum kt_type type;
    struct kt_shape shape;
    uint8_t *bytes;
    bool *unwritten; /* of each element of an output; NULL if all were written */
};

/* The bytes of all its elements. */
size_t kt_tensor_size(const struct kt_tensor *tensor);
/* Gives the tensor memory, which is not cleared, unless it has some. */
bool kt_tensor_allocate(struct kt_tensor *tensor, struct kt_error *error);
/* Frees the elements, and keeps the type and shape. */
void kt_tensor_free(struct kt_tensor *tensor);

/* Converts `count` elements, many times faster than kt_tensor_at. Returns false for 64-bit
 * integers, which a double may not hold. */
bool kt_tensor_load(const struct kt_tensor *tensor, size_t first, size_t count, double *numbers);

/* The exact value of the element at a row-major index. */
static inline long double kt_tensor_at(const struct kt_tensor *tensor, size_t index)
{
    return kt_type_load(tensor->type, tensor->bytes + index * kt_type_size(tensor->type));
}
