#include "policy/quota.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

#include "common/memory.h"
#include "common/number.h"
#include "common/wire.h"

enum {
    OWN_DESCRIPTORS = 16,                /* the loop, the listener, the opener, the log */
    MOST_TRANSIENT = WIRE_MAX_FDS + 128, /* one message's worth from a client, and files that threads have open */
    MOST_RESERVED = 1024,
};

static const struct {
    enum limit limit;
    bool binds_trusted;
    const char *noun;
} resources[RESOURCE_END] = {
    [RESOURCE_CONNECTIONS] = {LIMIT_CONNECTIONS, false, "connections"},
    [RESOURCE_MEASUREMENTS] = {LIMIT_MEASUREMENTS, false, "measurements"},
    [RESOURCE_PROBES] = {LIMIT_PROBES, false, "probes"},
    [RESOURCE_DESCRIPTORS] = {LIMIT_DESCRIPTORS, false, "descriptors"},
    /* A trusted caller too may stop reading its replies. */
    [RESOURCE_QUEUED_BYTES] = {LIMIT_QUEUED_BYTES, true, "queued bytes"},
    [RESOURCE_HELD_BYTES] = {LIMIT_HELD_BYTES, false, "bytes held for streams and measurements"},
    [RESOURCE_SAMPLE_RATE] = {LIMIT_SAMPLE_RATE, true, "samples a second"},
    [RESOURCE_RING_BYTES] = {LIMIT_RING_BYTES, true, "bytes of rings"},
};

struct account {
    struct quota *quota;
    uid_t uid;
    bool trusted;
    size_t refs;
    _Atomic uint64_t overdrawn; /* descriptors beyond its quota, less those refunded since */
    uint64_t held[RESOURCE_END];
    LIST_ENTRY(account) link;
};

struct quota {
    pthread_mutex_t lock;
    uint64_t descriptor_limit, pool, reserve;
    uint64_t lockable;
    uint64_t limits[LIMIT_END];
    uint64_t held[RESOURCE_END];
    uint64_t ordinary_bytes;
    struct account sets;
    LIST_HEAD(, account) accounts;
};

static uint64_t bytes_of(const struct account *account) {
    return account->held[RESOURCE_QUEUED_BYTES] + account->held[RESOURCE_HELD_BYTES];
}

static uint64_t ordinary_bytes_of(const struct account *account) {
    return account->trusted ? 0 : bytes_of(account);
}

struct quota *quota_new(uint64_t descriptor_limit, const uint64_t limits[LIMIT_END]) {
    struct quota *quota = xcalloc(1, sizeof(*quota));
    pthread_mutex_init(&quota->lock, NULL);
    quota->descriptor_limit = descriptor_limit;
    quota->pool = minus(descriptor_limit, OWN_DESCRIPTORS + MIN(descriptor_limit / 8, MOST_TRANSIENT));
    quota->reserve = MIN(quota->pool / 4, MOST_RESERVED);
    quota->lockable = UINT64_MAX;
    quota->sets = (struct account){.quota = quota, .trusted = true, .refs = 1};
    quota_set_limits(quota, limits);
    return quota;
}

void quota_free(struct quota *quota) {
    if (!quota)
        return;
    assert(LIST_EMPTY(&quota->accounts));
    for (enum resource resource = 0; resource < RESOURCE_END; resource++)
        assert(quota->held[resource] == 0);
    free(quota);
}

void quota_set_limits(struct quota *quota, const uint64_t limits[LIMIT_END]) {
    pthread_mutex_lock(&quota->lock);
    memcpy(quota->limits, limits, sizeof(quota->limits));
    pthread_mutex_unlock(&quota->lock);
}

void quota_set_lockable(struct quota *quota, uint64_t bytes) {
    pthread_mutex_lock(&quota->lock);
    quota->lockable = bytes;
    pthread_mutex_unlock(&quota->lock);
}

