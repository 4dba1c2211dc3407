/* The entry point of `smolder doctor`. */
#pragma once

/* `arguments[0]` is "doctor". Returns the exit status. */
int doctor_main(int count, char **arguments);
