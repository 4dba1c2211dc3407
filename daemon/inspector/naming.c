#include "daemon/inspector/naming.h"

#include <malloc.h>
#include <sys/stat.h>

#include "daemon/inspector/answer.h"
#include "lib/base/clock.h"
#include "lib/ipc/parcel.h"
#include "lib/object/demangle.h"
#include "lib/object/names.h"
#include "lib/object/perf_map.h"

/* For all parsed files, unless that is over half of the inspector's memory. */
#define MEMORY_BUDGET (128U << 20)

/* An answer ends with the address that takes it past this. */
#define ANSWER_SIZE (2U << 20)

/* What libdw may keep for a file. After a trim it has to list every unit again. */
#define DWARF_ALLOWANCE (4U << 20)

/* A file that is asked about less often than this gives back its pages after each job. */
#define SPARSE_INTERVAL (2 * SECOND)

/* A file's derived data. */
struct file_names {
    struct file_identity identities[NAMING_FILE_LIMIT];
    struct object_names names;
    struct perf_map perf_map;
    uint64_t named_at;
    bool is_dwarf_too_large;
    /* The file's `derived_size` when libdw last held nothing. */
    size_t trimmed_size;
};

struct job {
    struct naming_job header;
    const int *descriptors;
    size_t file_count;
    const uint64_t *addresses;
    size_t address_count;
    struct buffer answer;
};

static void destroy_names(void *derived)
{
    struct file_names *file = derived;

    object_names_deinit(&file->names);
    perf_map_deinit(&file->perf_map);
    free(file);
}

/* libdw does not say what it allocates. */
static size_t memory_in_use(void)
{
    struct mallinfo2 usage = mallinfo2();

    return usage.uordblks + usage.hblkhd;
}

static void drop_debug_pages(const struct object_names *names)
{
    if (names->debug)
        object_trim(names->debug);
    if (names->shared)
        object_trim(names->shared);
}

static void trim_names(struct cached_file *file)
{
    struct file_names *derived = file->derived;
    const struct object_names *names = &derived->names;

    if (names->info && file->derived_size > derived->trimmed_size + DWARF_ALLOWANCE) {
        size_t used_before = memory_in_use();

        debug_info_trim(names->info);
        file->derived_size -= MINIMUM(used_before - memory_in_use(), file->derived_size);
        derived->trimmed_size = file->derived_size;
    }
    drop_debug_pages(names);
}

/* So that the files of one profile are not all in memory at once. */
static void trim_if_sparse(const struct cached_file *file)
{
    struct file_names *derived = file->derived;

    if (file->object && file->last_used > derived->named_at + SPARSE_INTERVAL) {
        drop_debug_pages(&derived->names);
        object_trim(file->object);
    }
    derived->named_at = file->last_used;
}

void naming_init(struct cache *cache, size_t memory_limit)
{
    cache->destroy_derived = destroy_names;
    cache->trim_derived = trim_names;
    cache->memory_budget = MINIMUM(MEMORY_BUDGET, memory_limit / 2);
    cache->file_limit = memory_limit - memory_limit / 4;
}

static void name_jit_addresses(struct cached_file *file, struct job *job)
{
    struct perf_map *map = &((struct file_names *)file->derived)->perf_map;
    AUTO_FREE const char **names = NEW_ARRAY(const char *, job->address_count);

    int error = perf_map_update(map, job->descriptors[0]);
    perf_map_find(map, job->descriptors[0], job->addresses, job->address_count, names);
    for (size_t i = 0; i < job->address_count && job->answer.count < ANSWER_SIZE; i++)
        answer_append_name(&job->answer, names[i], error != 0);
}

static void name_offset(struct cached_file *file, uint64_t offset, struct job *job)
{
    struct file_names *derived = file->derived;
    struct object_names *names = &derived->names;
    struct named_address named = {.function_start = offset};
    AUTO_VECTOR struct source_frames frames = {0};
    struct cfi_function function;
    uint64_t address;

    if (file->object && object_offset_to_address(file->object, offset, &address)) {
        bool has_bounds = unwind_source_find_function(&file->source, offset, &function) == 0;
        bool reads_dwarf = clock_now() < job->header.dwarf_deadline;

        if (has_bounds)
            named.function_start = offset - (address - function.begin);
        named.is_provisional = job->header.dwarf_deadline && !reads_dwarf;
        object_names_describe(names, address, has_bounds ? function.begin : 0,
                              reads_dwarf && !derived->is_dwarf_too_large, &frames);
    }
    answer_append(&job->answer, named, frames.items, frames.count);
}

static void name_offsets(struct cached_file *file, struct job *job)
{
    for (size_t i = 0; i < job->address_count && job->answer.count < ANSWER_SIZE; i++)
        name_offset(file, job->addresses[i], job);
}

