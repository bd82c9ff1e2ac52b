#include "formats/ptxas/messages.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_WRAPPED_LINES = 64,
    ESCAPE = 0x1b
};

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_$%."

/* The first that is in a line says what the line starts. */
static const struct phrase {
    const char *text;
    enum kt_message_kind kind;
} phrases[] = {
    {"Compiling entry function", KT_MESSAGE_ENTRY},
    {"Function properties for", KT_MESSAGE_PROPERTIES},
    {"Local memory used for", KT_MESSAGE_WARNING},
    {"Registers are spilled", KT_MESSAGE_WARNING},
    {"Potential Performance Loss", KT_MESSAGE_WARNING},
    {"is injected in", KT_MESSAGE_WARNING},
    {"Stack size for entry", KT_MESSAGE_WARNING},
    {"Compile time =", KT_MESSAGE_TIME},
    {"bytes stack frame", KT_MESSAGE_FRAME},
    {"Used", KT_MESSAGE_USED},
    {"bytes gmem", KT_MESSAGE_MODULE},
};

static size_t escape_length(const uint8_t *at, size_t left)
{
    size_t length = 2;
    if (left < 2 || at[1] != '[')
        return 1;
    while (length < left && at[length] >= ' ' && at[length] < '@')
        length++;
    return KT_MIN(length + 1, left);
}

/* Drops colour codes, straightens quotes and spaces, and ends every line with a newline. */
static bool is_curly_quote(const uint8_t *at, size_t left)
{
    size_t size = strlen("‘");
    return left >= size && (memcmp(at, "‘", size) == 0 || memcmp(at, "’", size) == 0);
}

/* A log has a NUL between its letters where PowerShell has appended to it. A run of NULs is a hole
 * in the file, and leaves one, so that the digits on its two sides do not join. */
static void drop_lone_nuls(struct kt_buffer *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->size; i++) {
        bool nul_follows = i + 1 < text->size && !text->bytes[i + 1];
        if (text->bytes[i] || nul_follows)
            text->bytes[kept++] = text->bytes[i];
    }
    text->size = kept;
}

/* Leaves printable ASCII and newlines: it drops colour codes, straightens quotes, and makes one
 * space of a run of anything else. */
static void clean(struct kt_buffer *text)
{
    const uint8_t *in = text->bytes;
    const uint8_t *end = in + text->size;
    uint8_t *out = text->bytes;
    while (in < end) {
        size_t left = (size_t)(end - in);
        if (*in == ESCAPE) {
            in += escape_length(in, left);
        } else if (is_curly_quote(in, left)) {
            *out++ = '\'';
            in += strlen("‘");
        } else if (*in == '\r') {
            *out++ = '\n';
            in += left > 1 && in[1] == '\n' ? 2 : 1;
        } else if (*in == '\n' || (*in > ' ' && *in < 0x80)) {
            *out++ = *in++;
        } else {
            if (out == text->bytes || out[-1] != ' ')
                *out++ = ' ';
            in++;
        }
    }
    text->size = (size_t)(out - text->bytes);
}

bool kt_messages_open(struct kt_message_reader *reader, const uint8_t *bytes, size_t size)
{
    *reader = (struct kt_message_reader){0};
    if (!kt_buffer_reserve(&reader->text, size + 1))
        return false;
    kt_buffer_append(&reader->text, bytes, size);
    drop_lone_nuls(&reader->text);
    clean(&reader->text);
    reader->next_line = (char *)kt_buffer_text(&reader->text);
    return true;
}

static const char *find_in(const char *line, size_t length, const char *text)
{
    return memmem(line, length, text, strlen(text));
}

/* "Used 32 registers", with its fields in any order. */
static const char *find_used(const char *line, size_t length)
{
    const char *tool = find_in(line, length, "ptxas");
    tool = tool ? tool : find_in(line, length, "nvlink");
    const char *used = find_in(line, length, "Used ");
    if (used && isdigit(used[5]) && (tool || find_in(line, length, " register")))
        return used;
    used = tool ? find_in(tool, length - (size_t)(tool - line), ": used ") : NULL;
    return used && isdigit(used[7]) ? used + 2 : NULL;
}

