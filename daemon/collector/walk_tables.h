/*
 * BPF's view of each process's mappings: only those that its samples have met. Main thread only.
 *
 * BPF learns late that a mapping was replaced, and meanwhile walks by the old file's rules. So each
 * sample says which generation of the table it used, and we remember which generations were wrong
 * about which addresses.
 */
#pragma once

#include "bpf/abi.h"
#include "lib/proc/address_space.h"

struct walk_tables {
    int map;
    uint64_t last_generation;
};

struct published_mapping {
    struct walk_mapping mapping;
    uint64_t generation;
};

/* One process's table. A zeroed one is empty. */
struct walk_view {
    VECTOR(struct published_mapping) mappings;
    bool is_dirty;

    /* Tables before `generation` may be wrong about what was mapped in this range from `since`. */
    struct {
        uint64_t begin;
        uint64_t end;
        uint64_t since;
        uint64_t latest;
        uint64_t generation;
    } stale;
};

/* These two only change the view, and mark it dirty. */
void walk_view_add(struct walk_view *view, const struct walk_tables *tables,
                   struct walk_mapping added, const struct mapping *mapping, uint64_t now);
void walk_view_evict(struct walk_view *view, const struct walk_tables *tables,
                     const struct mapping *replacement);

/* Whether a walk with this generation of the table knew what was really at an address. */
bool walk_view_was_right(const struct walk_view *view, uint64_t generation, uint64_t address,
                         const struct mapping *mapping);

/* Gives BPF the view if it is dirty. Fails if the map is full. */
int walk_tables_publish(struct walk_tables *tables, uint32_t pid, struct process_stamp stamp,
                        struct walk_view *view);

/* Empties the view, and takes the process's table from BPF. */
void walk_tables_withdraw(struct walk_tables *tables, uint32_t pid, struct walk_view *view);
