#include "kernels/spec/npy.h"

#include "base/buffer.h"
#include "base/file.h"

#include <inttypes.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

static const char *const codes[KT_F64 + 1] = {
    "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", [KT_F16] = "f2", [KT_F32] = "f4", "f8"};

struct header {
    enum kt_type type;
    struct kt_shape shape;
    bool big_endian, column_major;
};

/* The header is a Python dict. Returns the start of a key's value, or "". */
static const char *find_value(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool parse_type(const char *code, struct header *header, struct kt_error *error)
{
    header->big_endian = *code == '>';
    code += strspn(code, "<>|=");
    struct kt_label name = kt_text_label("%.*s", (int)strcspn(code, "'\""), code);
    if (strcmp(name.text, kt_text_label("V%zu", kt_type_size(header->type)).text) == 0)
        return true;
    for (header->type = 0; header->type < KT_COUNT(codes); header->type++)
        if (codes[header->type] && strcmp(name.text, codes[header->type]) == 0)
            return true;
    return kt_fail(error, "its elements are '%s'; save booleans, integers or floats", name.text);
}

static bool parse_header(const char *text, struct header *header, struct kt_error *error)
{
    const char *at = find_value(text, "shape");
    if (*at++ != '(')
        return kt_fail(error, "its header gives no shape");
    for (char *end; *(at += strspn(at, ", L")) != ')'; at = end) {
        long long size = strtoll(at, &end, 10);
        if (end == at || header->shape.rank == KT_MAX_RANK)
            return kt_fail(error, "its shape is not a list of up to %d sizes", KT_MAX_RANK);
        header->shape.sizes[header->shape.rank++] = size;
    }
    header->column_major = *find_value(text, "fortran_order") == 'T';
    return parse_type(find_value(text, "descr"), header, error);
}

static size_t column_major_index(const struct kt_shape *shape, size_t index)
{
    size_t place = 0;
    for (size_t i = shape->rank; i--; index /= (size_t)shape->sizes[i])
        place = place * (size_t)shape->sizes[i] + index % (size_t)shape->sizes[i];
    return place;
}

static void copy_elements(struct kt_tensor *tensor, const struct header *header,
                          const uint8_t *from)
{
    size_t width = kt_type_size(tensor->type);
    if (!header->big_endian && !header->column_major) {
        memcpy(tensor->bytes, from, kt_tensor_size(tensor));
        return;
    }
    for (size_t i = 0; i < tensor->shape.count; i++) {
        size_t place = header->column_major ? column_major_index(&tensor->shape, i) : i;
        for (size_t byte = 0; byte < width; byte++)
            tensor->bytes[i * width + byte] =
                from[place * width + (header->big_endian ? width - 1 - byte : byte)];
    }
}

bool kt_npy_parse(struct kt_tensor *tensor, const uint8_t *bytes, size_t size,
                  struct kt_error *error)
{
    struct kt_reader reader = {.at = bytes, .end = bytes + size};
    const uint8_t *start = kt_reader_take(&reader, 8);
    if (!start || memcmp(start, MAGIC, 6) != 0)
        return kt_fail(error, "it is not a .npy file; write it with numpy.save");
    uint32_t length = 0;
    kt_reader_copy(&reader, &length, start[6] == 1 ? 2 : 4);
    if (length > UINT16_MAX)
        return kt_fail(error, "its header is over 64 KiB");
    const uint8_t *dict = kt_reader_take(&reader, length);
    if (reader.failed)
        return kt_fail(error, "it ends within its header");
    struct header header = {.type = tensor->type};
    char *text = strndup((const char *)dict, length);
    bool parsed = text ? parse_header(text, &header, error) : kt_fail_memory(error);
    free(text);
    if (!parsed)
        return false;
    if (header.shape.rank != tensor->shape.rank ||
        memcmp(header.shape.sizes, tensor->shape.sizes, header.shape.rank * sizeof(int64_t)) != 0)
        return kt_fail(error, "its shape is %s, and the spec's is %s",
                       kt_shape_text(&header.shape).text, kt_shape_text(&tensor->shape).text);
    kt_tensor_free(tensor);
    tensor->type = header.type;
    if (kt_reader_left(&reader) < kt_tensor_size(tensor))
        return kt_fail(error, "it is cut short: %zu of %zu bytes of data", kt_reader_left(&reader),
                       kt_tensor_size(tensor));
    if (!kt_tensor_allocate(tensor, error))
        return false;
    copy_elements(tensor, &header, reader.at);
    return true;
}

static bool convert_to(struct kt_tensor *tensor, enum kt_type type, struct kt_error *error)
{
    struct kt_tensor converted = {.type = type, .shape = tensor->shape};
    bool fits = kt_tensor_allocate(&converted, error);
    for (size_t i = 0; fits && i < tensor->shape.count; i++) {
        long double number = kt_tensor_at(tensor, i);
        kt_type_store(type, converted.bytes + i * kt_type_size(type), number);
        if (!kt_type_holds(type, number))
            fits =
                kt_fail(error, "element %s is %Lg, which is no %s",
                        kt_shape_index_text(&tensor->shape, i).text, number, kt_type_names[type]);
    }
    kt_tensor_free(tensor);
    *tensor = converted;
    return fits;
}

bool kt_npy_read(struct kt_tensor *tensor, const char *path, bool convert, struct kt_error *error)
{
    struct kt_mapping file;
    enum kt_type wanted = tensor->type;
    if (!kt_file_map(&file, path, error))
        return false;
    bool loaded = kt_npy_parse(tensor, file.bytes, file.size, error) &&
                  (!convert || tensor->type == wanted || convert_to(tensor, wanted, error));
    kt_file_unmap(&file);
    return loaded || kt_fail_in(error, "%s", path);
}

bool kt_npy_write(const struct kt_tensor *tensor, const char *path, struct kt_error *error)
{
    struct kt_output output;
    if (!kt_output_open(&output, path, error))
        return false;
    const char *code = codes[tensor->type];
    char dict[512];
    int length = sprintf(dict, "{'descr': '<%s', 'fortran_order': False, 'shape': (",
                         code ? code : codes[KT_F32]);
    for (size_t i = 0; i < tensor->shape.rank; i++)
        length += sprintf(dict + length, "%" PRId64 ", ", tensor->shape.sizes[i]);
    length += sprintf(dict + length, ")}");
    int padded = (10 + length + 64) / 64 * 64 - 10;
    fprintf(output.stream, MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 255, padded >> 8, padded - 1,
            dict);
    if (code)
        fwrite(tensor->bytes, 1, kt_tensor_size(tensor), output.stream);
    for (size_t i = 0; !code && i < tensor->shape.count; i++)
        fwrite(&(float){(float)kt_tensor_at(tensor, i)}, sizeof(float), 1, output.stream);
    return kt_output_close(&output, true, error);
}
