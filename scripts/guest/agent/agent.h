/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The guest's end of the launcher. One virtio-serial port carries frames for
 * many channels; scripts/hcavm/run/channel.py is the other end.
 *
 * Each data frame is acknowledged before the next goes the same way on its
 * channel, so a slow reader holds up that channel and no other.
 */
#ifndef HCA_AGENT_H
#define HCA_AGENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/un.h>

enum {
    FRAME_HELLO,   /* the guest has booted */
    FRAME_SPAWN,   /* opens a channel: a Spawn, then the arguments */
    FRAME_BARRIER, /* opens a channel, which gets FRAME_EXIT on release */
    FRAME_STDIN,   /* data; none means the end of input */
    FRAME_STDOUT,  /* data */
    FRAME_STDERR,  /* data */
    FRAME_ACK,
    FRAME_RESIZE, /* a struct winsize */
    FRAME_EXIT,   /* one byte of status; children's output may follow */
    FRAME_CLOSE,  /* ends a channel, and kills its command if that runs */
    FRAME_SIGNAL, /* one byte: its number, for the command's process group */
    FRAME_RENEW,  /* a Renewal; FRAME_EXIT answers it */
};

enum {
    PAYLOAD_MAX = 128 * 1024,
    DATA_MAX = 32 * 1024,
    EXIT_AGENT_FAILED = 125,
};

typedef struct Header {
    uint32_t type;
    uint32_t channel;
    uint32_t length;
} Header;

typedef struct Spawn {
    uint32_t node; /* 0 for the host, which runs nothing but hca-ctl */
    uint32_t on_terminal;
    struct winsize window;
} Spawn;

/* What a guest that was resumed from a snapshot must not keep. */
typedef struct Renewal {
    uint64_t nanoseconds; /* since 1970 */
    uint8_t seed[64];
} Renewal;

typedef struct Frame {
    Header header;
    char payload[PAYLOAD_MAX];
} Frame;

/* Where clients in the guest reach the agent. */
extern const struct sockaddr_un agent_address;

bool write_all(int fd, const void *data, size_t length);

/* These use packet sockets, one to a channel. */
bool frame_send(int fd, uint32_t type, const void *payload, size_t length);
bool frame_receive(int fd, Frame *frame);

/* Runs the command of a FRAME_SPAWN, and serves its channel. */
void session_run(int channel, Frame *request);

/* Sets the clock, and reseeds the kernel's random numbers. */
bool renew(const Frame *request);

int barrier_main(int argc, char **argv);
int ctl_main(int argc, char **argv);
int on_main(int argc, char **argv);

/* Takes on the root, variables and working directory of the commands. */
void enter_workplace(void);
/* Puts QEMU's id in place of the guest's name after --device. */
void translate_device_names(char **words);

#endif
