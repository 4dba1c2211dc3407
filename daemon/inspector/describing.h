/*
 * Describes an ELF file: what it contains and where its debug information may be, so that the front
 * end can search for that. It also lists the libraries that a file needs.
 */
#pragma once

#include "lib/ipc/channel.h"

/* Answers one INSPECTOR_DESCRIBE. */
int describing_serve(int socket, struct message *message);

/* Answers INSPECTOR_LIST_NEEDS. */
int describing_list_needs(int socket, const struct message *message);
