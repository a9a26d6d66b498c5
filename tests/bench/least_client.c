/*
 * least_client SOCKET REQUEST
 *
 * The least that a command which asks the daemon can cost. It prints the reply as it comes.
 */
#include <unistd.h>

#include "bench.h"

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: least_client SOCKET REQUEST");
    const struct sockaddr_un address = unix_address(argv[1]);
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    must(connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0, argv[1]);
    must(write(fd, argv[2], strlen(argv[2]) + 1) > 0, "write");

    char reply[4096];
    const ssize_t size = read(fd, reply, sizeof(reply));
    must(size > 0 && write(STDOUT_FILENO, reply, (size_t)size) == size, "reply");
    return memmem(reply, (size_t)size, "\"error\"", strlen("\"error\"")) != NULL;
}
