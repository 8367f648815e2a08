/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RC delivers the right bytes exactly once, whatever the cable does. */
#include "sched/busy_poll.h"
#include "control/control.h"
#include "support/connection.h"

#include <string.h>

#define REQUESTS 300
#define SEEDS 10
#define MTU_CODES 5
/* A side's RAM: two words for atomics, bytes that stay, then all targets. */
#define COUNTER 0
#define SWAPPED 8
#define SOURCE 16
#define SOURCE_END (256 << 10)
#define LONGEST 150000

/* What one side must look like in the end. */
typedef struct Model {
    Side *side;
    uint8_t *ram;
    uint32_t free; /* the next byte that is no request's target */
    uint64_t bytes_written;
    GArray *sent;
    GArray *received;
    GArray *late_recvs; /* of HcaScatter, held back to cause RNR NAKs */
} Model;

static GRand *dice;
static bool cores_change;

static uint32_t roll(uint32_t below)
{
    return g_rand_int_range(dice, 0, (int)below);
}

static uint32_t roll_length(const Side *side)
{
    switch (roll(10)) {
    case 0:
        return roll(LONGEST);
    case 1:
        return roll(2);
    case 2:
    case 3:
        return (1 + roll(4)) * hca_qp_mtu(&side->qp) - 1 + roll(3);
    default:
        return roll(6000);
    }
}

/* Finds a new target between guard bytes, and says what it must come to hold.
 */
static uint32_t expect_bytes(Model *model, const void *bytes, uint32_t length)
{
    uint32_t target = model->free + 1 + roll(16);

    model->free = target + length;
    g_assert_cmpuint(model->free, <, SIDE_REGION);
    memcpy(model->ram + target, bytes, length);
    model->bytes_written += length;
    return target;
}

static HcaScatter roll_scatter(const Model *model, uint32_t offset,
                               uint32_t length)
{
    return side_scatter(model->side, offset, length, 1 + roll(5));
}

static void expect_receive(Model *to, HcaScatter buffer, HcaWorkOpcode opcode,
                           const HcaSendWork *work, uint32_t length)
{
    HcaCompletion completion = {
        .cookie = to->received->len,
        .opcode = opcode,
        .length = length,
        .immediate = work->immediate,
    };

    g_array_append_val(to->late_recvs, buffer);
    g_array_append_val(to->received, completion);
}

static void plan_transfer(Model *from, Model *to, HcaSendWork *work)
{
    uint32_t length = roll_length(from->side);
    uint32_t source = SOURCE + roll(SOURCE_END - SOURCE - LONGEST);
    uint32_t target;

    if (work->opcode == HCA_WORK_READ) {
        target = expect_bytes(from, to->ram + source, length);
        work->data = roll_scatter(from, target, length);
        work->remote.address = SIDE_IOVA + source;
        return;
    }
    target = expect_bytes(to, from->ram + source, length);
    work->data = roll_scatter(from, source, length);
    work->remote.address = SIDE_IOVA + target;
    if (work->opcode == HCA_WORK_SEND_IMMEDIATE ||
        work->opcode == HCA_WORK_WRITE_IMMEDIATE) {
        work->immediate = g_rand_int(dice);
    }
    if (work->opcode == HCA_WORK_WRITE_IMMEDIATE) {
        expect_receive(to, (HcaScatter){ 0 }, HCA_WORK_RECV_WRITE, work,
                       length);
    } else if (work->opcode != HCA_WORK_WRITE) {
        expect_receive(to, roll_scatter(to, target, length + 1), HCA_WORK_RECV,
                       work, length);
    }
}

/* Each returns what the one before left, so none can run twice unnoticed. */
static void plan_atomic(Model *from, Model *to, HcaSendWork *work)
{
    bool adds = work->opcode == HCA_WORK_FETCH_ADD;
    uint32_t offset = adds ? COUNTER : SWAPPED;
    uint64_t word;

    memcpy(&word, to->ram + offset, sizeof(word));
    work->data = roll_scatter(from, expect_bytes(from, &word, sizeof(word)),
                              sizeof(word));
    work->remote.address = SIDE_IOVA + offset;
    work->remote.compare = GUINT64_FROM_LE(word);
    work->remote.swap_or_add = g_rand_int(dice);
    word = GUINT64_TO_LE(work->remote.swap_or_add +
                         (adds ? work->remote.compare : 0));
    memcpy(to->ram + offset, &word, sizeof(word));
    to->bytes_written += sizeof(word);
}

