/* The entry point of `smolder stat`. */
#pragma once

/* `arguments[0]` is "stat". Returns the exit status. */
int stat_main(int count, char **arguments);
