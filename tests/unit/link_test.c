/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What every cable promises, on each kind of cable. */
#include "support/cable_end.h"
#include "support/fake_machine.h"

typedef struct Cable {
    HcaMachine *m;
    char *path;
    CableEnd a;
    CableEnd b;
} Cable;

static void set_up(Cable *c, const void *kind)
{
    HcaLink *ends[2];

    c->m = fake_machine_new();
    if (g_str_equal(kind, "shm")) {
        c->path = cable_path_new();
        ends[0] = hca_shm_link_new(c->m, c->path, NULL);
        ends[1] = hca_shm_link_new(c->m, c->path, NULL);
    } else {
        hca_local_link_pair(c->m, ends);
    }
    cable_end_open(&c->a, ends[0]);
    cable_end_open(&c->b, ends[1]);
    fake_machine_run(c->m);
    g_assert_cmpstr(c->a.carrier, ==, "+");
    g_assert_cmpstr(c->b.carrier, ==, "+");
}

static void tear_down(Cable *c, const void *kind)
{
    g_assert_cmpuint(fake_machine_logged(c->m, ""), ==, 0);
    cable_end_close(&c->a);
    cable_end_close(&c->b);
    g_clear_pointer(&c->path, cable_path_free);
    fake_machine_free(c->m);
}

static void test_frames_of_any_length(Cable *c, const void *kind)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    while (c->a.sent < 2000) {
        uint32_t length = g_rand_int(random) % (HCA_MAX_BURST + 1);

        if (!cable_end_send(&c->a, length >> g_rand_int(random) % 4 * 5,
                            false)) {
            g_assert_true(fake_machine_step(c->m));
        }
        cable_end_send(&c->b, length, false);
    }
    fake_machine_run(c->m);
    g_assert_cmpuint(c->b.received, ==, c->a.sent);
    g_assert_cmpuint(c->a.received, ==, c->b.sent);
    g_assert_cmpint(fake_machine_next_deadline(c->m), ==, -1);
}

static void test_back_pressure(Cable *c, const void *kind)
{
    unsigned bursts = cable_end_fill(&c->a, HCA_MAX_BURST, false);

    g_assert_cmpuint(bursts, >=, 8);
    cable_end_fill(&c->a, 0, false);
    g_assert_cmpuint(cable_end_fill(&c->a, 256, true), >=, 300);

    hca_link_poll(c->b.link);
    g_assert_cmpuint(c->b.batches, ==, 1);
    g_assert_cmpuint(c->b.received, <, bursts / 2);
    hca_link_set_paused(c->b.link, true);
    fake_machine_run(c->m);
    g_assert_cmpuint(c->a.writables, ==, 0);

    hca_link_set_paused(c->b.link, false);
    fake_machine_run(c->m);
    g_assert_cmpuint(c->a.writables, ==, 1);
    g_assert_cmpuint(c->b.received, ==, c->a.sent);
}

static void test_lapsed_reservation(Cable *c, const void *kind)
{
    g_assert_nonnull(hca_link_reserve(c->a.link, HCA_MAX_BURST, false));
    cable_end_exchange(c->m, &c->a, &c->b);
    g_assert_cmpuint(c->b.received, ==, 1);
}

static void test_pause(Cable *c, const void *kind)
{
    uint64_t mark;

    g_assert_false(hca_link_peer_is_paused(c->a.link));
    hca_link_set_paused(c->b.link, true);
    g_assert_true(hca_link_peer_is_paused(c->a.link));
    cable_end_send(&c->a, 10, false);
    mark = hca_link_mark(c->a.link);
    hca_link_poll(c->b.link);
    fake_machine_advance(c->m, 60 * HCA_SECOND);
    g_assert_cmpuint(c->b.received, ==, 0);
    g_assert_false(hca_link_delivered(c->a.link, mark));

    hca_link_set_paused(c->b.link, false);
    fake_machine_run(c->m);
    g_assert_cmpuint(c->b.received, ==, 1);
    g_assert_true(hca_link_delivered(c->a.link, mark));
    g_assert_false(hca_link_peer_is_paused(c->a.link));
    g_assert_cmpstr(c->a.carrier, ==, "+");
}

