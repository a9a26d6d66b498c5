/* Who may do what: perfcount-security(7). The decisions take plain data and make no system calls. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "host/grants.h"
#include "plan/plan.h"

/* The peer's credentials, as they were when it connected. */
struct caller {
    pid_t pid;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t n_groups;
};

int caller_init(struct caller *ret, int socket_fd);
void caller_done(struct caller *caller);

/* Users and groups, by number. A zeroed one admits nobody. Copies of a finished one share its late names. */
struct audience {
    bool everyone;
    uid_t *uids;
    size_t n_uids;
    gid_t *gids;
    size_t n_gids;
    struct late_name *late;
    size_t n_late;
};

/* Adds a word of Access=, which may block on the name service. -ENOENT if there is no such user or group. */
int audience_add(struct audience *audience, const char *word);
/* Adds a word that the name service does not know, to be admitted once audience_look_up_again() finds it. */
void audience_await(struct audience *audience, const char *word);
bool audience_has_unknown_names(const struct audience *audience);
/* Adds the words that it finds to FOUND. It blocks, and other threads may use the audience meanwhile. */
void audience_look_up_again(const struct audience *audience, struct strings *found);
void audience_add_uid(struct audience *audience, uid_t uid);
void audience_done(struct audience *audience);
bool audience_admits(const struct audience *audience, const struct caller *caller);

/* How far a caller is trusted. */
enum standing {
    STANDING_ORDINARY,
    STANDING_TRUSTED,
    STANDING_ROOT
};

/* Why a measurement by such a caller may not hold MEMBER, or NULL if it may. */
const char *access_refusal(enum standing standing, bool no_guests, const struct plan_event *event,
                           const struct plan_member *member);
/* -EACCES unless every member passes. */
int access_check_plan(enum standing standing, bool no_guests, const struct plan *plan, struct error *error);

/* -EACCES, with a message that names the key, unless both the configuration as it is NOW and as it was AT_START admit
 * the caller. */
int access_check_grant(enum grant grant, enum standing standing, const struct grants *now,
                       const struct grants *at_start, struct error *error);
/* Adds a warning for each key that admits more NOW than it did AT_START. */
void access_warn_of_widening(const struct grants *now, const struct grants *at_start, struct strings *warnings);

#define MEASURE_IS_CLOSED "Measure=trusted keeps measurements for trusted callers; ask to join TrustedGroup="
/* The first refusal among a plan's members, and that member; or NULL. */
const char *access_plan_refusal(enum standing standing, bool no_guests, const struct plan *plan,
                                const struct plan_member **ret_member);
