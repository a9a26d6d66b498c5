#include "client/report/recording/order.h"

#include "common/memory.h"
#include "common/number.h"

/* For a file without rounds, or with vast ones. Past this, the earlier half of what waits is delivered. */
#define MOST_WAITING_BYTES ((size_t)512 << 20)

struct waiting_record {
    uint64_t time, arrival;
    char *data;
    size_t length;
};

void order_done(struct order *order) {
    while (order->n_waiting > 0)
        free(order->waiting[--order->n_waiting].data);
    free(TAKE(order->waiting));
}

static int compare_waiting(const void *a, const void *b) {
    const struct waiting_record *first = a, *second = b;
    return compare_uint64(&first->time, &second->time) ?: compare_uint64(&first->arrival, &second->arrival);
}

/* Delivers the earliest records, up to a time and a number. */
static void deliver(struct order *order, uint64_t until, size_t most) {
    if (order->n_waiting == 0)
        return;
    qsort(order->waiting, order->n_waiting, sizeof(*order->waiting), compare_waiting);

    size_t n = 0;
    for (; n < most && order->waiting[n].time <= until; n++) {
        const struct waiting_record *next = &order->waiting[n];
        struct record record;
        if (record_decode(order->session, (struct cursor){next->data, next->length}, &record))
            order->deliver(order->context, &record);
        order->n_bytes -= sizeof(*next) + next->length;
        free(next->data);
    }
    order->n_waiting -= n;
    memmove(order->waiting, order->waiting + n, order->n_waiting * sizeof(*order->waiting));
}

bool order_add(struct order *order, struct cursor bytes) {
    struct record record;
    if (!record_decode(order->session, bytes, &record))
        return false;
    if (record.kind == RECORD_OTHER)
        return true;
    if (record.time == 0) {
        order->deliver(order->context, &record);
        return true;
    }

    *APPEND(order->waiting, order->n_waiting) =
        (struct waiting_record){record.time, order->n_added++, xmemdup(bytes.data, bytes.length), bytes.length};
    order->n_bytes += sizeof(struct waiting_record) + bytes.length;
    order->latest = MAX(order->latest, record.time);
    if (order->n_bytes > MOST_WAITING_BYTES)
        deliver(order, UINT64_MAX, order->n_waiting / 2);
    return true;
}

void order_end_round(struct order *order) {
    deliver(order, order->latest_of_last_round, order->n_waiting);
    order->latest_of_last_round = order->latest;
}

void order_flush(struct order *order) {
    deliver(order, UINT64_MAX, order->n_waiting);
}
