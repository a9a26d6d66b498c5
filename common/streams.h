#pragma once

/*
 * For the start of main(). A standard stream that is closed gets a stand-in on which reads and writes fail alike and
 * which no command inherits. Otherwise a socket would take its number, and with it the output.
 */
void streams_reserve(void);
