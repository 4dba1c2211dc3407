/*
 * Maintains the walk tables. A walk table is BPF's view of one process's mappings, and lists only
 * the mappings that its samples have met. Main thread only.
 *
 * BPF stops using a table when it sees mmap or mremap put code over one of the entries. It does not
 * see mprotect make memory executable, and may then unwind with the old file's rules. So each
 * sample says which generation of the table it used, and this module remembers which generations
 * were wrong, at which addresses and from when.
 */
#pragma once

#include "bpf/abi.h"
#include "daemon/collector/kernel/maps.h"
#include "lib/proc/address_space.h"

struct walk_tables {
    struct kernel_map map;
    struct kernel_map steppers_map;
    uint64_t last_generation;
    /* The owner sets this to the time up to which it has applied the kernel's records. */
    uint64_t drained_until;
};

struct published_mapping {
    struct walk_mapping mapping;
    uint64_t generation;
};

/* Tables from `published.generation` until `end_generation` had it, and were wrong from `time`. */
struct evicted_mapping {
    struct published_mapping published;
    uint64_t end_generation;
    uint64_t time;
};

/* One process's table. A zeroed one is empty. */
struct walk_view {
    VECTOR(struct published_mapping) mappings;
    /* As last published, or NULL if the process has no generated code. */
    struct code_outline *outline;
    /* Tables before this generation had an outline that lacked some code from this time on. */
    uint64_t outgrown_until_generation;
    uint64_t outgrown_at;
    /* Borrowed, or NULL. */
    const struct runtime_stepper *stepper;
    /* It goes to BPF with the table, and then stays the view's. */
    bool is_surveyed;
    bool is_dirty;
    /* The time of the process's latest mapping, and `drained_until` as of the last publication. */
    uint64_t mapped_at;
    uint64_t published_at;
    /* Oldest first. */
    VECTOR(struct evicted_mapping) evicted;
};

void walk_view_deinit(struct walk_view *view);

/* These four only change the view, and mark it dirty. */
void walk_view_add(struct walk_view *view, const struct walk_tables *tables,
                   struct walk_mapping added, const struct mapping *mapping);
void walk_view_evict(struct walk_view *view, const struct walk_tables *tables,
                     const struct mapping *replacement);
void walk_view_set_stepper(struct walk_view *view, const struct runtime_stepper *stepper,
                           bool is_surveyed);
/* Call for each sample, in case BPF had set the table aside. */
void walk_view_renew(struct walk_view *view, const struct sample_record *sample);

/* Whether the table that a sample used was right about an address, which was in `mapping`. */
bool walk_view_was_right(const struct walk_view *view, const struct sample_record *sample,
                         uint64_t address, const struct mapping *mapping);

/* Whether a sample may have taken a return address for data, and so passed over a frame. */
bool walk_view_was_outgrown(const struct walk_view *view, const struct sample_record *sample);

/* Gives BPF the view if it is dirty. Fails if the map is full. */
int walk_tables_publish(struct walk_tables *tables, uint32_t pid, struct process_stamp stamp,
                        struct walk_view *view, const struct address_space *space,
                        struct loop_hints hints);

/* Empties the view, and takes the process's table from BPF. */
void walk_tables_withdraw(struct walk_tables *tables, uint32_t pid, struct walk_view *view);
