/*
 * The table of GPU clients (client.h). A client stays in it from when it is first seen until long
 * after its process has ended. Main thread only.
 */
#pragma once

#include "daemon/collector/sources/gpu/client.h"

/* A zeroed one is empty. */
struct gpu_clients {
    /* Each struct gpu_client by id, and the latest for each pid. */
    struct map by_id;
    struct map by_pid;
    uint64_t last_id;
    struct gpu_budget budget;
};

/* Frees them all. No search may be finished after this. */
void gpu_clients_deinit(struct gpu_clients *clients);

/* The client for this run of a process, or NULL. */
struct gpu_client *gpu_clients_find(const struct gpu_clients *clients,
                                    const struct task_identity *task);

/* The same, but adds one if there is room. It retains the process. */
struct gpu_client *gpu_clients_meet(struct gpu_clients *clients, const struct task_identity *task,
                                    struct process *process, uint64_t now);

/* Notes that its process has ended, if it has, and whose it is. */
void gpu_client_check_life(struct gpu_client *client, const struct processes *processes,
                           uint64_t now);

/* Takes the buffer. */
void gpu_client_attach(struct gpu_client *client, struct gpu_buffer buffer, uint64_t now);

/* Frees all that being attached takes. Its amounts must have been submitted. */
void gpu_client_detach(struct gpu_client *client);

/* Drops those that have ended and are no longer worth reporting. */
void gpu_clients_sweep(struct gpu_clients *clients, uint64_t now);

void gpu_clients_describe(const struct gpu_clients *clients, struct collector_status *status);
