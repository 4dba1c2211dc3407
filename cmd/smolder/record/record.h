/* The entry point of `smolder record`. */
#pragma once

/* `arguments[0]` is "record". Returns the exit status. */
int record_main(int count, char **arguments);
