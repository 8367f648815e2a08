/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How long things wait. Most delays are short. The long ones, which give a
 * program the time to go wrong, are rationed, so that traffic keeps its pace.
 */
#include "strict/state.h"

/* For the guest to return from its doorbell, and run on a little. */
#define SHORT_DELAY (40 * HCA_US)
/* Of the guest's own time: several system calls, even under emulation. */
#define LONG_DELAY (3 * HCA_MS)
/* On the virtual clock, for a guest that hardly gets a CPU. */
#define LONGEST_DELAY HCA_SECOND
#define MIN_LOOK (100 * HCA_US)
#define MAX_LOOK HCA_MS

/*
 * Patience is counted in long delays. Each QP starts with its own, and then
 * draws on the adapter's, which comes back at about an eighth of the time.
 */
#define QP_PATIENCE 24
#define ADAPTER_PATIENCE 16
#define REFILL_PERIOD (50 * HCA_MS)
/* A busy host stretches a delay, and the next then comes as much later. */
#define REST_FACTOR 12

/* The subnet and the driver need these, whatever programs do. */
static bool is_spared(const HcaQp *qp)
{
    return hca_qp_is_special(qp) || qp->speaks_for_qp1 ||
           qp->info->local_only || qp->parent ||
           (hca_qp_is_raw(qp) && qp->params.privileged);
}

static void send_timer_expired(HcaSoftTimer *timer)
{
    hca_qp_wake(HCA_CONTAINER(timer, HcaStrictQp, send_timer)->qp);
}

static void answer_timer_expired(HcaSoftTimer *timer)
{
    hca_qp_wake(HCA_CONTAINER(timer, HcaStrictQp, answer_timer)->qp);
}

HcaStrictQp *hca_strict_qp(HcaQp *qp)
{
    HcaStrict *strict = hca_strict_of(qp);
    HcaStrictQp *s = qp->strict;

    if (s || is_spared(qp) || !hca_qp_is_receiving(qp) ||
        strict->adapter->paused) {
        return s;
    }
    s = qp->strict = g_new0(HcaStrictQp, 1);
    s->qp = qp;
    s->random = strict->settings.seed ^ (uint64_t)qp->qpn << 40;
    s->patience = QP_PATIENCE;
    s->send_timer.expired = send_timer_expired;
    s->answer_timer.expired = answer_timer_expired;
    s->link.data = s;
    g_queue_push_tail_link(&strict->qps, &s->link);
    return s;
}

bool hca_strict_spend(HcaStrictQp *s, unsigned cost)
{
    HcaStrict *strict = hca_strict_of(s->qp);
    int64_t periods;

    if (s->patience >= cost) {
        s->patience -= cost;
        return true;
    }
    periods = MAX(hca_now(strict->adapter->machine) - strict->refilled_at, 0) /
              REFILL_PERIOD;
    strict->refilled_at += periods * REFILL_PERIOD;
    strict->patience =
        (unsigned)CLAMP(strict->patience + periods, 0, ADAPTER_PATIENCE);
    if (strict->patience < cost) {
        return false;
    }
    strict->patience -= cost;
    return true;
}

/* SplitMix64. A GRand for each QP would take 2.5 KiB. */
int64_t hca_strict_random(HcaStrictQp *s, int64_t least, int64_t most)
{
    uint64_t value = s->random += 0x9e3779b97f4a7c15;

    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return least + (int64_t)((value ^ value >> 31) % (uint64_t)(most - least));
}

static int64_t guest_time(HcaMachine *machine)
{
    return machine->guest_time ? machine->guest_time(machine)
                               : hca_now(machine);
}

HcaDeadline hca_short_deadline(HcaStrictQp *s)
{
    return (HcaDeadline){
        .time = hca_now(hca_qp_adapter(s->qp)->machine) +
                hca_strict_random(s, SHORT_DELAY, 2 * SHORT_DELAY),
    };
}

HcaDeadline hca_long_deadline(HcaStrictQp *s)
{
    HcaMachine *machine = hca_qp_adapter(s->qp)->machine;

    return (HcaDeadline){
        .guest_time = guest_time(machine) +
                      hca_strict_random(s, LONG_DELAY, 3 * LONG_DELAY / 2),
        .time = hca_now(machine) + LONGEST_DELAY,
        .began = hca_now(machine),
    };
}

bool hca_deadline_has_passed(HcaStrict *strict, const HcaDeadline *deadline,
                             HcaSoftTimer *timer)
{
    HcaAdapter *adapter = strict->adapter;
    int64_t now = hca_now(adapter->machine);
    int64_t left = deadline->time - now;

    if (left > 0 && deadline->guest_time) {
        int64_t of_guest = deadline->guest_time - guest_time(adapter->machine);

        left =
            of_guest > 0 ? MIN(left, CLAMP(of_guest, MIN_LOOK, MAX_LOOK)) : 0;
    }
    if (left > 0) {
        hca_soft_timer_set(&adapter->timers, timer, left);
    } else if (deadline->guest_time) {
        int64_t rest = REST_FACTOR * MIN(now - deadline->began, LONGEST_DELAY);

        strict->refilled_at =
            MAX(strict->refilled_at, deadline->began + rest - REFILL_PERIOD);
    }
    return left <= 0;
}
