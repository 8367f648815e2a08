/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "busy.h"
#include "driver.h"
#include "paged.h"
#include "raw.h"
#include "roce.h"
#include "virtual.h"

#define RNR_DELAY_1280_US 14
#define RNR_FOR_EVER 7
#define PART 512
#define RIGHTS (ACCESS_ALL | HCA_ACCESS_BIND)

/* A successful completion, and the bytes that it vouches for, if any. */
typedef struct Check {
    Qp *qp;
    Cq *cq;
    Region *region;
    size_t offset;
    const void *bytes;
    size_t length;
} Check;

#define expect_later(busy, ...) \
    g_array_append_vals((busy)->checks, &(Check){ __VA_ARGS__ }, 1)

static void free_array(void *array)
{
    g_array_unref(array);
}

static Busy *busy_new(Vm *vm)
{
    Busy *busy = test_alloc(sizeof(*busy));

    *busy = (Busy){ vm, g_array_new(false, false, sizeof(Poke)),
                    g_array_new(false, false, sizeof(Check)) };
    test_defer(free_array, busy->pokes);
    test_defer(free_array, busy->checks);
    return busy;
}

static void poke_later(Busy *busy, uint64_t address, uint32_t value)
{
    g_array_append_vals(busy->pokes, &(Poke){ address, value }, 1);
}

static void post_later(Busy *busy, Qp *qp, const Request *request)
{
    qp_write_request(qp, request);
    qp->record->send_producer = qp->send_ring.count;
    poke_later(busy,
               qp->card->doorbells.addr + DOORBELL(send) +
                   (uint64_t)qp->input->doorbell_page * HCA_PAGE_SIZE,
               qp->handle);
}

/* Each part of it is used for one thing. */
static Region *parts_new(Card *card, unsigned parts)
{
    return region_new(card, (size_t)parts * PART, RIGHTS);
}

static Qp *patient(Card *card, enum hca_qp_type type)
{
    Qp *qp = qp_prepare(card, type);

    qp->input->flags = type == HCA_QP_RC ? HCA_QP_PRIVILEGED : 0;
    qp->attributes.rnr_retries = RNR_FOR_EVER;
    qp->attributes.rnr_timer = RNR_DELAY_1280_US;
    return qp;
}

static void join(Qp *a, Qp *b, bool roce)
{
    assert_status(qp_create(a), OK);
    assert_status(qp_create(b), OK);
    if (roce) {
        a->attributes.path.av = b->attributes.path.av = roce_path_to(a->card);
    }
    qp_connect(a, b);
}

static struct hca_wqe_remote bind_window(Qp *qp, Region *region, size_t offset)
{
    struct hca_wqe_bind bind = {
        .key = key_new_bare(qp->card, HCA_KEY_WINDOW_2, 0) + 1,
        .access = HCA_ACCESS_REMOTE_WRITE,
        .address = region->iova + offset,
        .length = PART,
        .region_key = region->key,
    };

    post(qp, BIND, .bind = bind);
    expect_done(qp, BIND);
    return (struct hca_wqe_remote){ .address = bind.address, .key = bind.key };
}

/* The first part of the region, by a fast registration. */
static struct hca_sge register_fast(Qp *qp, Region *region)
{
    Vm *vm = qp->card->vm;
    uint64_t *list = vm_alloc(vm, sizeof(*list), sizeof(*list));
    uint32_t key = key_new_bare(qp->card, HCA_KEY_FAST, 4) + 1;

    *list = vm_address(vm, region->pages) | HCA_PAGE_PRESENT;
    post(qp, REGISTER,
         .registration = { .key = key,
                           .length = PART,
                           .page_list = vm_address(vm, list),
                           .pages = 1,
                           .first_byte = region->data - region->pages,
                           .log_page_size = HCA_LOG_PAGE_SIZE });
    expect_done(qp, REGISTER);
    return (struct hca_sge){ 0, PART, key };
}

