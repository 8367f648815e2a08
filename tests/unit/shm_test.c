/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How the ends of a shared-memory cable meet and part, and bad peers. */
#include "link/link_socket.h"
#include "link/ring.h"
#include "support/cable_end.h"
#include "support/fake_machine.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STREAM_FRAMES 5000

typedef struct Place {
    HcaMachine *m;
    char *path;
    unsigned descriptors;
    CableEnd a;
    CableEnd b;
    CableEnd c;
} Place;

static void set_up(Place *p, const void *unused)
{
    p->m = fake_machine_new();
    p->path = cable_path_new();
    p->descriptors = count_descriptors();
}

static void tear_down(Place *p, const void *unused)
{
    cable_end_close(&p->a);
    cable_end_close(&p->b);
    cable_end_close(&p->c);
    g_assert_cmpuint(count_descriptors(), ==, p->descriptors);
    cable_path_free(p->path);
    fake_machine_free(p->m);
}

static void plug(Place *p, CableEnd *end)
{
    cable_end_open(end, hca_shm_link_new(p->m, p->path, NULL));
}

static void settle(Place *p)
{
    fake_machine_advance(p->m, 5 * HCA_SECOND);
}

static void plug_both(Place *p)
{
    plug(p, &p->a);
    plug(p, &p->b);
    settle(p);
    cable_end_exchange(p->m, &p->a, &p->b);
}

static void assert_refused(Place *p, const char *path, const char *cause)
{
    g_autoptr(GError) error = NULL;

    g_assert_null(hca_shm_link_new(p->m, path, &error));
    g_assert_nonnull(strstr(error->message, path));
    g_assert_nonnull(strstr(error->message, cause));
}

static int bind_socket(Place *p, int type)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, type, 0);

    g_assert_true(fd >= 0);
    g_strlcpy(address.sun_path, p->path, sizeof(address.sun_path));
    g_assert_no_errno(bind(fd, (struct sockaddr *)&address, sizeof(address)));
    return fd;
}

/* A connection to the listening end that the test speaks on itself. */
static int join(Place *p)
{
    HcaLinkSocket place;
    int fd;

    g_assert_true(hca_link_socket_init(&place, p->path, NULL));
    g_assert_cmpint(hca_link_socket_open(&place, &fd, NULL), ==,
                    HCA_SOCKET_CONNECTED);
    fake_machine_run(p->m);
    return fd;
}

static void test_socket_is_private_and_removed(Place *p, const void *unused)
{
    struct stat file;

    umask(0);
    plug(p, &p->a);
    settle(p);
    g_assert_cmpstr(p->a.carrier, ==, "");
    g_assert_cmpint(fake_machine_next_deadline(p->m), ==, -1);
    g_assert_no_errno(stat(p->path, &file));
    g_assert_cmphex(file.st_mode, ==, S_IFSOCK | 0600);
    cable_end_close(&p->a);
    g_assert_false(g_file_test(p->path, G_FILE_TEST_EXISTS));
}

static void test_either_end_returns(Place *p, const void *unused)
{
    plug_both(p);
    for (unsigned i = 0; i < 6; i++) {
        CableEnd *leaver = i % 3 ? &p->a : &p->b;
        CableEnd *stayer = i % 3 ? &p->b : &p->a;

        stayer->carrier[0] = 0;
        cable_end_close(leaver);
        if (i & 1) {
            settle(p);
        }
        plug(p, leaver);
        settle(p);
        g_assert_cmpstr(stayer->carrier, ==, "-+");
        cable_end_exchange(p->m, &p->a, &p->b);
        g_assert_cmpint(fake_machine_next_deadline(p->m), ==, -1);
    }
    g_assert_cmpuint(fake_machine_logged(p->m, ""), ==, 0);
}

static void test_stale_socket(Place *p, const void *unused)
{
    close(bind_socket(p, SOCK_SEQPACKET));
    plug_both(p);
}

static void test_start_at_once(Place *p, const void *unused)
{
    g_autofree char *parent = g_path_get_dirname(p->path);
    int directory = open(parent, O_RDONLY);
    int rival;

    /* A rival is between its bind() and its listen(). */
    g_assert_no_errno(flock(directory, LOCK_EX));
    rival = bind_socket(p, SOCK_SEQPACKET | SOCK_NONBLOCK);
    plug(p, &p->a);
    settle(p);
    g_assert_cmpuint(fake_machine_logged(p->m, "still waiting"), ==, 1);
    g_assert_no_errno(listen(rival, 1));
    close(directory);
    settle(p);
    g_assert_no_errno(close(accept(rival, NULL, NULL)));
    close(rival);
}

