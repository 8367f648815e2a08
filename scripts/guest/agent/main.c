/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guest's first process: it passes frames between host and channels. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent.h"

enum {
    SLOT_PORT,
    SLOT_LISTENER,
    SLOT_FIRST_CHANNEL,
    SLOTS = 512,
};

static struct pollfd slots[SLOTS];
static uint32_t channels[SLOTS];
static Frame frame;

static void send_to_host(uint32_t channel)
{
    frame.header.channel = channel;
    if (!write_all(slots[SLOT_PORT].fd, &frame,
                   sizeof(Header) + frame.header.length)) {
        err(1, "cannot write to the host");
    }
}

static void notify_host(uint32_t type, uint32_t channel)
{
    frame.header = (Header){ .type = type };
    send_to_host(channel);
}

static void read_from_host(void *data, size_t length)
{
    char *next = data;

    while (length) {
        ssize_t got = read(slots[SLOT_PORT].fd, next, length);

        if (got <= 0) {
            errx(1, "the host has gone");
        }
        next += got;
        length -= got;
    }
}

static bool channel_add(uint32_t channel, int fd)
{
    for (int slot = SLOT_FIRST_CHANNEL; slot < SLOTS; slot++) {
        if (slots[slot].fd < 0) {
            slots[slot].fd = fd;
            channels[slot] = channel;
            return true;
        }
    }
    close(fd);
    return false;
}

static void channel_remove(int slot)
{
    close(slots[slot].fd);
    slots[slot].fd = -1;
}

/* If the session cannot start, the host sees its channel close. */
static void start_session(void)
{
    uint32_t channel = frame.header.channel;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        notify_host(FRAME_CLOSE, channel);
        return;
    }
    if (!channel_add(channel, ends[0])) {
        notify_host(FRAME_CLOSE, channel);
    } else if (fork() == 0) {
        for (int slot = 0; slot < SLOTS; slot++) {
            if (slots[slot].fd >= 0) {
                channel_remove(slot);
            }
        }
        signal(SIGCHLD, SIG_DFL);
        session_run(ends[1], &frame);
        _exit(0);
    }
    close(ends[1]);
}

static void serve_host(void)
{
    const Header *header = &frame.header;

    read_from_host(&frame.header, sizeof(Header));
    if (header->length > PAYLOAD_MAX) {
        errx(1, "the host sent a frame that is too long");
    }
    read_from_host(frame.payload, header->length);
    if (header->type == FRAME_SPAWN) {
        start_session();
        return;
    }
    if (header->type == FRAME_RENEW) {
        frame.payload[0] = (char)!renew(&frame);
        frame.header.type = FRAME_EXIT;
        frame.header.length = 1;
        send_to_host(header->channel);
        return;
    }
    for (int slot = SLOT_FIRST_CHANNEL; slot < SLOTS; slot++) {
        if (slots[slot].fd < 0 || channels[slot] != header->channel) {
            continue;
        }
        if (header->type == FRAME_CLOSE) {
            channel_remove(slot);
        } else {
            frame_send(slots[slot].fd, header->type, frame.payload,
                       header->length);
        }
    }
}

static void accept_client(void)
{
    /* The host's own channels have even numbers. */
    static uint32_t next_channel = 1;
    int fd = accept4(slots[SLOT_LISTENER].fd, NULL, NULL, SOCK_CLOEXEC);

    if (fd >= 0) {
        channel_add(next_channel, fd);
        next_channel += 2;
    }
}

static void serve_channel(int slot)
{
    if (frame_receive(slots[slot].fd, &frame)) {
        send_to_host(channels[slot]);
    } else {
        channel_remove(slot);
        notify_host(FRAME_CLOSE, channels[slot]);
    }
}

static int listen_for_clients(void)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (fd < 0 || bind(fd, &agent_address, sizeof(agent_address)) < 0 ||
        listen(fd, SOMAXCONN) < 0) {
        err(1, "cannot listen on %s", agent_address.sun_path);
    }
    return fd;
}

static int agent_main(int argc, char **argv)
{
    if (argc != 2) {
        errx(2, "usage: hca-agent PORT");
    }
    /* This also reaps the orphans that the first process inherits. */
    signal(SIGCHLD, SIG_IGN);
    for (int slot = 0; slot < SLOTS; slot++) {
        slots[slot] = (struct pollfd){ .fd = -1, .events = POLLIN };
    }
    slots[SLOT_PORT].fd = open(argv[1], O_RDWR | O_CLOEXEC);
    if (slots[SLOT_PORT].fd < 0) {
        err(1, "cannot open %s", argv[1]);
    }
    slots[SLOT_LISTENER].fd = listen_for_clients();
    notify_host(FRAME_HELLO, 0);

    while (poll(slots, SLOTS, -1) >= 0) {
        for (int slot = SLOT_FIRST_CHANNEL; slot < SLOTS; slot++) {
            if (slots[slot].revents) {
                serve_channel(slot);
            }
        }
        if (slots[SLOT_LISTENER].revents) {
            accept_client();
        }
        if (slots[SLOT_PORT].revents) {
            serve_host();
        }
    }
    err(1, "poll");
}

int main(int argc, char **argv)
{
    if (strcmp(program_invocation_short_name, "hca-barrier") == 0) {
        return barrier_main(argc, argv);
    }
    if (strcmp(program_invocation_short_name, "hca-on") == 0) {
        return on_main(argc, argv);
    }
    if (strcmp(program_invocation_short_name, "hca-ctl") == 0) {
        return ctl_main(argc, argv);
    }
    return agent_main(argc, argv);
}
