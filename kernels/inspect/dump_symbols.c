#include "kernels/inspect/dump_symbols.h"

#include "base/buffer.h"
#include "base/map.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* A word, a literal or one other character. Its length is 0 at the end. */
struct token {
    const char *text;
    size_t length;
};

struct scanner {
    const char *at;
    struct token token;
    struct kt_buffer scope;  /* "outer::inner::" */
    KT_ARRAY(size_t) braces; /* the size of the scope outside each that is open */
    struct kt_map listed;
};

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$' ||
           (unsigned char)character >= 0x80;
}

static bool is(struct token token, const char *text)
{
    return token.length == strlen(text) && strncmp(token.text, text, token.length) == 0;
}

static const char *past(const char *at, const char *closer)
{
    const char *found = strstr(at, closer);
    return found ? found + strlen(closer) : at + strlen(at);
}

static const char *past_quoted(const char *at)
{
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += *at == '\\' && at[1] ? 2 : 1;
    return at + (*at == quote);
}

/* R"tag(...)tag", from its quote. */
static const char *past_raw_string(const char *at)
{
    char closer[20];
    size_t length = strcspn(++at, "(\n");
    if (length > sizeof closer - 3)
        return at;
    snprintf(closer, sizeof closer, ")%.*s\"", (int)length, at);
    return past(at + length, closer);
}

static const char *past_directive(const char *at)
{
    while (*at && *at != '\n')
        at = strncmp(at, "/*", 2) == 0   ? past(at + 2, "*/")
             : strncmp(at, "//", 2) == 0 ? at + strcspn(at, "\n")
             : *at == '"'                ? past_quoted(at)
                                         : at + 1;
    return at;
}

/* Returns what follows the word if the line is this directive, else NULL. */
static const char *directive(const char *line, const char *word)
{
    line += strspn(line, " \t");
    if (*line++ != '#')
        return NULL;
    line += strspn(line, " \t");
    return strncmp(line, word, strlen(word)) == 0 ? line + strlen(word) : NULL;
}

static const char *past_disabled(const char *at)
{
    const char *condition = directive(at, "if ");
    condition = condition ? condition + strspn(condition, " \t") : "";
    if (*condition != '0' || !strchr("\r\n/", condition[1 + strspn(condition + 1, " \t")]))
        return at;
    for (int depth = 1; depth && *(at = past(at, "\n"));)
        depth += directive(at, "if")                                             ? 1
                 : directive(at, "endif") || (depth == 1 && directive(at, "el")) ? -1
                                                                                 : 0;
    return at;
}

static const char *past_blanks(const char *at)
{
    for (;;) {
        if (isspace((unsigned char)*at))
            at++;
        else if (strncmp(at, "//", 2) == 0)
            at = past(at, "\n");
        else if (strncmp(at, "/*", 2) == 0)
            at = past(at + 2, "*/");
        else if (*at == '#')
            at = past_directive(past_disabled(at));
        else
            return at;
    }
}

static struct token next(struct scanner *scanner)
{
    const char *start = past_blanks(scanner->at), *at = start;
    /* A number may have quotes between its digits. */
    while (is_word_character(*at) || (*at == '\'' && at > start && isdigit((unsigned char)*start)))
        at++;
    if (*at == '"' && at > start && at[-1] == 'R' && at - start <= 3)
        at = past_raw_string(at);
    else if (at == start && (*at == '"' || *at == '\''))
        at = past_quoted(at);
    else if (at == start && *at)
        at += strncmp(at, "::", 2) == 0 ? 2 : 1;
    scanner->at = at;
    return scanner->token = (struct token){start, (size_t)(at - start)};
}

/* From an opening bracket to the one that closes it. */
static void skip_group(struct scanner *scanner)
{
    const char *closer = is(scanner->token, "(") ? ")" : is(scanner->token, "[") ? "]" : ">";
    char opener = *scanner->token.text;
    for (size_t depth = 1, round = 0; depth && next(scanner).length;) {
        if (opener == '<')
            round += (size_t)(is(scanner->token, "(") - (round && is(scanner->token, ")")));
        if (!round)
            depth += (size_t)((*scanner->token.text == opener) - is(scanner->token, closer));
    }
}

