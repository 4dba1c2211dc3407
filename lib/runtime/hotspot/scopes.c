#include "lib/runtime/hotspot/scopes.h"

#include "lib/base/hash/map.h"
#include "lib/runtime/lines.h"

#define RECORD_LIMIT 65536
#define SCOPE_DEPTH_LIMIT 256
/* A scope begins with three numbers. What follows describes its variables. */
#define SCOPE_HEADER_LIMIT 15
/* The text and lines of all the methods in one nmethod. */
#define METHODS_SIZE_LIMIT (4U << 20)

/* Where the parts of an nmethod's debug information are. */
struct debug_parts {
    uint64_t records;
    uint64_t records_end;
    uint64_t scopes;
    uint64_t metadata;
};

/* One level of inlining at one position. */
struct scope {
    /* The offset of the caller's scope, or 0. */
    uint32_t caller;
    const struct runtime_function *method;
    uint32_t line;
};

struct records {
    VECTOR_FIELDS(struct runtime_line);
};

struct reading {
    const struct jvm *jvm;
    struct debug_parts parts;
    struct runtime_function *function;
    /* Owns a struct runtime_function, by its index in the metadata. */
    struct map methods;
    size_t methods_size;
    /* The number of an inlined function, by a hash of its method, its caller and the call's line.
     */
    struct map numbers;
};

/* Java 23 moved the records and scopes out of the blob, and Java 25 moved the metadata. */
static struct debug_parts find_parts(const struct jvm *jvm, uint64_t nmethod)
{
    const bool *has = jvm->tables.has;
    uint64_t base = has[JVM_NMETHOD_IMMUTABLE_DATA]
                        ? jvm_pointer(jvm, nmethod, JVM_NMETHOD_IMMUTABLE_DATA)
                        : nmethod;
    struct debug_parts parts = {
        .records = base + jvm_member(jvm, uint32_t, nmethod, JVM_NMETHOD_RECORDS),
        .scopes = has[JVM_NMETHOD_SCOPES_ADDRESS]
                      ? jvm_pointer(jvm, nmethod, JVM_NMETHOD_SCOPES)
                      : base + jvm_member(jvm, uint32_t, nmethod, JVM_NMETHOD_SCOPES),
    };

    if (!has[JVM_NMETHOD_IMMUTABLE_DATA]) {
        parts.records_end = nmethod + jvm_member(jvm, uint32_t, nmethod, JVM_NMETHOD_DEPENDENCIES);
        parts.metadata = nmethod + jvm_member(jvm, uint32_t, nmethod, JVM_NMETHOD_METADATA);
        return parts;
    }

    parts.records_end = parts.scopes;
    if (has[JVM_BLOB_MUTABLE_DATA])
        parts.metadata = jvm_pointer(jvm, nmethod, JVM_BLOB_MUTABLE_DATA) +
                         jvm_member(jvm, uint32_t, nmethod, JVM_BLOB_RELOCATION_SIZE);
    else
        parts.metadata = nmethod + jvm_member(jvm, uint32_t, nmethod, JVM_BLOB_DATA) +
                         jvm_member(jvm, uint16_t, nmethod, JVM_NMETHOD_METADATA);
    return parts;
}

/* Indices begin at 1. NULL if it cannot be read. */
static const struct runtime_function *find_method(struct reading *reading, uint32_t index)
{
    struct runtime_function *method = map_get(&reading->methods, index);

    if (!method && index != 0 && reading->methods_size < METHODS_SIZE_LIMIT) {
        uint64_t place = reading->parts.metadata + (index - 1ULL) * ARCH_WORD;

        method = NEW(struct runtime_function);
        map_set(&reading->methods, index, method);
        if (!hotspot_read_method(reading->jvm, remote_word(reading->jvm->remote, place), method))
            runtime_function_deinit(method);
        reading->methods_size += sizeof(*method) + method->name.count + method->file.count +
                                 method->lines.count * sizeof(struct runtime_line);
    }
    return method && method->name.count > 0 ? method : NULL;
}

static struct scope read_scope(struct reading *reading, uint32_t offset)
{
    const struct jvm *jvm = reading->jvm;
    uint8_t header[SCOPE_HEADER_LIMIT];
    struct cursor bytes = cursor_over(header, sizeof(header));

    remote_read(jvm->remote, header, sizeof(header), reading->parts.scopes + offset);
    struct scope scope = {jvm_take_number(jvm, &bytes)};
    scope.method = find_method(reading, jvm_take_number(jvm, &bytes));

    /* The index is stored plus 1, so that 0 can stand for the method's entry. */
    int32_t index = (int32_t)(MAXIMUM(jvm_take_number(jvm, &bytes), 1U) - 1);
    if (scope.method)
        scope.line =
            runtime_find_row(scope.method->lines.items, scope.method->lines.count, index).line;
    return scope;
}

