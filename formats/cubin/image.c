#include "formats/cubin/image.h"

#include "base/array.h"

#include <ctype.h>
#include <elf.h>
#include <string.h>

struct wrapper {
    uint32_t magic, version;
    const void *fatbin;
};

static bool starts_with(const uint8_t *at, const uint8_t *end, const char *text)
{
    return (size_t)(end - at) >= strlen(text) && memcmp(at, text, strlen(text)) == 0;
}

/* The end of the space or comment at `at`; NULL if none starts there, or it never ends. */
static const uint8_t *skip_filler(const uint8_t *at, const uint8_t *end)
{
    const char *closer;
    if (starts_with(at, end, "//"))
        closer = "\n";
    else if (starts_with(at, end, "/*"))
        closer = "*/";
    else
        return isspace(*at) ? at + 1 : NULL;
    const uint8_t *found = memmem(at + 2, (size_t)(end - at - 2), closer, strlen(closer));
    return found ? found + strlen(closer) : NULL;
}

/* PTX starts with .version, after any comments. */
static bool is_ptx(const uint8_t *at, const uint8_t *end)
{
    for (; at && at < end; at = skip_filler(at, end))
        if (starts_with(at, end, ".version"))
            return true;
    return false;
}

static bool has_magic(const void *bytes, uint32_t magic)
{
    /* Not memcmp: a short string may end sooner. */
    return strncmp(bytes, (const char *)&magic, sizeof magic) == 0;
}

struct kt_image kt_image_of(const uint8_t *bytes, size_t size)
{
    struct kt_image image = {KT_IMAGE_OTHER, bytes, size};
    const uint8_t *end = bytes + size;
    if (size >= sizeof(struct kt_fatbin_header) && has_magic(bytes, KT_FATBIN_MAGIC))
        image.kind = KT_IMAGE_FATBIN;
    else if (size >= EI_NIDENT + 4 && starts_with(bytes, end, ELFMAG))
        image.kind = bytes[EI_NIDENT + 2] == EM_CUDA ? KT_IMAGE_CUBIN : KT_IMAGE_HOST;
    else if (starts_with(bytes, end, "!<arch>\n"))
        image.kind = KT_IMAGE_HOST;
    else if (is_ptx(bytes, end))
        image = (struct kt_image){KT_IMAGE_PTX, bytes, strnlen((const char *)bytes, size)};
    return image;
}

/* An ELF file does not state its size. It ends where the last of its tables and sections does. */
static size_t elf_size(const uint8_t *bytes)
{
    Elf64_Ehdr header;
    memcpy(&header, bytes, sizeof header);
    size_t size = KT_MAX(header.e_shoff + (size_t)header.e_shnum * header.e_shentsize,
                         header.e_phoff + (size_t)header.e_phnum * header.e_phentsize);
    if (!header.e_shoff)
        return size;

    Elf64_Shdr section;
    size_t count = header.e_shnum;
    /* A count that is too large for the header stands in section 0. */
    if (!count) {
        memcpy(&section, bytes + header.e_shoff, sizeof section);
        count = section.sh_size;
        size = KT_MAX(size, header.e_shoff + count * header.e_shentsize);
    }
    for (size_t i = 1; i < count; i++) {
        memcpy(&section, bytes + header.e_shoff + i * header.e_shentsize, sizeof section);
        /* NVIDIA's own section types include some that take no room in the file. */
        if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC)
            size = KT_MAX(size, section.sh_offset + section.sh_size);
    }
    return size;
}

struct kt_image kt_image_at(const void *pointer)
{
    if (pointer && has_magic(pointer, KT_FATBIN_WRAPPER_MAGIC)) {
        struct wrapper wrapper;
        memcpy(&wrapper, pointer, sizeof wrapper);
        pointer = wrapper.fatbin;
    }
    if (!pointer)
        return (struct kt_image){0};
    if (has_magic(pointer, KT_FATBIN_MAGIC)) {
        struct kt_fatbin_header header;
        memcpy(&header, pointer, sizeof header);
        return kt_image_of(pointer, header.header_size + header.size);
    }
    bool is_elf = strncmp(pointer, ELFMAG "\2", SELFMAG + 1) == 0;
    return kt_image_of(pointer, is_elf ? elf_size(pointer) : strlen(pointer));
}