static const struct phrase *find_phrase(const char *line, size_t length, const char **place)
{
    for (const struct phrase *phrase = phrases; phrase < phrases + KT_COUNT(phrases); phrase++)
        if ((*place = phrase->kind == KT_MESSAGE_USED ? find_used(line, length)
                                                      : find_in(line, length, phrase->text)))
            return phrase;
    return NULL;
}

/* How much of a line is the prefix that the one before has too, but for its digits. */
static size_t shared_prefix(const char *first, const char *limit, const char *line)
{
    size_t length = 0;
    while (first + length < limit && line[length] != '\n' &&
           (first[length] == line[length] || (isdigit(first[length]) && isdigit(line[length]))))
        length++;
    while (length && isalnum(line[length - 1]))
        length--;
    return length;
}

static size_t count_quotes(const char *text, size_t length)
{
    size_t count = 0;
    while (length--)
        count += *text++ == '\'';
    return count;
}

/* A console or a mail may have wrapped the message, even within a name. Lines that merely follow it
 * do no harm, since only known fields are read. */
static void join_lines(struct kt_message_reader *reader, const char *first, const char *start)
{
    size_t length = strcspn(start, "\n"), quotes = count_quotes(start, length);
    reader->joined.size = 0;
    kt_buffer_append(&reader->joined, start, length);
    const char *line = reader->next_line, *unused;
    for (int joined = 0; joined < MAX_WRAPPED_LINES && (length = strcspn(line, "\n")); joined++) {
        if (find_in(line, length, "ptxas") || find_in(line, length, "nvlink") ||
            find_phrase(line, length, &unused))
            break;
        const char *rest = line + shared_prefix(first, start, line);
        line += length;
        while (*rest == ' ')
            rest++;
        while (reader->joined.size && reader->joined.bytes[reader->joined.size - 1] == ' ')
            reader->joined.size--;
        kt_buffer_printf(&reader->joined, "%s%.*s", quotes % 2 ? "" : " ", (int)(line - rest),
                         rest);
        quotes += count_quotes(rest, (size_t)(line - rest));
        line += *line == '\n';
    }
}

/* Reads "12", or the "16+16" of old compilers. */
static int64_t read_sum(const char **at)
{
    int64_t sum = 0;
    do {
        char *end;
        uint64_t term = strtoull(*at, &end, 10);
        sum = sum < 0 || term > UINT32_MAX || sum > UINT32_MAX ? KT_UNKNOWN : sum + (int64_t)term;
        *at = end;
    } while (**at == '+' && isdigit((*at)[1]));
    return sum;
}

