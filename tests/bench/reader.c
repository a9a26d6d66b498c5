/*
 * reader PROTOCOL ADDRESS REQUEST CONNECTIONS MILLISECONDS PAUSE_US
 *
 * Keeps one request under way on each connection, and prints how many nanoseconds each took. ADDRESS is the path of a
 * socket, or a port on loopback.
 */
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#include "bench.h"

enum {
    MAX_CONNECTIONS = 64
};

static bool varlink_is_whole(const char *reply, size_t size) {
    return reply[size - 1] == '\0';
}

static bool http_is_whole(const char *reply, size_t size) {
    static const char length_header[] = "Content-Length:", last_chunk[] = "\r\n0\r\n\r\n";
    const char *blank = strstr(reply, "\r\n\r\n");
    if (!blank)
        return false;
    const char *length = memmem(reply, (size_t)(blank - reply), length_header, strlen(length_header));
    if (length)
        return strlen(blank + 4) == strtoul(length + strlen(length_header), NULL, 10);
    return strcmp(reply + size - strlen(last_chunk), last_chunk) == 0;
}

static const struct protocol {
    const char *name;
    const char *good_start;                           /* of a reply */
    bool (*is_whole)(const char *reply, size_t size); /* NULL if one read has it all */
    bool nul_ends_request;
} protocols[] = {
    {"floor", ""},
    {"varlink", "{\"parameters\"", varlink_is_whole, true},
    {"http", "HTTP/1.1 200", http_is_whole},
};

struct connection {
    long sent_ns;
    size_t size;
    char reply[1 << 22];
};

static int connect_to(const char *text) {
    const struct sockaddr_un local = unix_address(text);
    const struct sockaddr_in loopback = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)strtoul(text, NULL, 10)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    const bool is_path = text[0] == '/';
    const int fd = socket(is_path ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
    must((is_path ? connect(fd, (const struct sockaddr *)&local, sizeof(local))
                  : connect(fd, (const struct sockaddr *)&loopback, sizeof(loopback))) == 0,
         text);
    return fd;
}

static void ask(struct connection *connection, int fd, const struct protocol *protocol, const char *request) {
    const size_t size = strlen(request) + protocol->nul_ends_request;
    connection->size = 0;
    connection->sent_ns = now_ns();
    must(write(fd, request, size) == (ssize_t)size, "write");
}

/* Reads once, and tells whether the reply is whole. */
static bool receive(struct connection *connection, int fd, const struct protocol *protocol) {
    const ssize_t got =
        read(fd, connection->reply + connection->size, sizeof(connection->reply) - connection->size - 1);
    if (got <= 0)
        errx(1, "the connection ended");
    connection->size += (size_t)got;
    connection->reply[connection->size] = '\0';
    if (protocol->is_whole && !protocol->is_whole(connection->reply, connection->size))
        return false;
    if (strncmp(connection->reply, protocol->good_start, strlen(protocol->good_start)) != 0)
        errx(1, "refused: %s", connection->reply);
    return true;
}

static const struct protocol *find_protocol(const char *name) {
    for (size_t i = 0; i < sizeof(protocols) / sizeof(protocols[0]); i++)
        if (strcmp(name, protocols[i].name) == 0)
            return &protocols[i];
    errx(2, "the protocol is floor, varlink or http");
}

int main(int argc, char **argv) {
    const size_t n = argc == 7 ? strtoul(argv[4], NULL, 10) : 0;
    if (n < 1 || n > MAX_CONNECTIONS)
        errx(2, "usage: reader PROTOCOL ADDRESS REQUEST CONNECTIONS MILLISECONDS PAUSE_US");
    const struct protocol *protocol = find_protocol(argv[1]);
    const useconds_t pause_us = (useconds_t)strtoul(argv[6], NULL, 10);
    static struct connection connections[MAX_CONNECTIONS];
    static struct pollfd sockets[MAX_CONNECTIONS];
    for (size_t i = 0; i < n; i++) {
        sockets[i] = (struct pollfd){.fd = connect_to(argv[2]), .events = POLLIN, .revents = POLLIN};
        ask(&connections[i], sockets[i].fd, protocol, argv[3]);
    }

    for (const long end = now_ns() + strtol(argv[5], NULL, 10) * 1000000; now_ns() < end;) {
        /* A lone connection waits in read(), as a simple client does. */
        must(n == 1 || poll(sockets, n, -1) > 0, "poll");
        for (size_t i = 0; i < n; i++) {
            if (!sockets[i].revents || !receive(&connections[i], sockets[i].fd, protocol))
                continue;
            printf("%ld\n", now_ns() - connections[i].sent_ns);
            if (pause_us > 0)
                usleep(pause_us);
            ask(&connections[i], sockets[i].fd, protocol, argv[3]);
        }
    }
    return 0;
}
