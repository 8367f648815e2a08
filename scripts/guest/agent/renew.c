/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives a guest that was resumed its run's time and randomness. */
#include <fcntl.h>
#include <linux/random.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "agent.h"

enum {
    SECOND = 1000000000,
};

/* Adding entropy alone would change nothing until the next reseeding. */
static bool reseed(const Renewal *renewal)
{
    union {
        struct rand_pool_info info;
        char room[sizeof(struct rand_pool_info) + sizeof(renewal->seed)];
    } pool = { .info = { .entropy_count = 8 * sizeof(renewal->seed),
                         .buf_size = sizeof(renewal->seed) } };
    int fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    bool done;

    memcpy(pool.room + sizeof(pool.info), renewal->seed, sizeof(renewal->seed));
    done =
        ioctl(fd, RNDADDENTROPY, &pool) == 0 && ioctl(fd, RNDRESEEDCRNG) == 0;
    close(fd);
    return done;
}

bool renew(const Frame *request)
{
    struct timespec now;
    Renewal renewal;

    memcpy(&renewal, request->payload, sizeof(renewal));
    now.tv_sec = (time_t)(renewal.nanoseconds / SECOND);
    now.tv_nsec = (long)(renewal.nanoseconds % SECOND);
    return clock_settime(CLOCK_REALTIME, &now) == 0 && reseed(&renewal);
}
