/*
 * Symbolizes the addresses in one file, by asking the inspectors.
 *
 * One inspector reads symbol tables, and is waited for until the file's tenant has used up its
 * share of our time. Another reads DWARF, and is waited for only until a deadline. Slow or corrupt
 * DWARF therefore loses line numbers, but never names or time.
 *
 * The symbolizing thread owns this state. It makes no call on a tenant's file itself.
 */
#pragma once

#include "lib/base/hash/map.h"
#include "lib/capture/debug_search.h"

struct file_record {
    uint32_t handle;
    /* As its latest samples had it. */
    char *path;
    /* As they were when it was last asked about. */
    bool is_deleted;
    struct opened_file about;
    uint64_t last_used;
    /* Changes when better names can be had than were given before. */
    uint32_t revision;

    bool is_described;
    /* Zeroed for a file that is not ELF. */
    struct elf_facts facts;
    struct debug_files debug;
    uint64_t next_search;
};

/* The inspectors in one role. */
struct naming_role {
    struct inspector_client client;
    enum inspector_role role;
    struct file_namer *namer;
};

struct file_namer {
    int collector;
    struct naming_role symbols;
    struct naming_role dwarf;
    /* Borrowed. NULL unless the owner sets it. */
    struct debuginfod *debuginfod;
    /* By handle, struct file_record. */
    struct map records;
    uint32_t last_revision;
    /* How long each tenant's files have made us wait, DWARF and downloads aside. */
    struct time_shares waited;
    /* By tenant, for the profile in hand: the length of the waits that outlasted its allowance. */
    struct map overdrafts;

    /* For the profile in hand: until when DWARF, and a download, may be waited for. */
    uint64_t dwarf_deadline;
    uint64_t download_deadline;
    /* The same profile, which is told of tenants that are over their share, or NULL. */
    struct profile *profile;
};

struct file_question {
    enum naming_kind kind;
    const uint64_t *addresses;
    size_t count;
};

/* A tenant's files may hold up naming for `allowance` at once, and for a quarter of the time. */
void file_namer_init(struct file_namer *namer, int collector, uint64_t allowance);
void file_namer_deinit(struct file_namer *namer);

/* Finds a file's record, which is valid until the next sweep, and brings it up to date. */
struct file_record *file_namer_record(struct file_namer *namer, uint32_t handle, const char *path,
                                      enum naming_kind kind);

/*
 * Gives the named_addresses of an INSPECTOR_NAMED. Returns 0, or 1 if it lacks DWARF that may be
 * there next time, or an error.
 */
int file_namer_ask(struct file_namer *namer, struct file_record *record,
                   const struct file_question *question, struct message *answer);

/* Notes in the profile that the file's tenant has lost names. */
void file_namer_report_overrun(const struct file_namer *namer, const struct file_record *record,
                               const char *resource);

/* The deadline for a job of this tenant's, and afterwards, its charge for having waited. */
uint64_t file_namer_deadline(const struct file_namer *namer, uint64_t tenant);
void file_namer_charge(struct file_namer *namer, uint64_t tenant, uint64_t began);

/* Call it once for each profile. */
void file_namer_sweep(struct file_namer *namer);