/* Returns 0 if there is no room. */
static uint32_t add_inlined(struct reading *reading, struct runtime_line call,
                            const struct runtime_function *method)
{
    struct runtime_function *function = reading->function;
    uint64_t key =
        hash_mix(hash_mix(0, (uintptr_t)method), (uint64_t)call.inlined << 32 | call.line);
    uint32_t number = (uint32_t)(uintptr_t)map_get(&reading->numbers, key);

    if (number || function->inlined.count == RUNTIME_INLINED_LIMIT ||
        reading->methods_size >= METHODS_SIZE_LIMIT)
        return number;

    struct runtime_inlined inlined = {
        .first_line = method->first_line, .caller = call.inlined, .call_line = call.line};
    buffer_append(&inlined.name, method->name.items, method->name.count);
    buffer_append(&inlined.file, method->file.items, method->file.count);
    reading->methods_size += method->name.count + method->file.count;

    vector_push(&function->inlined, inlined);
    map_set(&reading->numbers, key, (void *)(uintptr_t)function->inlined.count);
    return (uint32_t)function->inlined.count;
}

/* The row for a record's scope. It stops short of any inlined method that cannot be read. */
static struct runtime_line resolve(struct reading *reading, uint32_t offset)
{
    struct scope scopes[SCOPE_DEPTH_LIMIT];
    size_t depth = 0;

    for (; offset != 0 && depth < SCOPE_DEPTH_LIMIT; offset = scopes[depth++].caller)
        scopes[depth] = read_scope(reading, offset);
    if (depth == 0 || offset != 0)
        return (struct runtime_line){0};

    struct runtime_line row = {.line = scopes[--depth].line};
    while (depth-- > 0 && scopes[depth].method) {
        uint32_t number = add_inlined(reading, row, scopes[depth].method);

        if (!number)
            break;
        row = (struct runtime_line){0, scopes[depth].line, number};
    }
    return row;
}

/* The innermost function that two rows are both in. It has a line only if they agree on that. */
static struct runtime_line find_common(const struct runtime_function *function,
                                       struct runtime_line first, struct runtime_line second)
{
    while (first.inlined != second.inlined) {
        struct runtime_line *inner = first.inlined > second.inlined ? &first : &second;
        const struct runtime_inlined *inlined = &function->inlined.items[inner->inlined - 1];

        *inner = (struct runtime_line){0, inlined->call_line, inlined->caller};
    }
    return (struct runtime_line){0, first.line == second.line ? first.line : 0, first.inlined};
}

static void add_row(struct runtime_function *function, int32_t position, struct runtime_line row)
{
    row.position = position;
    runtime_function_add_line(function, row);
}

/* Each row has the position at which its record's code ends. The first and last mark the ends. */
static void read_records(struct reading *reading, struct records *records)
{
    const struct jvm *jvm = reading->jvm;
    uint64_t size = MAXIMUM(jvm->tables.values[JVM_RECORD_SIZE], (uint64_t)1);
    uint64_t count = (reading->parts.records_end - reading->parts.records) / size;
    struct runtime_line row = {0};
    uint32_t last_scope = 0;
    int32_t last_end = 0;

    for (uint64_t i = 0; i < count && count <= RECORD_LIMIT && jvm->remote->calls_left > 0; i++) {
        uint64_t record = reading->parts.records + i * size;
        int32_t end = jvm_member(jvm, int32_t, record, JVM_RECORD_POSITION);
        uint32_t scope = jvm_member(jvm, uint32_t, record, JVM_RECORD_SCOPE);
        if (end <= last_end || end >= HOTSPOT_CALLING)
            continue;

        if (scope != last_scope)
            row = resolve(reading, scope);
        last_scope = scope;
        row.position = last_end = end;
        vector_push(records, row);
    }
}

/* An interrupted instruction gets the next record, as it does in JFR. */
static void add_running_rows(struct runtime_function *function, const struct records *records)
{
    int32_t begin = 0;

    vector_for_each(records, record) {
        add_row(function, begin, *record);
        begin = record->position;
    }
    add_row(function, begin, (struct runtime_line){0});
}

/* A call gets its own record, or else only what the records on both sides of it agree on. */
static void add_calling_rows(struct runtime_function *function, const struct records *records)
{
    struct runtime_line last = {0};

    vector_for_each(records, record) {
        add_row(function, HOTSPOT_CALLING + last.position, find_common(function, last, *record));
        add_row(function, HOTSPOT_CALLING + record->position - 1, *record);
        last = *record;
    }
    add_row(function, HOTSPOT_CALLING + last.position, (struct runtime_line){0});
}

bool hotspot_read_nmethod(const struct jvm *jvm, uint64_t address,
                          struct runtime_function *function)
{
    struct reading reading = {jvm, find_parts(jvm, address), function};
    struct runtime_function *method;

    if (!hotspot_read_method(jvm, jvm_pointer(jvm, address, JVM_NMETHOD_METHOD), function))
        return false;

    uint32_t entry_line = runtime_find_row(function->lines.items, function->lines.count, 0).line;
    function->lines.count = 0;
    runtime_function_add_line(function, (struct runtime_line){HOTSPOT_IN_PROLOGUE, entry_line});

    AUTO_VECTOR struct records records = {0};
    read_records(&reading, &records);
    add_running_rows(function, &records);
    if (!((const struct hotspot_process *)jvm->stepper.detail)->records_everything)
        add_calling_rows(function, &records);

    map_for_each(&reading.methods, method)
        runtime_function_deinit(method);
    map_deinit_with_values(&reading.methods);
    map_deinit(&reading.numbers);
    return true;
}
