/* Finds the instructions in a file at which a probe is to fire. */
#pragma once

#include "lib/ipc/channel.h"

/* Answers INSPECTOR_LOCATE. */
int locating_serve(int socket, const struct message *message);
