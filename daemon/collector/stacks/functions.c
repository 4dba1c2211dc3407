#include "daemon/collector/stacks/functions.h"

#include "lib/ipc/inspector_messages.h"
#include "lib/profile/builder.h"
#include "lib/runtime/lines.h"

#define KEEP_IDLE (120 * SECOND)

/* When room is short. It is longer than any sample waits. */
#define KEEP_IDLE_IF_CROWDED (4 * SECOND)
#define KEEP_REFUSED (10 * SECOND)
#define CROWDED_SIZE (12U << 20)
#define SIZE_LIMIT (32U << 20)
#define REFUSALS_SIZE_LIMIT (28U << 20)
#define DECODED_SIZE_LIMIT (1U << 20)

#define DECODER_PATIENCE (5 * SECOND)
/* The job and its answer have to fit in the decoder's memory. */
#define JOB_SIZE (1U << 20)
#define JOB_FAILURE_LIMIT 3

struct function {
    uint64_t key;
    uint64_t tenant;
    /* Until it is decoded, with its record. */
    size_t size;
    uint64_t last_used;
    /* When BPF was told to send it again if need be, or 0. */
    uint64_t withdrawn_at;
    /* It stays for some seconds with no name, so that BPF does not send it with every sample. */
    bool is_refused;

    /* NULL until it is decoded. `name` and `file` lie in the same block, after the lines. */
    struct runtime_line *lines;
    size_t line_count;
    const char *name;
    const char *file;
    uint32_t first_line;
    bool is_hidden;

    /* The frame for its last position in the profile with this serial. Callers seldom move. */
    int32_t known_position;
    uint32_t known_frame;
    uint64_t known_serial;
};

static void resize(struct functions *functions, struct function *function, size_t size)
{
    holdings_change(&functions->sizes, function->tenant, (ssize_t)(size - function->size));
    function->size = size;
}

static void forget(struct functions *functions, struct function *function)
{
    kernel_map_remove(&functions->sent_map, &function->key);
    map_remove(&functions->by_key, function->key);
    resize(functions, function, 0);
    free(function->lines);
    free(function);
}

bool functions_is_over_share(const struct functions *functions, uint64_t tenant)
{
    return !holdings_may_add(&functions->sizes, tenant, SIZE_LIMIT);
}

void functions_add(struct functions *functions, struct cursor *bytes, uint64_t now)
{
    struct function_record record = cursor_value(bytes, struct function_record);
    const void *copied = cursor_take(bytes, record.size);
    bool is_refused = functions_is_over_share(functions, record.tenant);
    if (bytes->failed || functions_has(functions, record.key) ||
        (is_refused && functions->sizes.total >= REFUSALS_SIZE_LIMIT))
        return;

    struct function *function = NEW(struct function);
    *function =
        (struct function){record.key, record.tenant, .last_used = now, .is_refused = is_refused};
    resize(functions, function,
           sizeof(*function) + (is_refused ? 0 : sizeof(record) + record.size));
    map_set(&functions->by_key, record.key, function);
    if (is_refused)
        return;

    buffer_append_value(&functions->unsent, record);
    buffer_append(&functions->unsent, copied, record.size);
    functions->added_count++;
}

static int take_decoded(struct functions *functions, struct cursor *answer)
{
    struct decoded_function header = cursor_value(answer, struct decoded_function);
    struct decoded_source source = cursor_value(answer, struct decoded_source);
    const char *name = cursor_string(answer);
    const char *file = cursor_string(answer);
    const void *lines = cursor_take_array(answer, header.line_count, sizeof(struct runtime_line));
    if (answer->failed)
        return -EBADMSG;

    struct function *function = map_get(&functions->by_key, header.key);
    size_t text_size = strlen(name) + strlen(file) + 2;
    size_t lines_size = header.line_count * sizeof(struct runtime_line);
    if (!function || function->lines || text_size + lines_size > DECODED_SIZE_LIMIT)
        return 0;

    /* Lines can take several times the room of the table that they came from. */
    if (lines_size > function->size && functions_is_over_share(functions, function->tenant))
        header.line_count = lines_size = 0;

    size_t size = text_size + lines_size;
    char *block = memory_zeroed(size, 1);
    char *text = mempcpy(block, lines, lines_size);
    function->lines = (void *)block;
    function->line_count = header.line_count;
    function->name = text;
    text = stpcpy(text, name) + 1;
    function->file = text;
    stpcpy(text, file);
    function->first_line = source.first_line;
    function->is_hidden = header.is_hidden;
    resize(functions, function, sizeof(*function) + size);
    return 0;
}

/* Any that it has left undecoded are forgotten, and so will be sent again. */
static void end_job(struct functions *functions)
{
    for (struct cursor job = cursor_over(functions->job.items, functions->job.count);
         job.left > 0;) {
        struct function_record record = cursor_value(&job, struct function_record);
        struct function *function = map_get(&functions->by_key, record.key);

        cursor_take(&job, record.size);
        if (function && !function->lines)
            forget(functions, function);
    }

    vector_deinit(&functions->job);
    functions->is_job_sent = false;
    functions->job_failures = 0;
    functions->decoded_count = functions->job_added_count;
}

static int receive(void *context, void *token, struct message *message)
{
    struct cursor answer = message_cursor(message);
    int error = message->type == INSPECTOR_DECODE ? 0 : -EBADMSG;

    (void)token;
    while (!error && answer.left > 0)
        error = take_decoded(context, &answer);
    if (error)
        return error;

    end_job(context);
    return 1;
}

