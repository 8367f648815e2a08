/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent.h"

const struct sockaddr_un agent_address = { AF_UNIX, "/run/hca-agent" };

bool write_all(int fd, const void *data, size_t length)
{
    const char *next = data;

    while (length) {
        ssize_t written = write(fd, next, length);

        if (written < 0) {
            return false;
        }
        next += written;
        length -= written;
    }
    return true;
}

bool frame_send(int fd, uint32_t type, const void *payload, size_t length)
{
    Header header = { .type = type, .length = length };
    struct iovec parts[] = {
        { &header, sizeof(header) },
        { (void *)payload, length },
    };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };

    return sendmsg(fd, &message, MSG_NOSIGNAL) >= 0;
}

bool frame_receive(int fd, Frame *frame)
{
    ssize_t length = recv(fd, frame, sizeof(*frame), 0);

    /* A peer that left frames unread is reported before its own frames. */
    if (length < 0 && errno == ECONNRESET) {
        length = recv(fd, frame, sizeof(*frame), 0);
    }
    return length >= (ssize_t)sizeof(Header) &&
           length - sizeof(Header) == frame->header.length;
}
