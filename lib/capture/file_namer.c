#include "lib/capture/file_namer.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/profile/overrun.h"

#define RECORD_LIMIT 16384

/* So that installing a debug package takes effect with no restart. */
#define SEARCH_INTERVAL (300 * SECOND)

/* A tenant that has used up its allowance is still waited for this long in each profile. */
#define SHORTEST_WAIT (25 * MILLISECOND)
#define SHARE_RATIO 4

#define NAMER_PATIENCE (20 * SECOND)
#define DWARF_PATIENCE (INSPECTOR_JOB_SECONDS * SECOND)

/* At its deadline the DWARF reader goes on by symbols, which takes a moment. */
#define ANSWER_GRACE (50 * MILLISECOND)

static int start_inspector(void *context, unsigned number)
{
    const struct naming_role *role = context;

    return collector_start_inspector(role->namer->collector,
                                     (struct inspector_place){role->role, number});
}

static bool is_stranded(void *context, unsigned number, uint32_t handle)
{
    const struct naming_role *role = context;

    return collector_check_file(role->namer->collector,
                                (struct inspector_place){role->role, number}, handle);
}

static void report_ban(void *context, uint32_t handle)
{
    const struct naming_role *role = context;
    const struct file_record *record = map_get(&role->namer->records, handle);
    bool is_dwarf = role->role == INSPECTOR_DWARF_READER;

    if (record)
        log_message("reading %s%s crashed or hung an inspector process; for now its frames have %s",
                    is_dwarf ? "the DWARF of " : "", record->path,
                    is_dwarf ? "no line numbers" : "no function names");
}

void file_namer_init(struct file_namer *namer, int collector, uint64_t allowance)
{
    struct inspector_owner owner = {start_inspector, is_stranded, report_ban};

    *namer = (struct file_namer){
        collector,
        .symbols = {.role = INSPECTOR_NAMER, .namer = namer},
        .dwarf = {.role = INSPECTOR_DWARF_READER, .namer = namer},
        .waited = {SHARE_RATIO, allowance},
    };
    inspector_client_init(&namer->symbols.client,
                          (struct inspector_rules){NAMER_PATIENCE, INSPECTOR_LANE_LIMIT, 1}, owner,
                          &namer->symbols);
    inspector_client_init(&namer->dwarf.client, (struct inspector_rules){DWARF_PATIENCE, 1, 1},
                          owner, &namer->dwarf);
}

static void drop_record(struct file_namer *namer, struct file_record *record)
{
    map_remove(&namer->records, record->handle);
    elf_facts_deinit(&record->facts);
    debug_files_deinit(&record->debug);
    free(record->path);
    free(record);
}

void file_namer_deinit(struct file_namer *namer)
{
    struct file_record *record;

    map_for_each(&namer->records, record)
        drop_record(namer, record);
    map_deinit(&namer->records);
    inspector_client_deinit(&namer->symbols.client);
    inspector_client_deinit(&namer->dwarf.client);
    time_shares_deinit(&namer->waited);
    map_deinit(&namer->overdrafts);
}

static void sweep_role(struct naming_role *role, uint64_t now)
{
    inspector_client_watch(&role->client);
    strikes_sweep(&role->client.strikes, now, NULL);
}

void file_namer_sweep(struct file_namer *namer)
{
    uint64_t now = clock_now();
    struct file_record *record;

    map_deinit(&namer->overdrafts);
    sweep_role(&namer->symbols, now);
    sweep_role(&namer->dwarf, now);
    map_for_each(&namer->records, record) {
        bool is_crowded = namer->records.count > RECORD_LIMIT;

        if (now > record->last_used + (is_crowded ? SECOND : KEEP_HANDLE(record->is_deleted)))
            drop_record(namer, record);
    }
}

static uint64_t allowance_left(const struct file_namer *namer, uint64_t tenant, uint64_t now)
{
    return namer->waited.limit - time_shares_used(&namer->waited, tenant, now);
}

static uint64_t overdraft_of(const struct file_namer *namer, uint64_t tenant)
{
    return (uintptr_t)map_get(&namer->overdrafts, tenant);
}

