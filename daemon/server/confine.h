/* What the server gives up beyond its capabilities. */
#pragma once

/* From now on, no thread can execute a program, open a counter, or make a socket other than a UNIX one. */
int confine_server(void);
