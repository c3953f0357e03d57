/*
 * The least that any sender filter can cost: one thread that is shown what
 * bloomgate is shown, looks at none of it, and never objects.
 *
 * usage: floor unix:PATH
 */
#include <arpa/inet.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <libmilter/mfapi.h>

enum { MAX_SOCKETS = 1024, MAX_PENDING = 4096, LENGTH_BYTES = 4 };

static struct {
    size_t len;
    char bytes[MAX_PENDING];
} pending[MAX_SOCKETS];

static bool send_terms(int socket)
{
    const uint32_t declined = SMFIP_NOHELO | SMFIP_NOUNKNOWN | SMFIP_NODATA | SMFIP_NOEOH |
                              SMFIP_NOBODY;
    const uint32_t unanswered = SMFIP_NR_CONN | SMFIP_NR_MAIL | SMFIP_NR_HDR;
    const uint32_t terms[] = {htonl(6), 0, htonl(declined | unanswered)};
    char packet[LENGTH_BYTES + 1 + sizeof terms] = {0, 0, 0, 1 + sizeof terms, 'O'};

    memcpy(packet + LENGTH_BYTES + 1, terms, sizeof terms);
    return write(socket, packet, sizeof packet) > 0;
}

/* These two return false when the connection is over. */
static bool answer(int socket, char command)
{
    static const char go_on[] = {0, 0, 0, 1, SMFIR_CONTINUE};

    switch (command) {
    case SMFIC_OPTNEG:
        return send_terms(socket);
    case SMFIC_RCPT:
    case SMFIC_BODYEOB:
        return write(socket, go_on, sizeof go_on) > 0;
    default:
        return command != SMFIC_QUIT;
    }
}

static bool take_input(int socket)
{
    char *bytes = pending[socket].bytes;
    size_t len = pending[socket].len;
    size_t handled = 0;
    ssize_t count = read(socket, bytes + len, MAX_PENDING - len);

    if (count <= 0)
        return false;
    len += count;
    while (len - handled > LENGTH_BYTES) {
        uint32_t size;

        memcpy(&size, bytes + handled, LENGTH_BYTES);
        size = LENGTH_BYTES + ntohl(size);
        if (size > len - handled)
            break;
        if (!answer(socket, bytes[handled + LENGTH_BYTES]))
            return false;
        handled += size;
    }
    pending[socket].len = len - handled;
    memmove(bytes, bytes + handled, len - handled);
    return true;
}

static void watch(int poller, int socket)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = socket};

    if (socket >= 0 && socket < MAX_SOCKETS) {
        pending[socket].len = 0;
        epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event);
    }
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    int poller = epoll_create1(0);

    /* Postfix connects as a user of its own. */
    umask(0);
    if (argc != 2 || sscanf(argv[1], "unix:%107s", address.sun_path) != 1 ||
        bind(listener, (struct sockaddr *) &address, sizeof address) != 0 ||
        listen(listener, 1024) != 0) {
        fputs("usage: floor unix:PATH\n", stderr);
        return 2;
    }
    watch(poller, listener);
    while (true) {
        struct epoll_event events[64];
        int count = epoll_wait(poller, events, 64, -1);

        for (int i = 0; i < count; i++) {
            int socket = events[i].data.fd;

            if (socket == listener)
                watch(poller, accept(listener, NULL, NULL));
            else if (!take_input(socket))
                close(socket);
        }
    }
}