static void post_one(Model *from, Model *to)
{
    static const HcaWorkOpcode opcodes[] = {
        HCA_WORK_SEND,         HCA_WORK_SEND_IMMEDIATE,
        HCA_WORK_WRITE,        HCA_WORK_WRITE_IMMEDIATE,
        HCA_WORK_READ,         HCA_WORK_READ,
        HCA_WORK_COMPARE_SWAP, HCA_WORK_FETCH_ADD,
    };
    HcaSendWork work = {
        .opcode = opcodes[roll(G_N_ELEMENTS(opcodes))],
        .signaled = roll(3),
        .fence = !roll(10),
        .remote.key = to->side->key,
    };
    HcaCompletion completion = { .cookie = from->side->sends->len,
                                 .opcode = work.opcode };

    if (work.opcode <= HCA_WORK_READ) {
        plan_transfer(from, to, &work);
    } else {
        plan_atomic(from, to, &work);
    }
    for (uint32_t i = 0; i < work.data.count; i++) {
        completion.length += work.data.sges[i].length;
    }
    if (work.signaled) {
        g_array_append_val(from->sent, completion);
    }
    side_post(from->side, work);
}

static void post_late_recvs(Model *model)
{
    for (guint i = 0; i < model->late_recvs->len; i++) {
        side_post_recv(model->side,
                       g_array_index(model->late_recvs, HcaScatter, i));
    }
    g_array_set_size(model->late_recvs, 0);
}

static Model model_of(Side *side)
{
    for (uint32_t i = 0; i < SOURCE_END; i += sizeof(guint32)) {
        guint32 word = g_rand_int(dice);

        memcpy(side->ram + i, &word, sizeof(word));
    }
    return (Model){
        .side = side,
        .ram = g_memdup2(side->ram, SIDE_RAM),
        .free = SOURCE_END,
        .sent = g_array_new(false, false, sizeof(HcaCompletion)),
        .received = g_array_new(false, false, sizeof(HcaCompletion)),
        .late_recvs = g_array_new(false, false, sizeof(HcaScatter)),
    };
}

static void assert_completions(GArray *actual, GArray *expected)
{
    for (guint i = 0; i < MIN(actual->len, expected->len); i++) {
        const HcaCompletion *got = COMPLETION(actual, i);
        const HcaCompletion *wanted = COMPLETION(expected, i);

        g_assert_cmpint(got->status, ==, HCA_WC_SUCCESS);
        g_assert_cmpuint(got->cookie, ==, wanted->cookie);
        g_assert_cmpint(got->opcode, ==, wanted->opcode);
        g_assert_cmpuint(got->length, ==, wanted->length);
        g_assert_cmphex(got->immediate, ==, wanted->immediate);
    }
    g_assert_cmpuint(actual->len, ==, expected->len);
    g_array_unref(expected);
}

static void check_model(Model *model)
{
    const Side *side = model->side;

    assert_completions(side->sent, model->sent);
    assert_completions(side->received, model->received);
    g_assert_cmpmem(side->ram, SIDE_RAM, model->ram, SIDE_RAM);
    /* Not even the same bytes may be written a second time. */
    g_assert_cmpuint(side->bytes_written, ==, model->bytes_written);
    g_assert_cmphex(side->events, ==, 0);
    g_array_unref(model->late_recvs);
    g_free(model->ram);
}

