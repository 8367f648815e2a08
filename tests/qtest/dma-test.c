/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory that is not RAM, or that changes while the device uses it. */
#include "driver/driver.h"

#define LAST_PAGE (UINT64_MAX - HCA_PAGE_SIZE + 1)

enum {
    SOURCE,
    TARGET,
    SEND_RING,
    RECV_RING,
    QP_RECORD,
    CQ_RING,
    CQ_RECORD,
    EQ_RING,
    PLACES,
};

static void aim(__le64 *addresses, unsigned count, bool chosen, uint64_t page)
{
    for (unsigned i = 0; chosen && i < count; i++) {
        addresses[i] = page | (addresses[i] & HCA_PAGE_PRESENT);
    }
}

/* A QP that sends to itself, and one of whose places is in `page`. */
static void send_with(Card *card, unsigned place, uint64_t page)
{
    Region *from = region_prepare(card, 100, ACCESS_ALL);
    Region *to = region_prepare(card, 100, ACCESS_ALL);
    Eq *eq = eq_prepare(card, 4, 0, VECTOR_SPARE);
    /* Only a CQ that seems full has its record read. */
    Cq *cq = cq_prepare(card, place == CQ_RECORD ? 0 : 4);
    Qp *qp = qp_new(card, HCA_QP_RC);
    struct hca_create_qp *input = qp->input;
    struct hca_created_qp created;

    aim(from->input->entries, 1, place == SOURCE, page);
    aim(to->input->entries, 1, place == TARGET, page);
    aim(eq->input->addresses, 1, place == EQ_RING, page);
    aim(cq->input->addresses, 1, place == CQ_RING, page);
    aim(&cq->input->record, 1, place == CQ_RECORD, page);
    aim(&input->record, 1, place == QP_RECORD, page);
    aim(input->addresses, input->send_ring.pages, place == SEND_RING, page);
    aim(input->addresses + input->send_ring.pages, input->recv_ring.pages,
        place == RECV_RING, page);
    assert_status(region_create(from), OK);
    assert_status(region_create(to), OK);
    assert_status(eq_create(eq), OK);
    cq->input->eq = eq->number;
    assert_status(cq_create(cq), OK);
    input->send_cq = input->recv_cq = cq->handle;
    assert_status(command(card, HCA_CMD_CREATE_QP, input,
                          qp_input_length(input), &created, sizeof(created)),
                  OK);
    qp->handle = created.handle;
    qp->qpn = created.qpn;
    qp_connect(qp, qp);
    cq_arm(cq);
    post_recv(qp, sge(to, 0, 100));
    post(qp, SEND, .sge = { sge(from, 0, 100) });
    if (place == SOURCE || place == TARGET) {
        expect_completion(qp, cq, HCA_CQE_LOCAL_PROTECTION);
    } else {
        expect_broken(card, "dma-reach");
    }
    vm_settle(card->vm);
    region_ignore(to, 0, place == SOURCE || place == TARGET ? 0 : 100);
}

TEST(dma, reaches_neither_registers_nor_holes)
{
    Card *card = card_probe("");
    const uint64_t free_bar_space = card->vm->bus->mmio_alloc_ptr;

    for (unsigned place = 0; place < PLACES; place++) {
        for (unsigned kind = 0; kind < 6; kind++) {
            const uint64_t pages[] = {
                card->control.addr,
                card->control.addr + HCA_MSIX_TABLE_OFFSET,
                card->doorbells.addr + HCA_PAGE_SIZE,
                board()->msi_window,
                NOWHERE,
                LAST_PAGE,
            };

            g_test_message("place %u in 0x%" PRIx64, place, pages[kind]);
            port_activate(card_bring_up(card), 1, 1);
            send_with(card, place, pages[kind]);
            /* A write that got through would break a rule about registers. */
            for (char *rule; (rule = vm_next_broken_rule(card->vm));) {
                g_assert_true(g_str_has_prefix(rule, "dma-reach"));
            }
            eq_drain(card->async);
            card_function_reset(card);
            card->vm->bus->mmio_alloc_ptr = free_bar_space;
            card_attach(card);
        }
    }
}

