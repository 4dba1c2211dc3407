/* Embeds files in the program at build time. Tell make that the object depends on those files. */
#pragma once

#define EMBED_FILE(path) ".incbin \"" path "\"\n"

/* Defines a string that holds one or more EMBED_FILEs. */
#define EMBED_TEXT(name, files) \
    __asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection"); \
    extern const char(name)[] __attribute__((visibility("hidden")))
