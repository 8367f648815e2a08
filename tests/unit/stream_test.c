/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The TCP cable, on loopback. */
#include "link/link_socket.h"
#include "link/stream.h"
#include "support/cable_end.h"
#include "support/fake_machine.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Cable {
    HcaMachine *m;
    int reservation; /* keeps the port ours while nothing of ours listens */
    struct sockaddr_in address;
    CableEnd listener;
    CableEnd joiner;
} Cable;

static void keep_waiting(Cable *c, int64_t since)
{
    g_assert_cmpint(g_get_monotonic_time() - since, <, 120 * G_USEC_PER_SEC);
    if (!fake_machine_step(c->m)) {
        g_usleep(500);
        fake_machine_advance(c->m, HCA_MS);
    }
}

#define WAIT_UNTIL(c, condition)                                  \
    for (int64_t since = g_get_monotonic_time(); !(condition);) { \
        keep_waiting(c, since);                                   \
    }

static HcaLink *new_end(Cable *c, const char *kind, GError **error)
{
    g_autofree char *name =
        g_strdup_printf("%s:%u", kind, ntohs(c->address.sin_port));

    return hca_cable_new(c->m, name, error);
}

static void join(Cable *c, CableEnd *end)
{
    cable_end_open(end, new_end(c, "tcp:127.0.0.1", NULL));
}

static void exchange(Cable *c)
{
    WAIT_UNTIL(c, g_str_has_suffix(c->listener.carrier, "+") &&
                      g_str_has_suffix(c->joiner.carrier, "+"));
    c->listener.expected = c->joiner.sent;
    c->joiner.expected = c->listener.sent;
    g_assert_true(cable_end_send(&c->listener, 1, false));
    g_assert_true(cable_end_send(&c->joiner, 0, false));
    WAIT_UNTIL(c, c->listener.expected == c->joiner.sent &&
                      c->joiner.expected == c->listener.sent);
}

static int new_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (fd < 0) {
        abort();
    }
    return fd;
}

