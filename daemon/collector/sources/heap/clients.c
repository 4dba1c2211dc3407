#include "daemon/collector/sources/heap/clients.h"

#include <poll.h>
#include <sys/syscall.h>

#include "daemon/collector/kernel/host.h"

/* Each takes a descriptor. The last quarter is for tenants that have few. */
#define CLIENT_LIMIT 4096
#define DESCRIPTORS_PER_CLIENT 8
#define FEW_CLIENTS 16

/* How long a buffer that has been replaced stands for the next, which may never be opened. */
#define SUCCESSOR_PATIENCE (3 * SECOND)

/* A server's workers end this long before it at most, and as good as together with a recording. */
#define SHUTDOWN_TIME (2 * SECOND)
#define INTERRUPTION_TIME (100 * MILLISECOND)

void heap_clients_init(struct heap_clients *clients, const struct source_parts *parts)
{
    *clients =
        (struct heap_clients){parts, MINIMUM(host_raise_descriptor_limit() / DESCRIPTORS_PER_CLIENT,
                                             (uint64_t)CLIENT_LIMIT)};
}

static void destroy_client(struct heap_clients *clients, struct heap_client *client)
{
    if (map_get(&clients->by_pid, client->task.pid) == client)
        map_remove(&clients->by_pid, client->task.pid);
    heap_reader_close(&client->reader);
    process_release(client->process);
    vector_deinit(&client->counted);
    vector_deinit(&client->due);
    free(client);
}

void heap_clients_deinit(struct heap_clients *clients)
{
    vector_for_each(&clients->all, client)
        destroy_client(clients, *client);
    vector_deinit(&clients->all);
    map_deinit(&clients->by_pid);
}

static bool has_room(const struct heap_clients *clients, uint64_t tenant)
{
    size_t own_count = 0;

    if (clients->all.count < clients->limit / 4 * 3)
        return true;

    vector_for_each(&clients->all, client)
        own_count += (*client)->tenant == tenant;
    return own_count < FEW_CLIENTS && clients->all.count < clients->limit;
}

static bool is_same_program(const struct heap_client *first, const struct heap_client *second)
{
    return first->tenant == second->tenant &&
           strcmp(first->process->program ?: "", second->process->program ?: "") == 0;
}

/* A program that runs again and again must not count once for each time. */
static void replace_lingering(struct heap_clients *clients, const struct heap_client *client)
{
    vector_for_each(&clients->all, entry) {
        struct heap_client *other = *entry;

        if (other->lingers && !other->is_command &&
            other->ended_at < clock_to_unix(client->attached_at) && is_same_program(other, client))
            other->lingers = false;
    }
}

static bool should_linger(const struct request *request, const struct heap_client *client)
{
    if (client->fate == FATE_MOVED_ON || client->header.site_count <= 1)
        return false;
    return request->awaits_exec || (request->lets_slices_grow && client->fate == FATE_FAILED);
}

static void end_client(struct heap_clients *clients, struct heap_client *client,
                       enum heap_fate fate, uint64_t unix_time)
{
    const struct heap_header *header = &client->header;
    uint64_t parted_at = header->state == HEAP_RUNNING ? 0 : header->parted_at;

    client->fate = fate;
    client->ended_at =
        MAXIMUM(MINIMUM(parted_at ?: unix_time, unix_time), clock_to_unix(client->attached_at));
    client->lingers = should_linger(clients->parts->request, client);
    if (client->lingers)
        replace_lingering(clients, client);
}

/* Its main thread may leave before the others, and a zombie still takes signals. */
static bool has_ended(uint32_t pid)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);

    return process < 0 ? errno == ESRCH || errno == ENOENT || errno == EINVAL
                       : poll(&(struct pollfd){process, POLLIN, 0}, 1, 0) > 0;
}

static enum heap_fate find_fate(const struct heap_client *client, bool has_successor)
{
    if (client->header.state == HEAP_EXITED)
        return FATE_EXITED;
    if (client->header.state == HEAP_FAILED)
        return FATE_FAILED;
    if (client->header.state == HEAP_REPLACED || has_successor)
        return FATE_MOVED_ON;
    return FATE_FAILED;
}

/* After records have been lost, or a long sleep, the same run has a new record. */
static void refresh_process(struct processes *processes, struct heap_client *client, uint64_t now)
{
    struct sample_record record = {.time = now, .task = client->task};

    if (client->process->until != FOREVER) {
        process_release(client->process);
        client->process = processes_find(processes, &record);
        client->is_in_doubt = true;
    }
    client->process->last_active = MAXIMUM(client->process->last_active, now);
    client->tenant = tenants_key(client->process, client->task.user);
}

