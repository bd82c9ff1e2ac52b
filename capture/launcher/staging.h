/* A capture is made in a hidden directory inside its target, and published by renaming. A list kept
 * with it says which files ktrace wrote, and only those are ever replaced. */
#pragma once

#include "base/file.h"

struct kt_staging {
    char *target;
    char *directory;     /* agents write their spools here */
    char *results;       /* inside it */
    kt_strings previous; /* the names of the files of the capture that is there */
    bool made_target;
};

/* Makes the target if need be, and the hidden directory. Refuses a target that holds a capture,
 * unless `clobber` is set and ktrace put it there. Call kt_staging_end even after a failure. */
bool kt_staging_begin(struct kt_staging *staging, const char *target, bool clobber,
                      struct kt_error *error);
/* Moves the results to the target, or after a failed run to a new directory inside it if it holds
 * a capture. Appends their new paths to `published`. */
bool kt_staging_publish(struct kt_staging *staging, bool run_failed, kt_strings *published,
                        struct kt_error *error);
/* Appends the paths of what ktrace capture did not put in a directory. */
bool kt_staging_list_foreign(const char *directory, kt_strings *paths, struct kt_error *error);
/* Frees `staging`, and unless told to keep it removes what is left of its directory. */
void kt_staging_end(struct kt_staging *staging, bool keep);
