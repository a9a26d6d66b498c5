/* Bounds on the HTTP connections, which libevent 2.1 lacks: how many, how much each may send, and for how long. */
#pragma once

#include <event2/http.h>
#include <stdint.h>

#include "common/limit.h"
#include "common/memory.h"

struct peers;

/* LIMITS is borrowed, and may change. Past the limit on connections the oldest is cut, so that idle ones cannot keep a
 * scraper out. TOO_LONG is called when a request is refused for its length. Free it after HTTP. */
struct peers *peers_new(struct evhttp *http, const uint64_t limits[LIMIT_END], uint64_t lifetime_ns,
                        void (*too_long)(void *userdata), void *userdata);
void peers_free(struct peers *peers);

struct timeval timeval_from_ns(uint64_t ns);
