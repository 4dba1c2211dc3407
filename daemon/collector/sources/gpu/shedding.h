/*
 * Keeps the memory of GPU clients within the budget (budget.h). When memory runs out, the largest
 * client of the largest tenant loses its range names, and then part of whatever uses the most
 * memory. Its GPU time is still counted. Main thread only.
 */
#pragma once

#include "daemon/collector/sources/gpu/clients.h"
#include "daemon/collector/sources/gpu/idle.h"

/* Brings a client's account up to date. */
void gpu_shedding_count(struct gpu_client *client);

/* Sheds until the accounts are within the limit. */
void gpu_shedding_enforce(struct gpu_clients *clients, struct gpu_idle *idle, uint64_t now);

/* Call once a second. Frees what is stale before memory runs out, and ends the clients' penalties.
 */
void gpu_shedding_tend(struct gpu_clients *clients, uint64_t now);
