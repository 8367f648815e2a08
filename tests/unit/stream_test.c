/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The TCP cable, on loopback, without a secret and with one. */
#include "link/auth.h"
#include "link/stream.h"
#include "support/cable_end.h"
#include "support/fake_machine.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SECRET "what both ends know, and nobody else"
#define STRANGERS (4 * HCA_AUTH_CALLERS)

typedef struct Cable {
    HcaMachine *m;
    int reservation; /* keeps the port ours while nothing of ours listens */
    struct sockaddr_in address;
    char *secret_file; /* may be NULL */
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
    g_autofree char *name = g_strdup_printf(
        "%s:%u%s%s", kind, ntohs(c->address.sin_port),
        c->secret_file ? ":secret=" : "", c->secret_file ? c->secret_file : "");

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

static int call(const struct sockaddr_in *address)
{
    int fd = new_socket();

    g_assert_no_errno(
        connect(fd, (const struct sockaddr *)address, sizeof(*address)));
    return fd;
}

static void set_up(Cable *c, const void *secret)
{
    socklen_t size = sizeof(c->address);
    int on = 1;

    c->m = fake_machine_new();
    c->secret_file = secret ? cable_secret_new(secret) : NULL;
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
    g_clear_pointer(&c->secret_file, cable_path_free);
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

static void unplug_joiner(Cable *c)
{
    cable_end_close(&c->joiner);
    WAIT_UNTIL(c, g_str_has_suffix(c->listener.carrier, "-"));
}

static void test_each_end_comes_back(Cable *c, const void *unused)
{
    unplug_joiner(c);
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

    unplug_joiner(c);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        size_t length = sizeof(HcaGreeting) + sizeof(HcaStreamMessage) +
                        sizeof(cases[i].record);
        int fd = call(&c->address);

        /* Another version's greeting may be shorter. */
        if (cases[i].greeting.version != HCA_CABLE_VERSION) {
            length = offsetof(HcaGreeting, history);
        }
        g_ptr_array_set_size(fake_machine_log(c->m, HCA_LOG_WARNING), 0);
        g_assert_cmpint(write(fd, &cases[i], length), ==, length);
        WAIT_UNTIL(c, fake_machine_logged(c->m, cases[i].warning));
        close(fd);
    }
    join(c, &c->joiner);
    exchange(c);
}

static void test_inherited_socket(Cable *c, const void *unused)
{
    g_autofree char *name = g_strdup_printf("tcp-listen:fd=%d:secret=%s",
                                            c->reservation, c->secret_file);
    g_autoptr(GError) error = NULL;

    cable_end_close(&c->listener);
    WAIT_UNTIL(c, g_str_equal(c->joiner.carrier, "+-"));
    g_assert_null(hca_cable_new(c->m, name, &error));
    g_assert_nonnull(strstr(error->message, "TCP socket that listens"));
    g_assert_no_errno(listen(c->reservation, 1));
    cable_end_open(&c->listener, hca_cable_new(c->m, name, NULL));
    exchange(c);
}

static bool has_input(int fd)
{
    char byte;

    return recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

static void tell(int fd, const void *bytes, size_t length)
{
    g_assert_cmpint(write(fd, bytes, length), ==, length);
}

static HcaAuthMessage hear(Cable *c, int fd)
{
    HcaAuthMessage message;

    WAIT_UNTIL(c, has_input(fd));
    g_assert_cmpint(read(fd, &message, sizeof(message)), ==, sizeof(message));
    g_assert_null(memmem(&message, sizeof(message), SECRET, 8));
    return message;
}

/* It is hung up on, without another byte. */
static void expect_nothing(Cable *c, int fd)
{
    char byte;

    WAIT_UNTIL(c, has_input(fd));
    g_assert_cmpint(read(fd, &byte, 1), <=, 0);
    close(fd);
}

/* As the protocol's page says, and not by the library's code. */
static HcaAuthMessage proven(const char *secret, HcaGreetingKind kind,
                             const HcaAuthMessage *previous)
{
    static const HcaAuthMessage none;
    HcaAuthMessage message = { HCA_GREETING_MAGIC, 1, kind, { 42 }, { 0 } };
    g_autoptr(GHmac) hmac =
        g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret));
    gsize length = sizeof(message.proof);

    g_hmac_update(hmac, (const guchar *)&message, 48);
    g_hmac_update(hmac, (previous ? previous : &none)->proof, 32);
    g_hmac_get_digest(hmac, message.proof, &length);
    return message;
}

