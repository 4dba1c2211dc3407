/* Answers INSPECTOR_DECODE: the names and lines of a runtime's functions. */
#pragma once

#include "lib/ipc/channel.h"

int decoding_serve(int socket, const struct message *job);
