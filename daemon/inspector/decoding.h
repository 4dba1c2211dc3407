/* Answers INSPECTOR_DECODE: decodes the names and line tables of a language runtime's functions. */
#pragma once

#include "lib/ipc/channel.h"

int decoding_serve(int socket, const struct message *job);