static void test_paused_end_hears_later(Cable *c, const void *kind)
{
    hca_link_set_paused(c->b.link, true);
    cable_end_close(&c->a);
    fake_machine_run(c->m);
    g_assert_cmpstr(c->b.carrier, ==, "+");
    hca_link_set_paused(c->b.link, false);
    fake_machine_run(c->m);
    g_assert_cmpstr(c->b.carrier, ==, "+-");
}

static void test_disable(Cable *c, const void *kind)
{
    cable_end_send(&c->a, 10, false);
    cable_end_send(&c->b, 10, false);
    hca_link_set_enabled(c->a.link, false);
    fake_machine_run(c->m);
    g_assert_cmpstr(c->a.carrier, ==, "+");
    g_assert_cmpstr(c->b.carrier, ==, "+-");
    g_assert_cmpuint(c->b.received, ==, 1);

    for (unsigned i = 0; i < 100; i++) {
        g_assert_true(cable_end_send(&c->b, HCA_MAX_BURST, false));
    }
    g_assert_true(hca_link_delivered(c->b.link, hca_link_mark(c->b.link)));
    c->a.link->abilities = 0x1234;
    hca_link_set_enabled(c->a.link, true);
    fake_machine_run(c->m);
    g_assert_cmpstr(c->a.carrier, ==, "++");
    g_assert_cmpstr(c->b.carrier, ==, "+-+");
    g_assert_cmphex(c->b.link->peer_abilities, ==, 0x1234);
    g_assert_cmpuint(c->a.received, ==, 0);
    cable_end_exchange(c->m, &c->a, &c->b);
}

static void test_quick_restart_is_seen(Cable *c, const void *kind)
{
    hca_link_set_enabled(c->a.link, false);
    hca_link_set_enabled(c->a.link, true);
    cable_end_send(&c->b, 10, false);
    cable_end_send(&c->a, 10, false);
    fake_machine_run(c->m);
    g_assert_cmpstr(c->b.carrier, ==, "+-+");
    g_assert_cmpuint(c->a.received, ==, 0);
    g_assert_cmpuint(c->b.received, ==, 1);
}

static void test_loss_frees_a_waiting_writer(Cable *c, const void *kind)
{
    uint64_t mark;

    cable_end_fill(&c->a, 4096, false);
    mark = hca_link_mark(c->a.link);
    cable_end_close(&c->b);
    fake_machine_run(c->m);
    g_assert_cmpstr(c->a.carrier, ==, "+-");
    g_assert_cmpuint(c->a.writables, ==, 1);
    g_assert_true(hca_link_delivered(c->a.link, mark));
    g_assert_cmpuint(hca_link_mark(c->a.link), >=, mark);
    g_assert_true(cable_end_send(&c->a, 4096, false));
}

static void test_loopback(void)
{
    HcaMachine *m = fake_machine_new();
    CableEnd end;

    cable_end_open(&end, hca_loopback_link_new(m));
    g_assert_cmpuint(cable_end_fill(&end, 5000, false), >, 100);
    g_assert_cmpuint(end.received, ==, 0);
    fake_machine_run(m);
    g_assert_cmpuint(end.received, ==, end.sent);
    g_assert_cmpuint(end.writables, ==, 1);
    cable_end_close(&end);
    fake_machine_free(m);
}

static void add(const char *name, void (*test)(Cable *, const void *))
{
    static const char *const kinds[] = { "local", "shm" };

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *path = g_strdup_printf("/link/%s/%s", kinds[i], name);

        g_test_add(path, Cable, kinds[i], set_up, test, tear_down);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add("frames-of-any-length", test_frames_of_any_length);
    add("back-pressure", test_back_pressure);
    add("lapsed-reservation", test_lapsed_reservation);
    add("pause", test_pause);
    add("paused-end-hears-later", test_paused_end_hears_later);
    add("disable", test_disable);
    add("quick-restart-is-seen", test_quick_restart_is_seen);
    add("loss-frees-a-waiting-writer", test_loss_frees_a_waiting_writer);
    g_test_add_func("/link/loopback", test_loopback);
    return g_test_run();
}
