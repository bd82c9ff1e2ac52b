/* Which lines of a kernel's source, PTX and SASS belong together. */
#pragma once

#include "formats/sass/listing.h"

enum kt_code_level {
    KT_LEVEL_SOURCE,
    KT_LEVEL_PTX,
    KT_LEVEL_SASS,
    KT_LEVELS
};

/* Lines of source and PTX are numbered from 1, and those of SASS are indices into the listing. */
struct kt_code_links {
    struct kt_listing listing;
    const struct kt_file *file; /* the source that is shown; may be NULL */
    KT_ARRAY(bool) chosen;      /* by line of SASS */
    struct kt_map linked[KT_LEVELS];
    uint32_t first_linked[KT_LEVELS]; /* or KT_NONE */
};

/* The trace's text of a file that a site or a line table names, or NULL. */
const struct kt_file *kt_code_find_file(const struct kt_trace *trace, const char *path);
/* The innermost place of an instruction whose text the trace holds, or NULL. */
const struct kt_file *kt_code_file_of(const struct kt_trace *trace,
                                      const struct kt_listing *listing,
                                      const struct kt_sass_line *line);

/* Chooses the instructions that these lines became. Fails only without memory. */
bool kt_code_choose(struct kt_code_links *links, enum kt_code_level level, uint32_t first,
                    uint32_t last);
/* Finds the lines of every level that the chosen instructions belong to. */
bool kt_code_link(struct kt_code_links *links);
void kt_code_links_free(struct kt_code_links *links);
