#include "daemon/collector/stacks/runtimes/functions.h"

#include "lib/ipc/inspector_messages.h"
#include "lib/profile/builder.h"

#define KEEP_IDLE (120 * SECOND)
/* Reading one of these again takes a job for the unwinder. */
#define KEEP_IDLE_IF_STEPPED (900 * SECOND)

/* When room is short. It is longer than any sample waits. */
#define KEEP_IDLE_IF_CROWDED (4 * SECOND)
#define KEEP_REFUSED (10 * SECOND)
#define KEEP_UNREAD (100 * MILLISECOND)
/* A sweep visits every function, so it is rare unless room is short or some have been refused. */
#define SWEEP_INTERVAL (10 * SECOND)
#define CROWDED_SIZE (12U << 20)
#define SIZE_LIMIT (32U << 20)
#define REFUSALS_SIZE_LIMIT (28U << 20)

#define RECENT_CALL_COUNT 4096
#define RECENT_FRAME_LIMIT 10
#define KEEP_RECENT_CALL (3 * SECOND)

#define DECODER_PATIENCE (5 * SECOND)
/* The job and its answer have to fit in the decoder's memory. */
#define JOB_SIZE (1U << 20)
#define JOB_FAILURE_LIMIT 3

struct function {
    uint64_t key;
    uint64_t tenant;
    /* Until it is decoded, with its record. */
    size_t size;
    uint64_t added_at;
    uint64_t last_used;
    /* When BPF was told to send it again if need be, or 0. */
    uint64_t withdrawn_at;
    /* It stays for some seconds with no name, so that BPF does not send it with every sample. */
    bool is_refused;
    /* The unwinder has described it, and it is we who put its key in BPF's set. */
    bool is_stepped;

    /* NULL until it is decoded. */
    struct description *description;
};

/* A position in a function, with its frames in one profile. Many different stacks share it. */
struct recent_call {
    uint64_t key;
    int32_t position;
    uint32_t serial;
    /* It is looked up afresh now and then, so that its function is known to be in use. */
    uint32_t period;
    uint32_t frame_count;
    uint32_t frames[RECENT_FRAME_LIMIT];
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
    free(function->description);
    free(function);
}

bool functions_is_short_of_room(const struct functions *functions)
{
    return holdings_is_short(&functions->sizes, SIZE_LIMIT);
}

bool functions_is_over_share(const struct functions *functions, uint64_t tenant)
{
    return !holdings_may_add(&functions->sizes, tenant, SIZE_LIMIT);
}

/* NULL if it is there already, or there is no room even to refuse it. */
static struct function *create(struct functions *functions, uint64_t key, uint64_t tenant,
                               uint64_t now)
{
    bool is_refused = functions_is_over_share(functions, tenant);
    if (functions_has(functions, key) ||
        (is_refused && functions->sizes.total >= REFUSALS_SIZE_LIMIT))
        return NULL;

    struct function *function = NEW(struct function);
    *function =
        (struct function){key, tenant, .added_at = now, .last_used = now, .is_refused = is_refused};
    resize(functions, function, sizeof(*function));
    map_set(&functions->by_key, key, function);
    if (is_refused)
        functions->next_sweep = 0;
    return function;
}

void functions_add(struct functions *functions, struct cursor *bytes, uint64_t now)
{
    struct function_record record = cursor_value(bytes, struct function_record);
    const void *copied = cursor_take(bytes, record.size);
    struct function *function =
        bytes->failed ? NULL : create(functions, record.key, record.tenant, now);
    if (!function || function->is_refused)
        return;

    resize(functions, function, sizeof(*function) + sizeof(record) + record.size);
    buffer_append_value(&functions->unsent, record);
    buffer_append(&functions->unsent, copied, record.size);
    functions->added_count++;
}

static void describe(struct functions *functions, struct function *function,
                     struct description_bytes *bytes)
{
    /* Lines can take several times the room of the table that they came from. */
    if (bytes->header.line_count * sizeof(struct runtime_line) > function->size &&
        functions_is_over_share(functions, function->tenant))
        bytes->header.line_count = 0;

    function->description = description_create(bytes);
    if (function->description)
        resize(functions, function, sizeof(*function) + description_size(function->description));
}

