/*
 * Decides when to read each process's tasks, so that totals are unbiased and the cost is bounded.
 *
 * A process's time is divided into spans. Each span has one reading, at a random moment, which
 * stands for all of it. A span's length depends only on earlier readings, so the estimate stays
 * unbiased however the length changes. No period in the program can keep step with the readings.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/vector.h"

/* Parts of one CPU. */
#define PACE_PROCESS_SHARE 0.02
#define PACE_TOTAL_SHARE 0.05

struct pace {
    /* Time before this has been accounted for. */
    uint64_t covered_until;
    /* The span that begins there, and when to read it. `due` is 0 until that has been planned. */
    uint64_t end;
    uint64_t due;

    /* The CPU time of one reading, lately. */
    uint64_t cost;
    /* The shortest span that is of any use. */
    uint64_t shortest;
    uint64_t tenant;
    /* How much longer its spans must be for its tenant to stay within its share. At least 1. */
    double stretch;
};

struct pace_list {
    VECTOR_FIELDS(struct pace *);
};

void pace_init(struct pace *pace, uint64_t begin, uint64_t shortest);

/* Plans the next span, which ends by `boundary` if that is affordable. `chance` is in [0, 1). */
void pace_plan(struct pace *pace, uint64_t now, uint64_t boundary, double chance);

/* The span has been read. */
void pace_complete(struct pace *pace, uint64_t cost);

/* It could not be read. The next reading will stand for it too, unless it is long past by then. */
void pace_postpone(struct pace *pace, uint64_t now, uint64_t cost, double chance);

/* Divides PACE_TOTAL_SHARE fairly among the tenants, by setting each `stretch`. It sorts the list.
 */
void pace_share_out(struct pace_list *paces);
