/* Makes a child load the agent wherever it would load the driver. */
#pragma once

#include "base/file.h"

/* Both return a path to free, or NULL with the reason in `error`. */
char *kt_stand_in_find_driver(const kt_strings *environment, struct kt_error *error);
char *kt_stand_in_find_agent(struct kt_error *error);

/* Returns a new temporary directory, for the caller to remove and free, or NULL. */
char *kt_stand_in_make_directory(struct kt_error *error);
/* Puts links in such a directory, and points the environment at them. */
bool kt_stand_in_install(const char *directory, const char *agent, const char *driver,
                         kt_strings *environment, struct kt_error *error);
/* What --timeline needs besides, in the same directory. */
bool kt_stand_in_add_timeline(const char *directory, const char *agent, kt_strings *environment,
                              struct kt_error *error);
