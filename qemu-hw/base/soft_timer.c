/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps soft timers sorted by deadline, behind one timer of the machine. */
#include "base/soft_timer.h"

/* Bounds one callback, so that a storm of timeouts cannot stall the machine. */
#define TIMERS_PER_SLICE 256

static int compare(const void *a, const void *b, void *unused)
{
    int64_t left = ((const HcaSoftTimer *)a)->queued_for;
    int64_t right = ((const HcaSoftTimer *)b)->queued_for;

    return (left > right) - (left < right);
}

static HcaSoftTimer *earliest(HcaTimerList *timers)
{
    GSequenceIter *first = g_sequence_get_begin_iter(timers->queue);

    return g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
}

static void dequeue(HcaSoftTimer *timer)
{
    if (timer->place) {
        g_sequence_remove(timer->place);
        timer->place = NULL;
    }
}

static void enqueue(HcaTimerList *timers, HcaSoftTimer *timer)
{
    dequeue(timer);
    timer->queued_for = timer->deadline;
    timer->place =
        g_sequence_insert_sorted(timers->queue, timer, compare, NULL);
}

static void expire(void *opaque)
{
    HcaTimerList *timers = opaque;
    int64_t now = hca_now(timers->machine);
    HcaSoftTimer *timer = earliest(timers);

    for (unsigned i = 0;
         timer && timer->queued_for <= now && i < TIMERS_PER_SLICE; i++) {
        dequeue(timer);
        if (timer->deadline > now) {
            enqueue(timers, timer);
        } else if (timer->deadline) {
            timer->deadline = 0;
            timer->expired(timer);
        }
        timer = earliest(timers);
    }
    if (timer) {
        timers->machine->timer_set(timers->timer,
                                   MAX(timer->queued_for, now + 1));
    }
}

void hca_timer_list_init(HcaTimerList *timers, HcaMachine *machine)
{
    timers->machine = machine;
    timers->timer =
        machine->timer_new(machine, HCA_CLOCK_VIRTUAL, expire, timers);
    timers->queue = g_sequence_new(NULL);
}

void hca_timer_list_fini(HcaTimerList *timers)
{
    timers->machine->timer_free(timers->timer);
    g_sequence_free(timers->queue);
}

void hca_soft_timer_set(HcaTimerList *timers, HcaSoftTimer *timer,
                        int64_t delay)
{
    hca_soft_timer_set_at(timers, timer,
                          hca_now(timers->machine) + MAX(delay, 1));
}

void hca_soft_timer_set_at(HcaTimerList *timers, HcaSoftTimer *timer,
                           int64_t deadline)
{
    timer->deadline = deadline;
    if (timer->place && timer->queued_for <= timer->deadline) {
        return;
    }
    enqueue(timers, timer);
    if (earliest(timers) == timer) {
        timers->machine->timer_set(timers->timer, timer->deadline);
    }
}

void hca_soft_timer_fini(HcaSoftTimer *timer)
{
    hca_soft_timer_cancel(timer);
    dequeue(timer);
}