static void set_up(Cable *c, const void *unused)
{
    socklen_t size = sizeof(c->address);
    int on = 1;

    c->m = fake_machine_new();
    c->address.sin_family = AF_INET;
    c->address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    c->reservation = new_socket();
    g_assert_no_errno(
        setsockopt(c->reservation, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
    g_assert_no_errno(
        bind(c->reservation, (struct sockaddr *)&c->address, size));
    g_assert_no_errno(
        getsockname(c->reservation, (struct sockaddr *)&c->address, &size));
    join(c, &c->joiner);
    fake_machine_advance(c->m, HCA_SECOND);
    cable_end_open(&c->listener, new_end(c, "tcp-listen", NULL));
    exchange(c);
}

static void tear_down(Cable *c, const void *unused)
{
    cable_end_close(&c->listener);
    cable_end_close(&c->joiner);
    close(c->reservation);
    fake_machine_free(c->m);
}

static void test_frames_both_ways(Cable *c, const void *unused)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    while (c->joiner.sent < 2000) {
        uint32_t length = g_rand_int(random) % (HCA_MAX_BURST + 1);

        WAIT_UNTIL(c,
                   cable_end_send(&c->joiner, length >> length % 3 * 5, false));
        cable_end_send(&c->listener, length, false);
    }
    WAIT_UNTIL(c, c->listener.expected == c->joiner.sent &&
                      c->joiner.expected == c->listener.sent);
    g_assert_cmpuint(fake_machine_logged(c->m, ""), ==, 0);
}

static void test_pause_holds_the_sender(Cable *c, const void *unused)
{
    HcaLink *sender = c->joiner.link;

    hca_link_set_paused(c->listener.link, true);
    WAIT_UNTIL(c, hca_link_peer_is_paused(sender));
    g_assert_cmpuint(cable_end_fill(&c->joiner, 4096, false), >, 100);
    fake_machine_advance(c->m, HCA_SECOND);
    g_assert_false(hca_link_delivered(sender, hca_link_mark(sender)));
    g_assert_cmpuint(c->joiner.writables, ==, 0);

    hca_link_set_paused(c->listener.link, false);
    WAIT_UNTIL(c, hca_link_delivered(sender, hca_link_mark(sender)));
    g_assert_cmpuint(c->listener.expected, ==, c->joiner.sent);
    g_assert_cmpuint(c->joiner.writables, ==, 1);
}

static void test_retraining(Cable *c, const void *unused)
{
    g_assert_true(cable_end_send(&c->joiner, 100, false));
    hca_link_set_enabled(c->joiner.link, false);
    c->joiner.link->abilities = 0x1234;
    hca_link_set_enabled(c->joiner.link, true);
    WAIT_UNTIL(c, g_str_equal(c->listener.carrier, "+-+"));
    g_assert_cmpuint(c->listener.expected, ==, c->joiner.sent);
    g_assert_cmphex(c->listener.link->peer_abilities, ==, 0x1234);
    exchange(c);
}

static void test_each_end_comes_back(Cable *c, const void *unused)
{
    cable_end_close(&c->joiner);
    WAIT_UNTIL(c, g_str_equal(c->listener.carrier, "+-"));
    join(c, &c->joiner);
    exchange(c);
    cable_end_close(&c->listener);
    WAIT_UNTIL(c, g_str_equal(c->joiner.carrier, "+-"));
    cable_end_open(&c->listener, new_end(c, "tcp-listen", NULL));
    exchange(c);
}

static void test_third_end(Cable *c, const void *unused)
{
    g_autoptr(GError) error = NULL;
    CableEnd third;

    g_assert_null(new_end(c, "tcp-listen", &error));
    g_assert_nonnull(strstr(error->message, "cannot listen"));
    join(c, &third);
    WAIT_UNTIL(c, fake_machine_logged(c->m, "already has two ends"));
    g_assert_cmpstr(third.carrier, ==, "");
    cable_end_close(&third);
    exchange(c);
}

static void test_listens_on_loopback_only(Cable *c, const void *unused)
{
    /* With a listener on every address, this one would be in use. */
    HcaLink *beside = new_end(c, "tcp-listen:127.0.0.2", NULL);

    g_assert_nonnull(beside);
    hca_link_free(beside);
}

static void test_bad_peers(Cable *c, const void *unused)
{
    static const struct {
        HcaGreeting greeting;
        HcaStreamMessage message;
        uint32_t record[32];
        const char *warning;
    } cases[] = {
        { { "GET / H", 1, 2, .history = { 0 } },
          .warning = "not the end of a cable" },
        { { HCA_GREETING_MAGIC, 9, 2, .history = { 0 } },
          .warning = "another version" },
        { { HCA_GREETING_MAGIC, 1, 1, .history = { 0 } },
          .warning = "out of turn" },
        { { HCA_GREETING_MAGIC, 1, 2, .history = { 0 } },
          { .length = 1 << 30 },
          .warning = "impossible length" },
        { { HCA_GREETING_MAGIC, 1, 2, .history = { 0 } },
          { .length = 128 },
          { 0, 1 << 20 },
          .warning = "impossible length" },
    };

    cable_end_close(&c->joiner);
    WAIT_UNTIL(c, g_str_equal(c->listener.carrier, "+-"));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        size_t length = sizeof(HcaGreeting) + sizeof(HcaStreamMessage) +
                        sizeof(cases[i].record);
        int fd = new_socket();

        /* Another version's greeting may be shorter. */
        if (cases[i].greeting.version != HCA_CABLE_VERSION) {
            length = offsetof(HcaGreeting, history);
        }
        g_ptr_array_set_size(fake_machine_log(c->m, HCA_LOG_WARNING), 0);
        g_assert_no_errno(
            connect(fd, (struct sockaddr *)&c->address, sizeof(c->address)));
        g_assert_cmpint(write(fd, &cases[i], length), ==, length);
        WAIT_UNTIL(c, fake_machine_logged(c->m, cases[i].warning));
        close(fd);
    }
    join(c, &c->joiner);
    exchange(c);
}

static void test_bad_names(void)
{
    static const char *const names[] = {
        "tcp:",        "tcp:7000",     "tcp:127.0.0.1:0", "tcp:127.0.0.1:65536",
        "tcp-listen:", "tcp-listen:ib"
    };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_null(hca_cable_new(NULL, names[i], &error));
        g_assert_nonnull(strstr(error->message, "write tcp:HOST:PORT"));
    }
}

static void add(const char *path, void (*test)(Cable *, const void *))
{
    g_test_add(path, Cable, NULL, set_up, test, tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add("/stream/frames-both-ways", test_frames_both_ways);
    add("/stream/pause-holds-the-sender", test_pause_holds_the_sender);
    add("/stream/retraining", test_retraining);
    add("/stream/each-end-comes-back", test_each_end_comes_back);
    add("/stream/third-end", test_third_end);
    add("/stream/listens-on-loopback-only", test_listens_on_loopback_only);
    add("/stream/bad-peers", test_bad_peers);
    g_test_add_func("/stream/bad-names", test_bad_names);
    return g_test_run();
}
