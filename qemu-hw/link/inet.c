/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Resolves addresses, and opens non-blocking TCP sockets for cables. */
#include "link/inet.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"
/* So that strangers' connections leave room for the peer's. */
#define BACKLOG SOMAXCONN
#define DEFER_SECONDS 10
#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

/* A host that vanishes without a word is given up after about 20 seconds. */
static const struct {
    int level;
    int name;
    int value;
} options[] = {
    { IPPROTO_TCP, TCP_NODELAY, 1 },          { SOL_SOCKET, SO_KEEPALIVE, 1 },
    { IPPROTO_TCP, TCP_KEEPIDLE, 5 },         { IPPROTO_TCP, TCP_KEEPINTVL, 5 },
    { IPPROTO_TCP, TCP_USER_TIMEOUT, 20000 },
};

static char *host_of(const char *address, const char *colon)
{
    size_t length = colon ? (size_t)(colon - address) : 0;

    if (length >= 2 && address[0] == '[' && colon[-1] == ']') {
        return g_strndup(address + 1, length - 2);
    }
    return g_strndup(address, length);
}

struct addrinfo *hca_inet_resolve(const char *address, bool listens,
                                  GError **error)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
                                    .ai_flags = AI_NUMERICSERV };
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : address;
    g_autofree char *host = host_of(address, colon);
    struct addrinfo *places = NULL;
    int status;

    if ((!*host && !listens) ||
        !g_ascii_string_to_unsigned(port, 10, 1, UINT16_MAX, NULL, NULL)) {
        g_set_error(
            error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
            "cable '%s': write tcp:HOST:PORT or tcp-listen:[HOST:]PORT, with a PORT from 1 to 65535",
            address);
        return NULL;
    }
    status = getaddrinfo(*host ? host : LOOPBACK, port, &hints, &places);
    if (status) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
                    "cable '%s': cannot find that host: %s", address,
                    gai_strerror(status));
        return NULL;
    }
    return places;
}

static bool is_loopback(const struct sockaddr *address)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;

    return address->sa_family == AF_INET
               ? ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
                     IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
}

bool hca_inet_is_public(const struct addrinfo *places, int listener)
{
    struct sockaddr_in6 own = { 0 };
    socklen_t size = sizeof(own);

    for (; places; places = places->ai_next) {
        if (!is_loopback(places->ai_addr)) {
            return true;
        }
    }
    return getsockname(listener, (struct sockaddr *)&own, &size) == 0 &&
           own.sin6_family != AF_UNIX && !is_loopback((struct sockaddr *)&own);
}

static int give_up(int fd)
{
    int cause = errno;

    close(fd);
    errno = cause;
    return -1;
}

static int tune(int fd)
{
    for (size_t i = 0; fd >= 0 && i < G_N_ELEMENTS(options); i++) {
        setsockopt(fd, options[i].level, options[i].name, &options[i].value,
                   sizeof(int));
    }
    return fd;
}

int hca_inet_listen(const struct addrinfo *place)
{
    int fd = socket(place->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0);
    int on = 1;

    if (fd >= 0 &&
        (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
         bind(fd, place->ai_addr, place->ai_addrlen) < 0 ||
         listen(fd, BACKLOG) < 0)) {
        return give_up(fd);
    }
    return fd;
}

static int option_of(int fd, int name)
{
    int value = 0;
    socklen_t size = sizeof(value);

    getsockopt(fd, SOL_SOCKET, name, &value, &size);
    return value;
}

int hca_inet_adopt(int listener)
{
    if (option_of(listener, SO_PROTOCOL) != IPPROTO_TCP ||
        !option_of(listener, SO_ACCEPTCONN)) {
        errno = EBADF;
        return -1;
    }
    return fcntl(listener, F_SETFL, O_NONBLOCK) < 0
               ? -1
               : fcntl(listener, F_DUPFD_CLOEXEC, 0);
}

void hca_inet_defer_accept(int listener)
{
    int seconds = DEFER_SECONDS;

    setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds,
               sizeof(seconds));
}

int hca_inet_accept(int listener)
{
    return tune(accept4(listener, NULL, NULL, SOCKET_FLAGS));
}

int hca_inet_connect(const struct addrinfo *place)
{
    int fd = tune(socket(place->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0));

    if (fd >= 0 && connect(fd, place->ai_addr, place->ai_addrlen) < 0 &&
        errno != EINPROGRESS) {
        return give_up(fd);
    }
    return fd;
}
