/* smolder trace: records a timeline, and reads one back. */
#pragma once

/* `arguments[0]` is "trace". Returns the exit status. */
int trace_main(int count, char **arguments);
