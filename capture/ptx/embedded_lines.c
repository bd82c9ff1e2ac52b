/* ptxas leaves an empty line for each .loc that it drops. So the lines from one empty line to the
 * next, a paragraph, share a source line, and any machine instruction that came from them tells
 * which. */
#include "capture/ptx/embedded_lines.h"

#include "base/text.h"
#include "capture/patch/source_lines.h"

struct position {
    uint32_t file, line; /* both count from 1, and are 0 when unknown */
};

struct restorer {
    KT_ARRAY(struct position) by_ptx_line; /* from line 0, which does not exist */
    kt_strings paths;
    struct kt_map file_by_path;
};

/* Returns 0 when memory runs out. */
static uint32_t number_file(struct restorer *restorer, const char *path)
{
    uint64_t key = kt_hash_text(path, 0);
    uint32_t file = kt_map_get(&restorer->file_by_path, key);
    if (file != KT_NONE)
        return file;
    if (!kt_strings_take(&restorer->paths, strdup(path)))
        return 0;
    file = (uint32_t)restorer->paths.count;
    return kt_map_set(&restorer->file_by_path, key, file) ? file : 0;
}

static bool note_positions(struct restorer *restorer, const struct kt_source_lines *lines)
{
    kt_array_each (run, &lines->ptx.runs) {
        uint32_t ptx_line = lines->ptx.locations.locations.items[run->location].position.line;
        if (ptx_line >= restorer->by_ptx_line.count || restorer->by_ptx_line.items[ptx_line].line)
            continue;
        struct kt_source_line source = kt_source_lines_find(lines, run->start);
        if (!source.line)
            continue;
        uint32_t file = number_file(restorer, source.path);
        if (!file)
            return false;
        restorer->by_ptx_line.items[ptx_line] = (struct position){file, source.line};
    }
    return true;
}

/* Fails only without memory. */
static bool read_positions(struct restorer *restorer, const struct kt_patch_elf *cubin)
{
    for (size_t i = 0; i < cubin->sections.count; i++) {
        struct kt_source_lines lines;
        struct kt_error ignored;
        if (!(cubin->sections.items[i].header.sh_flags & SHF_EXECINSTR))
            continue;
        if (!kt_source_lines_read(&lines, cubin, i, &ignored))
            continue;
        bool noted = note_positions(restorer, &lines);
        kt_source_lines_free(&lines);
        if (!noted)
            return false;
    }
    return true;
}

typedef KT_ARRAY(struct kt_ptx_text) text_lines;

/* The first item stands for line 0. */
static bool split_lines(text_lines *lines, const struct kt_buffer *ptx)
{
    const char *at = (const char *)ptx->bytes, *end = at + ptx->size;
    if (!kt_array_push(lines, (struct kt_ptx_text){at, at}))
        return false;
    while (at < end) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        if (!kt_array_push(lines, (struct kt_ptx_text){at, newline ? newline : end}))
            return false;
        at = newline ? newline + 1 : end;
    }
    return true;
}

static bool is_empty(struct kt_ptx_text line)
{
    return line.start == line.end;
}

/* Whether two lines of PTX lie as far apart as the source lines that they were given. */
static bool count_alike(const struct restorer *restorer, const text_lines *lines, size_t first,
                        size_t last)
{
    struct position a = restorer->by_ptx_line.items[first], b = restorer->by_ptx_line.items[last];
    for (size_t i = first; i < last; i++)
        a.line += !is_empty(lines->items[i]);
    return first < last && a.file == b.file && a.line == b.line;
}

/* Whether the last line before the block that has a position has this one. The code that works out
 * the assembly's operands is of the same statement. */
static bool follows_statement(const struct restorer *restorer, size_t open,
                              struct position statement)
{
    const struct position *before = &restorer->by_ptx_line.items[open];
    while (before > restorer->by_ptx_line.items && !before->line)
        before--;
    return before->line && before->file == statement.file && before->line == statement.line;
}

static void mend_block(struct restorer *restorer, const text_lines *lines, size_t open,
                       size_t close)
{
    struct position *positions = restorer->by_ptx_line.items;
    size_t first = open, last = close;
    while (first < last && !positions[first].line)
        first++;
    while (first < last && !positions[last].line)
        last--;
    struct position statement = positions[first];
    for (size_t i = open; i < first && statement.line; i++)
        statement.line -= !is_empty(lines->items[i]);
    bool has_own_loc = is_empty(lines->items[first - 1]);
    if (!count_alike(restorer, lines, first, last) &&
        !(has_own_loc && follows_statement(restorer, open, statement)))
        return;
    for (size_t i = open; i <= close; i++)
        positions[i] = statement;
}

