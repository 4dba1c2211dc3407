/* What the parts of the HotSpot reader share: their notes on one JVM, and ways to read it. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/runtime/hotspot/facts.h"
#include "lib/runtime/hotspot/process.h"

#define HOTSPOT_OLDEST_VERSION 8
#define HOTSPOT_NEWEST_VERSION 25

/* From this version the collector frees compiled code. Before it, a sweeper does. */
#define HOTSPOT_FIRST_WITHOUT_SWEEPER 20

/* A longer name of a class, a method or a file is cut. */
#define HOTSPOT_NAME_LIMIT 4096

enum jvm_count {
    JVM_UNLOADED_CLASSES,
    JVM_FULL_COLLECTIONS,
    JVM_CONCURRENT_COLLECTIONS,
    JVM_COMPILATIONS,
    JVM_COUNT_KINDS,
};

struct jvm_watched_count {
    uint64_t value;
    /* When it was first read with that value, or 0 if it has always been 0. */
    uint64_t changed_at;
};

struct jvm {
    /* Its places are addresses. */
    struct hotspot_facts facts;
    struct hotspot_tables tables;
    /* As surveyed. */
    struct runtime_stepper stepper;
    /* Where the JVM keeps each count, or 0, as found when it had this many counters. */
    uint64_t counters[JVM_COUNT_KINDS];
    uint32_t counters_seen;
    struct jvm_watched_count classes_freed, code_freed, code_made;
    /* For the length of a job. */
    struct remote *remote;
};

/* Reads a member of a structure, or with an address of 0, a static variable. */
#define jvm_member(jvm, type, address, entry) \
    remote_value((jvm)->remote, type, (address) + (jvm)->tables.values[entry])

#define jvm_pointer(jvm, address, entry) jvm_member(jvm, uint64_t, address, entry)

/* Appends a Symbol's text, as UTF-8. Returns false if it cannot be read. */
bool jvm_append_symbol(const struct jvm *jvm, uint64_t symbol, struct buffer *text);

/* The same for the Symbol at an index in a constant pool. */
bool jvm_append_constant(const struct jvm *jvm, uint64_t pool, uint32_t index, struct buffer *text);

/* Takes a number in the encoding that HotSpot calls UNSIGNED5. */
uint32_t jvm_take_number(const struct jvm *jvm, struct cursor *bytes);

/* The value of one of the JVM's boolean flags. */
bool jvm_read_flag(const struct jvm *jvm, const char *wanted, bool if_absent);
