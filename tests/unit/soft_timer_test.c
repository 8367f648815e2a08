/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/soft_timer.h"
#include "support/fake_machine.h"

#define CROWD 1000

typedef struct Clock Clock;

typedef struct Sleeper {
    HcaSoftTimer timer;
    Clock *clock;
    unsigned rings;
    int64_t rang_at;
    int64_t period;
    HcaSoftTimer *victim;
} Sleeper;

struct Clock {
    HcaMachine *machine;
    HcaTimerList timers;
    Sleeper sleepers[CROWD];
};

static void ring(HcaSoftTimer *timer)
{
    Sleeper *sleeper = HCA_CONTAINER(timer, Sleeper, timer);

    g_assert_false(hca_soft_timer_is_set(timer));
    sleeper->rings++;
    sleeper->rang_at = hca_now(sleeper->clock->machine);
    if (sleeper->period) {
        hca_soft_timer_set(&sleeper->clock->timers, timer, sleeper->period);
    }
    if (sleeper->victim) {
        hca_soft_timer_fini(sleeper->victim);
    }
}

static void set_up(Clock *clock, const void *unused)
{
    clock->machine = fake_machine_new();
    hca_timer_list_init(&clock->timers, clock->machine);
    for (unsigned i = 0; i < CROWD; i++) {
        clock->sleepers[i] = (Sleeper){ .timer.expired = ring, .clock = clock };
    }
}

static void tear_down(Clock *clock, const void *unused)
{
    hca_timer_list_fini(&clock->timers);
    fake_machine_free(clock->machine);
}

static Sleeper *set(Clock *clock, unsigned index, int64_t delay)
{
    hca_soft_timer_set(&clock->timers, &clock->sleepers[index].timer, delay);
    return &clock->sleepers[index];
}

static void assert_rang_once_at(const Sleeper *sleeper, int64_t time)
{
    g_assert_cmpuint(sleeper->rings, ==, 1);
    g_assert_cmpint(sleeper->rang_at, ==, time);
}

static void test_moving(Clock *clock, const void *unused)
{
    Sleeper *later = set(clock, 0, 100);
    Sleeper *sooner = set(clock, 1, 500);
    Sleeper *at_once = set(clock, 2, 0);

    set(clock, 0, 300);
    set(clock, 1, 50);
    fake_machine_advance(clock->machine, HCA_SECOND);
    assert_rang_once_at(later, 300);
    assert_rang_once_at(sooner, 50);
    assert_rang_once_at(at_once, 1);
    g_assert_cmpint(fake_machine_next_deadline(clock->machine), ==, -1);
}

static void test_cancelling(Clock *clock, const void *unused)
{
    Sleeper *cancelled = set(clock, 0, 100);
    Sleeper *revived = set(clock, 1, 100);
    Sleeper *killer = set(clock, 2, 150);
    Sleeper *killed = set(clock, 3, 160);

    hca_soft_timer_cancel(&cancelled->timer);
    hca_soft_timer_cancel(&revived->timer);
    set(clock, 1, 200);
    killer->victim = &killed->timer;
    fake_machine_advance(clock->machine, HCA_SECOND);
    g_assert_cmpuint(cancelled->rings, ==, 0);
    g_assert_cmpuint(killed->rings, ==, 0);
    assert_rang_once_at(revived, 200);
}

static void test_setting_from_ring(Clock *clock, const void *unused)
{
    Sleeper *periodic = set(clock, 0, 10);

    periodic->period = 10;
    fake_machine_advance(clock->machine, 105);
    g_assert_cmpuint(periodic->rings, ==, 10);
    g_assert_cmpint(periodic->rang_at, ==, 100);
}

static void test_crowd_rings_in_slices(Clock *clock, const void *unused)
{
    unsigned rung = 0;

    for (unsigned i = 0; i < CROWD; i++) {
        set(clock, i, 100);
    }
    fake_machine_advance(clock->machine, 100);
    for (unsigned i = 0; i < CROWD; i++) {
        rung += clock->sleepers[i].rings;
    }
    g_assert_cmpuint(rung, >, 0);
    g_assert_cmpuint(rung, <, CROWD);
    fake_machine_advance(clock->machine, 100);
    for (unsigned i = 0; i < CROWD; i++) {
        g_assert_cmpuint(clock->sleepers[i].rings, ==, 1);
    }
}

#define ADD(name, test) \
    g_test_add("/soft-timer/" name, Clock, NULL, set_up, test, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("moving", test_moving);
    ADD("cancelling", test_cancelling);
    ADD("setting-from-ring", test_setting_from_ring);
    ADD("crowd-rings-in-slices", test_crowd_rings_in_slices);
    return g_test_run();
}
