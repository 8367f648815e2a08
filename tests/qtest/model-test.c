/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Random work on reliable connections, with faults, resets and migrations. The
 * model does each request at once, on the bytes that a region should hold.
 */
#include "driver/control.h"
#include "driver/driver.h"
#include "driver/migration.h"

#define CONNECTIONS 3
#define FLOWS (2 * CONNECTIONS)
#define MOST_REQUESTS 24
#define LONGEST 20000
#define INLINE_BYTES 64
/* Requests read the lower half of their own region, and write the upper. */
#define HALF (PAIR_REGION_SIZE / 2)
#define TIMEOUT 10
#define PATIENCE_TURNS 20000

/* What a CQ is to show. */
typedef struct Due {
    struct hca_cqe cqes[MOST_REQUESTS];
    unsigned count;
    unsigned seen;
} Due;

/* One direction of a connection. */
typedef struct Flow {
    Qp *from;
    Qp *to;
    Region *own;
    Region *far;
    Due requests;
    Due receives;
    Scatter buffers[MOST_REQUESTS]; /* of those receives */
    unsigned buffers_posted;
    bool has_read; /* since the last fence */
} Flow;

typedef struct Model {
    GRand *dice;
    Card *cards[2];
    uint64_t free_bar_space;
    Flow flows[FLOWS];
} Model;

static uint32_t roll(Model *m, uint32_t below)
{
    return g_rand_int(m->dice) % below;
}

static uint8_t *modelled(Region *region, uint64_t iova)
{
    return region->expected + (region->data - region->pages) +
           (iova - region->iova);
}

/* Lengths near the edges of packets are the likeliest to go wrong. */
static uint32_t any_length(Model *m)
{
    return roll(m, 3) ? roll(m, LONGEST) >> roll(m, 3) * 5
                      : (256 << roll(m, 6)) + roll(m, 3) - 1;
}

/* Two pieces of one half of the region, the second before the first. */
static void split(Model *m, struct hca_sge *list, Region *region, size_t half,
                  uint32_t length)
{
    uint32_t first = roll(m, length + 1);
    size_t start = half + roll(m, HALF - length);

    list[0] = sge(region, start + length - first, first);
    list[1] = sge(region, start, length - first);
}

static void gather(uint8_t *bytes, Region *region, const struct hca_sge *list)
{
    memcpy(bytes, modelled(region, list[0].address), list[0].length);
    memcpy(bytes + list[0].length, modelled(region, list[1].address),
           list[1].length);
}

static void scatter(Region *region, const struct hca_sge *list,
                    const uint8_t *bytes)
{
    memcpy(modelled(region, list[0].address), bytes, list[0].length);
    memcpy(modelled(region, list[1].address), bytes + list[0].length,
           list[1].length);
}

static bool is_atomic(uint8_t opcode)
{
    return opcode == HCA_WQE_COMPARE_SWAP || opcode == HCA_WQE_FETCH_ADD;
}

static bool is_send(uint8_t opcode)
{
    return opcode == HCA_WQE_SEND || opcode == HCA_WQE_SEND_IMMEDIATE;
}

static Request any_request(Model *m, Flow *f)
{
    static const uint8_t opcodes[] = {
        HCA_WQE_SEND,      HCA_WQE_SEND_IMMEDIATE,
        HCA_WQE_WRITE,     HCA_WQE_WRITE_IMMEDIATE,
        HCA_WQE_READ,      HCA_WQE_COMPARE_SWAP,
        HCA_WQE_FETCH_ADD,
    };
    uint8_t opcode = opcodes[roll(m, sizeof(opcodes))];
    bool fetches = opcode == HCA_WQE_READ || is_atomic(opcode);
    uint32_t length = is_atomic(opcode) ? 8 : any_length(m);
    Request r = {
        .opcode = opcode,
        .unsignaled = !roll(m, 3),
        .immediate = g_rand_int(m->dice),
        .remote = remote(f->far, is_atomic(opcode)
                                     ? 8 * roll(m, 4)
                                     : roll(m, PAIR_REGION_SIZE - length) >>
                                           roll(m, 2) * 12),
    };

    split(m, r.sge, f->own, fetches ? HALF : 0, length);
    if (is_atomic(opcode)) {
        r.atomic.swap_or_add = (uint64_t)g_rand_int(m->dice) << roll(m, 33);
        r.atomic.compare =
            ldq_le_p(modelled(f->far, r.remote.address)) + roll(m, 2);
    }
    /* Without it, the specification lets this change what a read returns. */
    if (f->has_read && opcode != HCA_WQE_READ) {
        r.flags = HCA_WQE_FENCE;
    }
    f->has_read = opcode == HCA_WQE_READ;
    return r;
}

