/* The parsed form of a probe that the user has defined. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/probe/site.h"

#define PROBE_TEXT_LIMIT 4096
#define PROBE_NAME_SIZE 64

/* Sets apart an argument of a span's end whose name one of its beginning has. */
#define PROBE_END_PREFIX "end_"

enum probe_kind {
    PROBE_USER,
    PROBE_USDT,
    PROBE_KERNEL,
    PROBE_TRACEPOINT,
    PROBE_RAW_TRACEPOINT,
    PROBE_BPF,
};

enum probe_selector {
    PROBE_BY_INDEX,
    PROBE_BY_NAME,
    PROBE_EVERY_ARGUMENT,
    PROBE_RETURN_VALUE,
};

/* Each member called `at`, or ending so, is an offset into the definition's text. */
struct probe_argument {
    size_t at;
    enum probe_selector selector;
    uint32_t index;
    /* What it is called where it comes from: arg0, id or ret. Empty for `*`. */
    char source[PROBE_NAME_SIZE];
    /* Empty unless it has been given another. */
    char name[PROBE_NAME_SIZE];
    /* 0 unless a type was given. */
    uint8_t size;
    enum probe_form form;
    bool is_weight;
    /* Of a weight, as profiles spell it, or NULL if none was given. */
    const char *unit;
};

struct probe_point {
    enum probe_kind kind;
    bool is_return;
    /* The kind as it was written, such as uspan. */
    const char *spelling;
    size_t at;
    size_t name_at;
    /* A provider, a tracepoint's category, or the BPF program that has the function. Or NULL. */
    char *group;
    char *name;

    char *path;
    size_t path_at;
    uint32_t pid;
    size_t pid_at;
    bool takes_stack;
    size_t argument_count;
    struct probe_argument arguments[PROBE_ARGUMENT_LIMIT];
};

/* It owns its strings. A span has two ends, even if it was written as one. */
struct probe_definition {
    char *text;
    /* "--probe", or a file and a line. */
    char *origin;
    size_t end_count;
    struct probe_point ends[2];
    /* A template. */
    char *name;
    size_t name_at;
    /* Empty for the thread's own. */
    char *track;
    /* The type of profile that its stacks go to. Empty until the owner gives it one. */
    char type[PROBE_NAME_SIZE];
};

struct probe_mistake {
    size_t at;
    char message[1024];
};

void probe_definition_deinit(struct probe_definition *definition);

/* Whether its ends are the entry and the return of one function. */
bool probe_definition_is_call(const struct probe_definition *definition);

/* Which end fills its profile: that with the weight, or else the first with a stack, or else 0. */
size_t probe_definition_weighed_end(const struct probe_definition *definition);

/* The unit of its profile. */
const char *probe_definition_unit(const struct probe_definition *definition);

static inline bool probe_point_is_user(const struct probe_point *point)
{
    return point->kind == PROBE_USER || point->kind == PROBE_USDT;
}

static inline const char *probe_argument_name(const struct probe_argument *argument)
{
    return *argument->name ? argument->name : argument->source;
}
