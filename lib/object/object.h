/*
 * One ELF file, mapped into memory. Only an inspector may open one, because the contents are
 * untrusted and touching a file that has shrunk raises SIGBUS. Pointers into an object are valid
 * only until it is closed.
 */
#pragma once

#include <gelf.h>

#include "lib/base/cursor.h"
#include "lib/base/vector.h"

#define OBJECT_BUILD_ID_LIMIT 64
#define OBJECT_BUILD_ID_SIZE (2 * OBJECT_BUILD_ID_LIMIT + 1)
#define OBJECT_SEGMENT_LIMIT 256
#define OBJECT_INFLATED_SECTION_LIMIT (256U << 20)

struct object_segment {
    uint64_t address;
    uint64_t offset;
    uint64_t size;
    bool is_executable;
};

struct inflated_sections {
    VECTOR_FIELDS(void *);
};

struct object {
    Elf *elf;
    /* Like `elf`, it grows as the object is read. */
    struct inflated_sections *inflated;
    struct cursor image;
    VECTOR(struct object_segment) segments;
    /* Addresses, or 0 where there is none. A library that cannot be run has no entry. */
    uint64_t entry;
    uint64_t eh_frame_header;
    /* It is a library with an entry: a dynamic loader. */
    bool is_loader;
    /* In hexadecimal, or empty. */
    char build_id[OBJECT_BUILD_ID_SIZE];
};

/* Does not keep the descriptor. Fails with -ENOEXEC for anything but a little-endian ELF file. */
int object_open(int descriptor, struct object **object);
void object_close(struct object *object);

/* Writes the bytes in hexadecimal, or nothing if there are too many. */
void object_format_build_id(struct cursor bytes, char text[OBJECT_BUILD_ID_SIZE]);

/* Lets go of the pages that have been touched. They come back from the page cache when needed. */
void object_trim(const struct object *object);

bool object_offset_to_address(const struct object *object, uint64_t offset, uint64_t *address);
bool object_address_to_offset(const struct object *object, uint64_t address, uint64_t *offset);

/* Whether it is for our own architecture. */
bool object_is_native(const struct object *object);

/* From an address to the end of its segment. */
struct cursor object_bytes_at(const struct object *object, uint64_t address);

/* The address that the word at `address` holds once the file is loaded, or 0. */
uint64_t object_read_pointer(const struct object *object, uint64_t address);

/* The address of a word that the loader sets to `target`, or 0. */
uint64_t object_find_relocation_to(const struct object *object, uint64_t target);

/* NULL if there is none of that name. */
Elf_Scn *object_find_section(const struct object *object, const char *name, GElf_Shdr *header);

/* Has libelf give a compressed section's real contents from now on, if they are within the limit.
 */
bool object_inflate_section(const struct object *object, Elf_Scn *section, uint64_t limit);

/* A section's contents, inflated if need be. Empty if it is absent or unreadable. */
struct cursor object_section_bytes(const struct object *object, const char *name,
                                   uint64_t *address);
