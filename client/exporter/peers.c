/*
 * libevent lets us make each connection's bufferevent, but builds the evhttp_connection round it only afterwards. So a
 * peer is adopted from an event that runs straight after the accept, before the socket is first polled.
 *
 * A peer is cut by shutting its socket down: libevent then ends it as if the other side had, whatever it was doing.
 */
#include "client/exporter/peers.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "common/number.h"

enum {
    /* libevent goes on reading while a request is being answered. */
    MOST_UNREAD_BYTES = 64 << 10
};

struct peer {
    TAILQ_ENTRY(peer) link;
    struct peers *peers;
    struct bufferevent *stream;
    struct event *timer;
    bool adopted, cut;
};

struct peers {
    TAILQ_HEAD(, peer) all;
    size_t uncut, most;
    struct timeval lifetime;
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

static void on_close(UNUSED struct evhttp_connection *connection, void *userdata) {
    peer_free(userdata);
}

static void peer_cut(struct peer *peer) {
    if (peer->cut)
        return;
    peer->cut = true;
    peer->peers->uncut--;
    shutdown(bufferevent_getfd(peer->stream), SHUT_RDWR);
    /* At the high-water mark it no longer reads, and would not notice. */
    bufferevent_setwatermark(peer->stream, EV_READ, 0, 0);
}

static void peer_adopt(struct peer *peer) {
    struct peers *peers = peer->peers;
    void *connection = NULL;
    bufferevent_getcb(peer->stream, NULL, NULL, NULL, &connection);
    evhttp_connection_set_closecb(connection, on_close, peer);
    bufferevent_setwatermark(peer->stream, EV_READ, 0, MOST_UNREAD_BYTES);
    evtimer_add(peer->timer, &peers->lifetime);
    peer->adopted = true;
    peers->uncut++;

    for (struct peer *oldest = TAILQ_FIRST(&peers->all); peers->uncut > peers->most; oldest = TAILQ_NEXT(oldest, link))
        peer_cut(oldest);
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *userdata) {
    struct peer *peer = userdata;
    if (peer->adopted)
        peer_cut(peer);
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

struct peers *peers_new(struct evhttp *http, size_t most, uint64_t lifetime_ns) {
    struct peers *peers = xcalloc(1, sizeof(*peers));
    TAILQ_INIT(&peers->all);
    peers->most = most;
    peers->lifetime = timeval_from_ns(lifetime_ns);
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