/* Its other files are skipped until the next profile. */
static bool is_out_of_time(const struct file_namer *namer, uint64_t tenant)
{
    return tenant != HOST_TENANT && overdraft_of(namer, tenant) >= SHORTEST_WAIT;
}

uint64_t file_namer_deadline(const struct file_namer *namer, uint64_t tenant)
{
    uint64_t now = clock_now();
    uint64_t left = allowance_left(namer, tenant, now);

    return tenant == HOST_TENANT ? FOREVER : now + MAXIMUM(left, SHORTEST_WAIT);
}

void file_namer_charge(struct file_namer *namer, uint64_t tenant, uint64_t began)
{
    uint64_t now = clock_now();
    uint64_t waited = now - MINIMUM(began, now);

    if (waited > allowance_left(namer, tenant, now - waited))
        map_set(&namer->overdrafts, tenant, (void *)(overdraft_of(namer, tenant) + waited));
    time_shares_charge(&namer->waited, tenant, waited, now);
}

void file_namer_report_overrun(const struct file_namer *namer, const struct file_record *record,
                               const char *resource)
{
    if (namer->profile)
        profile_add_overrun(namer->profile, record->about.service, resource, CUT_NAMES);
}

static struct debug_search search_for(struct file_namer *namer, const struct file_record *record,
                                      const struct open_file *file)
{
    uint64_t deadline = file_namer_deadline(namer, file->about.tenant);

    return (struct debug_search){namer->collector,
                                 &namer->symbols.client,
                                 namer->debuginfod,
                                 record->handle,
                                 file,
                                 namer->download_deadline,
                                 deadline};
}

static bool is_same_file(const struct debug_place *left, const struct debug_place *right)
{
    return left->identity.inode == right->identity.inode &&
           left->identity.size == right->identity.size &&
           left->identity.modify_time == right->identity.modify_time;
}

static void look_for_debug_files(struct file_namer *namer, struct file_record *record,
                                 const struct debug_search *search)
{
    struct debug_files found;

    debug_search_run(search, record->path, &record->facts, &found);
    if (found.is_unfinished) {
        debug_files_deinit(&found);
        return;
    }

    if (!is_same_file(&found.debug, &record->debug.debug) ||
        !is_same_file(&found.shared, &record->debug.shared))
        record->revision = ++namer->last_revision;

    debug_files_deinit(&record->debug);
    record->debug = found;
    record->next_search = clock_now() + (found.is_awaited ? 0 : SEARCH_INTERVAL);
}

static void refresh(struct file_namer *namer, struct file_record *record,
                    const struct open_file *file)
{
    uint64_t began = clock_now();
    struct debug_search search = search_for(namer, record, file);

    record->about = file->about;
    if (is_out_of_time(namer, file->about.tenant)) {
        record->next_search = 0;
        return;
    }

    if (!record->is_described) {
        int error = debug_search_describe(&search, &record->facts);

        record->is_described = !error || error == -ENOEXEC;
        if (error == -ENXIO)
            return;
    }

    if (record->facts.build_id)
        look_for_debug_files(namer, record, &search);
    else if (record->is_described)
        record->next_search = FOREVER;
    file_namer_charge(namer, file->about.tenant,
                      MAXIMUM(began, namer->debuginfod ? namer->download_deadline : 0));
}

static bool is_banned(const struct naming_role *role, const struct file_record *record)
{
    return strikes_is_banned(&role->client.strikes, record->handle);
}

struct file_record *file_namer_record(struct file_namer *namer, uint32_t handle, const char *path,
                                      enum naming_kind kind)
{
    struct file_record *record = map_get(&namer->records, handle);

    if (!record) {
        record = NEW(struct file_record);
        record->handle = handle;
        record->revision = ++namer->last_revision;
        map_set(&namer->records, handle, record);
    }

    if (!record->path || strcmp(record->path, path) != 0) {
        free(record->path);
        record->path = memory_copy_string(path);
    }

    record->last_used = clock_now();
    if (!handle || kind != NAMING_ELF || record->last_used < record->next_search ||
        is_banned(&namer->symbols, record))
        return record;

    AUTO_OPEN_FILE struct open_file file = collector_open_file(namer->collector, handle);
    if (file.descriptor >= 0)
        refresh(namer, record, &file);
    return record;
}

