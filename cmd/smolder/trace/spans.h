/* smolder trace spans: shows where each span's time went. */
#pragma once

/* `arguments[0]` is "spans". Returns the exit status. */
int trace_spans_main(int count, char **arguments);
