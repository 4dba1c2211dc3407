/*
 * Tracks a process's executable mappings, now and over the last few seconds, so that an address can
 * be resolved as of the time of its sample. Unmappings are not reported, and need not be: no code
 * runs at an unmapped address until something else is mapped or moved there.
 *
 * One thread owns all of these structures.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/vector.h"

#define ADDRESS_SPACE_MAPPING_LIMIT 8192
#define ADDRESS_SPACE_HISTORY_LIMIT 8192

#define VDSO_PATH "[vdso]"

/* A mapped file, as the kernel described it. Shared by the pieces and copies of one mapping. */
struct mapped_file {
    unsigned references;
    uint32_t path_length;
    uint64_t device;
    uint64_t inode;

    /* For the owner, to keep track of opening it. */
    uint32_t handle;
    bool is_opening;
    bool is_refused;
    uint64_t tried_at;
    /* And of its module in the profile with this serial. */
    uint64_t serial;
    uint32_t module;

    char path[];
};

/* Anonymous code that lies where a file's code did, until its bytes have been compared. */
struct suspected_copy {
    unsigned references;
    /* A reference. */
    struct mapped_file *original;

    /* For the owner, to keep track of comparing it. */
    bool is_being_compared;
    uint64_t next_comparison;
    uint64_t pause;
};

struct mapping {
    uint64_t begin;
    uint64_t end;
    /* An address less this is its offset in the file. */
    uint64_t bias;
    /* When it was mapped and replaced. 0 if it predates our records; FOREVER if it is current. */
    uint64_t since;
    uint64_t until;
    /* A reference, or NULL for anonymous memory. */
    struct mapped_file *file;
    /* A reference, or NULL. Only anonymous memory has one, and `bias` is then a guess. */
    struct suspected_copy *copy;
};

/* Pages of a suspected copy that hold the file's bytes, or that still may. */
struct copied_run {
    uint64_t begin;
    uint64_t end;
    uint64_t bias;
    bool is_unwritten;
};

struct copied_runs {
    VECTOR_FIELDS(struct copied_run);
};

struct mapping_list {
    VECTOR_FIELDS(struct mapping);
};

/* Shared between a process and those forked from it, until one of them maps something. */
struct address_space {
    unsigned references;
    /* In order of address. Anonymous neighbours are joined, since a JIT makes a great many. */
    struct mapping_list current;
    /* In order of `until`. */
    struct mapping_list replaced;
    /* The lists' capacity at the last address_space_take_growth. */
    size_t counted_capacity;
};

/* The length of the kernel's name for a file, without the " (deleted)" that it may add. */
size_t mapped_file_path_length(const char *name);

/* Takes the name that the kernel gives a mapping. Returns NULL if that means anonymous memory. */
struct mapped_file *mapped_file_create(const char *name, uint64_t device, uint64_t inode);
struct mapped_file *mapped_file_retain(struct mapped_file *file);
void mapped_file_release(struct mapped_file *file);

/* The memory that it takes. 0 for NULL. */
size_t mapped_file_size(const struct mapped_file *file);

struct suspected_copy *suspected_copy_create(struct mapped_file *original);
struct suspected_copy *suspected_copy_retain(struct suspected_copy *copy);
void suspected_copy_release(struct suspected_copy *copy);

void mapping_list_deinit(struct mapping_list *list);

struct address_space *address_space_create(void);
struct address_space *address_space_retain(struct address_space *space);
void address_space_release(struct address_space *space);

/* Its memory, with its part of the files that it shares. This visits every mapping. */
size_t address_space_size(const struct address_space *space);

/* At least the memory that it has gained since the last call, without its files'. This is quick. */
size_t address_space_take_growth(struct address_space *space);

/*
 * Records a new mapping, which takes its own reference to the file. Calls come in order of time.
 * `*space` is copied first if it is shared. Fails with -ENOSPC at the limit, and the addresses are
 * then unknown. Anonymous memory becomes a suspected copy wherever it replaces a file.
 */
int address_space_map(struct address_space **space, const struct mapping *mapping);

/* The same for a mapping found in /proc, which yields to any file that is already known there. */
int address_space_fill(struct address_space **space, const struct mapping *mapping);

/* Something that we cannot describe has been moved to these addresses. */
void address_space_clear(struct address_space **space, uint64_t begin, uint64_t end, uint64_t time);

/*
 * Takes the result of comparing a range. What is left of the copy there becomes the file's or plain
 * anonymous memory, as from when it was mapped, for every process that shares the space.
 */
void address_space_settle(struct address_space *space, const struct suspected_copy *copy,
                          uint64_t begin, uint64_t end, const struct copied_runs *runs);

/* NULL if nothing is known to have been there. Valid until the space next changes. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address,
                                         uint64_t time);

/* Appends, in order of address, the mappings that held at a time. They borrow their files. */
void address_space_list(const struct address_space *space, uint64_t time,
                        struct mapping_list *list);
