/*
 * Threads that were born during an attach, and may or may not have inherited its counters. Nothing tells which, so each
 * gets a sensor, and the time for which they and their offspring run is a hole. If they do not run, nothing is lost.
 *
 * Where they are too many or come too fast for that, all time is a hole until the process has only threads that were
 * opened, and no child. All of it blocks.
 */
#pragma once

#include "host/tasks/task.h"
#include "meter/sources/tasks/holes/sensors.h"

/* A zeroed one has none. */
struct missed_threads {
    struct sensors sensors;
    uint64_t booked_ns; /* of the sensors' time */
    bool unwatched;     /* some have no sensor, and may still be there */
    pid_t pid;
    struct pids opened; /* kept while any are unwatched */
};

/* Watches the threads of the process PID that are not in OPENED. PROCESS is a target in it. No sensor is opened
 * after DEADLINE_NS, of CLOCK_MONOTONIC. */
void missed_threads_watch(struct missed_threads *missed, const struct counters *counters, const struct target *process,
                          pid_t pid, const struct pids *opened, uint64_t deadline_ns);
bool missed_threads_exist(const struct missed_threads *missed);
/* How long they have run since the last call, which was ELAPSED_NS ago. */
uint64_t missed_threads_take_time(struct missed_threads *missed, struct kernel *kernel, uint64_t elapsed_ns);
void missed_threads_done(struct missed_threads *missed, struct kernel *kernel, struct account *account);
