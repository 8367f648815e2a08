/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/alarm.h"

#define ALARMS_PER_SLICE 256

static int compare(const void *a, const void *b, void *unused)
{
    int64_t left = ((const HcaAlarm *)a)->queued_for;
    int64_t right = ((const HcaAlarm *)b)->queued_for;

    return (left > right) - (left < right);
}

static HcaAlarm *earliest(HcaAlarms *alarms)
{
    GSequenceIter *first = g_sequence_get_begin_iter(alarms->queue);

    return g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
}

static void dequeue(HcaAlarm *alarm)
{
    if (alarm->place) {
        g_sequence_remove(alarm->place);
        alarm->place = NULL;
    }
}

static void enqueue(HcaAlarms *alarms, HcaAlarm *alarm)
{
    dequeue(alarm);
    alarm->queued_for = alarm->deadline;
    alarm->place =
        g_sequence_insert_sorted(alarms->queue, alarm, compare, NULL);
}

static void expire(void *opaque)
{
    HcaAlarms *alarms = opaque;
    int64_t now = hca_now(alarms->machine);
    HcaAlarm *alarm = earliest(alarms);

    for (unsigned i = 0;
         alarm && alarm->queued_for <= now && i < ALARMS_PER_SLICE; i++) {
        dequeue(alarm);
        if (alarm->deadline > now) {
            enqueue(alarms, alarm);
        } else if (alarm->deadline) {
            alarm->deadline = 0;
            alarm->ring(alarm);
        }
        alarm = earliest(alarms);
    }
    if (alarm) {
        alarms->machine->timer_set(alarms->timer,
                                   MAX(alarm->queued_for, now + 1));
    }
}

void hca_alarms_init(HcaAlarms *alarms, HcaMachine *machine)
{
    alarms->machine = machine;
    alarms->timer =
        machine->timer_new(machine, HCA_CLOCK_VIRTUAL, expire, alarms);
    alarms->queue = g_sequence_new(NULL);
}

void hca_alarms_fini(HcaAlarms *alarms)
{
    alarms->machine->timer_free(alarms->timer);
    g_sequence_free(alarms->queue);
}

void hca_alarm_set(HcaAlarms *alarms, HcaAlarm *alarm, int64_t delay)
{
    hca_alarm_set_at(alarms, alarm, hca_now(alarms->machine) + MAX(delay, 1));
}

void hca_alarm_set_at(HcaAlarms *alarms, HcaAlarm *alarm, int64_t deadline)
{
    alarm->deadline = deadline;
    if (alarm->place && alarm->queued_for <= alarm->deadline) {
        return;
    }
    enqueue(alarms, alarm);
    if (earliest(alarms) == alarm) {
        alarms->machine->timer_set(alarms->timer, alarm->deadline);
    }
}

void hca_alarm_fini(HcaAlarm *alarm)
{
    hca_alarm_cancel(alarm);
    dequeue(alarm);
}