static void test_third_end(Place *p, const void *unused)
{
    plug_both(p);
    plug(p, &p->c);
    settle(p);
    g_assert_cmpuint(fake_machine_logged(p->m, "refused a third end"), ==, 1);
    g_assert_cmpuint(fake_machine_logged(p->m, "already has two ends"), ==, 1);
    g_assert_cmpstr(p->c.carrier, ==, "");
    g_assert_cmpstr(p->a.carrier, ==, "+");
    cable_end_exchange(p->m, &p->a, &p->b);

    cable_end_close(&p->b);
    settle(p);
    cable_end_exchange(p->m, &p->a, &p->c);
}

static void test_bad_paths(Place *p, const void *unused)
{
    g_autofree char *too_long = g_strdup_printf("%s%0100d", p->path, 0);
    g_autofree char *lost = g_build_filename(p->path, "below", NULL);
    g_autofree char *kept = NULL;
    int other = bind_socket(p, SOCK_STREAM);

    g_assert_no_errno(listen(other, 1));
    assert_refused(p, p->path, "another program");
    close(other);
    g_assert_no_errno(unlink(p->path));

    assert_refused(p, "", "1 to 107 bytes");
    assert_refused(p, too_long, "1 to 107 bytes");
    assert_refused(p, lost, g_strerror(ENOENT));
    g_assert_true(g_file_set_contents(p->path, "precious", -1, NULL));
    assert_refused(p, p->path, "not a socket");
    g_assert_true(g_file_get_contents(p->path, &kept, NULL, NULL));
    g_assert_cmpstr(kept, ==, "precious");
}

static void test_bad_answers(Place *p, const void *unused)
{
    static const struct {
        HcaGreeting greeting;
        const char *warning;
    } answers[] = {
        { { "GET /", HCA_CABLE_VERSION, HCA_GREETING_ANSWER, .history = { 0 } },
          "not the end of a cable" },
        { { HCA_GREETING_MAGIC, 99, HCA_GREETING_ANSWER, .history = { 0 } },
          "version 99" },
        { { HCA_GREETING_MAGIC, HCA_CABLE_VERSION, HCA_GREETING_OFFER,
            .history = { 0 } },
          "out of turn" },
    };
    int fd;

    plug(p, &p->a);
    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++) {
        fd = join(p);
        g_assert_no_errno(
            (int)write(fd, &answers[i].greeting, sizeof(HcaGreeting)));
        settle(p);
        g_assert_cmpuint(fake_machine_logged(p->m, answers[i].warning), ==, 1);
        close(fd);
    }
    /* Another version's may be shorter. */
    fd = join(p);
    g_assert_no_errno((int)write(
        fd, &(HcaGreeting){ HCA_GREETING_MAGIC, 98, 0, .history = { 0 } },
        offsetof(HcaGreeting, history)));
    settle(p);
    g_assert_cmpuint(fake_machine_logged(p->m, "version 98"), ==, 1);
    close(fd);

    fd = join(p);
    fake_machine_advance(p->m, 60 * HCA_SECOND);
    g_assert_cmpuint(fake_machine_logged(p->m, "did not answer"), ==, 1);

    plug(p, &p->b);
    settle(p);
    cable_end_exchange(p->m, &p->a, &p->b);
    close(fd);
}

static void test_bad_offer(Place *p, const void *fault)
{
    int listener = bind_socket(p, SOCK_SEQPACKET);
    int memory = memfd_create("offer", MFD_ALLOW_SEALING);
    int fds[HCA_OFFER_FDS] = { memory, eventfd(0, 0), eventfd(0, 0) };
    int peer;

    g_assert_no_errno(ftruncate(
        memory, g_str_equal(fault, "small") ? 4096 : 2 * sizeof(HcaCableRing)));
    if (!g_str_equal(fault, "unsealed")) {
        g_assert_no_errno(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK));
    }
    if (g_str_equal(fault, "no-eventfd")) {
        g_assert_no_errno(dup2(listener, fds[HCA_FD_WAKE_LISTENER]));
    }
    g_assert_no_errno(listen(listener, 1));
    plug(p, &p->a);
    peer = accept(listener, NULL, NULL);
    g_assert_true(hca_greeting_send(peer, HCA_GREETING_OFFER, NULL,
                                    g_str_equal(fault, "empty") ? NULL : fds));
    fake_machine_run(p->m);
    g_assert_cmpuint(fake_machine_logged(p->m, "offer is unusable"), ==, 1);
    hca_close_fds(fds, HCA_OFFER_FDS);
    close(peer);
    close(listener);
}

static HcaRingLink *rings_of(CableEnd *end)
{
    return HCA_CONTAINER(end->link, HcaRingLink, link);
}

