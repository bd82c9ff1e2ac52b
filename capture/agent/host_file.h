/* The program or shared library that a module's image lies in. */
#pragma once

/* Returns the name of the library that holds this address, if it is a large one that was not built
 * with annotations; else NULL. PyTorch and NVIDIA's libraries hold thousands of modules, which
 * would take seconds to unpack and hours to compile. */
const char *kt_large_unannotated_library(const void *address);