static bool is_specifier(struct token word)
{
    static const char *const words[] = {"__launch_bounds__",
                                        "__cluster_dims__",
                                        "__maxnreg__",
                                        "__block_size__",
                                        "__attribute__",
                                        "__declspec",
                                        "__align__",
                                        "alignas",
                                        "decltype",
                                        "noexcept",
                                        "throw",
                                        "_Pragma",
                                        "void"};
    for (size_t i = 0; i < KT_COUNT(words); i++)
        if (is(word, words[i]))
            return true;
    return false;
}

/* The name is the last one with parentheses after it, since any before may be macros. Stops at
 * the body's brace, or at the end of a mere declaration. */
static void read_declaration(struct scanner *scanner, struct kt_buffer *name)
{
    struct kt_buffer latest = {0};
    bool in_tail = false, is_callable = false, qualifies = false;
    for (struct token token;
         (token = next(scanner)).length && !is(token, "{") && !is(token, ";");) {
        in_tail |= name->size && (is(token, "requires") || is(token, "-"));
        if (is(token, "(") && is_callable && !in_tail) {
            name->size = 0;
            kt_buffer_append(name, latest.bytes, latest.size);
        }
        if (is(token, "(") || is(token, "[") || (is(token, "<") && !in_tail)) {
            is_callable &= is(token, "<");
            skip_group(scanner);
        } else if (is_word_character(*token.text) || is(token, "::")) {
            latest.size = qualifies || (is(token, "::") && is_callable) ? latest.size : 0;
            qualifies = is(token, "::") && latest.size;
            is_callable = !is(token, "::") && !is_specifier(token);
            kt_buffer_append(&latest, token.text, token.length);
        }
    }
    name->failed |= latest.failed;
    kt_buffer_free(&latest);
}

static bool read_kernel(struct scanner *scanner, kt_strings *names)
{
    struct kt_buffer name = {0};
    read_declaration(scanner, &name);
    char *full = kt_text_format("%s%s", kt_buffer_text(&scanner->scope), kt_buffer_text(&name));
    uint64_t key = full ? kt_hash_text(full, 0) : 0;
    bool is_new =
        name.size && is(scanner->token, "{") && kt_map_get(&scanner->listed, key) == KT_NONE;
    bool read =
        full && !name.failed &&
        (!is_new || (kt_map_set(&scanner->listed, key, 0) && kt_strings_take(names, strdup(full))));
    kt_buffer_free(&name);
    free(full);
    return read;
}

static void read_namespace(struct scanner *scanner)
{
    for (struct token token; (token = next(scanner)).length && !is(token, "{") && !is(token, ";");)
        if (is(token, "(") || is(token, "["))
            skip_group(scanner);
        else if (is_word_character(*token.text) && !is_specifier(token) && !is(token, "inline"))
            kt_buffer_printf(&scanner->scope, "%.*s::", (int)token.length, token.text);
}

/* Returns the text with its continued lines joined, or NULL. */
static char *splice(const uint8_t *bytes, size_t size)
{
    char *text = calloc(size + 1, 1), *out = text;
    for (size_t i = 0; text && i < size; i++) {
        size_t end = i + 1 + (i + 1 < size && bytes[i + 1] == '\r');
        if (bytes[i] == '\\' && end < size && bytes[end] == '\n')
            i = end;
        else if (bytes[i])
            *out++ = bytes[i] == '\r' ? '\n' : (char)bytes[i];
    }
    return text;
}

bool kt_source_kernels(const uint8_t *bytes, size_t size, kt_strings *names)
{
    char *text = splice(bytes, size);
    struct scanner scanner = {.at = text};
    bool read = text;
    while (read && next(&scanner).length) {
        size_t outer = scanner.scope.size;
        if (is(scanner.token, "namespace"))
            read_namespace(&scanner);
        else if (is(scanner.token, "__global__"))
            read = read_kernel(&scanner, names);
        if (is(scanner.token, "{"))
            read = read && kt_array_push(&scanner.braces, outer);
        else if (is(scanner.token, "}") && scanner.braces.count)
            scanner.scope.size = scanner.braces.items[--scanner.braces.count];
        else
            scanner.scope.size = outer;
    }
    read = read && !scanner.scope.failed;
    kt_buffer_free(&scanner.scope);
    kt_array_free(&scanner.braces);
    kt_map_free(&scanner.listed);
    free(text);
    return read;
}
