/* The files that come with ktrace, in the build tree or where it is installed. */
#pragma once

/* Both return a real path to free, or NULL. `places` are relative to the program or library that
 * holds this code, and end with NULL. */
char *kt_own_file_find(const char *const *places, const char *name);
/* A program or library that only ktrace starts, such as the agent. */
char *kt_own_binary_find(const char *name);