void functions_add_described(struct functions *functions, struct description_bytes *bytes,
                             uint64_t tenant, uint64_t now)
{
    struct function *function = create(functions, bytes->header.key, tenant, now);
    if (!function)
        return;

    function->is_stepped = true;
    if (!function->is_refused)
        describe(functions, function, bytes);
    if (function->description || function->is_refused) {
        kernel_map_set(&functions->sent_map, &function->key, &(uint8_t){1});
        return;
    }

    /* The reader may only have caught the runtime in the middle of a change. */
    function->is_refused = true;
    functions->next_sweep = 0;
    function->last_used -= MINIMUM(now, KEEP_REFUSED - KEEP_UNREAD);
}

static int take_decoded(struct functions *functions, struct cursor *answer)
{
    struct description_bytes bytes;
    if (!description_take(answer, &bytes))
        return -EBADMSG;

    struct function *function = map_get(&functions->by_key, bytes.header.key);
    if (function && !function->description)
        describe(functions, function, &bytes);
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
        if (function && !function->description)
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
    free(functions->recent_calls);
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

bool functions_had(const struct functions *functions, uint64_t key, uint64_t time)
{
    const struct function *function = map_get(&functions->by_key, key);

    return function && function->added_at <= time;
}

/* NULL if it has no name. */
static struct description *use(struct functions *functions, uint64_t key, uint64_t time)
{
    struct function *function = map_get(&functions->by_key, key);
    if (!function)
        kernel_map_remove(&functions->sent_map, &key);
    if (!function || !function->description)
        return NULL;

    function->last_used = MAXIMUM(function->last_used, time);
    if (function->is_stepped && function->withdrawn_at) {
        kernel_map_set(&functions->sent_map, &key, &(uint8_t){1});
        function->withdrawn_at = 0;
    }
    return function->description;
}

static uint32_t add_to_stack(struct profile *profile, uint32_t stack, const uint32_t *frames,
                             size_t count)
{
    for (size_t i = 0; i < count; i++)
        stack = profile_add_stack(profile, stack, frames[i]);
    return stack;
}

uint32_t functions_add_frames(struct functions *functions, struct function_call call,
                              struct profile *profile, uint32_t stack)
{
    uint32_t serial = (uint32_t)profile->serial;
    uint32_t period = (uint32_t)(call.time / KEEP_RECENT_CALL);
    uint64_t hash = hash_mix(call.key, (uint32_t)call.position);

    if (!functions->recent_calls)
        functions->recent_calls = NEW_ARRAY(struct recent_call, RECENT_CALL_COUNT);

    struct recent_call *recent = &functions->recent_calls[hash % RECENT_CALL_COUNT];
    if (recent->key == call.key && recent->position == call.position && recent->serial == serial &&
        (recent->period == period || use(functions, call.key, call.time))) {
        recent->period = period;
        return add_to_stack(profile, stack, recent->frames, recent->frame_count);
    }

    struct description *description = use(functions, call.key, call.time);
    uint32_t frames[INLINING_DEPTH_LIMIT];
    size_t count =
        description_add_frames(description, call.runtime, call.position, profile, frames);

    if (description && count <= RECENT_FRAME_LIMIT) {
        *recent = (struct recent_call){call.key, call.position, serial, period, (uint32_t)count};
        memcpy(recent->frames, frames, count * sizeof(*frames));
    }
    return add_to_stack(profile, stack, frames, count);
}

static uint64_t idle_limit(const struct function *function, bool is_crowded)
{
    if (is_crowded)
        return KEEP_IDLE_IF_CROWDED;
    return function->is_stepped ? KEEP_IDLE_IF_STEPPED : KEEP_IDLE;
}

void functions_sweep(struct functions *functions, uint64_t now)
{
    bool is_crowded =
        functions->sizes.total > CROWDED_SIZE || functions->by_key.count > SENT_FUNCTION_LIMIT / 2;
    struct function *function;

    if (!is_crowded && now < functions->next_sweep)
        return;
    functions->next_sweep = now + SWEEP_INTERVAL;

    /* BPF may have just relied on a key, so it is told some seconds before the function goes. */
    map_for_each(&functions->by_key, function) {
        if (!function->description) {
            if (function->is_refused && now > function->last_used + KEEP_REFUSED)
                forget(functions, function);
            else if (function->is_refused)
                functions->next_sweep = 0;
        } else if (function->withdrawn_at && function->last_used < function->withdrawn_at &&
                   now > function->withdrawn_at + KEEP_IDLE_IF_CROWDED) {
            forget(functions, function);
        } else if (function->last_used >= function->withdrawn_at &&
                   now > function->last_used + idle_limit(function, is_crowded)) {
            kernel_map_remove(&functions->sent_map, &function->key);
            function->withdrawn_at = now;
        }
    }
}
