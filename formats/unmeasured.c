#include "formats/unmeasured.h"

#include <string.h>

static const struct {
    unsigned flag;
    const char *word;
} words[] = {
    {KT_SPAN_CUT, "cut"}, {KT_SPAN_UNCLOSED, "unclosed"}, {KT_SPAN_UNCERTAIN, "uncertain"}};

const char *kt_unmeasured_word(const struct kt_span *span)
{
    for (size_t i = 0; i < KT_COUNT(words); i++)
        if (span->flags & words[i].flag)
            return words[i].word;
    return NULL;
}

unsigned kt_unmeasured_flag(const char *word, size_t size)
{
    for (size_t i = 0; i < KT_COUNT(words); i++)
        if (strlen(words[i].word) == size && memcmp(words[i].word, word, size) == 0)
            return words[i].flag;
    return KT_SPAN_UNCERTAIN;
}
