/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "watch.h"

#include "../common/util.h"

static void *watch(void *context)
{
    struct ibv_async_event event;

    do {
        MUST(ibv_get_async_event(context, &event));
        ibv_ack_async_event(&event);
    } while (event.event_type != IBV_EVENT_DEVICE_FATAL);
    fail("the adapter has failed");
}

pthread_t watch_start(struct ibv_context *context)
{
    pthread_t watcher;

    MUST(pthread_create(&watcher, NULL, watch, context));
    return watcher;
}

void watch_stop(pthread_t watcher)
{
    MUST(pthread_cancel(watcher));
    MUST(pthread_join(watcher, NULL));
}