static void expect_receive(Flow *f, const Request *r, uint32_t length)
{
    bool immediate = r->opcode != HCA_WQE_SEND;

    f->receives.cqes[f->receives.count] = (struct hca_cqe){
        .opcode = is_send(r->opcode) ? HCA_CQE_RECV : HCA_CQE_RECV_WRITE,
        .flags = immediate ? HCA_CQE_IMMEDIATE : 0,
        .immediate = immediate ? r->immediate : 0,
        .wqe = RECV_TAG(f->to->recv_ring.count + f->receives.count),
        .length = length,
    };
    f->receives.count++;
}

static void carry_out(Model *m, Flow *f, const Request *r)
{
    uint32_t length = r->sge[0].length + r->sge[1].length;
    uint8_t *target = modelled(f->far, r->remote.address);
    struct hca_sge *buffer = f->buffers[f->receives.count].sge;
    uint8_t bytes[LONGEST];

    split(m, buffer, f->far, (size_t)roll(m, 2) * HALF, length);
    if (r->opcode == HCA_WQE_READ || is_atomic(r->opcode)) {
        scatter(f->own, r->sge, target);
    } else if (is_send(r->opcode)) {
        gather(bytes, f->own, r->sge);
        scatter(f->far, buffer, bytes);
    } else {
        gather(target, f->own, r->sge);
    }
    if (r->opcode == HCA_WQE_FETCH_ADD) {
        stq_le_p(target, ldq_le_p(target) + r->atomic.swap_or_add);
    } else if (r->opcode == HCA_WQE_COMPARE_SWAP &&
               ldq_le_p(target) == r->atomic.compare) {
        stq_le_p(target, r->atomic.swap_or_add);
    } else if (is_send(r->opcode) || r->opcode == HCA_WQE_WRITE_IMMEDIATE) {
        expect_receive(f, r, length);
    }
}

/* Makes it a write or read that one end must refuse; returns the status. */
static uint8_t spoil(Model *m, Flow *f, Request *r)
{
    *r = (Request){
        .opcode = roll(m, 2) ? HCA_WQE_READ : HCA_WQE_WRITE,
        .flags = HCA_WQE_FENCE,
        .remote = remote(f->far, 0),
        .sge = { sge(f->own, 0, 100) },
    };
    switch (roll(m, 4)) {
    case 0:
        r->remote = remote(f->far, PAIR_REGION_SIZE - 99);
        return HCA_CQE_REMOTE_ACCESS;
    case 1:
        r->remote.key ^= 1;
        return HCA_CQE_REMOTE_ACCESS;
    case 2:
        r->opcode = HCA_WQE_WRITE;
        r->sge[0] = sge(f->own, PAIR_REGION_SIZE - 99, 100);
        return HCA_CQE_LOCAL_PROTECTION;
    default:
        r->opcode = HCA_WQE_FETCH_ADD;
        r->sge[0].length = 8;
        r->remote.address += 4;
        return HCA_CQE_REMOTE_INVALID;
    }
}

