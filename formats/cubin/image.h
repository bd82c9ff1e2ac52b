/* What the driver's load calls take: a fatbin, the runtime's wrapper of one, a cubin or PTX. This
 * file needs no library, so the agent may use it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KT_FATBIN_MAGIC 0xba55ed50U
#define KT_FATBIN_WRAPPER_MAGIC 0x466243b1U
/* The agent saves an image as PID-N.image, and PTX that belongs to it as PID-N.image.ptx. */
#define KT_IMAGE_SUFFIX ".image"
#define KT_IMAGE_PTX_SUFFIX ".ptx"

enum kt_image_kind {
    KT_IMAGE_OTHER,
    KT_IMAGE_PTX,
    KT_IMAGE_CUBIN,
    KT_IMAGE_FATBIN,
    KT_IMAGE_HOST /* an object, an archive, a library or a program */
};

struct kt_image {
    enum kt_image_kind kind;
    const uint8_t *bytes;
    size_t size; /* of PTX, without the NUL */
};

struct kt_fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size; /* of the entries that follow */
};

/* Tells what some bytes are. */
struct kt_image kt_image_of(const uint8_t *bytes, size_t size);
/* Finds the extent of an image from a bare pointer, which is trusted as the driver trusts it. A
 * wrapper gives its fatbin. */
struct kt_image kt_image_at(const void *pointer);
