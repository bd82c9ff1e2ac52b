#include "formats/html/page.h"

#include "base/json_writer.h"

void kt_html_write_text(FILE *out, const char *name, const char *text)
{
    fprintf(out, "\"%s\":", name);
    kt_text_write_json(out, text);
    fputc(',', out);
}

void kt_html_write_index(FILE *out, const char *name, uint32_t index)
{
    fprintf(out, "\"%s\":%lld,", name, index == KT_NONE ? -1 : (long long)index);
}

void kt_html_write_link(struct kt_html_page *page, const char *name, struct kt_instance instance)
{
    kt_html_write_index(page->out, name, (uint32_t)page->links.count);
    if (!kt_array_push(&page->links, (struct kt_html_link){instance, {0, KT_NONE, KT_NONE}}))
        page->failed = true;
}