static void check_life(struct heap_clients *clients, struct heap_client *client, uint64_t now,
                       uint64_t unix_time)
{
    struct processes *processes = clients->parts->processes;
    const struct process *latest = map_get(&processes->by_pid, client->task.pid);
    bool has_successor =
        map_get(&clients->by_pid, client->task.pid) != client ||
        (latest && latest != client->process && latest->since > processes->blind_until);

    if (client->header.state == HEAP_REPLACED && !client->replaced_at)
        client->replaced_at = now;
    has_successor |= client->replaced_at && now > client->replaced_at + SUCCESSOR_PATIENCE;

    bool is_gone = has_ended(client->task.pid);
    if (!has_successor && !is_gone && !client->has_lost_buffer) {
        refresh_process(processes, client, now);
        return;
    }

    /* It may have run another program first, and the record of that comes in the next turn. */
    client->gone_at = client->gone_at ?: now;
    if (!has_successor && !client->process->has_exited && now == client->gone_at)
        return;

    heap_reader_header(&client->reader, &client->header);
    end_client(clients, client, find_fate(client, has_successor || !is_gone), unix_time);
}

bool heap_clients_check_lives(struct heap_clients *clients, uint64_t now)
{
    uint64_t unix_time = clock_read(CLOCK_REALTIME);
    bool has_any_ended = false;

    vector_for_each(&clients->all, client) {
        if ((*client)->fate)
            continue;

        check_life(clients, *client, now, unix_time);
        has_any_ended |= (*client)->fate != FATE_RUNNING;
    }
    return has_any_ended;
}

struct heap_client *heap_clients_add(struct heap_clients *clients, const struct task_identity *task,
                                     struct process *process, struct heap_reader reader)
{
    const struct request *request = clients->parts->request;
    struct heap_client *earlier = map_get(&clients->by_pid, task->pid);
    uint64_t tenant = tenants_key(process, task->user);
    bool is_known = earlier && earlier->reader.inode == reader.inode;
    uint64_t now = clock_now();

    /* With no address randomization, an announcement from before an exec may have led to it. */
    if (is_known && process->since > earlier->process->since) {
        process_release(earlier->process);
        earlier->process = process_retain(process);
        earlier->task = *task;
    }
    if (is_known || !has_room(clients, tenant)) {
        clients->parts->incidents->counts[LOSS_HEAP_UNREAD] += !is_known;
        heap_reader_close(&reader);
        return NULL;
    }

    struct heap_client *client = NEW(struct heap_client);
    *client = (struct heap_client){
        ++clients->last_id, *task, process_retain(process), tenant, reader, now};
    client->is_command = request->awaits_exec && task->pid == request->pids.items[0];
    if (request->awaits_exec)
        replace_lingering(clients, client);
    vector_push(&clients->all, client);
    map_set(&clients->by_pid, task->pid, client);
    return client;
}

void heap_clients_end_lingering(struct heap_clients *clients, const struct slice *slice)
{
    const struct request *request = clients->parts->request;
    const struct heap_client *command = map_get(&clients->by_pid, request->pids.items[0]);
    bool is_last = slice->end == clients->parts->slices->stop_time;
    uint64_t exit_time = command ? command->ended_at ?: command->header.parted_at : 0;
    bool is_interrupted = is_last && !exit_time && !has_ended(request->pids.items[0]);
    uint64_t earliest = (exit_time ?: clock_to_unix(slice->end)) -
                        (is_interrupted ? INTERRUPTION_TIME : SHUTDOWN_TIME);

    vector_for_each(&clients->all, client)
        (*client)->lingers &= (*client)->ended_at >= earliest;
}

/* Most short processes never take a sample. */
static bool has_more_to_give(const struct heap_client *client)
{
    const struct heap_amount *amounts = client->header.amounts;

    if (!client->fate || client->due.count > 0 || client->is_being_identified)
        return true;
    if (client->is_spent)
        return client->lingers;
    return amounts[HEAP_ALLOCATED].bytes || client->header.problems ||
           (client->fate != FATE_MOVED_ON && client->header.site_count > 1);
}

void heap_clients_sweep(struct heap_clients *clients)
{
    size_t kept = 0;

    vector_for_each(&clients->all, client) {
        if (has_more_to_give(*client))
            clients->all.items[kept++] = *client;
        else
            destroy_client(clients, *client);
    }
    clients->all.count = kept;
}