/* The same with protection information, which is only on the wire. */
static struct hca_sge register_integrity(Qp *qp, Region *region)
{
    Vm *vm = qp->card->vm;
    struct hca_integrity_layout *layout =
        vm_alloc(vm, sizeof(*layout) + sizeof(struct hca_extent), 16);
    uint32_t key = key_new_bare(qp->card, HCA_KEY_INTEGRITY, 2) + 1;

    *layout = (struct hca_integrity_layout){
        .wire = { .guard = HCA_GUARD_CRC, .block_size = PART },
        .report = vm_address(
            vm, vm_alloc(vm, sizeof(struct hca_integrity_report), 8)),
        .data_extents = 1,
    };
    *(struct hca_extent *)(layout + 1) =
        (struct hca_extent){ vm_address(vm, region->data), PART, 0 };
    post(qp, REGISTER_INTEGRITY,
         .integrity = { .key = key, .layout = vm_address(vm, layout) });
    expect_done(qp, REGISTER_INTEGRITY);
    return (struct hca_sge){ 0, PART, key };
}

/* Requests through keys of several kinds, behind a send that found no receive.
 */
static void add_reliable(Busy *busy, Card *card, bool roce)
{
    Region *r = parts_new(card, 6);
    Srq *srq = srq_new(card, 3);
    Qp *a = patient(card, HCA_QP_RC);
    Qp *b = patient(card, HCA_QP_RC);
    struct hca_wqe_remote window;
    struct hca_sge fast;
    struct hca_sge guarded;

    qp_use_srq(b, srq);
    join(a, b, roce);
    window = bind_window(b, r, 2 * PART);
    fast = register_fast(a, r);
    guarded = register_integrity(a, r);
    post(a, READ, .sge = { sge(r, 5 * PART, PART) }, .remote = remote(r, 0));
    expect_done(a, READ);
    assert_holds(r, 5 * PART, r->data, PART);

    assert_status(cq_moderate(b->recv_cq, 5, 100), OK);
    cq_arm(b->recv_cq);
    post(a, SEND, .sge = { fast });
    post(a, WRITE, .sge = { sge(r, 0, PART) }, .remote = window);
    post(a, READ, .sge = { sge(r, 3 * PART, PART) }, .remote = remote(r, 0));
    post(a, WRITE, .sge = { guarded }, .remote = remote(r, 4 * PART));
    cq_expect_none(a->send_cq);
    post_srq_recv(srq, sge(r, PART, PART));
    expect_later(busy, .qp = b, .cq = b->recv_cq);
    for (size_t part = 1; part <= 4; part++) {
        expect_later(busy, a, a->send_cq, r, part * PART, r->data, PART);
    }
}

static void add_extended(Busy *busy, Card *card)
{
    Region *r = parts_new(card, 2);
    Qp *initiator = patient(card, HCA_QP_XRC_INITIATOR);
    Qp *target = patient(card, HCA_QP_XRC_TARGET);
    Srq *srq = srq_prepare(card, 3);

    srq->input->xrcd = target->input->xrcd =
        command_alloc(card, HCA_CMD_ALLOC_XRCD);
    srq->input->cq = cq_new(card, 3)->handle;
    assert_status(srq_create(srq), OK);
    join(initiator, target, false);
    post_srq_recv(srq, sge(r, PART, PART));
    post_later(busy, initiator,
               &(Request){ .opcode = HCA_WQE_SEND,
                           .xrc_srq = srq->handle,
                           .sge = { sge(r, 0, PART) } });
    expect_later(busy, initiator, initiator->send_cq, r, PART, r->data, PART);
}

