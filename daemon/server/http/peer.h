/* Asks the kernel who is at the other end of a connection. Any thread may call these functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * For a Unix socket, or TCP within our network namespace. Fails with -ENOENT if the other end is
 * not an open socket there, which is also how a kernel without tcp_diag answers.
 */
int peer_find_user(int socket, uid_t *user);

/* A number that is the same for all connections of one local user, or else of one address. */
uint64_t peer_identify(int socket);

/* By the user database, or over a Unix socket also by the groups of the process that connected. */
bool peer_is_in_group(int socket, uid_t user, const char *group);
