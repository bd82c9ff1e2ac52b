#include "formats/sass/listing.h"

#include "formats/bundle/bundle.h"
#include "formats/cubin/cubin.h"
#include "formats/sass/disassembler.h"

#include <ctype.h>
#include <string.h>

enum {
    DISASSEMBLY_SECONDS = 60
};

static const char *past_body(const char *at)
{
    for (size_t depth = 0; *at; at++) {
        if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\n") - 1;
        else if (*at == '{')
            depth++;
        else if (*at == '}' && !--depth)
            return at + 1;
    }
    return at;
}

const char *kt_ptx_find_function(const char *ptx, const char *symbol, size_t *length)
{
    for (const char *at = ptx; *symbol && (at = strstr(at, symbol)); at++) {
        const char *line = at, *after = at + strlen(symbol);
        if (at == ptx || !strchr(" \t)", at[-1]) || !strchr("( \t\r\n", *after))
            continue;
        while (line > ptx && line[-1] != '\n')
            line--;
        size_t before = (size_t)(at - line);
        after += strcspn(after, "{;");
        if ((memmem(line, before, ".entry", 6) || memmem(line, before, ".func", 5)) &&
            !memmem(line, before, "//", 2) && *after == '{') {
            *length = (size_t)(past_body(after) - line);
            return line;
        }
    }
    return NULL;
}

static uint32_t file_index(struct kt_listing *listing, const char *path)
{
    for (uint32_t i = 0; i < listing->files.count; i++)
        if (strcmp(listing->files.items[i], path) == 0)
            return i;
    return kt_strings_take(&listing->files, strdup(path)) ? (uint32_t)listing->files.count - 1
                                                          : KT_NONE;
}

/* `//## File "a.cu", line 8 inlined at ...`. The place that it was inlined at gets the next line.
 */
static bool read_place(struct kt_listing *listing, char *path, struct kt_sass_line *current,
                       bool *is_fresh)
{
    char *end = strstr(path, "\", line ");
    if (!end)
        return true;
    *end = 0;
    uint32_t line = (uint32_t)strtoul(end + strlen("\", line "), NULL, 10);
    if (strncmp(path, KT_CUBIN_PTX_SECTION, strlen(KT_CUBIN_PTX_SECTION)) == 0) {
        if (!*listing->ptx_section.text)
            listing->ptx_section = kt_text_label("%s", path);
        current->ptx_line = strcmp(path, listing->ptx_section.text) == 0 ? line : 0;
        return true;
    }
    if (*is_fresh) {
        current->first_place = (uint32_t)listing->places.count;
        current->place_count = 0;
        current->is_probe = kt_text_ends_with(path, "/ktrace_device.cuh");
        *is_fresh = false;
    }
    struct kt_code_place place = {file_index(listing, path), line};
    current->place_count++;
    return place.file != KT_NONE && kt_array_push(&listing->places, place);
}

/* A kernel ends in a branch to itself and NOPs, which never run. */
static void drop_padding(struct kt_listing *listing)
{
    const struct kt_sass_line *lines = listing->sass.items;
    size_t *count = &listing->sass.count;
    while (*count &&
           (lines[*count - 1].offset == KT_NONE || strcmp(lines[*count - 1].text, "NOP") == 0))
        --*count;
    if (*count > 1 && lines[*count - 2].offset == KT_NONE) {
        const char *label = lines[*count - 2].text;
        struct kt_label loop = kt_text_label("BRA `(%.*s)", (int)strlen(label) - 1, label);
        *count -= strcmp(lines[*count - 1].text, loop.text) == 0 ? 2 : 0;
    }
}

bool kt_listing_parse(struct kt_listing *listing)
{
    struct kt_sass_line current = {0};
    bool is_fresh = true, parsed = true;
    char *rest = *kt_buffer_text(&listing->sass_text) ? (char *)listing->sass_text.bytes : NULL;
    for (char *line; parsed && (line = strsep(&rest, "\n"));) {
        char *text = line + strspn(line, " \t"), *end = text + strlen(text);
        while (end > text && (isspace((unsigned char)end[-1]) || end[-1] == ';'))
            *--end = 0;
        if (strncmp(text, "//## File \"", 11) == 0) {
            parsed = read_place(listing, text + 11, &current, &is_fresh);
        } else if (strncmp(text, "/*", 2) == 0 && isxdigit((unsigned char)text[2])) {
            current.offset = (uint32_t)strtoul(text + 2, &text, 16);
            current.text = text + strspn(text, "*/ \t");
            is_fresh = true;
            parsed = kt_array_push(&listing->sass, current);
        } else if (text == line && end > text && end[-1] == ':' &&
                   strncmp(text, ".text.", 6) != 0) {
            /* A function without line information would keep the places of the one before. */
            current = *text == '.' ? current : (struct kt_sass_line){0};
            parsed = kt_array_push(&listing->sass, (struct kt_sass_line){text, .offset = KT_NONE});
        }
    }
    drop_padding(listing);
    return parsed;
}

