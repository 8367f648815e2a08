/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-check: seeded RDMA traffic on any adapter, checked byte for byte. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../common/util.h"
#include "channel.h"
#include "round.h"
#include "watch.h"

static bool goes_on(const Endpoint *endpoint, uint32_t round)
{
    const Options *options = endpoint->options;
    uint64_t enough, peer_has_enough;

    if (!options->until) {
        return round < options->rounds;
    }
    printf("round %" PRIu32 "\n", round);
    fflush(stdout);
    enough = access(options->until, F_OK) == 0;
    channel_send(endpoint->channel, &enough, 1);
    channel_receive(endpoint->channel, &peer_has_enough, 1);
    return !enough && !peer_has_enough;
}

static void *run_endpoint(void *argument)
{
    Endpoint *endpoint = argument;

    endpoint_connect(endpoint);
    for (uint32_t round = 0; goes_on(endpoint, round); round++) {
        round_run(endpoint, round);
    }
    endpoint_close(endpoint);
    return NULL;
}

/* Gives each endpoint of this process its id and channel; returns how many. */
static unsigned pair_up(const Options *options, Endpoint *endpoints)
{
    bool loopback = !options->listen && !options->connect;
    unsigned count = options->threads * (loopback ? 2 : 1);
    int channels[2 * MAX_THREADS] = { 0 };

    if (!loopback) {
        channel_meet(options, channels);
    }
    for (unsigned i = 0; i < count; i++) {
        if (loopback && i % 2 == 0) {
            channel_pair(options, &channels[i]);
        }
        endpoints[i].id = loopback ? i : 2 * i + (options->connect != NULL);
        endpoints[i].channel = channels[i];
    }
    return count;
}

static void report(const Endpoint *endpoints, unsigned count)
{
    uint64_t bytes = 0;

    for (unsigned i = 0; i < count; i++) {
        bytes += endpoints[i].tally.bytes;
    }
    printf("ok: bytes=%" PRIu64, bytes);
    for (int id = 0; id < OP_COUNT; id++) {
        uint64_t messages = 0;

        for (unsigned i = 0; i < count; i++) {
            messages += endpoints[i].tally.messages[id];
        }
        if (messages) {
            printf(" %s=%" PRIu64, operations[id].name, messages);
        }
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    static Endpoint endpoints[2 * MAX_THREADS];
    pthread_t threads[ARRAY_SIZE(endpoints)];
    pthread_t watcher = 0;
    Options options;
    PortChoice port;
    Adapter adapter;
    unsigned count;

    options_parse(&options, argc, argv);
    port = options_port(&options);
    adapter_open(&adapter, &port);
    if (options.watch) {
        watcher = watch_start(adapter.context);
    }
    count = pair_up(&options, endpoints);
    for (unsigned i = 0; i < count; i++) {
        endpoints[i].options = &options;
        endpoints[i].adapter = &adapter;
        MUST(pthread_create(&threads[i], NULL, run_endpoint, &endpoints[i]));
    }
    for (unsigned i = 0; i < count; i++) {
        MUST(pthread_join(threads[i], NULL));
    }
    if (options.watch) {
        watch_stop(watcher);
    }
    adapter_close(&adapter);
    report(endpoints, count);
    if (options.churn) {
        churn_report();
    }
    return EXIT_SUCCESS;
}