uint64_t quota_limit_for(uint64_t set_descriptors) {
    return set_descriptors + OWN_DESCRIPTORS + MOST_TRANSIENT + MOST_RESERVED;
}

struct account *quota_account(struct quota *quota, uid_t uid, bool trusted) {
    pthread_mutex_lock(&quota->lock);
    struct account *account;
    LIST_FOREACH(account, &quota->accounts, link)
        if (account->uid == uid)
            break;
    if (!account) {
        account = xcalloc(1, sizeof(*account));
        *account = (struct account){.quota = quota, .uid = uid};
        LIST_INSERT_HEAD(&quota->accounts, account, link);
    }
    quota->ordinary_bytes -= ordinary_bytes_of(account);
    account->trusted = trusted;
    quota->ordinary_bytes += ordinary_bytes_of(account);
    account->refs++;
    pthread_mutex_unlock(&quota->lock);
    return account;
}

struct account *quota_sets_account(struct quota *quota) {
    return &quota->sets;
}

struct account *account_ref(struct account *account) {
    pthread_mutex_lock(&account->quota->lock);
    account->refs++;
    pthread_mutex_unlock(&account->quota->lock);
    return account;
}

void account_unref(struct account *account) {
    if (!account)
        return;
    struct quota *quota = account->quota;
    pthread_mutex_lock(&quota->lock);
    if (--account->refs == 0) {
        LIST_REMOVE(account, link);
        free(account);
    }
    pthread_mutex_unlock(&quota->lock);
}

static uint64_t pool_room(const struct account *account) {
    const struct quota *quota = account->quota;
    const uint64_t held = account->held[RESOURCE_DESCRIPTORS];
    const uint64_t unused = minus(quota->pool, quota->held[RESOURCE_DESCRIPTORS]);

    if (account == &quota->sets)
        return MIN(unused, minus(quota->pool - quota->reserve, held));
    if (account->trusted)
        return unused;
    return minus(minus(unused + held, quota->reserve / 2) / 2, held);
}

static uint64_t total_bytes_room(const struct account *account) {
    const struct quota *quota = account->quota;
    if (account->trusted)
        return UINT64_MAX;
    const uint64_t of_others = quota->ordinary_bytes - bytes_of(account);
    return minus(minus(quota->limits[LIMIT_TOTAL_BYTES], of_others) / 2, bytes_of(account));
}

static uint64_t lockable_room(const struct account *account) {
    const uint64_t held = account->held[RESOURCE_RING_BYTES];
    const uint64_t left = minus(account->quota->lockable, account->quota->held[RESOURCE_RING_BYTES] - held);
    return minus(account->trusted ? left : left / 2, held);
}

static uint64_t own_room(const struct account *account, enum resource resource) {
    if (account->trusted && !resources[resource].binds_trusted)
        return UINT64_MAX;
    return minus(account->quota->limits[resources[resource].limit], account->held[resource]);
}

uint64_t account_room(struct account *account) {
    pthread_mutex_lock(&account->quota->lock);
    const uint64_t room = MIN(pool_room(account), own_room(account, RESOURCE_DESCRIPTORS));
    pthread_mutex_unlock(&account->quota->lock);
    return room;
}

bool account_is_overdrawn(struct account *account) {
    return account->overdrawn > 0;
}