static bool load_sass(struct kt_listing *listing, const struct kt_buffer *cubin, const char *symbol,
                      struct kt_error *error)
{
    kt_code_offsets spills = {0};
    uint32_t number;
    if (!cubin->size)
        kt_error_set(&listing->no_sass, "the driver compiled this kernel from PTX and keeps its "
                                        "machine code; build with nvcc -arch=native, or let "
                                        "ktrace dump assemble the PTX");
    else if (kt_cubin_locate(cubin->bytes, cubin->size, symbol, &number, &spills,
                             &listing->no_sass))
        kt_disassemble(cubin, symbol, KT_SASS_ALL_LINES, DISASSEMBLY_SECONDS, &listing->sass_text,
                       &listing->no_sass);
    bool parsed = kt_listing_parse(listing);
    kt_array_each (offset, &spills)
        kt_array_each (line, &listing->sass)
            line->is_spill |= line->offset == *offset;
    kt_array_free(&spills);
    return parsed || kt_fail_memory(error);
}

/* The lines shown reach from the kernel's own to any that its instructions came from. */
static bool split_ptx(struct kt_listing *listing, const char *symbol)
{
    const char *text = kt_buffer_text(&listing->ptx_text);
    size_t length;
    const char *start = kt_ptx_find_function(text, symbol, &length);
    uint32_t first = UINT32_MAX, last = 0, number = 1;
    for (const char *at = text; start && at < start + length; number += *at++ == '\n') {
        first = at == start ? number : first;
        last = number;
    }
    kt_array_each (line, &listing->sass) {
        first = line->ptx_line ? KT_MIN(first, line->ptx_line) : first;
        last = KT_MAX(last, line->ptx_line);
    }
    listing->first_ptx_line = first;
    char *rest = *text ? (char *)listing->ptx_text.bytes : NULL, *line;
    for (number = 1; number <= last && (line = strsep(&rest, "\n")); number++)
        if (number >= first && !kt_array_push(&listing->ptx, line))
            return false;
    return true;
}

bool kt_listing_load(struct kt_listing *listing, const struct kt_trace *trace,
                     const struct kt_kernel *kernel, struct kt_error *error)
{
    const struct kt_module *module = kt_trace_module(trace, kernel->module);
    if (!module)
        return kt_fail(error, "this trace does not hold the code of %s", kernel->name);
    struct kt_buffer cubin = {0}, *ptx = &listing->ptx_text;
    bool loaded = kt_bundle_load_code(module, KT_CODE_CUBIN, &cubin, error) &&
                  kt_bundle_load_code(module, KT_CODE_PTX, ptx, error) &&
                  load_sass(listing, &cubin, kernel->symbol, error);
    const char *section = *listing->ptx_section.text ? listing->ptx_section.text : NULL;
    if (loaded && cubin.size && (section || !ptx->size)) {
        ptx->size = 0;
        loaded = kt_cubin_read_ptx(cubin.bytes, cubin.size, section, ptx, error);
    }
    kt_buffer_free(&cubin);
    return loaded && (split_ptx(listing, kernel->symbol) || kt_fail_memory(error));
}

void kt_listing_free(struct kt_listing *listing)
{
    kt_strings_free(&listing->files);
    kt_array_free(&listing->places);
    kt_array_free(&listing->sass);
    kt_array_free(&listing->ptx);
    kt_buffer_free(&listing->sass_text);
    kt_buffer_free(&listing->ptx_text);
    *listing = (struct kt_listing){0};
}

bool kt_listing_is_from(const struct kt_listing *listing, const struct kt_sass_line *line,
                        uint32_t file, uint32_t first, uint32_t last)
{
    for (uint32_t i = 0; i < line->place_count; i++) {
        const struct kt_code_place *place = &listing->places.items[line->first_place + i];
        if (place->file == file && place->line >= first && place->line <= last)
            return true;
    }
    return false;
}

static int compare_counts(const void *a, const void *b)
{
    const struct kt_opcode_count *first = a, *second = b;
    return first->count != second->count ? KT_COMPARE(second->count, first->count)
                                         : strcmp(first->opcode.text, second->opcode.text);
}

static bool count_opcode(struct kt_instruction_mix *mix, const char *text)
{
    if (*text == '@') {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    struct kt_opcode_count added = {kt_text_label("%.*s", (int)strcspn(text, ". "), text), 1};
    kt_array_each (known, &mix->opcodes)
        if (strcmp(known->opcode.text, added.opcode.text) == 0)
            return ++known->count;
    return kt_array_push(&mix->opcodes, added);
}

bool kt_listing_mix(const struct kt_listing *listing, const bool *chosen,
                    struct kt_instruction_mix *mix)
{
    mix->instructions = mix->spills = mix->probes = 0;
    mix->opcodes.count = 0;
    kt_array_each (line, &listing->sass) {
        if (line->offset == KT_NONE || !chosen[line - listing->sass.items])
            continue;
        if (line->is_probe && !line->is_spill) {
            mix->probes++;
            continue;
        }
        mix->instructions++;
        mix->spills += line->is_spill;
        if (!count_opcode(mix, line->text))
            return false;
    }
    kt_array_sort(&mix->opcodes, compare_counts);
    return true;
}