/* NULL if it has to be read, or read afresh. */
static struct cached_file *find_file(struct cache *cache, const struct job *job)
{
    struct cached_file *file = cache_find(cache, job->header.handle);

    if (!file || (file->derived_size < cache->file_limit &&
                  memcmp(((struct file_names *)file->derived)->identities, job->header.identities,
                         sizeof(job->header.identities)) == 0))
        return file;

    cache_drop(cache, file);
    return NULL;
}

static struct cached_file *load_file(struct cache *cache, const struct job *job)
{
    size_t used_before = memory_in_use();
    struct file_names *derived = NEW(struct file_names);
    struct object *others[NAMING_FILE_LIMIT] = {0};
    struct cached_file *file = cache_open(
        cache, job->header.handle, job->header.kind == NAMING_ELF ? job->descriptors[0] : -1);

    file->derived = derived;
    derived->perf_map.entry_limit = cache->file_limit / 2 / sizeof(struct perf_map_entry);
    file->is_of_system = job->header.is_of_system;
    memcpy(derived->identities, job->header.identities, sizeof(derived->identities));

    for (size_t i = 1; file->object && i < job->file_count; i++)
        object_open(job->descriptors[i], &others[i]);
    if (file->object)
        object_names_init(&derived->names, file->object, &file->source.go, others[1], others[2]);

    size_t used = memory_in_use();
    file->derived_size = used - MINIMUM(used_before, used);
    return file;
}

/* Before its DWARF is first read. The rest of the memory is for libdw's own tables. */
static void make_room_for_dwarf(struct cache *cache, struct cached_file *file)
{
    struct file_names *derived = file->derived;
    const struct object_names *names = &derived->names;
    uint64_t size = debug_info_inflated_size(names->debug) +
                    (names->shared ? debug_info_inflated_size(names->shared) : 0);

    derived->is_dwarf_too_large = size > cache->file_limit - cache->file_limit / 8;
    if (!derived->is_dwarf_too_large)
        cache_shrink(cache, cache->file_limit - size);
}

static void begin_answer(struct cache *cache, struct cached_file *file, struct job *job)
{
    const struct file_names *derived = file->derived;
    struct stat status;

    if (job->header.dwarf_deadline && derived->names.debug && !derived->names.has_tried_info)
        make_room_for_dwarf(cache, file);

    struct naming_result result = {fstat(job->descriptors[0], &status) == 0 && status.st_nlink == 0,
                                   derived->is_dwarf_too_large};
    buffer_append_value(&job->answer, result);
}

static bool are_files_intact(const struct job *job)
{
    for (size_t i = 0; job->header.kind == NAMING_ELF && i < job->file_count; i++) {
        if (!file_identity_holds(job->descriptors[i], &job->header.identities[i]))
            return false;
    }
    return true;
}

/* Returns false if a file has changed, before or meanwhile, so that names may be another build's.
 */
static bool name_file_addresses(struct cache *cache, struct job *job)
{
    if (!are_files_intact(job))
        return false;

    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct cached_file *file = find_file(cache, job);
    if (!file)
        file = load_file(cache, job);
    begin_answer(cache, file, job);

    size_t used_before = memory_in_use() - job->answer.capacity;
    if (job->header.kind == NAMING_PERF_MAP)
        name_jit_addresses(file, job);
    else
        name_offsets(file, job);

    trim_if_sparse(file);
    file->derived_size += memory_in_use() - job->answer.capacity;
    file->derived_size -= MINIMUM(used_before, file->derived_size);
    file->parse_time += clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    if (are_files_intact(job))
        return true;

    cache_drop(cache, file);
    return false;
}

int naming_serve(struct cache *cache, int socket, struct message *message)
{
    struct cursor body = message_cursor(message);
    struct job job = {
        .header = cursor_value(&body, struct naming_job),
        .descriptors = message->descriptors.items,
        .file_count = message->descriptors.count,
    };

    job.addresses = (const uint64_t *)body.next;
    job.address_count = body.left / sizeof(uint64_t);
    if (body.failed || job.header.kind > NAMING_PERF_MAP || job.file_count < 1 ||
        job.file_count > NAMING_FILE_LIMIT)
        return -EBADMSG;

    vector_for_each(&message->descriptors, descriptor)
        parcel_unwrap(descriptor);
    if (!name_file_addresses(cache, &job))
        job.answer.count = 0;
    message_close_descriptors(message);

    int error = channel_send(socket, INSPECTOR_NAMED, job.answer.items, job.answer.count);
    vector_deinit(&job.answer);
    return error;
}

int naming_demangle(int socket, const struct message *message)
{
    AUTO_BUFFER struct buffer answer = {0};

    for (struct cursor names = message_cursor(message); names.left > 0;) {
        demangle(cursor_string(&names), &answer);
        vector_push(&answer, '\0');
    }
    return channel_send(socket, INSPECTOR_DEMANGLE, answer.items, answer.count);
}
