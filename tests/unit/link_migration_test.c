/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ends of cables that are saved and come back, and news of stopped VMs. */
#include "link/paused_peers.h"
#include "link/link_migration.h"
#include "support/cable_end.h"
#include "support/fake_machine.h"

#include <netinet/in.h>
#include <unistd.h>

#define PATIENCE_US (60 * G_USEC_PER_SEC)

typedef struct Cable {
    HcaMachine *m;
    char *path;
    char *names[2];
    CableEnd ends[2];
} Cable;

/* Sockets take real time, and the attempts to meet take that of the machine. */
#define WAIT_UNTIL(c, condition)                                         \
    for (int64_t since = g_get_monotonic_time(); !(condition);) {        \
        g_assert_cmpint(g_get_monotonic_time() - since, <, PATIENCE_US); \
        fake_machine_advance((c)->m, HCA_MS);                            \
        g_usleep(100);                                                   \
    }

static unsigned free_port(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof(address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    g_assert_cmpint(fd, >=, 0);
    g_assert_no_errno(bind(fd, (struct sockaddr *)&address, size));
    g_assert_no_errno(getsockname(fd, (struct sockaddr *)&address, &size));
    close(fd);
    return ntohs(address.sin_port);
}

static void set_up(Cable *c, const void *over_tcp)
{
    unsigned port = free_port();

    c->m = fake_machine_new();
    c->path = cable_path_new();
    c->names[0] =
        over_tcp ? g_strdup_printf("tcp-listen:%u", port) : g_strdup(c->path);
    c->names[1] = over_tcp ? g_strdup_printf("tcp:127.0.0.1:%u", port)
                           : g_strdup(c->path);
    for (unsigned i = 0; i < 2; i++) {
        cable_end_open(&c->ends[i], hca_cable_new(c->m, c->names[i], NULL));
    }
    WAIT_UNTIL(c, *c->ends[0].carrier && *c->ends[1].carrier);
}

static void tear_down(Cable *c, const void *unused)
{
    g_assert_cmpuint(fake_machine_log(c->m, HCA_LOG_WARNING)->len, ==, 0);
    for (unsigned i = 0; i < 2; i++) {
        cable_end_close(&c->ends[i]);
        g_free(c->names[i]);
    }
    cable_path_free(c->path);
    fake_machine_free(c->m);
}

static GBytes *save(CableEnd *end)
{
    HcaSaver *saver = hca_saver_new();

    hca_link_set_paused(end->link, true);
    hca_link_save(end->link, saver);
    return hca_saver_finish(saver, NULL);
}

static bool has_left(const CableEnd *end)
{
    return HCA_CONTAINER(end->link, HcaRingLink, link)->parked;
}

/* Puts a new link, which has yet to run, in the place of the saved one. */
static void replace(Cable *c, unsigned index, GBytes *state)
{
    CableEnd *end = &c->ends[index];
    HcaLink *heir = hca_cable_prepare(c->m, c->names[index], NULL);
    HcaLoader *loader = hca_loader_new(state, NULL, NULL);

    heir->owner = end->link->owner;
    heir->opaque = end;
    hca_link_load(heir, loader);
    g_assert_true(hca_loader_finish(loader, NULL));
    WAIT_UNTIL(c, has_left(&c->ends[!index]));
    hca_link_free(end->link);
    end->link = heir;
}

static void expect_all_frames(Cable *c)
{
    WAIT_UNTIL(c, c->ends[0].expected == c->ends[1].sent &&
                      c->ends[1].expected == c->ends[0].sent);
    g_assert_cmpstr(c->ends[0].carrier, ==, "+");
    g_assert_cmpstr(c->ends[1].carrier, ==, "+");
}

/* Each end checks that it gets every frame once, and in order. */
static void test_no_frame_is_lost(Cable *c, const void *unused)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (unsigned round = 0; round < 24; round++) {
        unsigned index = g_rand_boolean(random);
        CableEnd *stays = &c->ends[!index];
        g_autoptr(GBytes) state = NULL;
        uint64_t mark;

        for (unsigned i = 0; i < 2; i++) {
            for (unsigned n = g_rand_int(random) % 40; n; n--) {
                cable_end_send(&c->ends[i], g_rand_int(random) % HCA_MAX_BURST,
                               false);
            }
        }
        for (unsigned steps = round % 3; steps; steps--) {
            fake_machine_step(c->m);
        }
        state = save(&c->ends[index]);
        replace(c, index, state);
        cable_end_fill(stays, 3000, false);
        mark = hca_link_mark(stays->link);
        g_assert_true(hca_link_peer_is_paused(stays->link));
        g_assert_false(hca_link_delivered(stays->link, mark));
        hca_link_set_paused(c->ends[index].link, false);
        expect_all_frames(c);
        WAIT_UNTIL(c, hca_link_delivered(stays->link, mark));
    }
}

static void test_both_ends_move(Cable *c, const void *unused)
{
    GBytes *states[2];

    for (unsigned i = 0; i < 2; i++) {
        cable_end_fill(&c->ends[i], 5000, false);
        states[i] = save(&c->ends[i]);
    }
    for (unsigned i = 0; i < 2; i++) {
        replace(c, i, states[i]);
        g_bytes_unref(states[i]);
    }
    hca_link_set_paused(c->ends[1].link, false);
    fake_machine_advance(c->m, HCA_SECOND);
    hca_link_set_paused(c->ends[0].link, false);
    expect_all_frames(c);
}