static bool take_word(const char **at, const char *word)
{
    bool found = strncmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static int64_t *field_for(const char **at, struct kt_resources *figures)
{
    if (take_word(at, " register"))
        return &figures->registers;
    if (take_word(at, " barrier"))
        return &figures->barriers;
    if (take_word(at, " bytes smem"))
        return &figures->static_shared;
    if (take_word(at, " bytes cumulative stack"))
        return &figures->local;
    if (take_word(at, " bytes stack frame") || take_word(at, " stack"))
        return &figures->stack;
    if (take_word(at, " bytes spill stores"))
        return &figures->spill_stores;
    if (take_word(at, " bytes spill loads"))
        return &figures->spill_loads;
    return take_word(at, " bytes cmem[") ? &figures->constant : NULL;
}

static void read_figures(const char *text, struct kt_resources *figures)
{
    for (const char *at = text; *(at += strcspn(at, "0123456789"));) {
        int64_t value = read_sum(&at), *field = field_for(&at, figures);
        if (field == &figures->constant && *field >= 0 && value >= 0)
            *field += value;
        else if (field && *field < 0)
            *field = value;
    }
    const char *frame = strstr(text, "size of stack frame: ");
    if (frame && isdigit(*(frame += strlen("size of stack frame: ")))) {
        int64_t value = read_sum(&frame);
        figures->stack = take_word(&frame, " bytes") ? value : KT_UNKNOWN;
    }
}

static uint64_t remarks_in(const char *text)
{
    if (take_word(&text, "is injected in"))
        return strstr(text, "GMMA") ? KT_REMARK_WGMMA_FENCED : 0;
    if (take_word(&text, "Stack size for entry"))
        return KT_REMARK_UNBOUNDED_STACK;
    if (!take_word(&text, "Potential Performance Loss"))
        return 0;
    return strstr(text, "serialized")   ? KT_REMARK_WGMMA_SERIALISED
           : strstr(text, "setmaxnreg") ? KT_REMARK_SETMAXNREG_IGNORED
                                        : KT_REMARK_OTHER_LOSS;
}

/* A name whose closing quote was cut off is no name. */
static void read_name(struct kt_message_reader *reader, const char *text, bool may_be_bare)
{
    const char *before = may_be_bare ? " for " : "function ", *at = strstr(text, before);
    reader->name.size = reader->longer_name.size = 0;
    if (!at)
        return;
    if (!may_be_bare && strstr(at, "function '"))
        at = strstr(at, "function '");
    at += strlen(before);
    bool quoted = take_word(&at, "'");
    size_t length = strspn(at, NAME_CHARACTERS);
    if (quoted ? at[length] != '\'' : !may_be_bare)
        return;
    kt_buffer_append(&reader->name, at, length);
    for (; !quoted && (length = strspn(at, NAME_CHARACTERS)); at += length + (at[length] == ' '))
        kt_buffer_append(&reader->longer_name, at, length);
}

static struct kt_label read_arch(const char *text, const char *before, char closer)
{
    const char *at = strstr(text, before);
    at = at ? at + strlen(before) : "";
    size_t length = strspn(at, NAME_CHARACTERS);
    return kt_text_label("%.*s", at[length] == closer ? (int)length : 0, at);
}

/* MSBuild numbers its parallel jobs: "3>", perhaps after a time. */
static uint32_t read_job(const char *line, const char *limit)
{
    const char *at = memchr(line, '>', (size_t)(limit - line));
    while (at && at > line && isdigit(at[-1]))
        at--;
    return at && (at == line || at[-1] == ' ') ? (uint32_t)strtoul(at, NULL, 10) : 0;
}

bool kt_messages_next(struct kt_message_reader *reader, struct kt_message *message)
{
    const struct phrase *phrase = NULL;
    const char *line = NULL, *start = NULL;
    while (!phrase && reader->next_line && *(line = reader->next_line)) {
        size_t length = strcspn(line, "\n");
        reader->next_line += length + (line[length] == '\n');
        phrase = find_phrase(line, length, &start);
    }
    if (!phrase)
        return false;
    *message = (struct kt_message){.kind = phrase->kind,
                                   .is_linker = find_in(line, (size_t)(start - line), "nvlink"),
                                   .job = read_job(line, start),
                                   .figures = KT_RESOURCES_UNKNOWN};
    while (phrase->kind == KT_MESSAGE_FRAME && start > line && strchr("0123456789 ", start[-1]))
        start--;
    join_lines(reader, line, start);
    const char *text = kt_buffer_text(&reader->joined);
    read_name(reader, text, phrase->kind == KT_MESSAGE_PROPERTIES);
    message->name = kt_buffer_text(&reader->name);
    message->longer_name = kt_buffer_text(&reader->longer_name);
    message->arch =
        message->is_linker ? read_arch(text, "(target: ", ')') : read_arch(text, "' for '", '\'');
    read_figures(text, &message->figures);
    message->figures.remarks = remarks_in(text);
    return true;
}

bool kt_messages_close(struct kt_message_reader *reader)
{
    struct kt_buffer *buffers[] = {&reader->text, &reader->joined, &reader->name,
                                   &reader->longer_name};
    bool failed = false;
    for (size_t i = 0; i < KT_COUNT(buffers); i++) {
        failed |= buffers[i]->failed;
        kt_buffer_free(buffers[i]);
    }
    return !failed;
}
