/*
 * A measurement of CPUs or cgroups for an ordinary user, who may open no such counters. It is cut from the public
 * readings of the sets that they may read, and looks like any other measurement's reading.
 */
#pragma once

#include "engine/view/set_choice.h"

struct set_view;

/* -EACCES with a message that names what is missing. */
int set_view_new(struct engine *engine, const struct set_view_request *request, struct set_view **ret,
                 struct error *error);
void set_view_free(struct set_view *view);

/* About how many bytes of readings it holds. */
size_t set_view_size(const struct set_view *view);
/* How far apart its readings lie at least, in nanoseconds. */
uint64_t set_view_public_interval(const struct set_view *view);
/* The isolated CPUs that its sets leave out, or NULL. */
const char *set_view_omitted_cpus(const struct set_view *view);

/* Waits for public readings taken from now on, and then pauses or resumes. One request at a time. The reading is NULL
 * if a set has gone or closed to the caller, or begun a new epoch. */
void set_view_read(struct set_view *view, struct waiter *waiter, bool paused);
