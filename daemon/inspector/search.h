/* The state of one search of a file for a probe's sites, including the sites found so far. */
#pragma once

#include "daemon/inspector/instructions.h"
#include "lib/base/buffer.h"
#include "lib/ipc/inspector_messages.h"
#include "lib/object/names.h"
#include "lib/unwind/source.h"

struct search {
    struct object *object;
    struct unwind_source source;
    /* Those of the debug file too. Not sorted, so a function has all of its names. */
    struct symbol_list symbols;
    struct object *debug;
    struct object *embedded;

    struct location location;
    struct buffer remark;
    VECTOR(struct located_site) sites;
};

/* A function, or a part of one. `end` is 0 if that is not known. */
struct extent {
    uint64_t begin;
    uint64_t end;
};

#define AUTO_SEARCH CLEANUP(search_deinit)

/* `debug` may be -1. The search needs freeing even if this fails. */
int search_init(struct search *search, int descriptor, int debug);
void search_deinit(struct search *search);

/* Sets the status, replaces the remark, and evaluates to false. */
#define search_fail(search, code, ...) \
    ({ \
        (search)->location.status = (code); \
        (search)->remark.count = 0; \
        buffer_format(&(search)->remark, __VA_ARGS__); \
        false; \
    })

/* Of whatever holds an address. Returns false if nothing says where that begins and ends. */
bool search_find_extent(struct search *search, uint64_t address, struct extent *extent);

/* The instruction must be known to be one. Returns NULL, having failed the search, or the site. */
struct located_site *search_add_site(struct search *search, const struct instruction *instruction,
                                     enum probe_action action);
