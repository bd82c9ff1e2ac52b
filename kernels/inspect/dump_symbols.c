/* A scanner that knows just enough C++. It cuts the text into tokens, stepping over comments,
 * directives and what `#if 0` turns off. It follows braces, to know which namespaces are open.
 * After each __global__ it reads up to the body's brace, and takes the name from that declaration.
 *
 * Each past_* function takes a place in the text, and returns the place after what it names. */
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
    struct kt_map listed;    /* the hashes of the names so far */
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

/* A string or a character, from its quote. One that is not closed ends with its line. */
static const char *past_quoted(const char *at)
{
    char quote = *at++;
    while (*at && *at != quote && *at != '\n') {
        bool is_escape = *at == '\\' && at[1];
        at += is_escape ? 2 : 1;
    }
    return *at == quote ? at + 1 : at;
}

/* R"tag(...)tag", from its quote. */
static const char *past_raw_string(const char *at)
{
    char closer[20];
    at++;
    size_t length = strcspn(at, "(\n");
    if (length > sizeof closer - 3)
        return at;
    snprintf(closer, sizeof closer, ")%.*s\"", (int)length, at);
    return past(at + length, closer);
}

static const char *past_directive(const char *at)
{
    while (*at && *at != '\n') {
        if (strncmp(at, "/*", 2) == 0)
            at = past(at + 2, "*/");
        else if (strncmp(at, "//", 2) == 0)
            at += strcspn(at, "\n");
        else if (*at == '"')
            at = past_quoted(at);
        else
            at++;
    }
    return at;
}

/* Returns what follows the word if the line is this directive, else NULL. */
static const char *directive(const char *line, const char *word)
{
    line += strspn(line, " \t");
    if (*line != '#')
        return NULL;
    line++;
    line += strspn(line, " \t");
    return strncmp(line, word, strlen(word)) == 0 ? line + strlen(word) : NULL;
}

static bool is_if_zero(const char *line)
{
    const char *condition = directive(line, "if ");
    if (!condition)
        return false;
    condition += strspn(condition, " \t");
    if (*condition != '0')
        return false;
    const char *rest = condition + 1 + strspn(condition + 1, " \t");
    return !*rest || strchr("\r\n/", *rest);
}