static void test_scribbling(Place *p, const void *field)
{
    HcaCableRing *ring;
    HcaRecord *record;

    plug_both(p);
    ring = rings_of(&p->b)->out;
    record = (HcaRecord *)(ring->data + ring->head);
    cable_end_send(&p->b, 64, false);
    if (g_str_equal(field, "head")) {
        ring->head = 0;
    } else if (g_str_equal(field, "head-too-far")) {
        ring->head += HCA_RING_BYTES;
    } else if (g_str_equal(field, "tail")) {
        rings_of(&p->b)->in->tail = UINT64_MAX;
        hca_link_delivered(p->a.link, hca_link_mark(p->a.link));
    } else if (g_str_equal(field, "header")) {
        record->header_length = HCA_MAX_HEADER + 1;
    } else {
        record->payload_length =
            g_str_equal(field, "payload") ? UINT32_MAX : 65;
    }
    fake_machine_run(p->m);
    g_assert_cmpstr(p->a.carrier, ==, "+-");
    g_assert_cmpuint(p->a.received, ==, 1);
    g_assert_cmpuint(fake_machine_logged(p->m, "dropped the peer"), ==, 1);
    settle(p);
    cable_end_exchange(p->m, &p->a, &p->b);
}

static void test_only_a_sleeper_is_woken(Place *p, const void *unused)
{
    HcaCableRing *ring;

    plug_both(p);
    ring = rings_of(&p->a)->out;
    g_assert_cmpuint(ring->reader_sleeps, ==, 1);
    hca_link_flush(p->a.link);
    g_assert_false(fake_machine_step(p->m));

    ring->reader_sleeps = 0;
    cable_end_send(&p->a, 1, false);
    g_assert_false(fake_machine_step(p->m));
}

/* Another process is at work, so real time must pass too. */
static void wait_a_little(HcaMachine *m)
{
    if (!fake_machine_step(m)) {
        g_usleep(50);
        if (fake_machine_next_deadline(m) >= 0) {
            fake_machine_advance(m, HCA_US * 50);
        }
    }
}

/* It relies on being woken alone: a lost wake-up would hang it. */
static void stream(HcaMachine *m, CableEnd *end)
{
    while (!end->carrier[0]) {
        wait_a_little(m);
    }
    while (end->sent < STREAM_FRAMES) {
        unsigned writables = end->writables;

        if (!cable_end_send(end, end->sent * 97 % 30000, false)) {
            while (end->writables == writables) {
                wait_a_little(m);
            }
        }
    }
    while (end->received < STREAM_FRAMES) {
        wait_a_little(m);
    }
}

static void test_peer_process_is_killed(Place *p, const void *unused)
{
    pid_t child = fork();

    g_assert_cmpint(child, >=, 0);
    plug(p, &p->a);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        stream(p->m, &p->a);
        for (;;) {
            pause();
        }
    }
    stream(p->m, &p->a);
    while (!hca_link_delivered(p->a.link, hca_link_mark(p->a.link))) {
        wait_a_little(p->m);
    }
    g_assert_no_errno(kill(child, SIGKILL));
    g_assert_cmpint(waitpid(child, NULL, 0), ==, child);
    settle(p);
    g_assert_cmpstr(p->a.carrier, ==, "+-");

    plug(p, &p->b);
    settle(p);
    cable_end_exchange(p->m, &p->a, &p->b);
}

static void test_polled_end_is_not_woken(Place *p, const void *unused)
{
    plug_both(p);
    p->b.received = 0;
    hca_link_set_polled(p->b.link, true);
    g_assert_true(cable_end_send(&p->a, 100, false));
    settle(p);
    g_assert_cmpuint(p->b.received, ==, 0);
    hca_link_poll(p->b.link);
    g_assert_cmpuint(p->b.received, ==, 1);

    /* What came after the last poll is not forgotten. */
    g_assert_true(cable_end_send(&p->a, 100, false));
    hca_link_set_polled(p->b.link, false);
    settle(p);
    g_assert_cmpuint(p->b.received, ==, 2);
}

static void add(const char *name, const char *variant,
                void (*test)(Place *, const void *))
{
    g_autofree char *path = g_build_path("/", "/shm", name, variant, NULL);

    g_test_add(path, Place, variant, set_up, test, tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add("socket-is-private-and-removed", NULL,
        test_socket_is_private_and_removed);
    add("either-end-returns", NULL, test_either_end_returns);
    add("stale-socket", NULL, test_stale_socket);
    add("start-at-once", NULL, test_start_at_once);
    add("third-end", NULL, test_third_end);
    add("bad-paths", NULL, test_bad_paths);
    add("bad-answers", NULL, test_bad_answers);
    add("bad-offer", "small", test_bad_offer);
    add("bad-offer", "unsealed", test_bad_offer);
    add("bad-offer", "no-eventfd", test_bad_offer);
    add("bad-offer", "empty", test_bad_offer);
    add("scribbling", "head", test_scribbling);
    add("scribbling", "head-too-far", test_scribbling);
    add("scribbling", "tail", test_scribbling);
    add("scribbling", "header", test_scribbling);
    add("scribbling", "payload", test_scribbling);
    add("scribbling", "overrun", test_scribbling);
    add("only-a-sleeper-is-woken", NULL, test_only_a_sleeper_is_woken);
    add("polled-end-is-not-woken", NULL, test_polled_end_is_not_woken);
    add("peer-process-is-killed", NULL, test_peer_process_is_killed);
    return g_test_run();
}