static int knock(Cable *c, const char *secret)
{
    HcaAuthMessage message = proven(secret, HCA_GREETING_KNOCK, NULL);
    int fd = call(&c->address);

    tell(fd, &message, sizeof(message));
    return fd;
}

static HcaAuthMessage response_to(Cable *c, int fd)
{
    HcaAuthMessage challenge = hear(c, fd);

    return proven(SECRET, HCA_GREETING_RESPONSE, &challenge);
}

static void expect_offer(Cable *c, int fd)
{
    HcaGreeting offer;

    WAIT_UNTIL(c, has_input(fd));
    g_assert_cmpint(read(fd, &offer, sizeof(offer)), ==, sizeof(offer));
    g_assert_cmpuint(offer.kind, ==, HCA_GREETING_OFFER);
    close(fd);
}

static void test_strangers_get_nothing(Cable *c, const void *unused)
{
    static const struct {
        HcaGreeting greeting;
        HcaStreamMessage message;
    } plain = { .greeting = { HCA_GREETING_MAGIC, 1, 2, .history = { 0 } } };

    /* Whether the cable is taken or free. */
    for (unsigned round = 0; round < 2; round++) {
        int hasty = call(&c->address), slow = call(&c->address);

        tell(hasty, &plain, sizeof(plain));
        tell(slow, "h", 1);
        expect_nothing(c, hasty);
        expect_nothing(c, knock(c, "a wrong guess at the secret"));
        fake_machine_advance(c->m, HCA_GREETING_TIMEOUT);
        expect_nothing(c, slow);
        if (round == 0) {
            exchange(c);
            unplug_joiner(c);
        }
    }
    g_assert_cmpstr(c->listener.carrier, ==, "+-");
    g_assert_cmpuint(fake_machine_logged(c->m, ""), ==, 1);
    g_assert_cmpuint(fake_machine_logged(c->m, "turned away"), ==, 1);
}

static void test_strangers_keep_nobody_out(Cable *c, const void *unused)
{
    int strangers[STRANGERS], peer;
    HcaAuthMessage response;
    unsigned descriptors;
    int64_t start;

    unplug_joiner(c);
    peer = knock(c, SECRET);
    response = response_to(c, peer);
    descriptors = count_descriptors();
    start = hca_now(c->m);
    for (unsigned i = 0; i < STRANGERS; i++) {
        strangers[i] = call(&c->address);
        tell(strangers[i], "h", i % 2);
        fake_machine_run(c->m);
    }
    g_assert_cmpuint(count_descriptors(), <,
                     descriptors + STRANGERS + HCA_AUTH_CALLERS);
    tell(peer, &response, sizeof(response));
    expect_offer(c, peer);
    join(c, &c->joiner);
    exchange(c);
    g_assert_cmpint(hca_now(c->m) - start, <, HCA_GREETING_TIMEOUT);
    hca_close_fds(strangers, STRANGERS);
}

static void test_replay(Cable *c, const void *unused)
{
    HcaAuthMessage response, challenge;
    int fd;

    unplug_joiner(c);
    fd = knock(c, SECRET);
    response = response_to(c, fd);
    tell(fd, &response, sizeof(response));
    expect_offer(c, fd);

    fd = knock(c, SECRET);
    hear(c, fd);
    tell(fd, &response, sizeof(response));
    expect_nothing(c, fd);

    fd = knock(c, SECRET);
    challenge = hear(c, fd);
    tell(fd, &challenge, sizeof(challenge));
    expect_nothing(c, fd);
}

static void test_false_listener(Cable *c, const void *unused)
{
    cable_end_close(&c->listener);
    g_assert_no_errno(listen(c->reservation, 1));
    for (unsigned round = 0; round < 3; round++) {
        struct pollfd caller = { c->reservation, POLLIN, 0 };
        HcaAuthMessage message;
        int fd;

        WAIT_UNTIL(c, poll(&caller, 1, 0));
        fd = accept(c->reservation, NULL, NULL);
        g_assert_no_errno(fd);
        message = hear(c, fd);
        /* Its own knock, a guess, and silence. */
        if (round == 1) {
            message = proven("a wrong guess", HCA_GREETING_CHALLENGE, &message);
        }
        tell(fd, &message, round < 2 ? sizeof(message) : 0);
        fake_machine_advance(c->m, round < 2 ? 0 : HCA_GREETING_TIMEOUT);
        expect_nothing(c, fd);
    }
    g_assert_true(fake_machine_logged(c->m, "did not prove the secret"));
    g_assert_true(fake_machine_logged(c->m, "did not answer"));
    g_assert_cmpstr(c->joiner.carrier, ==, "+-");
}