/* LLVM gives each line of inline assembly the line of its statement, plus its number within the
 * assembly. A block in braces whose lines count up in that way gets the statement's line back. */
static void mend_guesses(struct restorer *restorer, const text_lines *lines)
{
    size_t open = 0;
    for (size_t i = 1; i < lines->count; i++) {
        if (kt_ptx_is(lines->items[i], "{") && is_empty(lines->items[i - 1]))
            open = i;
        if (open && kt_ptx_is(lines->items[i], "}")) {
            mend_block(restorer, lines, open, i);
            open = 0;
        }
    }
}

/* Where the text has got to. Braces also hold initial values, and debugging sections. */
struct nesting {
    size_t depth;
    bool is_in_function;
    char last; /* the last character that was not a space */
};

static void follow_line(struct nesting *nesting, struct kt_ptx_text line)
{
    if (kt_ptx_contains(line, ".entry") || kt_ptx_contains(line, ".func"))
        nesting->is_in_function = true;
    for (const char *at = line.start; at < line.end; at++) {
        if (*at == '{')
            nesting->depth++;
        if (*at == '}' && nesting->depth)
            nesting->depth--;
        if (!nesting->depth && (*at == '}' || *at == ';'))
            nesting->is_in_function = false;
        if (*at != ' ' && *at != '\t')
            nesting->last = *at;
    }
}

/* A label may belong to the directive that follows it, as to .branchtargets. */
static bool takes_loc(const struct nesting *nesting, struct kt_ptx_text next_line)
{
    if (!nesting->is_in_function || !nesting->depth || is_empty(next_line))
        return false;
    if (nesting->last == ':')
        return *next_line.start != '.';
    return strchr(";{}", nesting->last);
}

static struct position position_of_paragraph(const struct restorer *restorer,
                                             const text_lines *lines, size_t first)
{
    for (size_t i = first; i < lines->count && !is_empty(lines->items[i]); i++)
        if (restorer->by_ptx_line.items[i].line)
            return restorer->by_ptx_line.items[i];
    return (struct position){.file = 1};
}

static void write_files(struct kt_buffer *out, const kt_strings *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        kt_buffer_printf(out, ".file %zu \"", i + 1);
        for (const char *at = paths->items[i]; *at; at++) {
            unsigned char byte = (unsigned char)*at;
            bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
            kt_buffer_printf(out, is_plain ? "%c" : "\\%03o", byte);
        }
        kt_buffer_printf(out, "\"\n");
    }
}

static void write_text(struct kt_buffer *out, const struct restorer *restorer,
                       const text_lines *lines)
{
    struct nesting nesting = {0};
    for (size_t i = 1; i < lines->count; i++) {
        struct kt_ptx_text line = lines->items[i];
        bool is_gap = is_empty(line) && i + 1 < lines->count;
        if (is_gap && restorer->paths.count && takes_loc(&nesting, lines->items[i + 1])) {
            struct position position = position_of_paragraph(restorer, lines, i + 1);
            kt_buffer_printf(out, ".loc %u %u 0", position.file, position.line);
        }
        kt_buffer_append(out, line.start, (size_t)(line.end - line.start));
        kt_buffer_append(out, "\n", 1);
        follow_line(&nesting, line);
    }
    write_files(out, &restorer->paths);
}

bool kt_embedded_restore_lines(struct kt_buffer *restored, const struct kt_buffer *ptx,
                               struct kt_image cubin, struct kt_error *error)
{
    struct restorer restorer = {0};
    text_lines lines = {0};
    struct kt_patch_elf elf;
    bool done = kt_patch_elf_read(&elf, cubin.bytes, cubin.size, error);
    if (!done)
        goto clean_up;
    done = split_lines(&lines, ptx);
    if (done)
        done = kt_array_resize(&restorer.by_ptx_line, lines.count);
    if (done)
        done = read_positions(&restorer, &elf);
    if (done) {
        mend_guesses(&restorer, &lines);
        write_text(restored, &restorer, &lines);
    }
    if (!done || restored->failed)
        done = kt_fail_memory(error);
clean_up:
    kt_patch_elf_free(&elf);
    kt_array_free(&lines);
    kt_array_free(&restorer.by_ptx_line);
    kt_strings_free(&restorer.paths);
    kt_map_free(&restorer.file_by_path);
    return done;
}
