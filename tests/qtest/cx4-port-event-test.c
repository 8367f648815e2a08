/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: a port that changes while the driver loads, and drops events. */
#include "driver/control.h"
#include "driver/cx4.h"

#define PORT_CHANGE 0x09
#define GID_INDEX 0x70, 16
#define LAST_GID 7

enum {
    LID = 6,
    GIDS = 8,
    REREGISTER = 9,
};

typedef struct Driver {
    Cx4 *cx;
    Cx4Ring eq;
} Driver;

static Driver driver_new(void)
{
    Cx4 *cx = cx4_new();

    must(cx, DESTROY_EQ, { NUMBER, cx->eq.number });
    return (Driver){ cx, cx4_eq_new(cx, 1 << PORT_CHANGE) };
}

static void read_gids(Driver *driver)
{
    must(driver->cx, QUERY_HCA_VPORT_GID, { GID_INDEX, LAST_GID });
}

static void expect_only(Driver *driver, uint8_t subtype)
{
    g_assert_cmpuint(cx4_ring_next(driver->cx, &driver->eq)[3], ==, subtype);
    g_assert_false(cx4_ring_has_entry(driver->cx, &driver->eq));
}

static Driver loading_driver_new(void)
{
    Driver driver = driver_new();

    must(driver.cx, QUERY_HCA_VPORT_CONTEXT);
    read_gids(&driver);
    g_assert_false(cx4_ring_has_entry(driver.cx, &driver.eq));
    return driver;
}

TEST(cx4, port_event_waits_until_the_driver_listens)
{
    Driver driver = loading_driver_new();

    inject(driver.cx->card, "event lid-change");
    expect_only(&driver, GIDS);
    vm_step(driver.cx->card->vm, 250 * MILLISECOND);
    expect_only(&driver, GIDS);
    read_gids(&driver);
    expect_only(&driver, LID);
    inject(driver.cx->card, "event client-reregister");
    vm_step(driver.cx->card->vm, 1000 * MILLISECOND);
    expect_only(&driver, REREGISTER);
}

TEST(cx4, port_event_between_two_readings_comes_again)
{
    Driver driver = driver_new();

    must(driver.cx, QUERY_HCA_VPORT_CONTEXT);
    inject(driver.cx->card, "event lid-change");
    expect_only(&driver, LID);
    read_gids(&driver);
    expect_only(&driver, GIDS);
    read_gids(&driver);
    expect_only(&driver, LID);
}

TEST(cx4, port_event_reaches_a_driver_that_never_answers)
{
    Driver driver = loading_driver_new();
    Cx4 *cx = driver.cx;
    uint8_t last = 0;

    inject(cx->card, "event lid-change");
    for (int i = 0; i < 130; i++) {
        vm_step(cx->card->vm, 250 * MILLISECOND);
    }
    while (cx4_ring_has_entry(cx, &driver.eq)) {
        last = cx4_ring_next(cx, &driver.eq)[3];
        /* The doorbell that gives the entries back. */
        cx4_write(cx, cx->uar * 4 * KiB + 0x48,
                  driver.eq.number << 24 | driver.eq.count);
    }
    g_assert_cmpuint(last, ==, LID);
}