static void test_other_secret(Cable *c, const void *secret)
{
    unplug_joiner(c);
    g_clear_pointer(&c->secret_file, cable_path_free);
    c->secret_file = cable_secret_new("the secret of another run");
    join(c, &c->joiner);
    WAIT_UNTIL(
        c,
        fake_machine_logged(c->m, "did not prove the secret; give both ends") &&
            fake_machine_logged(c->m, secret ? "turned away"
                                             : "only it has a secret"));
    g_assert_cmpstr(c->joiner.carrier, ==, "");
    g_assert_cmpstr(c->listener.carrier, ==, "+-");
}

static void expect_refusal(Cable *c, const char *cause)
{
    g_autoptr(GError) error = NULL;

    g_assert_null(new_end(c, "tcp:127.0.0.1", &error));
    g_assert_nonnull(strstr(error->message, cause));
}

static void test_bad_secret_files(Cable *c, const void *unused)
{
    g_assert_no_errno(truncate(c->secret_file, HCA_SECRET_MIN - 1));
    expect_refusal(c, "too short");
    g_assert_no_errno(truncate(c->secret_file, HCA_SECRET_MAX + 1));
    expect_refusal(c, "too long");
    g_assert_no_errno(chmod(c->secret_file, 0640));
    expect_refusal(c, "other users");
    g_assert_no_errno(unlink(c->secret_file));
    expect_refusal(c, "No such file");
    g_assert_no_errno(mkfifo(c->secret_file, 0600));
    expect_refusal(c, "not a regular file");
}

static void test_bad_names(void)
{
    static const char *const names[] = { "tcp:",
                                         "tcp:7000",
                                         "tcp:127.0.0.1:0",
                                         "tcp:127.0.0.1:65536",
                                         "tcp-listen:",
                                         "tcp-listen:ib",
                                         "tcp:fd=3",
                                         "tcp-listen:fd=",
                                         "tcp-listen::secret=file" };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_null(hca_cable_new(NULL, names[i], &error));
        g_assert_nonnull(strstr(error->message, "write tcp:HOST:PORT"));
    }
}

static void test_public_listener_needs_a_secret(void)
{
    /* It is bound to no address yet, which stands for all. */
    int unbound = new_socket();
    g_autofree char *inherited = g_strdup_printf("tcp-listen:fd=%d", unbound);
    const char *names[] = { "tcp-listen:0.0.0.0:7471", "tcp-listen:[::]:7471",
                            "tcp-listen:192.0.2.1:7471", inherited };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_null(hca_cable_new(NULL, names[i], &error));
        g_assert_nonnull(strstr(error->message, "add :secret=FILE"));
    }
    close(unbound);
}

typedef enum Secrecy {
    PLAIN = 1,
    WITH_SECRET = 2,
    BOTH = 3
} Secrecy;

static void add(const char *name, void (*test)(Cable *, const void *),
                Secrecy secrecy)
{
    g_autofree char *plain = g_strconcat("/stream/", name, NULL);
    g_autofree char *secret = g_strconcat("/stream/secret/", name, NULL);

    if (secrecy & PLAIN) {
        g_test_add(plain, Cable, NULL, set_up, test, tear_down);
    }
    if (secrecy & WITH_SECRET) {
        g_test_add(secret, Cable, SECRET, set_up, test, tear_down);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add("frames-both-ways", test_frames_both_ways, BOTH);
    add("pause-holds-the-sender", test_pause_holds_the_sender, PLAIN);
    add("retraining", test_retraining, PLAIN);
    add("each-end-comes-back", test_each_end_comes_back, BOTH);
    add("third-end", test_third_end, BOTH);
    add("listens-on-loopback-only", test_listens_on_loopback_only, BOTH);
    add("bad-peers", test_bad_peers, PLAIN);
    add("other-secret", test_other_secret, BOTH);
    add("inherited-socket", test_inherited_socket, WITH_SECRET);
    add("strangers-get-nothing", test_strangers_get_nothing, WITH_SECRET);
    add("strangers-keep-nobody-out", test_strangers_keep_nobody_out,
        WITH_SECRET);
    add("replay", test_replay, WITH_SECRET);
    add("false-listener", test_false_listener, WITH_SECRET);
    add("bad-secret-files", test_bad_secret_files, WITH_SECRET);
    g_test_add_func("/stream/bad-names", test_bad_names);
    g_test_add_func("/stream/public-listener-needs-a-secret",
                    test_public_listener_needs_a_secret);
    return g_test_run();
}
