#include "cli/command.h"

#include <math.h>
#include <string.h>

static const struct kt_option help_option = {"help", 'h', NULL, "show this help"};

static bool names_option(const char *word, const struct kt_option *option)
{
    size_t length = strlen(option->name);
    if (word[1] != '-')
        return word[1] == option->letter && (option->value || !word[2]);
    return strncmp(word + 2, option->name, length) == 0 &&
           (!word[2 + length] || word[2 + length] == '=');
}

static const struct kt_option *find_option(const struct kt_command *command, const char *word)
{
    for (const struct kt_option *option = command->options; option->name; option++)
        if (names_option(word, option))
            return option;
    return names_option(word, &help_option) ? &help_option : NULL;
}

/* Moves *words on if the value is a word of its own. */
static bool take_option(struct kt_arguments *arguments, const struct kt_command *command,
                        char ***words, struct kt_error *error)
{
    const char *word = **words;
    const struct kt_option *option = find_option(command, word);
    if (!option)
        return kt_fail(error, "%s has no option %s", command->name, word);
    const char *equals = strchr(word, '=');
    const char *value = word[1] != '-' ? (word[2] ? word + 2 : NULL) : equals ? equals + 1 : NULL;
    if (value && !option->value)
        return kt_fail(error, "--%s takes no value", option->name);
    if (!value && option->value && *option->value != '[' && !(value = *++*words))
        return kt_fail(error, "%s needs a value: %s", word, option->value);
    return kt_array_push(&arguments->options,
                         (struct kt_given_option){option, value ? value : ""}) ||
           kt_fail_memory(error);
}

bool kt_arguments_parse(struct kt_arguments *arguments, const struct kt_command *command,
                        char **words, struct kt_error *error)
{
    bool options_ended = false;
    *arguments = (struct kt_arguments){0};
    for (; *words; words++) {
        bool is_option = !options_ended && (*words)[0] == '-' && (*words)[1];
        if (command->takes_rest && (options_ended || (!is_option && !command->max_operands)))
            break;
        if (is_option && strcmp(*words, "--") == 0)
            options_ended = true;
        else if (is_option ? !take_option(arguments, command, &words, error)
                           : !kt_array_push(&arguments->operands, *words) && !kt_fail_memory(error))
            return false;
    }
    arguments->rest = words;
    if (kt_argument(arguments, help_option.name))
        return true;
    if (arguments->operands.count > command->max_operands)
        return kt_fail(error, "'%s' is one argument too many for: ktrace %s %s",
                       arguments->operands.items[command->max_operands], command->name,
                       command->synopsis);
    return arguments->operands.count >= command->min_operands ||
           kt_fail(error, "too few arguments for: ktrace %s %s", command->name, command->synopsis);
}

void kt_arguments_free(struct kt_arguments *arguments)
{
    kt_array_free(&arguments->options);
    kt_array_free(&arguments->operands);
}

static void print_option(const struct kt_option *option, FILE *out)
{
    const char *value = option->value ? option->value : "";
    struct kt_label form = kt_text_label(*value == '[' ? "--%s[=%s" : "--%s %s", option->name,
                                         value + (*value == '['));
    fprintf(out, "  %s %-24s %s\n",
            option->letter ? kt_text_label("-%c,", option->letter).text : "   ", form.text,
            option->help);
}

void kt_command_print_help(const struct kt_command *command, FILE *out)
{
    fprintf(out, "usage: ktrace %s %s\n\n%s.\n\n", command->name, command->synopsis,
            command->summary);
    for (const struct kt_option *option = command->options; option->name; option++)
        print_option(option, out);
    print_option(&help_option, out);
}

const char *kt_argument(const struct kt_arguments *arguments, const char *name)
{
    const char *value = NULL;
    kt_array_each (given, &arguments->options)
        if (strcmp(given->option->name, name) == 0)
            value = given->value;
    return value;
}

bool kt_argument_count(const struct kt_arguments *arguments, const char *name, uint32_t least,
                       uint32_t *value, struct kt_error *error)
{
    const char *text = kt_argument(arguments, name);
    if (!text)
        return true;
    char *end;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < least || number > INT32_MAX)
        return kt_fail(error, "--%s takes a whole number from %u to %d, not '%s'", name, least,
                       INT32_MAX, text);
    *value = (uint32_t)number;
    return true;
}

bool kt_argument_real(const struct kt_arguments *arguments, const char *name, double *value,
                      struct kt_error *error)
{
    const char *text = kt_argument(arguments, name);
    if (!text)
        return true;
    char *end;
    *value = strtod(text, &end);
    return (end != text && !*end && isfinite(*value) && *value >= 0) ||
           kt_fail(error, "--%s takes a number that is not negative, not '%s'", name, text);
}

bool kt_argument_format(const struct kt_arguments *arguments, enum kt_table_format *format,
                        struct kt_error *error)
{
    const char *name = kt_argument(arguments, "format");
    return kt_table_parse_format(name ? name : "table", format, error);
}

const char *kt_argument_trace(const struct kt_arguments *arguments)
{
    return arguments->operands.count ? arguments->operands.items[0] : KT_DEFAULT_TRACE;
}
