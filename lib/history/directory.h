/*
 * Reads and writes history's files, in the subdirectory of --data-dir for this format version. Any
 * thread may use an open directory.
 */
#pragma once

#include "lib/history/catalog.h"
#include "lib/history/encoding.h"

struct directory {
    /* Of the folder, for messages. NULL if history is kept in memory alone. */
    char *path;
    /* --data-dir itself, which stays locked for as long as this is open. */
    int lock;
    int folder;
};

struct entry_name {
    char text[128];
};

/*
 * Makes what is missing, and gives a new folder to `owner`. It refuses one that is in use or is
 * from a newer version. Logs any failure.
 */
int directory_open(struct directory *directory, const char *path, uid_t owner, gid_t group);
void directory_close(struct directory *directory);

/* Lists the entries and the files that were set aside, and removes half-written ones. */
int directory_scan(const struct directory *directory, struct catalog *entries,
                   struct catalog *damaged);

struct entry_name directory_name(const struct entry_key *key, bool is_damaged);

/* What a file of this length takes on a disk. */
uint64_t directory_footprint(uint64_t length);

/* After a crash the file is whole or absent, and a rollup is there if this returned 0. */
int directory_write(const struct directory *directory, const struct entry_key *key,
                    const struct buffer *bytes);

/* Reads as much of a file as the section needs. */
int directory_read(const struct directory *directory, const struct entry_key *key,
                   enum entry_section section, struct buffer *bytes);

int directory_remove(const struct directory *directory, const struct entry_key *key,
                     bool is_damaged);
int directory_set_aside(const struct directory *directory, const struct entry_key *key);