static void run_traffic(const Faults *faults, const char *rules, guint32 seed,
                        uint64_t *sum)
{
    Connection *c = connection_new(HCA_QPT_RC, 1 + seed % MTU_CODES, seed);
    Model models[2];

    g_test_message("seed %u", seed);
    dice = g_rand_new_with_seed(seed);
    models[0] = model_of(&c->sides[0]);
    models[1] = model_of(&c->sides[1]);
    *bad_cable_faults(c->cable) = *faults;
    g_assert_true(hca_inject(c->sides[seed % 2].adapter, rules, NULL));
    for (unsigned i = 0; i < 2 * REQUESTS; i++) {
        unsigned from = roll(2);

        if (cores_change && !roll(8)) {
            fake_machine_set_core(c->m, roll(HCA_POLL_ON_SPARE_CORE + 1));
        }
        post_one(&models[from], &models[!from]);
        if (roll(4)) {
            post_late_recvs(&models[!from]);
        }
        if (!roll(20)) {
            connection_run(c, roll(20) * HCA_MS);
        } else if (!roll(3)) {
            fake_machine_step(c->m);
        }
    }
    post_late_recvs(&models[0]);
    post_late_recvs(&models[1]);
    connection_run(c, 600 * HCA_SECOND);
    for (unsigned i = 0; i < 2; i++) {
        check_model(&models[i]);
        g_assert_false(c->sides[i].adapter->busy_poll->polling);
        for (unsigned k = 0; k < HCA_STATS; k++) {
            sum[k] += hca_vport_total(&c->sides[i].function.vports[0], k);
        }
    }
    g_assert_cmpint(fake_machine_next_deadline(c->m), ==, -1);
    g_rand_free(dice);
    connection_free(c);
}

static void test_exactly_once(const void *data)
{
    const Faults *faults = data;
    uint64_t sum[HCA_STATS] = { 0 };

    for (guint32 seed = 1; seed <= (g_test_slow() ? 50 * SEEDS : SEEDS);
         seed++) {
        run_traffic(faults, "", seed, sum);
    }
    /* Each kind of recovery ran, and only where there was cause. */
    g_assert_cmpuint(sum[HCA_STAT_RNR_NAKS], >, 0);
    g_assert_cmpint(sum[HCA_STAT_SEQUENCE_ERRORS] > 0, ==,
                    faults->loss || faults->reordering);
    if (faults->loss) {
        g_assert_cmpuint(sum[HCA_STAT_TIMEOUTS], >, 0);
    }
    if (faults->duplication) {
        g_assert_cmpuint(sum[HCA_STAT_DUPLICATE_REQUESTS], >, 0);
    }
    if (!faults->loss && !faults->duplication && !faults->reordering) {
        g_assert_cmpuint(
            sum[HCA_STAT_TIMEOUTS] + sum[HCA_STAT_DUPLICATE_REQUESTS], ==, 0);
    }
}

static void test_polling(void)
{
    cores_change = true;
    test_exactly_once(&(Faults){ 0 });
    test_exactly_once(&(Faults){ .loss = 4, .duplication = 10 });
    cores_change = false;
}

static void test_injected_faults(void)
{
    static const char rules[] =
        "drop rate=1% dir=both; corrupt rate=1% dir=in;"
        "duplicate rate=5% dir=both; reorder rate=1% by=2 dir=both;"
        "delay rate=1% time=2ms dir=both; rnr rate=5%";
    uint64_t sums[2][HCA_STATS] = { { 0 } };

    for (unsigned run = 0; run < 2; run++) {
        for (guint32 seed = 3; seed <= 4; seed++) {
            run_traffic(&(Faults){ 0 }, rules, seed, sums[run]);
        }
    }
    g_assert_cmpuint(sums[0][HCA_STAT_SEQUENCE_ERRORS], >, 0);
    g_assert_cmpuint(sums[0][HCA_STAT_DUPLICATE_REQUESTS], >, 0);
    /* The same rules make the same choices. */
    g_assert_cmpmem(sums[0], sizeof(sums[0]), sums[1], sizeof(sums[1]));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *path;
        Faults faults;
    } cables[] = {
        { "/reliable/clean", { 0 } },
        { "/reliable/loss", { .loss = 5 } },
        { "/reliable/duplication", { .duplication = 20 } },
        { "/reliable/reordering", { .reordering = 8 } },
        { "/reliable/all", { .loss = 4, .duplication = 10, .reordering = 5 } },
    };

    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cables); i++) {
        g_test_add_data_func(cables[i].path, &cables[i].faults,
                             test_exactly_once);
    }
    g_test_add_func("/reliable/polling", test_polling);
    g_test_add_func("/reliable/injected", test_injected_faults);
    return g_test_run();
}
