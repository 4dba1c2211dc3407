#include "daemon/collector/sources/gpu/clients.h"

#include <signal.h>

#include "lib/base/text.h"

/* Past the first, only a tenant that has few clients may have more. */
#define CLIENT_LIMIT 1024
#define HARD_CLIENT_LIMIT 1280
#define FEW_CLIENTS 16

#define SILENCE_LIMIT (500 * MILLISECOND)

/* How long one that has ended is still reported. */
#define KEEP_ENDED (10 * SECOND)
#define KEEP_ENDED_WITH_PROBLEM (300 * SECOND)

struct gpu_client *gpu_clients_find(const struct gpu_clients *clients,
                                    const struct task_identity *task)
{
    struct gpu_client *client = map_get(&clients->by_pid, task->pid);

    return client && memcmp(&client->task.stamp, &task->stamp, sizeof(task->stamp)) == 0 ? client
                                                                                         : NULL;
}

static bool has_room(const struct gpu_clients *clients, uint64_t key)
{
    const struct gpu_tenant *tenant = gpu_budget_tenant_of(&clients->budget, key);
    bool has_few = !tenant || tenant->client_count < FEW_CLIENTS;

    return clients->by_id.count < (has_few ? HARD_CLIENT_LIMIT : CLIENT_LIMIT);
}

struct gpu_client *gpu_clients_meet(struct gpu_clients *clients, const struct task_identity *task,
                                    struct process *process, uint64_t now)
{
    struct gpu_client *client = gpu_clients_find(clients, task);
    uint64_t tenant = tenants_key(process, task->user);

    if (!client && has_room(clients, tenant)) {
        struct gpu_client *earlier = map_get(&clients->by_pid, task->pid);

        if (earlier && !earlier->ended_at)
            earlier->ended_at = now;
        client = NEW(struct gpu_client);
        client->id = ++clients->last_id;
        gpu_account_init(&client->account, &clients->budget, tenant);
        map_set(&clients->by_id, client->id, client);
        map_set(&clients->by_pid, task->pid, client);
    }
    if (!client)
        return NULL;

    /* After mappings have been lost, the same run has a new record. */
    process_retain(process);
    process_release(client->process);
    client->process = process;
    client->task = *task;
    client->task.comm[COMM_SIZE - 1] = '\0';
    return client;
}

void gpu_client_check_life(struct gpu_client *client, const struct processes *processes,
                           uint64_t now)
{
    const struct process *latest = map_get(&processes->by_pid, client->task.pid);
    bool has_successor =
        latest && latest != client->process && latest->since > processes->blind_until;
    bool has_flushed =
        gpu_client_is_attached(client) && client->reader.header->state == GPU_SHIM_EXITED;

    /* A zombie still takes signals, and a main thread may leave before the others. */
    bool has_died =
        client->process->has_exited && client->heard_at && now > client->heard_at + SILENCE_LIMIT;

    if (!client->ended_at && (has_successor || has_flushed || has_died ||
                              (kill((pid_t)client->task.pid, 0) && errno == ESRCH)))
        client->ended_at = now;

    /* Its cgroup is read only with its first sample. */
    if (client->process->labels)
        gpu_account_move(&client->account, tenants_key(client->process, client->task.user));
}

void gpu_client_attach(struct gpu_client *client, struct gpu_buffer buffer, uint64_t now)
{
    gpu_reader_init(&client->reader, buffer, now);
    gpu_client_init_amounts(client);
    client->attached_at = client->renewed_at = client->read_until = now;
    client->ranges.keeps_numbers = true;
}

void gpu_client_detach(struct gpu_client *client)
{
    if (!gpu_client_is_attached(client))
        return;

    gpu_reader_deinit(&client->reader);
    gpu_buffer_close(&(struct gpu_buffer){TAKE(client->reader.header), client->reader.file});
    gpu_ranges_deinit(&client->ranges);
    map_deinit(&client->tids);
    gpu_dictionary_deinit(&client->dictionary);
    map_deinit(&client->donors.paths);
    gpu_join_deinit(&client->join);
    table_deinit(&client->amounts);
    vector_deinit(&client->due);
    vector_deinit(&client->early);
    vector_for_each(&client->history, stacks)
        stacks_destroy(*stacks);
    vector_deinit(&client->history);
    vector_deinit(&client->launching_threads);
    memset(client->gaps, 0, sizeof(client->gaps));
    client->unsettled_count = client->history_bytes = 0;
    gpu_account_set(&client->account, 0);
}

static void destroy_client(struct gpu_clients *clients, struct gpu_client *client)
{
    if (map_get(&clients->by_pid, client->task.pid) == client)
        map_remove(&clients->by_pid, client->task.pid);
    map_remove(&clients->by_id, client->id);
    map_deinit(&client->tids);
    gpu_account_deinit(&client->account);
    process_release(client->process);
    free(client);
}

void gpu_clients_deinit(struct gpu_clients *clients)
{
    struct gpu_client *client;

    map_for_each(&clients->by_id, client) {
        gpu_client_detach(client);
        destroy_client(clients, client);
    }
    map_deinit(&clients->by_id);
    map_deinit(&clients->by_pid);
}

void gpu_clients_sweep(struct gpu_clients *clients, uint64_t now)
{
    bool is_crowded = clients->by_id.count > CLIENT_LIMIT / 2;
    struct gpu_client *client;

    map_for_each(&clients->by_id, client) {
        uint64_t keep = client->status.state > GPU_RECORDED ? KEEP_ENDED_WITH_PROBLEM : KEEP_ENDED;

        if (client->ended_at && !gpu_client_is_attached(client) && !client->is_being_sought &&
            (now >= client->ended_at + keep || is_crowded))
            destroy_client(clients, client);
    }
}

static int compare_statuses(const void *left, const void *right)
{
    const struct gpu_status *first = left;
    const struct gpu_status *second = right;

    if ((first->state == GPU_RECORDED) != (second->state == GPU_RECORDED))
        return first->state == GPU_RECORDED ? 1 : -1;
    if (first->has_ended != second->has_ended)
        return COMPARE(first->has_ended, second->has_ended);
    return COMPARE(first->pid, second->pid);
}

void gpu_clients_describe(const struct gpu_clients *clients, struct collector_status *status)
{
    AUTO_VECTOR VECTOR(struct gpu_status) all = {0};
    const struct gpu_client *client;

    map_for_each(&clients->by_id, client) {
        struct gpu_status one = client->status;

        one.pid = client->task.pid;
        one.user = client->task.user;
        one.has_ended = client->ended_at != 0;
        memcpy(one.comm, client->task.comm, sizeof(one.comm));
        text_make_utf8(one.comm);
        if (one.state == GPU_UNKNOWN && one.has_ended && client->heard_at &&
            client->search_count == 0)
            one.state = GPU_MISSED;
        if (one.state != GPU_UNKNOWN)
            vector_push(&all, one);
    }

    vector_sort(&all, compare_statuses);
    status->gpu_process_count = MINIMUM(all.count, (size_t)GPU_STATUS_LIMIT);
    for (size_t i = 0; i < status->gpu_process_count; i++)
        status->gpu_processes[i] = all.items[i];
}
