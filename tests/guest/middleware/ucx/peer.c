/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Swaps addresses with the other process, and keeps in step with it. */
#include "peer.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../../common/util.h"

static FILE *to_peer;

void peer_open(void)
{
    to_peer = NEED(fdopen(SYS(dup(STDOUT_FILENO)), "w"));
    SYS(dup2(STDERR_FILENO, STDOUT_FILENO));
    /* A buffer would hide input from poll(). */
    setvbuf(stdin, NULL, _IONBF, 0);
}

static void send_bytes(const void *data, size_t size)
{
    if (fwrite(data, 1, size, to_peer) != size || fflush(to_peer)) {
        fail("the peer has gone");
    }
}

static void receive_bytes(void *data, size_t size)
{
    if (fread(data, 1, size, stdin) != size) {
        fail("the peer has gone");
    }
}

void *peer_swap(const void *data, size_t size)
{
    void *theirs;

    send_bytes(&size, sizeof(size));
    send_bytes(data, size);
    receive_bytes(&size, sizeof(size));
    theirs = NEED(malloc(size + 1));
    receive_bytes(theirs, size);
    return theirs;
}

void peer_meet(void (*progress)(void))
{
    struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
    char token = 0;

    send_bytes(&token, 1);
    while (poll(&input, 1, 1) <= 0) {
        progress();
    }
    receive_bytes(&token, 1);
}