/* One end may be on the new rings already, and the other not yet. */
static void test_saved_while_meeting(Cable *c, const void *unused)
{
    for (unsigned round = 0; round < 24; round++) {
        CableEnd *returns = &c->ends[round & 1];
        CableEnd *leaves = &c->ends[round >> 1 & 1];

        g_bytes_unref(save(returns));
        WAIT_UNTIL(c, has_left(&c->ends[0]) && has_left(&c->ends[1]));
        fake_machine_advance(c->m, HCA_SECOND);
        cable_end_send(&c->ends[!(round & 1)], 100, false);
        hca_link_set_paused(returns->link, false);
        for (unsigned steps = round / 4; steps; steps--) {
            fake_machine_step(c->m);
        }
        g_bytes_unref(save(leaves));
        fake_machine_advance(c->m, HCA_SECOND);
        hca_link_set_paused(leaves->link, false);
        WAIT_UNTIL(c, !has_left(&c->ends[0]) && !has_left(&c->ends[1]));
        expect_all_frames(c);
    }
}

static void test_a_stranger_is_a_new_link(Cable *c, const void *unused)
{
    g_bytes_unref(save(&c->ends[1]));
    WAIT_UNTIL(c, has_left(&c->ends[0]));
    cable_end_send(&c->ends[0], 100, false);
    cable_end_close(&c->ends[1]);
    c->ends[1] = (CableEnd){ 0 };
    cable_end_open(&c->ends[1], hca_cable_new(c->m, c->names[1], NULL));
    WAIT_UNTIL(c, g_str_equal(c->ends[0].carrier, "+-+"));
    g_assert_cmpuint(c->ends[1].received, ==, 0);
}

static void test_patience_ends(Cable *c, const void *unused)
{
    g_bytes_unref(save(&c->ends[1]));
    WAIT_UNTIL(c, has_left(&c->ends[0]));
    cable_end_fill(&c->ends[0], 5000, false);
    fake_machine_advance(c->m, HCA_LINK_MIGRATION_TIMEOUT - HCA_SECOND);
    g_assert_cmpstr(c->ends[0].carrier, ==, "+");
    fake_machine_advance(c->m, 2 * HCA_SECOND);
    g_assert_cmpstr(c->ends[0].carrier, ==, "+-");
    g_assert_cmpuint(c->ends[0].writables, ==, 1);
}

static void join(HcaMachine *m, CableEnd ends[2], HcaPauseRelay *first,
                 HcaPauseRelay *second)
{
    HcaLink *links[2];

    hca_local_link_pair(m, links);
    cable_end_open(&ends[0], links[0]);
    cable_end_open(&ends[1], links[1]);
    hca_pause_relay_add(second, links[1]);
    if (first) {
        hca_pause_relay_add(first, links[0]);
    }
}

/* Two hosts, and between them two switches that two cables join in a loop. */
static void test_absence_crosses_switches(void)
{
    HcaMachine *m = fake_machine_new();
    HcaPauseRelay *left = hca_pause_relay_new();
    HcaPauseRelay *right = hca_pause_relay_new();
    CableEnd cables[4][2] = { 0 };
    HcaLink *stopping;
    HcaLink *waiting;

    join(m, cables[0], NULL, left);
    join(m, cables[1], NULL, right);
    join(m, cables[2], left, right);
    join(m, cables[3], left, right);
    stopping = cables[0][0].link;
    waiting = cables[1][0].link;
    hca_link_announce_paused(stopping,
                             &(HcaPausedPeers){ { hca_address_bit(5) } });
    fake_machine_run(m);
    g_assert_true(hca_link_address_is_paused(waiting, hca_address_bit(5)));
    g_assert_false(hca_link_address_is_paused(waiting, hca_address_bit(6)));
    hca_link_announce_paused(stopping, &(HcaPausedPeers){ 0 });
    fake_machine_run(m);
    g_assert_false(hca_link_address_is_paused(waiting, hca_address_bit(5)));

    for (unsigned i = 0; i < 8; i++) {
        cable_end_close(&cables[i / 2][i % 2]);
    }
    hca_pause_relay_free(left);
    hca_pause_relay_free(right);
    fake_machine_free(m);
}

static void add(const char *name, void (*test)(Cable *, const void *))
{
    g_autofree char *by_path = g_strconcat("/link-migration/path/", name, NULL);
    g_autofree char *by_tcp = g_strconcat("/link-migration/tcp/", name, NULL);

    g_test_add(by_path, Cable, NULL, set_up, test, tear_down);
    g_test_add(by_tcp, Cable, "tcp", set_up, test, tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add("no-frame-is-lost", test_no_frame_is_lost);
    add("both-ends-move", test_both_ends_move);
    add("saved-while-meeting", test_saved_while_meeting);
    add("a-stranger-is-a-new-link", test_a_stranger_is_a_new_link);
    add("patience-ends", test_patience_ends);
    g_test_add_func("/link-migration/absence-crosses-switches",
                    test_absence_crosses_switches);
    return g_test_run();
}
