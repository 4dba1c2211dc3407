/* smolder trace export: a part of a trace, in another format. */
#pragma once

/* `arguments[0]` is "export". Returns the exit status. */
int trace_export_main(int count, char **arguments);