static void give_back(void *context, void *token, int error)
{
    struct functions *functions = context;

    (void)token;
    functions->is_job_sent = false;
    if (error && ++functions->job_failures == JOB_FAILURE_LIMIT)
        end_job(functions);
}

static int start(void *context, unsigned number)
{
    struct functions *functions = context;

    (void)number;
    return functions->start_decoder(functions->start_context);
}

void functions_init(struct functions *functions, struct kernel_map sent_map,
                    struct incidents *incidents, int (*start_decoder)(void *context),
                    void *start_context)
{
    struct inspector_owner owner = {start, .receive = receive, .give_back = give_back};

    *functions = (struct functions){sent_map, incidents, start_decoder, start_context};
    inspector_client_init(&functions->decoder, (struct inspector_rules){DECODER_PATIENCE, 1, 1},
                          owner, functions);
}

void functions_deinit(struct functions *functions)
{
    struct function *function;

    map_for_each(&functions->by_key, function)
        forget(functions, function);
    map_deinit(&functions->by_key);
    holdings_deinit(&functions->sizes);
    vector_deinit(&functions->unsent);
    vector_deinit(&functions->job);
    inspector_client_deinit(&functions->decoder);
}

static void make_job(struct functions *functions)
{
    struct cursor records = cursor_over(functions->unsent.items, functions->unsent.count);

    while (records.left > 0 && functions->unsent.count - records.left < JOB_SIZE) {
        cursor_take(&records, cursor_value(&records, struct function_record).size);
        functions->job_added_count++;
    }

    buffer_append(&functions->job, functions->unsent.items, functions->unsent.count - records.left);
    vector_remove(&functions->unsent, 0, functions->job.count);
    if (functions->unsent.count == 0)
        vector_deinit(&functions->unsent);
}

void functions_advance(struct functions *functions)
{
    inspector_client_watch(&functions->decoder);
    functions->incidents->counts[LOSS_INSPECTOR_RESTARTED] += functions->decoder.restarts;
    functions->decoder.restarts = 0;

    if (functions->job.count == 0 && functions->unsent.count > 0)
        make_job(functions);
    if (functions->job.count == 0 || functions->is_job_sent ||
        !inspector_client_admit(&functions->decoder, 0))
        return;

    struct inspector_job job = {INSPECTOR_DECODE, .body = functions->job};
    functions->is_job_sent = inspector_client_submit(&functions->decoder, &job, functions) == 0;
}

bool functions_is_decoded(const struct functions *functions, uint64_t *awaited)
{
    if (*awaited == 0)
        *awaited = functions->added_count;
    return functions->decoded_count >= *awaited;
}

static uint32_t add_frame(enum runtime_id runtime, struct profile *profile,
                          struct profile_symbol symbol)
{
    const struct runtime_words *words = &runtime_words[runtime];
    struct profile_module module = {.path = profile_add_string(profile, words->module)};

    if (!symbol.name) {
        symbol.name = profile_add_string(profile, words->unknown_function);
        profile->incidents[words->unnamed]++;
    }
    return profile_add_frame(profile,
                             (struct profile_frame){.kind = FRAME_MANAGED,
                                                    .module = profile_add_module(profile, module),
                                                    .symbol = profile_add_symbol(profile, symbol)});
}

uint32_t functions_add_frame(struct functions *functions, enum runtime_id runtime,
                             const struct runtime_frame *frame, uint64_t time,
                             struct profile *profile)
{
    struct function *function = map_get(&functions->by_key, frame->key);
    if (!function)
        kernel_map_remove(&functions->sent_map, &frame->key);
    if (!function || !function->lines)
        return add_frame(runtime, profile, (struct profile_symbol){0});

    function->last_used = MAXIMUM(function->last_used, time);
    if (function->known_serial == profile->serial && function->known_position == frame->position)
        return function->known_frame;
    if (function->is_hidden)
        return 0;

    struct profile_symbol symbol = {
        .name = profile_add_string(profile, function->name),
        .file = profile_add_string(profile, function->file),
        .line = runtime_find_line(function->lines, function->line_count, frame->position),
        .start_line = function->first_line,
    };
    function->known_position = frame->position;
    function->known_frame = add_frame(runtime, profile, symbol);
    function->known_serial = symbol.name ? profile->serial : 0;
    return function->known_frame;
}

void functions_sweep(struct functions *functions, uint64_t now)
{
    bool is_crowded =
        functions->sizes.total > CROWDED_SIZE || functions->by_key.count > SENT_FUNCTION_LIMIT / 2;
    struct function *function;

    /* BPF may have just relied on a key, so it is told some seconds before the function goes. */
    map_for_each(&functions->by_key, function) {
        if (!function->lines) {
            if (function->is_refused && now > function->last_used + KEEP_REFUSED)
                forget(functions, function);
        } else if (function->withdrawn_at && function->last_used < function->withdrawn_at &&
                   now > function->withdrawn_at + KEEP_IDLE_IF_CROWDED) {
            forget(functions, function);
        } else if (function->last_used >= function->withdrawn_at &&
                   now > function->last_used + (is_crowded ? KEEP_IDLE_IF_CROWDED : KEEP_IDLE)) {
            kernel_map_remove(&functions->sent_map, &function->key);
            function->withdrawn_at = now;
        }
    }
}
