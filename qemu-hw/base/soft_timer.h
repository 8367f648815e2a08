/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Many timeouts on one timer of the virtual clock. Cancelling a timer or
 * moving it later costs one store, so it can be done for every packet.
 */
#ifndef HCA_BASE_SOFT_TIMER_H
#define HCA_BASE_SOFT_TIMER_H

#include "base/machine.h"

typedef struct HcaTimerList {
    HcaMachine *machine;
    HcaTimer *timer;
    GSequence *queue;
} HcaTimerList;

/* Starts zeroed, apart from `expired`. */
typedef struct HcaSoftTimer HcaSoftTimer;
struct HcaSoftTimer {
    void (*expired)(HcaSoftTimer *timer);
    int64_t deadline; /* 0 while not set */
    int64_t queued_for;
    GSequenceIter *place;
};

void hca_timer_list_init(HcaTimerList *timers, HcaMachine *machine);
void hca_timer_list_fini(HcaTimerList *timers);

void hca_soft_timer_set(HcaTimerList *timers, HcaSoftTimer *timer,
                        int64_t delay);
void hca_soft_timer_set_at(HcaTimerList *timers, HcaSoftTimer *timer,
                           int64_t deadline);
/* Cancels the timer so that its memory can be freed. */
void hca_soft_timer_fini(HcaSoftTimer *timer);

static inline void hca_soft_timer_cancel(HcaSoftTimer *timer)
{
    timer->deadline = 0;
}

static inline bool hca_soft_timer_is_set(const HcaSoftTimer *timer)
{
    return timer->deadline != 0;
}

#endif