/* A datagram from device memory, which waits for a page of its receiver. */
static void add_datagram(Busy *busy, Card *card)
{
    static const uint8_t group[16] = { 0xff, 0x12, [15] = 1 };
    Qp *qp = qp_new_datagram(card, HCA_QP_UD);
    Region *to = paged_new(card, 1);
    struct hca_key_context memory = { .pd = card->pd,
                                      .type = HCA_KEY_DEVICE_MEMORY,
                                      .access = ACCESS_ALL,
                                      .length = PART };
    Region *r = parts_new(card, 1);
    struct hca_resume_qp resume = { .qp = qp->handle };
    uint32_t key;

    assert_status(qp_multicast(qp, HCA_CMD_ATTACH_MULTICAST, group), OK);
    assert_status(key_create(card, &memory, &key), OK);
    post_recv(qp, { 0, PART, key });
    post_recv(qp, sge(to, 0, PART));
    post(qp, SEND, .datagram = datagram_to(qp), .sge = { sge(r, 0, 100) });
    expect_done(qp, SEND);
    expect_received(qp, GRH_SIZE + 100);
    post(qp, SEND, .datagram = datagram_to(qp),
         .sge = { { GRH_SIZE, 100, key } });
    expect_done(qp, SEND);
    resume.token = fault_expect(qp, HCA_FAULT_RESPONDER, to, 0, 1, true);
    paged_map(to, 0, 1, WRITABLE);
    command_prepare(card, 1, HCA_CMD_RESUME_QP, &resume, sizeof(resume), 0);
    poke_later(busy, card->control.addr + REG(command_doorbell), 1 << 1);
    expect_later(busy, qp, qp->recv_cq, to, GRH_SIZE, r->data, 100);
}

Busy *busy_infiniband(void)
{
    Host *host = host_new(1);
    Busy *busy = busy_new(host->pf->vm);
    Card *vf = vf_new(host, 0);

    add_reliable(busy, host->pf, false);
    add_reliable(busy, vf, false);
    add_extended(busy, host->pf);
    add_datagram(busy, host->pf);
    qtest_qmp_assert_success(
        busy->vm->qts,
        "{'execute': 'qom-set', 'arguments': {'path': 'hca4', "
        "'property': 'inject', 'value': 'duplicate opcode=write nth=1'}}");
    return busy;
}

/* A frame that a rule steers to a table, which leads to a queue. */
static void add_raw(Busy *busy, Card *card)
{
    size_t length = sizeof(struct hca_set_rss) + sizeof(__le32);
    struct hca_set_rss *rss = test_alloc(length);
    RawFrame *frame = frame_with(.destination_port = 7, .length = 100);
    Region *r = parts_new(card, 2);
    Qp *queue = qp_new(card, HCA_QP_RAW);
    Qp *table = qp_prepare(card, HCA_QP_RAW);

    table->recv_ring = (Ring){ 0 };
    assert_status(qp_create(table), OK);
    qp_advance(table, HCA_QP_RTS);
    qp_advance(queue, HCA_QP_RTS);
    *rss = (struct hca_set_rss){ table->handle, HCA_RSS_IPV4_SOURCE, 1,
                                 .key = "any key will do" };
    rss->qps[0] = queue->handle;
    assert_status(command(card, HCA_CMD_SET_RSS, rss, length, NULL, 0), OK);
    flow_new(table,
             (struct hca_create_flow){ .type = HCA_FLOW_NORMAL,
                                       .value.destination_port = cpu_to_be16(7),
                                       .mask.destination_port = UINT16_MAX });
    region_write(r, 0, frame->bytes, frame->length);
    post_recv(queue, sge(r, PART, PART));
    post_later(busy, queue,
               &(Request){ .opcode = HCA_WQE_SEND,
                           .sge = { sge(r, 0, frame->length) } });
    expect_later(busy, queue, queue->recv_cq, r, PART, frame->bytes,
                 frame->length);
}

Busy *busy_ethernet(void)
{
    Card *card = ethernet_bring_up(card_probe("link1=roce"));
    Busy *busy = busy_new(card->vm);

    gid_add(card, HCA_GID_ROCE_V2, "10.0.0.1", 5);
    add_reliable(busy, card, true);
    add_raw(busy, card);
    return busy;
}

void busy_check(Busy *busy)
{
    for (guint i = 0; i < busy->checks->len; i++) {
        const Check *check = &g_array_index(busy->checks, Check, i);

        expect_completion(check->qp, check->cq, HCA_CQE_SUCCESS);
        if (check->region) {
            assert_holds(check->region, check->offset, check->bytes,
                         check->length);
        }
    }
}
