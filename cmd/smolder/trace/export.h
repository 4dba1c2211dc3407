/* smolder trace export: converts all or part of a trace to another format. */
#pragma once

#include <stdbool.h>

/* Whether a file's extension is that of any format that a trace is exported to. */
bool trace_export_has_extension(const char *path);

/* `arguments[0]` is "export". Returns the exit status. */
int trace_export_main(int count, char **arguments);
