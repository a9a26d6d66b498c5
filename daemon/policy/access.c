#include "policy/access.h"

#include <grp.h>
#include <linux/perf_event.h>
#include <pwd.h>
#include <sys/socket.h>

#include "common/number.h"

/* Room for a group's list of members. */
enum {
    LOOKUP_BYTES = 1 << 20
};

#define UNKNOWN_ID UINT32_MAX

struct late_name {
    char *word;
    _Atomic uint32_t id; /* changes once, from UNKNOWN_ID */
};

int caller_init(struct caller *ret, int socket_fd) {
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return -errno;

    size = 16 * sizeof(gid_t); /* enough for most */
    AUTO_FREE gid_t *groups = xreallocarray(NULL, size, 1);
    while (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0) {
        if (errno != ERANGE)
            return -errno;
        groups = xreallocarray(groups, size, 1);
    }
    *ret = (struct caller){peer.pid, peer.uid, peer.gid, TAKE(groups), size / sizeof(gid_t)};
    return 0;
}

void caller_done(struct caller *caller) {
    free(TAKE(caller->groups));
}

static int look_up(const char *name, bool is_group, uint32_t *ret) {
    uint64_t number;
    if (parse_uint(name, &number) == 0 && number < UINT32_MAX) {
        *ret = (uint32_t)number;
        return 0;
    }

    AUTO_FREE char *space = xreallocarray(NULL, LOOKUP_BYTES, 1);
    struct passwd user, *found_user = NULL;
    struct group group, *found_group = NULL;
    if (is_group)
        getgrnam_r(name, &group, space, LOOKUP_BYTES, &found_group);
    else
        getpwnam_r(name, &user, space, LOOKUP_BYTES, &found_user);
    if (!found_user && !found_group)
        return -ENOENT;
    *ret = found_user ? found_user->pw_uid : found_group->gr_gid;
    return 0;
}

int audience_add(struct audience *audience, const char *word) {
    audience->everyone |= streq(word, "everyone");
    if (streq(word, "everyone") || streq(word, "trusted"))
        return 0;

    const bool is_group = *word == '@';
    uint32_t id;
    const int r = look_up(word + is_group, is_group, &id);
    if (r < 0)
        return r;
    if (is_group)
        *APPEND(audience->gids, audience->n_gids) = id;
    else
        audience_add_uid(audience, id);
    return 0;
}

void audience_await(struct audience *audience, const char *word) {
    struct late_name *name = APPEND(audience->late, audience->n_late);
    name->word = xstrdup(word);
    name->id = UNKNOWN_ID;
}

bool audience_has_unknown_names(const struct audience *audience) {
    for (size_t i = 0; i < audience->n_late; i++)
        if (audience->late[i].id == UNKNOWN_ID)
            return true;
    return false;
}

void audience_look_up_again(const struct audience *audience, struct strings *found) {
    for (size_t i = 0; i < audience->n_late; i++) {
        struct late_name *name = &audience->late[i];
        const bool is_group = *name->word == '@';
        uint32_t id;
        if (name->id != UNKNOWN_ID || look_up(name->word + is_group, is_group, &id) < 0)
            continue;
        name->id = id;
        if (!strings_contain(found, name->word))
            strings_add(found, name->word);
    }
}

void audience_add_uid(struct audience *audience, uid_t uid) {
    *APPEND(audience->uids, audience->n_uids) = uid;
}

void audience_done(struct audience *audience) {
    free(audience->uids);
    free(audience->gids);
    for (size_t i = 0; i < audience->n_late; i++)
        free(audience->late[i].word);
    free(audience->late);
    *audience = (struct audience){0};
}

static bool caller_is_in(const struct caller *caller, gid_t gid) {
    for (size_t i = 0; i < caller->n_groups; i++)
        if (caller->groups[i] == gid)
            return true;
    return caller->gid == gid;
}

bool audience_admits(const struct audience *audience, const struct caller *caller) {
    for (size_t i = 0; i < audience->n_uids; i++)
        if (audience->uids[i] == caller->uid)
            return true;
    for (size_t i = 0; i < audience->n_gids; i++)
        if (caller_is_in(caller, audience->gids[i]))
            return true;
    for (size_t i = 0; i < audience->n_late; i++) {
        const uint32_t id = audience->late[i].id;
        if (id != UNKNOWN_ID && (*audience->late[i].word == '@' ? caller_is_in(caller, id) : id == caller->uid))
            return true;
    }
    return audience->everyone;
}

