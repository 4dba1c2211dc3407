/* The entry point of `smolder top`. */
#pragma once

/* `arguments[0]` is "top". Returns the exit status. */
int top_main(int count, char **arguments);