static void post_batch(Model *m, Flow *f, bool doomed)
{
    const unsigned count = 1 + roll(m, MOST_REQUESTS);
    const unsigned spoiled = doomed ? roll(m, count) : count;

    for (unsigned i = 0; i < count; i++) {
        Request r = any_request(m, f);
        uint8_t status = i < spoiled    ? HCA_CQE_SUCCESS
                         : i == spoiled ? spoil(m, f, &r)
                                        : HCA_CQE_FLUSHED;
        uint32_t length = r.sge[0].length + r.sge[1].length;
        uint8_t bytes[INLINE_BYTES];

        r.unsignaled &= i + 1 < count;
        if (status || !r.unsignaled) {
            f->requests.cqes[f->requests.count++] = (struct hca_cqe){
                .opcode = r.opcode,
                .status = status,
                .wqe = f->from->send_ring.count,
            };
        }
        if (!status) {
            carry_out(m, f, &r);
        }
        if (!status && length <= INLINE_BYTES && r.opcode < HCA_WQE_READ) {
            gather(bytes, f->own, r.sge);
            r.inline_data = bytes;
            r.inline_length = length;
        }
        qp_write_request(f->from, &r);
        if (i + 1 == count || roll(m, 2)) {
            qp_submit(f->from);
        }
    }
}

/* Returns whether all that is due has come. */
static bool compare_completions(Cq *cq, Due *due)
{
    struct hca_cqe cqe;

    while (cq_poll(cq, &cqe)) {
        const struct hca_cqe *next = &due->cqes[due->seen];

        g_assert_cmpuint(due->seen++, <, due->count);
        g_assert_cmphex(cqe.wqe, ==, next->wqe);
        g_assert_cmphex(cqe.status, ==, next->status);
        g_assert_true(cqe.status || cqe.opcode == next->opcode);
        if (next->opcode >= HCA_CQE_RECV) {
            g_assert_cmpuint(cqe.length, ==, next->length);
            g_assert_cmphex(cqe.flags, ==, next->flags);
            g_assert_true(!cqe.flags || cqe.immediate == next->immediate);
        }
    }
    return due->seen == due->count;
}

/* Receives come late, so that some messages have to wait for theirs. */
static bool tend(Model *m, Flow *f)
{
    while (f->buffers_posted < f->receives.count && roll(m, 8)) {
        ring_post_recv(&f->to->recv_ring, f->to->record,
                       &f->buffers[f->buffers_posted++]);
    }
    return compare_completions(f->from->send_cq, &f->requests) &
           compare_completions(f->to->recv_cq, &f->receives);
}

static void connect_anew(Model *m, Flow *f)
{
    Pair pair = { .a = f->from, .b = f->to };
    Qp *ends[] = { f->from, f->to };
    const uint8_t mtu = 1 + roll(m, 5);

    for (unsigned i = 0; i < 2; i++) {
        struct hca_qp_attributes *own = &ends[i]->attributes;
        struct hca_qp_attributes *peer = &ends[!i]->attributes;

        own->mtu = mtu;
        own->rnr_retries = 7;
        own->path.timeout = TIMEOUT;
        own->send_psn = peer->recv_psn = 0xffffff - roll(m, 300);
        own->initiator_depth = peer->responder_depth = 1 + roll(m, 8);
    }
    pair_reconnect(&pair);
}

static void bring_up(Model *m)
{
    card_bring_up(m->cards[0]);
    card_bring_up(m->cards[1]);
    port_activate(m->cards[0], 1, 1);
    port_activate(m->cards[1], 1, 2);
    for (Flow *f = m->flows; f < m->flows + FLOWS; f += 2) {
        Pair p = pair_between(m->cards[0], m->cards[1], HCA_QP_RC);

        f[0] = (Flow){ p.a, p.b, p.at_a, .far = p.at_b };
        f[1] = (Flow){
            p.b, p.a, region_new(m->cards[1], PAIR_REGION_SIZE, ACCESS_ALL),
            .far = region_new(m->cards[0], PAIR_REGION_SIZE, ACCESS_ALL)
        };
        connect_anew(m, f);
    }
}

/* How far the work got is open. The end of the test sees that it got no
 * further. */
