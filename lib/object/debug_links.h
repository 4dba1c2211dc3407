/* Reads an object's links to debug information that is outside its own debug sections. */
#pragma once

#include "lib/object/object.h"

/* The strings are empty where there is no such link. */
struct debug_links {
    /* From .gnu_debuglink: a file's name and its checksum. */
    const char *name;
    uint32_t checksum;
    /* From .gnu_debugaltlink: the file that dwz moved common parts to. */
    const char *shared_path;
    char shared_build_id[OBJECT_BUILD_ID_SIZE];
};

void debug_links_read(const struct object *object, struct debug_links *links);

/* What a .gnu_debuglink to this object would hold. It reads the whole file. */
uint32_t debug_links_checksum(const struct object *object);

/* Opens the compressed symbol table that MiniDebugInfo embeds. */
int debug_links_open_embedded(const struct object *object, struct object **embedded);