static int check_charge(const struct account *account, enum resource resource, uint64_t amount, struct error *error) {
    const struct quota *quota = account->quota;
    const bool is_bytes = resource == RESOURCE_QUEUED_BYTES || resource == RESOURCE_HELD_BYTES;
    enum limit limit = resources[resource].limit;

    if (amount > own_room(account, resource)) {
        error_format(error,
                     "uid %u has %" PRIu64 " %s and asks for %" PRIu64 " more, but %s= allows %" PRIu64
                     "; let some go, or have the limit raised in perfcountd.conf",
                     account->uid, account->held[resource], resources[resource].noun, amount, limit_table[limit].key,
                     quota->limits[limit]);
    } else if (resource == RESOURCE_DESCRIPTORS && amount > pool_room(account)) {
        error_format(error,
                     "this needs %" PRIu64 " descriptors, and perfcountd can spare %" PRIu64 " of its %" PRIu64
                     "; raise LimitNOFILE= in its unit (or ulimit -Hn), or count fewer events",
                     amount, pool_room(account), quota->descriptor_limit);
    } else if (resource == RESOURCE_RING_BYTES && amount > lockable_room(account)) {
        error_format(error,
                     "this needs %" PRIu64 " bytes of locked memory, and perfcountd can spare %" PRIu64
                     " of its %" PRIu64
                     "; raise LimitMEMLOCK= in its unit (or ulimit -Hl), or wait for other recordings to end",
                     amount, lockable_room(account), quota->lockable);
    } else if (is_bytes && amount > total_bytes_room(account)) {
        limit = LIMIT_TOTAL_BYTES;
        error_format(error,
                     "uid %u has %" PRIu64 " bytes and asks for %" PRIu64 " more, which is over half of what other "
                     "users have left of %s=%" PRIu64 "; let some go, or have the limit raised in perfcountd.conf",
                     account->uid, bytes_of(account), amount, limit_table[limit].key, quota->limits[limit]);
    } else {
        return 0;
    }
    if (error)
        error->limit = limit_table[limit].key;
    return -EDQUOT;
}

static void add_held(struct account *account, enum resource resource, uint64_t amount) {
    struct quota *quota = account->quota;
    quota->ordinary_bytes -= ordinary_bytes_of(account);
    account->held[resource] += amount;
    quota->held[resource] += amount;
    quota->ordinary_bytes += ordinary_bytes_of(account);
}

int account_charge(struct account *account, enum resource resource, uint64_t amount, struct error *error) {
    pthread_mutex_lock(&account->quota->lock);
    const int r = check_charge(account, resource, amount, error);
    if (r == 0)
        add_held(account, resource, amount);
    pthread_mutex_unlock(&account->quota->lock);
    return r;
}

void account_force(struct account *account, enum resource resource, uint64_t amount) {
    pthread_mutex_lock(&account->quota->lock);
    add_held(account, resource, amount);
    pthread_mutex_unlock(&account->quota->lock);
}

void account_overdraw(struct account *account, uint64_t descriptors) {
    pthread_mutex_lock(&account->quota->lock);
    add_held(account, RESOURCE_DESCRIPTORS, descriptors);
    account->overdrawn += descriptors;
    pthread_mutex_unlock(&account->quota->lock);
}

void account_refund(struct account *account, enum resource resource, uint64_t amount) {
    pthread_mutex_lock(&account->quota->lock);
    assert(account->held[resource] >= amount);
    add_held(account, resource, -amount);
    if (resource == RESOURCE_DESCRIPTORS)
        account->overdrawn = minus(account->overdrawn, amount);
    pthread_mutex_unlock(&account->quota->lock);
}

void quota_usage_init(struct quota_usage *ret, struct quota *quota, const struct account *only) {
    pthread_mutex_lock(&quota->lock);
    *ret = (struct quota_usage){.descriptor_limit = quota->descriptor_limit, .descriptor_reserve = quota->reserve};
    memcpy(ret->held, only ? only->held : quota->held, sizeof(ret->held));

    const struct account *account;
    LIST_FOREACH(account, &quota->accounts, link) {
        if (only && account != only)
            continue;
        struct account_usage *usage = APPEND(ret->accounts, ret->n_accounts);
        usage->uid = account->uid;
        memcpy(usage->held, account->held, sizeof(usage->held));
    }
    pthread_mutex_unlock(&quota->lock);
}

void quota_usage_done(struct quota_usage *usage) {
    free(usage->accounts);
}