/* From an `#if 0` to its #else, #elif or #endif. Any other directive stays where it is. */
static const char *past_disabled(const char *at)
{
    if (!is_if_zero(at))
        return at;
    int depth = 1;
    while (depth && *at) {
        at = past(at, "\n");
        if (directive(at, "if"))
            depth++;
        else if (directive(at, "endif") || (depth == 1 && directive(at, "el")))
            depth--;
    }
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

/* A number may have quotes between its digits. */
static const char *past_word(const char *at)
{
    bool is_number = isdigit((unsigned char)*at);
    while (is_word_character(*at) || (is_number && *at == '\''))
        at++;
    return at;
}

static const char *past_token(const char *start)
{
    if (is_word_character(*start)) {
        const char *end = past_word(start);
        bool is_raw_prefix = *end == '"' && end[-1] == 'R' && end - start <= 3; /* up to u8R */
        return is_raw_prefix ? past_raw_string(end) : end;
    }
    if (*start == '"' || *start == '\'')
        return past_quoted(start);
    if (strncmp(start, "::", 2) == 0)
        return start + 2;
    return *start ? start + 1 : start;
}

/* Moves to the next token. Returns false at the end of the text. */
static bool advance(struct scanner *scanner)
{
    const char *start = past_blanks(scanner->at);
    scanner->at = past_token(start);
    scanner->token = (struct token){start, (size_t)(scanner->at - start)};
    return scanner->token.length > 0;
}

/* The same, but also false at the brace or the semicolon that ends a declaration. */
static bool advance_in_declaration(struct scanner *scanner)
{
    if (!advance(scanner))
        return false;
    return !is(scanner->token, "{") && !is(scanner->token, ";");
}

static const char *closer_of(char opener)
{
    if (opener == '(')
        return ")";
    return opener == '[' ? "]" : ">";
}

/* From an opening bracket to the one that closes it. */
static void skip_group(struct scanner *scanner)
{
    char opener = *scanner->token.text;
    size_t depth = 1;
    size_t parentheses = 0; /* open within <>, where < and > are operators */
    while (depth && advance(scanner)) {
        struct token token = scanner->token;
        if (opener == '<' && is(token, "("))
            parentheses++;
        else if (parentheses && is(token, ")"))
            parentheses--;
        if (parentheses)
            continue;
        if (*token.text == opener)
            depth++;
        else if (is(token, closer_of(opener)))
            depth--;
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

/* The latest name in a declaration, such as "a::b". */
struct candidate {
    struct kt_buffer text;
    bool is_callable;   /* it ends in a word, so a parenthesis after it would make it the kernel */
    bool is_unfinished; /* it ends in "::", after a word */
};

/* `token` is a word or "::". It goes on with the candidate, or starts another. */
static void extend_candidate(struct candidate *candidate, struct token token)
{
    bool is_separator = is(token, "::");
    bool goes_on = candidate->is_unfinished || (is_separator && candidate->is_callable);
    if (!goes_on)
        candidate->text.size = 0;
    candidate->is_unfinished = is_separator && candidate->text.size;
    candidate->is_callable = !is_separator && !is_specifier(token);
    kt_buffer_append(&candidate->text, token.text, token.length);
}

/* The name is the last one with parentheses after it, since any before may be macros. Stops at
 * the body's brace, or at the end of a mere declaration. */
static void read_declaration(struct scanner *scanner, struct kt_buffer *name)
{
    struct candidate candidate = {0};
    bool in_tail = false; /* in a requires clause, or after the -> of a return type */
    while (advance_in_declaration(scanner)) {
        struct token token = scanner->token;
        if (name->size && (is(token, "requires") || is(token, "-")))
            in_tail = true;
        if (is(token, "(") && candidate.is_callable && !in_tail) {
            name->size = 0;
            kt_buffer_append(name, candidate.text.bytes, candidate.text.size);
        }
        if (is(token, "(") || is(token, "[")) {
            candidate.is_callable = false;
            skip_group(scanner);
        } else if (is(token, "<") && !in_tail) {
            skip_group(scanner);
        } else if (is_word_character(*token.text) || is(token, "::")) {
            extend_candidate(&candidate, token);
        }
    }
    if (candidate.text.failed)
        name->failed = true;
    kt_buffer_free(&candidate.text);
}

/* Appends the name within the open namespaces, unless it is listed. */
static bool list_kernel(struct scanner *scanner, const char *name, kt_strings *names)
{
    char *full = kt_text_format("%s%s", kt_buffer_text(&scanner->scope), name);
    if (!full)
        return false;
    uint64_t key = kt_hash_text(full, 0);
    if (kt_map_get(&scanner->listed, key) != KT_NONE) {
        free(full);
        return true;
    }
    if (!kt_strings_take(names, full))
        return false;
    return kt_map_set(&scanner->listed, key, 0);
}

static bool read_kernel(struct scanner *scanner, kt_strings *names)
{
    struct kt_buffer name = {0};
    read_declaration(scanner, &name);
    bool is_defined = name.size && is(scanner->token, "{");
    bool read = !name.failed;
    if (read && is_defined)
        read = list_kernel(scanner, kt_buffer_text(&name), names);
    kt_buffer_free(&name);
    return read;
}

static void read_namespace(struct scanner *scanner)
{
    while (advance_in_declaration(scanner)) {
        struct token token = scanner->token;
        if (is(token, "(") || is(token, "["))
            skip_group(scanner);
        else if (is_word_character(*token.text) && !is_specifier(token) && !is(token, "inline"))
            kt_buffer_printf(&scanner->scope, "%.*s::", (int)token.length, token.text);
    }
}

/* The length of a backslash and a line's end that stand here, or 0. */
static size_t continuation_length(const uint8_t *at, size_t left)
{
    if (left >= 2 && memcmp(at, "\\\n", 2) == 0)
        return 2;
    if (left >= 3 && memcmp(at, "\\\r\n", 3) == 0)
        return 3;
    return 0;
}

/* Returns the text with its continued lines joined and without NULs, to free; or NULL. */
static char *splice(const uint8_t *bytes, size_t size)
{
    char *text = calloc(size + 1, 1);
    if (!text)
        return NULL;
    size_t length = 0;
    size_t at = 0;
    while (at < size) {
        size_t skipped = continuation_length(bytes + at, size - at);
        if (skipped) {
            at += skipped;
            continue;
        }
        if (bytes[at])
            text[length++] = bytes[at] == '\r' ? '\n' : (char)bytes[at];
        at++;
    }
    return text;
}

/* Returns false only when memory runs out. */
static bool scan(struct scanner *scanner, kt_strings *names)
{
    while (advance(scanner)) {
        size_t outer_scope = scanner->scope.size;
        if (is(scanner->token, "namespace")) {
            read_namespace(scanner);
        } else if (is(scanner->token, "__global__")) {
            if (!read_kernel(scanner, names))
                return false;
        }

        if (is(scanner->token, "{")) {
            if (!kt_array_push(&scanner->braces, outer_scope))
                return false;
        } else if (is(scanner->token, "}") && scanner->braces.count) {
            scanner->braces.count--;
            scanner->scope.size = scanner->braces.items[scanner->braces.count];
        } else {
            scanner->scope.size = outer_scope; /* "using namespace a;" opens nothing */
        }
    }
    return !scanner->scope.failed;
}

bool kt_source_kernels(const uint8_t *bytes, size_t size, kt_strings *names)
{
    char *text = splice(bytes, size);
    if (!text)
        return false;
    struct scanner scanner = {.at = text};
    bool read = scan(&scanner, names);
    kt_buffer_free(&scanner.scope);
    kt_array_free(&scanner.braces);
    kt_map_free(&scanner.listed);
    free(text);
    return read;
}