static void reset(Model *m)
{
    for (unsigned i = 0; i < 2; i++) {
        card_function_reset(m->cards[i]);
        eq_drain(m->cards[i]->async);
    }
    for (Flow *f = m->flows; f < m->flows + FLOWS; f++) {
        tend(m, f);
        region_ignore(f->own, HALF, HALF);
        region_ignore(f->far, 0, PAIR_REGION_SIZE);
    }
    m->cards[0]->vm->bus->mmio_alloc_ptr = m->free_bar_space;
    card_attach(m->cards[0]);
    card_attach(m->cards[1]);
    bring_up(m);
}

static void inject_any(Model *m, Card *card)
{
    static const char *const faults[] = {
        "drop",
        "duplicate",
        "corrupt",
        "reorder by=3 time=1ms",
        "delay time=300us",
    };

    inject(card, "%s rate=%u%% seed=%u count=%u dir=%s",
           faults[roll(m, ARRAY_SIZE(faults))], 1 + roll(m, 10), roll(m, 9999),
           1 + roll(m, 3), roll(m, 2) ? "in" : "out");
}

/* Returns false if a reset ended the work. */
static bool run_to_the_end(Model *m)
{
    Vm *vm = m->cards[0]->vm;
    const unsigned hotplug = roll(m, 12), upheaval_turn = roll(m, 4);
    bool done = false;

    for (unsigned turn = 0; !done; turn++) {
        g_assert_cmpuint(turn, <, PATIENCE_TURNS);
        if (turn == upheaval_turn && hotplug == 0) {
            reset(m);
            return false;
        }
        if (turn == upheaval_turn && hotplug == 1) {
            vm_migrate(vm);
        } else if (turn == upheaval_turn && hotplug < 5) {
            vm_reload(vm);
        }
        vm_step(vm, (10 * MICROSECOND) << roll(m, 7));
        done = true;
        for (Flow *f = m->flows; f < m->flows + FLOWS; f++) {
            done &= tend(m, f);
        }
    }
    return true;
}

static void play_round(Model *m)
{
    /* A lost refusal would end as a timeout, so it is either this or faults. */
    Flow *doomed = roll(m, 4) ? NULL : &m->flows[roll(m, FLOWS)];

    for (unsigned i = 0; i < 2; i++) {
        inject(m->cards[i], "clear");
        if (!doomed) {
            inject_any(m, m->cards[i]);
        }
    }
    for (Flow *f = m->flows; f < m->flows + FLOWS; f++) {
        *f = (Flow){ f->from, f->to, f->own, .far = f->far };
        if (!doomed || f->from != doomed->to) {
            post_batch(m, f, f == doomed);
        }
    }
    if (!run_to_the_end(m)) {
        return;
    }
    for (Flow *f = m->flows; f < m->flows + FLOWS; f++) {
        assert_unchanged(f->own);
        assert_unchanged(f->far);
    }
    if (doomed) {
        assert_qp_state(doomed->from, ERROR);
        eq_drain(doomed->to->card->async);
        connect_anew(m, doomed);
    }
}

/* A long run takes its seed from GLib, which prints it, and has --seed. */
TEST(model, memory_and_completions_agree)
{
    const char *cable = test_path("cable");
    Vm *vm =
        vm_start_with(test_format("-device hca,id=hca%d,addr=%d,cable1=%s "
                                  "-device hca,id=hca%d,addr=%d,cable1=%s",
                                  VM_SLOT_CABLE_A, VM_SLOT_CABLE_A, cable,
                                  VM_SLOT_CABLE_B, VM_SLOT_CABLE_B, cable));
    g_autoptr(GRand) dice =
        g_rand_new_with_seed(g_test_slow() ? g_test_rand_int() : 1);
    Model *m = test_alloc(sizeof(*m));
    /* Constant reloading makes a round many times slower. */
    unsigned rounds = g_test_slow() && !g_getenv("HCA_RELOAD") ? 1000 : 60;

    m->dice = dice;
    m->free_bar_space = vm->bus->mmio_alloc_ptr;
    m->cards[0] = card_probe_slot(vm, VM_SLOT_CABLE_A);
    m->cards[1] = card_probe_slot(vm, VM_SLOT_CABLE_B);
    bring_up(m);
    for (; rounds; rounds--) {
        play_round(m);
    }
}