TEST(dma, ends_with_bus_mastering_in_mid_message)
{
    Pair p = pair_unconnected(HCA_QP_RC);
    Card *card = p.b->card;

    pair_enlarge(&p);
    p.a->attributes.path.av.static_rate = SLOW_RATE;
    qp_connect(p.a, p.b);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, SLOW_LENGTH) },
         .remote = remote(p.at_b, 0));
    vm_run_for(card->vm, MILLISECOND);
    card_set_bus_master(card, false);
    assert_holds(p.at_b, 0, p.at_a->data, KiB);
    region_ignore(p.at_b, 0, SLOW_LENGTH);
    vm_run_for(card->vm, 5 * MILLISECOND);
    expect_send_error(p.a, REMOTE_ACCESS);
    expect_failure(card, HCA_HEALTH_EQ_DMA, card->async->number);
    vm_forgive_rules(card->vm);
}

/* A second processor of the guest, which keeps changing these bytes. */
typedef struct Scribbler {
    uint8_t *bytes;
    size_t length;
    bool stopped;
    GThread *thread;
} Scribbler;

/* Each change is soon undone, so that a check may pass and its use not. */
static void *scribble(void *opaque)
{
    Scribbler *scribbler = opaque;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    while (!qatomic_read(&scribbler->stopped)) {
        uint8_t *byte =
            scribbler->bytes + g_rand_int(random) % scribbler->length;
        uint8_t mask = g_rand_int(random);

        qatomic_xor(byte, mask);
        for (unsigned i = g_rand_int(random) % 1024; i; i--) {
            smp_mb();
        }
        qatomic_xor(byte, mask);
    }
    return NULL;
}

static Scribbler *scribbler_start(void *bytes, size_t length)
{
    Scribbler *scribbler = test_alloc(sizeof(*scribbler));

    *scribbler = (Scribbler){ bytes, .length = length };
    scribbler->thread = g_thread_new("scribbler", scribble, scribbler);
    return scribbler;
}

static void scribbler_stop(Scribbler *scribbler)
{
    qatomic_set(&scribbler->stopped, true);
    g_thread_join(scribbler->thread);
}

/* Until each of the three has been met in a changed state, many times. */
TEST(dma, rings_are_rewritten_while_in_use)
{
    Card *card = card_new("");
    Pair bystander = pair_looped(card, HCA_QP_RC);
    int64_t since = g_get_monotonic_time();
    Pair p;

    /* Winning the race takes more rounds than reloading leaves time for. */
    vm_forgo_reloads();
    card->pd = command_alloc(card, HCA_CMD_ALLOC_PD);
    p = pair_looped(card, HCA_QP_RC);
    for (unsigned failures = 0; failures < 60;) {
        void *places[] = { ring_entry(&p.a->send_ring, 0),
                           ring_entry(&p.b->recv_ring, 0), p.a->record };
        Scribbler *scribbler;

        post_recv(p.b, sge(p.at_b, 0, 1000), sge(p.at_b, 1000, 40000));
        qp_write_request(p.a, &(Request){ .opcode = HCA_WQE_SEND,
                                          .sge = { sge(p.at_a, 0, 30000),
                                                   sge(p.at_a, 0, 99) } });
        qatomic_set(&p.a->record->send_producer, 1);
        scribbler =
            scribbler_start(places[failures % 3],
                            failures % 3 == 2 ? sizeof(*p.a->record) : 48);
        vm_settle(card->vm);
        doorbell_write(card, card->doorbell_page, DOORBELL(send), p.a->handle);
        vm_settle(card->vm);
        scribbler_stop(scribbler);
        failures += qp_query(p.a).state == HCA_QP_ERROR;
        pair_reconnect(&p);
        eq_drain(card->async);
        test_keep_waiting(since, "enough requests to fail");
    }
    region_ignore(p.at_a, 0, PAIR_REGION_SIZE);
    region_ignore(p.at_b, 0, PAIR_REGION_SIZE);
    vm_forgive_rules(card->vm);
    pair_exchange(&bystander, 5000);
}
