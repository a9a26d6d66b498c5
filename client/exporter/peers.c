/*
 * libevent lets us make each connection's bufferevent, but builds the evhttp_connection round it only afterwards. So a
 * peer is adopted from an event that runs straight after the accept, before the socket is first polled.
 *
 * A peer is cut by shutting its socket down: libevent then ends it as if the other side had, whatever it was doing.
 */
#include "client/exporter/peers.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <inttypes.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "common/buffer.h"
#include "common/number.h"

struct peer {
    TAILQ_ENTRY(peer) link;
    struct peers *peers;
    struct bufferevent *stream;
    struct event *timer;
    size_t received;
    bool adopted, cut;
};

struct peers {
    TAILQ_HEAD(, peer) all;
    size_t uncut;
    const uint64_t *limits;
    uint64_t lifetime_ns;
    void (*too_long)(void *userdata);
    void *userdata;
};

struct timeval timeval_from_ns(uint64_t ns) {
    return (struct timeval){.tv_sec = (time_t)(ns / NS_PER_S), .tv_usec = (suseconds_t)(ns % NS_PER_S / NS_PER_US)};
}

static void peer_free(struct peer *peer) {
    peer->peers->uncut -= peer->adopted && !peer->cut;
    TAILQ_REMOVE(&peer->peers->all, peer, link);
    event_free(peer->timer);
    free(peer);
}

static void peer_cut(struct peer *peer, const char *status, const char *headers, const char *why) {
    if (peer->cut)
        return;
    peer->cut = true;
    peer->peers->uncut--;

    const int fd = bufferevent_getfd(peer->stream);
    AUTO(buffer_done) struct buffer answer = {0};
    buffer_printf(&answer,
                  "HTTP/1.1 %s\r\n%sContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s\n",
                  status, headers, strlen(why) + 1, why);
    if (evbuffer_get_length(bufferevent_get_output(peer->stream)) == 0)
        send(fd, answer.data, answer.length, MSG_DONTWAIT);
    shutdown(fd, SHUT_RDWR);
}

static void peer_cut_at(struct peer *peer, enum limit limit, const char *status, const char *cause) {
    AUTO_FREE char *why = xasprintf("%s; the limit is %s=%" PRIu64 " in perfcountd.conf", cause, limit_table[limit].key,
                                    peer->peers->limits[limit]);
    peer_cut(peer, status, "", why);
}

static bool may_begin_with(struct evbuffer *input, const char *method) {
    const size_t length = MIN(evbuffer_get_length(input), strlen(method));
    return length == 0 || memcmp(evbuffer_pullup(input, (ev_ssize_t)length), method, length) == 0;
}

/*
 * The method is judged here, before libevent has taken any input: it would answer 501 to one that it does not know, and
 * 413 to any with a body. It goes on reading while it writes the answer, so what follows the request counts too.
 */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *userdata) {
    struct peer *peer = userdata;
    peer->received += change->n_added;
    if (evbuffer_get_length(input) == peer->received && !may_begin_with(input, "GET ") &&
        !may_begin_with(input, "HEAD "))
        peer_cut(peer, "405 Method Not Allowed", "Allow: GET, HEAD\r\n",
                 "perfcount-exporter answers only GET and HEAD");
    if (peer->cut || peer->received <= peer->peers->limits[LIMIT_EXPORTER_REQUEST_BYTES])
        return;
    peer_cut_at(peer, LIMIT_EXPORTER_REQUEST_BYTES, "431 Request Header Fields Too Large", "the request is too long");
    peer->peers->too_long(peer->peers->userdata);
}

static void on_close(UNUSED struct evhttp_connection *connection, void *userdata) {
    struct peer *peer = userdata;
    evbuffer_remove_cb(bufferevent_get_input(peer->stream), on_input, peer);
    peer_free(peer);
}

static void peer_adopt(struct peer *peer) {
    struct peers *peers = peer->peers;
    void *connection = NULL;
    bufferevent_getcb(peer->stream, NULL, NULL, NULL, &connection);
    evhttp_connection_set_closecb(connection, on_close, peer);
    evhttp_connection_set_max_headers_size(connection, (ev_ssize_t)peers->limits[LIMIT_EXPORTER_REQUEST_BYTES]);
    if (!evbuffer_add_cb(bufferevent_get_input(peer->stream), on_input, peer))
        abort();
    const struct timeval lifetime = timeval_from_ns(peers->lifetime_ns);
    evtimer_add(peer->timer, &lifetime);
    peer->adopted = true;
    peers->uncut++;

    for (struct peer *oldest = TAILQ_FIRST(&peers->all); peers->uncut > peers->limits[LIMIT_EXPORTER_CONNECTIONS];
         oldest = TAILQ_NEXT(oldest, link))
        peer_cut_at(oldest, LIMIT_EXPORTER_CONNECTIONS, "503 Service Unavailable",
                    "this is the oldest of too many connections");
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *userdata) {
    struct peer *peer = userdata;
    if (peer->adopted)
        peer_cut(peer, "408 Request Timeout", "", "the connection has lasted too long for the exporter's --timeout");
    else
        peer_adopt(peer);
}

static struct bufferevent *on_accept(struct event_base *base, void *userdata) {
    struct peer *peer = xcalloc(1, sizeof(*peer));
    peer->peers = userdata;
    peer->stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    peer->timer = evtimer_new(base, on_timer, peer);
    if (!peer->stream || !peer->timer)
        abort();
    TAILQ_INSERT_TAIL(&peer->peers->all, peer, link);
    event_active(peer->timer, EV_TIMEOUT, 0);
    return peer->stream;
}

struct peers *peers_new(struct evhttp *http, const uint64_t limits[LIMIT_END], uint64_t lifetime_ns,
                        void (*too_long)(void *userdata), void *userdata) {
    struct peers *peers = xcalloc(1, sizeof(*peers));
    *peers = (struct peers){.limits = limits, .lifetime_ns = lifetime_ns, .too_long = too_long, .userdata = userdata};
    TAILQ_INIT(&peers->all);
    evhttp_set_bevcb(http, on_accept, peers);
    return peers;
}

void peers_free(struct peers *peers) {
    if (!peers)
        return;
    for (struct peer *peer = TAILQ_FIRST(&peers->all), *next; peer; peer = next) {
        next = TAILQ_NEXT(peer, link);
        peer_free(peer);
    }
    free(peers);
}
