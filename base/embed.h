/* Builds a file of the source tree into the program, as a string called `name`.
 * The Makefile must list the file as a prerequisite of the object. */
#pragma once

#define KT_EMBED(name, path)                                                                       \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");       \
    extern const char(name)[] __attribute__((visibility("hidden")))