/* For an ordinary caller. The SMT sibling may be running another user's task. */
static const char *refuse_core_event(const struct plan_member *member) {
    const uint32_t outside_user_mode = ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV;
    if (member->both_threads)
        return "it also counts the other thread of the core, which only trusted callers may do; use the event without "
               "the `any` bit, or for top-down, 'perfcount stat --topdown'";
    if (!member->has_name)
        return "only trusted callers may use raw codes; use a name from 'perfcount list'";
    if ((member->attr.flags & outside_user_mode) != outside_user_mode)
        return "only trusted callers may count hardware events outside user mode; use :u";
    return NULL;
}

const char *access_refusal(enum standing standing, bool no_guests, const struct plan_event *event,
                           const struct plan_member *member) {
    const struct attr *attr = &member->attr;

    if (event->filter && standing != STANDING_ROOT)
        return "only root may filter a tracepoint";
    if (standing != STANDING_ORDINARY)
        return NULL;
    if (attr->flags & (ATTR_PINNED | ATTR_EXCLUSIVE))
        return "only trusted callers may pin an event or make it exclusive, as that can starve others; drop :D and :e";
    if (attr->precise_ip > 0 || (attr->flags & ATTR_PRECISE_MAX))
        return "only trusted callers may ask for a precise event; drop :p and :P, which change no count";
    if (no_guests && member_is_core(member) && (attr->flags & ATTR_EXCLUDE_HOST))
        return "only trusted callers may count in guests here, as that can keep virtual machines from starting; drop "
               ":G";

    switch (member->class) {
    case EVENT_SOFTWARE:
        return attr->config == PERF_COUNT_SW_BPF_OUTPUT ? "only trusted callers may open bpf-output" : NULL;
    case EVENT_CORE:
        return refuse_core_event(member);
    case EVENT_TRACEPOINT:
        return "only trusted callers may count tracepoints";
    case EVENT_BREAKPOINT:
        if (!event->may_probe)
            return "only trusted callers may set breakpoints, unless perfcountd was started with Probe=everyone";
        return attr->flags & ATTR_EXCLUDE_KERNEL ? NULL
                                                 : "only trusted callers may count the kernel's accesses; use :u";
    case EVENT_PROBE:
        return event->may_probe ? NULL : "only those whom Probe= admits may place probes";
    default:
        return "only trusted callers may use this PMU";
    }
}

const char *access_plan_refusal(enum standing standing, bool no_guests, const struct plan *plan,
                                const struct plan_member **ret_member) {
    for (size_t g = 0; g < plan->n_groups; g++)
        for (size_t i = 0; i < plan->groups[g].n_members; i++) {
            *ret_member = &plan->groups[g].members[i];
            const char *refusal = access_refusal(standing, no_guests, &plan->events[(*ret_member)->event], *ret_member);
            if (refusal)
                return refusal;
        }
    return NULL;
}

int access_check_plan(enum standing standing, bool no_guests, const struct plan *plan, struct error *error) {
    const struct plan_member *member;
    const char *refusal = access_plan_refusal(standing, no_guests, plan, &member);
    return refusal ? error_set(error, -EACCES, "%s: %s", plan->events[member->event].name, refusal) : 0;
}

static const struct {
    const char *key, *subject;
} grant_words[GRANT_END] = {[GRANT_SAMPLE] = {"Sample", "sampling"}, [GRANT_PROBE] = {"Probe", "probing"}};

int access_check_grant(enum grant grant, enum standing standing, const struct grants *now,
                       const struct grants *at_start, struct error *error) {
    const char *key = grant_words[grant].key, *subject = grant_words[grant].subject;
    const uint32_t needed = standing == STANDING_ORDINARY ? ADMIT_EVERYONE : ADMIT_TRUSTED;
    if (now->admits[grant] == ADMIT_NOBODY)
        return error_set(error, -EACCES,
                         "%s is off, as %s=nobody; root can set %s=trusted or %s=everyone in [Daemon] and restart "
                         "perfcountd, after reading perfcount-security(7)",
                         subject, key, key, key);
    if (now->admits[grant] < needed)
        return error_set(error, -EACCES, "%s=trusted keeps %s for trusted callers; ask to join TrustedGroup=", key,
                         subject);
    if (at_start->admits[grant] < needed)
        return error_set(error, -EACCES,
                         "%s= did not admit you when perfcountd started, and only a restart widens it; ask root to "
                         "restart perfcountd",
                         key);
    return 0;
}

void access_warn_of_widening(const struct grants *now, const struct grants *at_start, struct strings *warnings) {
    for (enum grant grant = 0; grant < GRANT_END; grant++)
        if (now->admits[grant] > at_start->admits[grant])
            strings_addf(warnings,
                         "%s= admits more than when perfcountd started, which takes effect only with a restart",
                         grant_words[grant].key);
}
