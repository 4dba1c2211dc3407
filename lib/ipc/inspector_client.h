/*
 * The client for the inspectors of one role. It starts them, replaces one that dies or hangs, and
 * shares their time among tenants. When an inspector fails, the file that it was reading gets a
 * strike (strikes.h).
 *
 * A lane is one inspector and its queue of jobs. Jobs go to the quick lane. If a job stalls there,
 * it keeps that inspector, which becomes the slow lane, and the other tenants get a new inspector.
 * The stalled job's tenant then stays in the slow lane for a minute. So a slow file or a hung mount
 * delays the other tenants only once, by INSPECTOR_STALL.
 *
 * The owner either submits jobs and gets the answers through callbacks, without ever blocking, or
 * calls inspector_client_ask and waits. A client belongs to one thread.
 */
#pragma once

#include <poll.h>

#include "lib/base/clock.h"
#include "lib/base/shares/time_shares.h"
#include "lib/ipc/channel.h"
#include "lib/ipc/strikes.h"

#define INSPECTOR_STALL (200 * MILLISECOND)
#define INSPECTOR_LANE_LIMIT 2

struct inspector_job {
    uint32_t type;
    /* The file that it begins with, or 0. */
    uint32_t handle;
    struct buffer body;
    const int *descriptors;
    size_t descriptor_count;
    uint64_t tenant;
    /* The file is not to blame for a failure unless the inspector says that it was reading it. */
    bool is_blameless;
};

/* What a client needs of its owner. Only `start` is required. Each gets the context. */
struct inspector_owner {
    /* Returns a socket to a new inspector. The last one with this number is to be killed. */
    int (*start)(void *context, unsigned number);
    /* That inspector has stalled over a file. Returns whether the file's mount is known to hang. */
    bool (*is_stranded)(void *context, unsigned number, uint32_t handle);
    /* The file has been banned for the first time. */
    void (*ban)(void *context, uint32_t handle);

    /*
     * The listener. `token` is as it was submitted, or NULL after a cancel. Returns 1 if the
     * message ends the job, 0 if more will follow, or an error if it makes no sense.
     */
    int (*receive)(void *context, void *token, struct message *message);
    /* The job will get no answer. `error` is 0 unless it was the one that the inspector was on. */
    void (*give_back)(void *context, void *token, int error);
};

struct inspector_rules {
    /* An inspector that has a job and says nothing for this long has hung. */
    uint64_t patience;
    /* 1, or INSPECTOR_LANE_LIMIT. */
    unsigned lane_count;
    /* How many jobs a lane takes at a time. */
    unsigned depth;
};

struct inspector_ticket {
    void *token;
    uint64_t tenant;
    uint32_t handle;
    bool is_blameless;
};

struct inspector_lane {
    unsigned number;
    /* -1 while there is no inspector. */
    int socket;
    uint64_t started_at;
    /* Oldest first, which is the order of the answers. */
    VECTOR(struct inspector_ticket) tickets;
    /* Of the oldest: since when it has been that, and the file that it is said to be reading. */
    uint64_t began_at;
    uint32_t reading;
    uint64_t heard_at;
    uint64_t next_check;
};

struct inspector_client {
    struct inspector_rules rules;
    struct inspector_owner owner;
    void *context;

    /* The quick one, then the slow one. */
    struct inspector_lane lanes[INSPECTOR_LANE_LIMIT];
    struct strikes strikes;
    /* By tenant: time in a lane, and how much longer it counts as stalling, and as slow. */
    struct time_shares used;
    struct time_shares stalling;
    struct time_shares slow;
    uint64_t last_tenant;
    uint64_t contended_at;
    struct message message;

    /* Inspectors that died or hung. The owner takes and clears this. */
    uint64_t restarts;
};

/* The first inspector starts with the first job. */
void inspector_client_init(struct inspector_client *client, struct inspector_rules rules,
                           struct inspector_owner owner, void *context);
void inspector_client_deinit(struct inspector_client *client);

/* Starts the quick lane's inspector if there is none. Fails with -EBUSY just after the last start.
 */
int inspector_client_start(struct inspector_client *client);

/* Whether the tenant can submit a job now. Call it first, since it may have to make room. */
bool inspector_client_admit(struct inspector_client *client, uint64_t tenant);
int inspector_client_submit(struct inspector_client *client, const struct inspector_job *job,
                            void *token);
void inspector_client_cancel(struct inspector_client *client, const void *token);

/* Fills in INSPECTOR_LANE_LIMIT entries, which are readable when there is something to receive. */
void inspector_client_wakeups(const struct inspector_client *client, struct pollfd *wakeups);

/* Takes what has come. Returns whether a job or an inspector has ended. */
bool inspector_client_receive(struct inspector_client *client);

/* Ends inspectors that hang or are no longer needed. Call it often while there are jobs. */
void inspector_client_watch(struct inspector_client *client);

/* Whether the tenant waits because of its own slow files, which is no sign of overload. */
bool inspector_client_is_over_share(const struct inspector_client *client, uint64_t tenant);

/*
 * Has a job done, by one inspector after another if need be. Fails with -ENXIO if its mount hangs,
 * or with -ETIMEDOUT at the deadline. The inspector then works on, and the answer is thrown away,
 * but what it has read by then makes the next one quick.
 */
int inspector_client_ask(struct inspector_client *client, const struct inspector_job *job,
                         uint64_t deadline, struct message *answer);
