/* smolder trace record: writes a target's timeline to a file as it happens. */
#pragma once

/* `arguments[0]` is "record". Returns the exit status. */
int trace_record_main(int count, char **arguments);
