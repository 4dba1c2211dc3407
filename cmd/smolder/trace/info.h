/* smolder trace info: reports what a trace contains, and what was lost. */
#pragma once

/* `arguments[0]` is "info". Returns the exit status. */
int trace_info_main(int count, char **arguments);
