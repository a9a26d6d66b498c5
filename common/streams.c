#include "common/streams.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "common/macro.h"

void streams_reserve(void) {
    struct pollfd streams[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};
    poll(streams, ARRAY_SIZE(streams), 0);
    for (size_t i = 0; i < ARRAY_SIZE(streams); i++)
        if (streams[i].revents & POLLNVAL)
            (void)!open("/", O_PATH | O_CLOEXEC);
}
