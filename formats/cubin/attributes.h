/* The records of .nv.info sections. NVIDIA does not document them; the names are cuobjdump's. */
#pragma once

#include "base/text.h"
#include "formats/cubin/sections.h"

#include <string.h>

enum {
    KT_ATTRIBUTE_MAX_THREADS = 0x05,
    KT_ATTRIBUTE_PARAM_CBANK = 0x0a,
    KT_ATTRIBUTE_REQNTID = 0x10,
    KT_ATTRIBUTE_FRAME_SIZE = 0x11,
    KT_ATTRIBUTE_MIN_STACK_SIZE = 0x12,
    KT_ATTRIBUTE_KPARAM_INFO = 0x17,
    KT_ATTRIBUTE_CBANK_PARAM_SIZE = 0x19,
    KT_ATTRIBUTE_REGCOUNT = 0x2f,
    KT_ATTRIBUTE_KPARAM_INFO_V2 = 0x45,
    KT_ATTRIBUTE_NUM_BARRIERS = 0x4c,
    KT_ATTRIBUTE_REG_RECONFIG = 0x54,
    KT_ATTRIBUTE_ANNOTATIONS = 0x55,
    KT_ATTRIBUTE_BLOCKS_ARE_CLUSTERS = 0x5b,

    KT_FORMAT_BYTE = 2,
    KT_FORMAT_HALF = 3,
    KT_FORMAT_PAYLOAD = 4,
    /* Cubins of this ELF ABI version and later keep the architecture and barriers elsewhere. */
    KT_CUBIN_NEW_ABI = 8
};

struct kt_attribute {
    uint8_t format, name;
    uint16_t value;
    const uint8_t *payload; /* of `value` bytes, or NULL */
};

/* Returns false at the end, and for a record that is cut short, which also fails the reader. */
static inline bool kt_attribute_next(struct kt_reader *reader, struct kt_attribute *attribute)
{
    if (!kt_reader_left(reader))
        return false;
    const uint8_t *head = kt_reader_take(reader, 4);
    if (!head)
        return false;
    *attribute = (struct kt_attribute){.format = head[0], .name = head[1], .value = head[2]};
    if (attribute->format != KT_FORMAT_BYTE)
        attribute->value |= (uint16_t)(head[3] << 8);
    if (attribute->format != KT_FORMAT_PAYLOAD)
        return true;
    attribute->payload = kt_reader_take(reader, attribute->value);
    return attribute->payload != NULL;
}

/* A 32-bit word of the payload; 0 past its end. */
static inline uint32_t kt_attribute_word(const struct kt_attribute *attribute, size_t index)
{
    uint32_t word = 0;
    if (attribute->payload && index < attribute->value / sizeof word)
        memcpy(&word, attribute->payload + index * sizeof word, sizeof word);
    return word;
}

/* The architecture of a cubin: "sm_90a". */
struct kt_label kt_elf_arch(const struct kt_elf *elf);