/* Sends the job with each of the files up to the first that is missing. */
static int ask(struct naming_role *role, struct file_record *record, const struct open_file *files,
               const struct file_question *question, struct message *answer)
{
    struct file_namer *namer = role->namer;
    bool is_dwarf = role == &namer->dwarf;
    uint64_t tenant = files[0].about.tenant;
    struct naming_job header = {record->handle, (uint16_t)question->kind, tenant == HOST_TENANT,
                                is_dwarf ? namer->dwarf_deadline : 0};
    int descriptors[NAMING_FILE_LIMIT];
    struct inspector_job job = {INSPECTOR_NAME, record->handle, .descriptors = descriptors,
                                .tenant = tenant};

    for (size_t i = 0; i < NAMING_FILE_LIMIT && files[i].descriptor >= 0; i++) {
        header.identities[i] = files[i].about.identity;
        descriptors[job.descriptor_count++] = files[i].descriptor;
    }

    buffer_append_value(&job.body, header);
    buffer_append(&job.body, question->addresses, question->count * sizeof(uint64_t));
    int error = inspector_client_ask(&role->client, &job,
                                     is_dwarf ? namer->dwarf_deadline + ANSWER_GRACE
                                              : file_namer_deadline(namer, tenant),
                                     answer);
    vector_deinit(&job.body);
    if (error)
        return error;

    struct cursor body = message_cursor(answer);
    struct naming_result result = cursor_value(&body, struct naming_result);
    if (body.failed)
        return -ESTALE;

    vector_remove(&answer->body, 0, sizeof(result));
    record->is_deleted = result.is_deleted;
    if (result.is_dwarf_too_large)
        file_namer_report_overrun(namer, record, "the memory for DWARF");
    return 0;
}

static int ask_with_files(struct file_namer *namer, struct file_record *record,
                          const struct open_file *files, const struct file_question *question,
                          struct message *answer)
{
    bool has_moved = (record->debug.debug.origin && files[1].descriptor < 0) ||
                     (record->debug.shared.origin && files[2].descriptor < 0);

    if (has_moved)
        record->next_search = 0;
    else if (record->debug.has_dwarf && clock_now() < namer->dwarf_deadline &&
             ask(&namer->dwarf, record, files, question, answer) == 0)
        return 0;

    uint64_t began = clock_now();
    int error = ask(&namer->symbols, record, files, question, answer);
    file_namer_charge(namer, files[0].about.tenant, began);

    if (error == -ESTALE)
        collector_report_changed(namer->collector, record->handle);
    if (error == -ETIMEDOUT)
        file_namer_report_overrun(namer, record, "the time for naming");
    if (error == -ENXIO) {
        time_shares_forget(&namer->waited, files[0].about.tenant);
        map_remove(&namer->overdrafts, files[0].about.tenant);
    }
    return error ? error : has_moved || record->debug.has_dwarf;
}

int file_namer_ask(struct file_namer *namer, struct file_record *record,
                   const struct file_question *question, struct message *answer)
{
    if (record->handle == 0 || is_banned(&namer->symbols, record))
        return -ENOENT;

    struct open_file files[NAMING_FILE_LIMIT] = {
        collector_open_file(namer->collector, record->handle)};
    if (files[0].descriptor < 0)
        return -ENOENT;

    /* A debug file beside the old path would keep the old mount busy. */
    if (files[0].about.mount != record->about.mount &&
        record->debug.debug.origin == DEBUG_IN_PROCESS_ROOT)
        refresh(namer, record, &files[0]);
    record->about = files[0].about;

    if (is_out_of_time(namer, record->about.tenant)) {
        file_namer_report_overrun(namer, record, "the time for naming");
        open_file_close(&files[0]);
        return -ETIMEDOUT;
    }

    struct debug_search search = search_for(namer, record, &files[0]);
    uint64_t began = clock_now();
    files[1] = debug_search_reopen(&search, &record->debug.debug);
    files[2] = debug_search_reopen(&search, &record->debug.shared);
    file_namer_charge(namer, files[0].about.tenant, began);

    int result = ask_with_files(namer, record, files, question, answer);
    for (size_t i = 0; i < NAMING_FILE_LIMIT; i++)
        open_file_close(&files[i]);
    return result;
}
