/* Says what a file is and where its debug information may be, so that the front end can look. */
#pragma once

#include "lib/ipc/channel.h"

/* Answers one INSPECTOR_DESCRIBE. */
int describing_serve(int socket, struct message *message);

/* Answers INSPECTOR_LIST_NEEDS. */
int describing_list_needs(int socket, const struct message *message);
