#include "shim/heap/tables/store.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/common/keys.h"
#include "shim/heap/tables/ranges.h"

/* Enough for the deepest stack, and for the code of any ordinary one. */
#define SPARE_ROOM (1U << 20)

/* How many new stacks pass after a buffer could not be replaced, before the next try. */
#define RETRY_PAUSE 4096

#define READER_PATIENCE_SECONDS 1
#define THREAD_NAME_SIZE 16

struct sites *store;
uint64_t store_generation;
static uint32_t problems;
static unsigned pause_left;

/* The process of HEAP_RECORDER_VARIABLE, or 0 once there is none to wait for. */
static pid_t recorder;

struct move {
    struct sites *from;
    struct sites *to;
};

bool key_was_sent(uint64_t key)
{
    return sites_has(store, key);
}

void *key_reserve_code(struct reservation *reservation, size_t size)
{
    *reservation = (struct reservation){sites_reserve(store, size), size};
    return reservation->start;
}

void key_commit(uint64_t key, const struct reservation *reservation)
{
    (void)key;
    sites_add_code(store, (const struct shim_code *)reservation->start, reservation->word);
}

void store_note_problem(enum heap_problem problem)
{
    problems |= problem;
    if (store)
        store->header->problems = problems;
}

static void move_holding(void *context, const struct holding *holding)
{
    const struct move *move = context;

    if (holding->amount.bytes)
        sites_raise(move->to, sites_copy(move->to, move->from, holding->key), HEAP_LIVE,
                    holding->amount);
}

/* The amounts come from the process's own tables, since a parent goes on changing its buffer. */
static struct sites *copy_live_sites(struct sites *old, size_t size)
{
    struct move move = {old, sites_create(size)};

    if (move.to && old) {
        blocks_visit(move_holding, &move);
        ranges_visit(move_holding, &move);
    }
    return move.to;
}

/* Returns one that is at most half full, if it can. */
static struct sites *create_successor(struct sites *old)
{
    size_t size = old ? old->size : HEAP_SMALLEST_BUFFER;
    struct sites *fresh = copy_live_sites(old, size);

    if (!fresh || sites_used_size(fresh) <= size / 2 || size == HEAP_LARGEST_BUFFER)
        return fresh;

    struct sites *larger = copy_live_sites(old, 2 * size);
    if (larger)
        sites_destroy(fresh);
    return larger ?: fresh;
}

static void announce(void)
{
    struct heap_header *header = store->header;
    char name[THREAD_NAME_SIZE];

    header->problems = problems;
    header->magic = HEAP_MAGIC;
    if (prctl(PR_GET_NAME, name) == 0)
        prctl(PR_SET_NAME, name, HEAP_SIGNATURE, (uintptr_t)header | __builtin_ctzl(store->size));
}

static pid_t find_recorder(void)
{
    pid_t pid = (pid_t)strtol(getenv(HEAP_RECORDER_VARIABLE) ?: "", NULL, 10);

    return pid > 0 && (syscall(SYS_kill, pid, 0) == 0 || errno != ESRCH) ? pid : 0;
}

void store_open(void)
{
    struct sites *parents = store;

    if (!parents)
        recorder = find_recorder();
    else if (parents->header->reading == HEAP_CLOSED)
        recorder = 0;

    store_generation++;
    ranges_forget_shared();
    store = create_successor(parents);
    if (parents)
        sites_destroy(parents);
    if (store)
        announce();
}

static bool is_nearly_full(const struct sites *sites)
{
    return sites_used_size(sites) + SPARE_ROOM > sites->size;
}

void store_make_room(void)
{
    struct sites *old = store;

    /* A new buffer would not have the amounts from before the process began to exit. */
    if (!is_nearly_full(old) || old->header->parted_at || (pause_left > 0 && pause_left--))
        return;

    struct sites *fresh = create_successor(old);
    if (!fresh || is_nearly_full(fresh))
        pause_left = RETRY_PAUSE;
    if (!fresh)
        return;

    __atomic_store_n(&store, fresh, __ATOMIC_RELEASE);
    old->header->state = HEAP_REPLACED;
    sites_destroy(old);
    announce();
}

void store_await_reader(void)
{
    struct heap_header *header = store->header;

    if (recorder <= 0 || header->reading)
        return;

    syscall(SYS_futex, &header->reading, FUTEX_WAIT, HEAP_NOT_OPENED,
            &(struct timespec){READER_PATIENCE_SECONDS});
    if (!header->reading)
        recorder = 0;
}
