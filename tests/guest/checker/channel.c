/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "channel.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../common/util.h"

#define RETRY_US 50000

static const int on = 1;

static int with_timeout(const Options *options, int fd)
{
    struct timeval limit = { .tv_sec = (time_t)options->timeout };

    SYS(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
    SYS(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)));
    return fd;
}

static int open_socket(const Options *options, const struct addrinfo *address)
{
    int fd = SYS(socket(address->ai_family, SOCK_STREAM, 0));

    SYS(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
    return with_timeout(options, fd);
}

static void accept_all(const Options *options, const struct addrinfo *address,
                       int *channels)
{
    int server = open_socket(options, address);

    SYS(setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
    SYS(bind(server, address->ai_addr, address->ai_addrlen));
    SYS(listen(server, MAX_THREADS));
    for (size_t i = 0; i < options->threads; i++) {
        channels[i] = accept(server, NULL, NULL);
        if (channels[i] < 0) {
            fail("no peer connected to %s: %s", options->listen,
                 strerror(errno));
        }
    }
    close(server);
}

static int connect_patiently(const Options *options,
                             const struct addrinfo *address)
{
    double deadline = now_seconds() + (double)options->timeout;

    for (;;) {
        int fd = open_socket(options, address);

        if (connect(fd, address->ai_addr, address->ai_addrlen) == 0) {
            return fd;
        }
        if (now_seconds() > deadline) {
            fail("no peer listens on %s: %s", options->connect,
                 strerror(errno));
        }
        close(fd);
        usleep(RETRY_US);
    }
}

void channel_meet(const Options *options, int *channels)
{
    const char *host = options->listen ? options->listen : options->connect;
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
    struct addrinfo *address;
    char service[sizeof("65535")];
    int error;

    snprintf(service, sizeof(service), "%" PRIu16, (uint16_t)options->tcp_port);
    error = getaddrinfo(host, service, &hints, &address);
    if (error) {
        fail("cannot resolve %s: %s", host, gai_strerror(error));
    }
    if (options->listen) {
        accept_all(options, address, channels);
    } else {
        for (size_t i = 0; i < options->threads; i++) {
            channels[i] = connect_patiently(options, address);
        }
    }
    freeaddrinfo(address);
}

void channel_pair(const Options *options, int channels[2])
{
    SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, channels));
    with_timeout(options, channels[0]);
    with_timeout(options, channels[1]);
}

static void check_transfer(ssize_t done, size_t count)
{
    if (done != (ssize_t)(count * sizeof(uint64_t))) {
        fail("lost the peer: %s", done < 0 ? strerror(errno) : "it hung up");
    }
}

void channel_send(int channel, const uint64_t *words, size_t count)
{
    uint64_t *wire = NEED(calloc(count, sizeof(*wire)));

    for (size_t i = 0; i < count; i++) {
        wire[i] = htobe64(words[i]);
    }
    check_transfer(send(channel, wire, count * sizeof(*wire), MSG_NOSIGNAL),
                   count);
    free(wire);
}

void channel_receive(int channel, uint64_t *words, size_t count)
{
    check_transfer(recv(channel, words, count * sizeof(*words), MSG_WAITALL),
                   count);
    for (size_t i = 0; i < count; i++) {
        words[i] = be64toh(words[i]);
    }
}

void channel_barrier(int channel)
{
    uint64_t word = 0;

    channel_send(channel, &word, 1);
    channel_receive(channel, &word, 1);
}
