/* The task reader's work: samples the suspended tasks of one process, whose memory the job brings.
 */
#pragma once

#include "daemon/inspector/cache.h"
#include "lib/ipc/channel.h"

/* Answers an INSPECTOR_READ_TASKS. */
int suspended_serve(struct cache *cache, int socket, struct message *message);
