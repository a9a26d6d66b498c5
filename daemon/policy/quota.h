/*
 * Who holds how much. Whatever costs the daemon something is charged to an account when it is made, and refunded when
 * it is gone. Any thread may charge and refund.
 *
 * Descriptors come from one pool. Sets leave a reserve for clients. Ordinary users together leave a reserve for trusted
 * callers and the sets, and each may hold at most half of what the others have left, so that nobody can lock out the
 * next. The bytes of all ordinary users are a pool too, shared by the same rule, and so is the memory that rings lock.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"
#include "common/limit.h"

enum resource {
    RESOURCE_CONNECTIONS,
    RESOURCE_MEASUREMENTS,
    RESOURCE_PROBES, /* places at which a uprobe stands */
    RESOURCE_DESCRIPTORS,
    RESOURCE_QUEUED_BYTES, /* requests that wait, and replies that are unread */
    RESOURCE_HELD_BYTES,   /* what open calls and measurements keep, by estimate */
    RESOURCE_SAMPLE_RATE,  /* samples a second that one thread can give, over all events */
    RESOURCE_RING_BYTES,   /* locked in memory */
    RESOURCE_END
};

struct quota;
struct account;

/* An account's lanes for workers, beside that of its calls, which is the account itself. */
enum account_lane {
    LANE_PROBES = 1,
    LANE_SAMPLING
};

static inline const void *account_lane(const struct account *account, enum account_lane lane) {
    return (const char *)account + lane;
}

struct quota *quota_new(uint64_t descriptor_limit, const uint64_t limits[LIMIT_END]);
void quota_free(struct quota *quota);
void quota_set_limits(struct quota *quota, const uint64_t limits[LIMIT_END]);
/* The daemon's RLIMIT_MEMLOCK. Until this is called there is no such limit. */
void quota_set_lockable(struct quota *quota, uint64_t bytes);

/* The RLIMIT_NOFILE under which sets may hold this many. */
uint64_t quota_limit_for(uint64_t set_descriptors);

struct account_usage {
    uid_t uid;
    uint64_t held[RESOURCE_END];
};

struct quota_usage {
    uint64_t descriptor_limit, descriptor_reserve;
    uint64_t held[RESOURCE_END]; /* by the one account, or by all and the sets */
    struct account_usage *accounts;
    size_t n_accounts;
};

/* A snapshot of the account ONLY, or of all accounts if that is NULL. */
void quota_usage_init(struct quota_usage *ret, struct quota *quota, const struct account *only);
void quota_usage_done(struct quota_usage *usage);

/* A new reference to the account of UID, which from now on counts as TRUSTED or not. */
struct account *quota_account(struct quota *quota, uid_t uid, bool trusted);
/* Borrowed. */
struct account *quota_sets_account(struct quota *quota);
struct account *account_ref(struct account *account);
void account_unref(struct account *account);

/* -EDQUOT, with an error that names the setting. */
int account_charge(struct account *account, enum resource resource, uint64_t amount, struct error *error);
/* For what has been taken already and cannot be refused. */
void account_force(struct account *account, enum resource resource, uint64_t amount);
void account_refund(struct account *account, enum resource resource, uint64_t amount);
/* Forces descriptors on it that a client sent beyond its quota. It is overdrawn until as many have been refunded. */
void account_overdraw(struct account *account, uint64_t descriptors);
bool account_is_overdrawn(struct account *account);
/* How many more descriptors it could be charged now. */
uint64_t account_room(struct account *account);
