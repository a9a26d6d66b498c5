/* Bounds on the HTTP connections, which libevent 2.1 lacks: how many there may be, and how long one may last. */
#pragma once

#include <event2/http.h>
#include <stdint.h>

#include "common/memory.h"

struct peers;

/* Past MOST connections the oldest is cut, so that idle ones cannot keep a scraper out. Free it after HTTP. */
struct peers *peers_new(struct evhttp *http, size_t most, uint64_t lifetime_ns);
void peers_free(struct peers *peers);

struct timeval timeval_from_ns(uint64_t ns);
