/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Measures what the host can do, for the benchmark to hold the adapter to. */
#include <glib.h>
#include <netinet/in.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define MIB (1 << 20)
#define PAGE 4096
#define BURST 65536
#define BURSTS (MIB / BURST)
#define COPIES 4000
#define WAKES 2001
#define PAUSE 100e-6

typedef struct Sleeper {
    int bell;
    _Atomic double woken_at;
    atomic_bool ends;
} Sleeper;

/* A ring like a cable's, which counts bursts. */
typedef struct Relay {
    alignas(PAGE) _Atomic size_t head;
    alignas(PAGE) _Atomic size_t tail;
    alignas(PAGE) uint8_t ring[MIB];
} Relay;

static uint8_t source[MIB], target[MIB];

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Page by page, as a guest's memory lies. */
static void copy(uint8_t *to, const uint8_t *from, size_t length)
{
    void *(*volatile copy_page)(void *, const void *, size_t) = memcpy;

    for (size_t at = 0; at < length; at += PAGE) {
        copy_page(to + at, from + at, PAGE);
    }
}

/* In MiB/s. */
static double copy_rate(void)
{
    double start = now();

    for (int i = 0; i < COPIES; i++) {
        copy(target, source, MIB);
    }
    return COPIES / (now() - start);
}

static void *drain(void *opaque)
{
    Relay *relay = opaque;

    for (size_t i = 0; i < (size_t)COPIES * BURSTS; relay->tail = ++i) {
        size_t at = i % BURSTS * BURST;

        while (relay->head == i) {
        }
        copy(target + at, relay->ring + at, BURST);
    }
    return NULL;
}

/* The same from one core to another. It shows how far apart their caches are.
 */
static double relay_rate(void)
{
    static Relay relay;
    GThread *reader = g_thread_new("reader", drain, &relay);
    double start = now();

    for (size_t i = 0; i < (size_t)COPIES * BURSTS; relay.head = ++i) {
        size_t at = i % BURSTS * BURST;

        while (i - relay.tail == BURSTS) {
        }
        copy(relay.ring + at, source + at, BURST);
    }
    g_thread_join(reader);
    return COPIES / (now() - start);
}

static void *read_all(void *connection)
{
    while (read(GPOINTER_TO_INT(connection), target, MIB) > 0) {
    }
    return NULL;
}

/* The same through a TCP connection on loopback. */
static double tcp_rate(void)
{
    struct sockaddr_in place = { .sin_family = AF_INET,
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    struct sockaddr *address = (struct sockaddr *)&place;
    socklen_t size = sizeof(place);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int writer = socket(AF_INET, SOCK_STREAM, 0);
    double start = now();
    GThread *reader;
    int sent = 0;

    if (listener < 0 || writer < 0 || bind(listener, address, size) ||
        listen(listener, 1) || getsockname(listener, address, &size) ||
        connect(writer, address, size)) {
        g_error("cannot connect on loopback: %s", g_strerror(errno));
    }
    reader = g_thread_new("reader", read_all,
                          GINT_TO_POINTER(accept(listener, NULL, NULL)));
    while (sent < COPIES && write(writer, source, MIB) == MIB) {
        sent++;
    }
    close(writer);
    g_thread_join(reader);
    return sent / (now() - start);
}

static void *sleep_and_wake(void *opaque)
{
    Sleeper *sleeper = opaque;
    eventfd_t count;

    while (!sleeper->ends && !eventfd_read(sleeper->bell, &count)) {
        sleeper->woken_at = now();
    }
    return NULL;
}

static void *spin(void *opaque)
{
    const Sleeper *sleeper = opaque;

    while (!sleeper->ends) {
    }
    return NULL;
}

static int compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;

    return (left > right) - (left < right);
}

/* The median in microseconds, while the waker and one more thread spin. */
static double wake_time(void)
{
    Sleeper sleeper = { .bell = eventfd(0, 0) };
    GThread *threads[] = { g_thread_new("sleeper", sleep_and_wake, &sleeper),
                           g_thread_new("spinner", spin, &sleeper) };
    double times[WAKES];

    g_assert(sleeper.bell >= 0);
    for (int i = 0; i < WAKES; i++) {
        double rung_at = now();

        eventfd_write(sleeper.bell, 1);
        while (sleeper.woken_at < rung_at) {
        }
        times[i] = sleeper.woken_at - rung_at;
        while (now() < rung_at + times[i] + PAUSE) {
        }
    }
    sleeper.ends = true;
    eventfd_write(sleeper.bell, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        g_thread_join(threads[i]);
    }
    qsort(times, WAKES, sizeof(*times), compare);
    return times[WAKES / 2] * 1e6;
}

int main(void)
{
    memset(source, 1, MIB);
    memset(target, 2, MIB);
    printf("memcpy %.1f\n", copy_rate());
    printf("relay %.1f\n", relay_rate());
    printf("TCP %.1f\n", tcp_rate());
    printf("wake-up %.2f\n", wake_time());
    return 0;
}
