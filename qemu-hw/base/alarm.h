/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Many timeouts on one timer of the virtual clock. Cancelling an alarm or
 * moving it later costs one store, so it can be done for every packet.
 */
#ifndef HCA_BASE_ALARM_H
#define HCA_BASE_ALARM_H

#include "base/machine.h"

typedef struct HcaAlarms {
    HcaMachine *machine;
    HcaTimer *timer;
    GSequence *queue;
} HcaAlarms;

/* Starts zeroed, apart from `ring`. */
typedef struct HcaAlarm HcaAlarm;
struct HcaAlarm {
    void (*ring)(HcaAlarm *alarm);
    int64_t deadline; /* 0 while not set */
    int64_t queued_for;
    GSequenceIter *place;
};

void hca_alarms_init(HcaAlarms *alarms, HcaMachine *machine);
void hca_alarms_fini(HcaAlarms *alarms);

void hca_alarm_set(HcaAlarms *alarms, HcaAlarm *alarm, int64_t delay);
void hca_alarm_set_at(HcaAlarms *alarms, HcaAlarm *alarm, int64_t deadline);
/* Cancels the alarm so that its memory can be freed. */
void hca_alarm_fini(HcaAlarm *alarm);

static inline void hca_alarm_cancel(HcaAlarm *alarm)
{
    alarm->deadline = 0;
}

static inline bool hca_alarm_is_set(const HcaAlarm *alarm)
{
    return alarm->deadline != 0;
}

#endif
