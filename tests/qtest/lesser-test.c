/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A lesser card: lowered limits, and features that are switched off. */
#include "driver/driver.h"
#include "driver/paged.h"

#include <hca/counters.h>
#include "hw/pci/pci_regs.h"

/* Each probe returns whether its feature works, and accepts no other failure.
 */
static bool supported(uint8_t status)
{
    if (status != HCA_STATUS_UNSUPPORTED) {
        assert_status(status, OK);
    }
    return status == HCA_STATUS_OK;
}

static bool completes(Qp *qp, const Request *request)
{
    uint8_t status;

    qp_post(qp, request);
    status = cq_next(qp->send_cq).status;
    if (status != HCA_CQE_LOCAL_OPERATION) {
        g_assert_cmphex(status, ==, HCA_CQE_SUCCESS);
    }
    return status == HCA_CQE_SUCCESS;
}

static bool has_uc(Card *card)
{
    return supported(qp_create(qp_prepare(card, HCA_QP_UC)));
}

static bool has_srq(Card *card)
{
    return supported(srq_create(srq_prepare(card, 2)));
}

static bool has_tag_matching(Card *card)
{
    Srq *srq = srq_prepare(card, 2);

    srq->input->cq = cq_new(card, 2)->handle;
    srq->input->tag_entries = 1;
    return supported(srq_create(srq));
}

static bool resizes(Card *card, uint16_t opcode, uint32_t handle,
                    const Ring *old)
{
    Ring ring = ring_new(card, 3, old->shape.log_stride);
    struct hca_resized_cq output;

    return supported(ring_resize(card, opcode, handle, &ring, &output));
}

static bool has_srq_resize(Card *card)
{
    Srq *srq = srq_new(card, 2);

    return resizes(card, HCA_CMD_RESIZE_SRQ, srq->handle, &srq->ring);
}

static bool has_xrc(Card *card)
{
    uint32_t xrcd;
    bool has =
        supported(command_create(card, HCA_CMD_ALLOC_XRCD, NULL, 0, &xrcd));

    g_assert_true(
        supported(qp_create(qp_prepare(card, HCA_QP_XRC_INITIATOR))) == has);
    return has;
}

/* A request on a word of b's that allows everything. */
static Request on_word(const Pair *p, uint8_t opcode)
{
    Region *word =
        region_new(p->b->card, 8, ACCESS_ALL | HCA_ACCESS_FLUSH_GLOBAL);
    Request request = {
        .opcode = opcode,
        .remote = remote(word, 0),
        .flush = { .length = 8, .placement = HCA_FLUSH_GLOBAL },
    };

    /* With equal bytes on both ends, no such request changes any. */
    region_write(word, 0, p->at_a->data, 8);
    if (opcode != HCA_WQE_FLUSH) {
        request.sge[0] = sge(p->at_a, 0, 8);
    }
    return request;
}

static bool has_opcode(Card *card, uint8_t opcode)
{
    Pair p = pair_looped(card, HCA_QP_RC);
    Request request = on_word(&p, opcode);

    return completes(p.a, &request);
}

static bool has_atomics(Card *card)
{
    bool has = has_opcode(card, HCA_WQE_FETCH_ADD);

    g_assert_true(has_opcode(card, HCA_WQE_COMPARE_SWAP) == has);
    return has;
}

static bool has_atomic_write(Card *card)
{
    return has_opcode(card, HCA_WQE_ATOMIC_WRITE);
}

static bool has_flush(Card *card)
{
    return has_opcode(card, HCA_WQE_FLUSH);
}

static bool has_key(Card *card, enum hca_key_type type)
{
    uint32_t key;

    return supported(key_create_bare(
        card, type, type == HCA_KEY_FAST || type == HCA_KEY_INTEGRITY, &key));
}

static bool has_fast_registration(Card *card)
{
    return has_key(card, HCA_KEY_FAST);
}

static bool has_integrity(Card *card)
{
    return has_key(card, HCA_KEY_INTEGRITY);
}

static bool has_windows(Card *card)
{
    bool has = has_key(card, HCA_KEY_WINDOW_1);

    g_assert_true(has_key(card, HCA_KEY_WINDOW_2) == has);
    return has;
}

static bool has_reregistration(Card *card)
{
    Region *region = region_new(card, 100, 0);

    return supported(key_modify(region->handle, region));
}

static bool has_device_memory(Card *card)
{
    bool has = has_key(card, HCA_KEY_DEVICE_MEMORY);
    uint8_t bar = PCI_BASE_ADDRESS_0 + 4 * HCA_BAR_MEMORY;

    g_assert_true((qpci_config_readl(card->pci, bar) != 0) == has);
    return has;
}

static bool has_paging(Card *card)
{
    uint8_t status =
        region_create(paged_from(region_prepare(card, 100, ACCESS_ALL)));

    g_assert_cmphex(command_plain(card, HCA_CMD_SYNC_TABLES), ==, status);
    if (status != HCA_STATUS_OK) {
        assert_status(status, UNSUPPORTED);
    }
    return status == HCA_STATUS_OK;
}

static bool has_path_migration(Card *card)
{
    Qp *qp = pair_looped(card, HCA_QP_RC).a;

    qp->attributes.alternate = qp->attributes.path;
    return supported(qp_set(qp, HCA_QP_ATTR_ALTERNATE));
}

static bool has_multicast(Card *card)
{
    static const uint8_t gid[16] = { 0xff };

    return supported(
        qp_multicast(qp_new(card, HCA_QP_UD), HCA_CMD_ATTACH_MULTICAST, gid));
}

static bool has_block_loopback(Card *card)
{
    Qp *qp = qp_prepare(card, HCA_QP_UD);

    qp->input->flags = HCA_QP_BLOCK_LOOPBACK;
    return supported(qp_create(qp));
}

static bool has_cq_resize(Card *card)
{
    Cq *cq = cq_new(card, 2);

    return resizes(card, HCA_CMD_RESIZE_CQ, cq->handle, &cq->ring);
}

static bool has_cq_moderation(Card *card)
{
    return supported(cq_moderate(cq_new(card, 2), 2, 2));
}

static bool has_timestamps(Card *card)
{
    Cq *cq = cq_prepare(card, 2);

    cq->input->flags = HCA_CQ_TIMESTAMPS;
    return supported(cq_create(cq));
}

static bool has_checksum(Card *card)
{
    Qp *qp = qp_new_datagram(card, HCA_QP_UD);

    return completes(qp, &(Request){ .opcode = HCA_WQE_SEND,
                                     .flags = HCA_WQE_CHECKSUM,
                                     .datagram = datagram_to(qp) });
}

static bool has_lso(Card *card)
{
    /* IPoIB, IPv4 and TCP, with only their types and lengths. */
    static const uint8_t header[44] = {
        0x08, [4] = 0x45, [13] = IPPROTO_TCP, [36] = 0x50
    };
    Qp *qp = qp_new_datagram(card, HCA_QP_UD);
    Request request = {
        .opcode = HCA_WQE_LSO,
        .datagram = datagram_to(qp),
        .header = header,
    };

    request.datagram.mss = 1000;
    request.datagram.header_length = sizeof(header);
    return completes(qp, &request);
}

static bool has_counters(Card *card)
{
    struct hca_counter_names names;

    return command(card, HCA_CMD_QUERY_COUNTER_NAMES, NULL, 0, &names,
                   sizeof(names)) == HCA_STATUS_OK;
}

static const struct {
    const char *property;
    uint64_t lost; /* with the features that depend on it */
    bool (*works)(Card *card);
} features[] = {
    { "uc", HCA_CAP_UC, has_uc },
    { "srq",
      HCA_CAP_SRQ | HCA_CAP_SRQ_RESIZE | HCA_CAP_XRC | HCA_CAP_TAG_MATCHING,
      has_srq },
    { "srq-resize", HCA_CAP_SRQ_RESIZE, has_srq_resize },
    { "xrc", HCA_CAP_XRC, has_xrc },
    { "atomics", HCA_CAP_ATOMICS, has_atomics },
    { "atomic-write", HCA_CAP_ATOMIC_WRITE, has_atomic_write },
    { "flush", HCA_CAP_FLUSH, has_flush },
    { "fast-registration", HCA_CAP_FAST_REGISTRATION | HCA_CAP_INTEGRITY,
      has_fast_registration },
    { "integrity", HCA_CAP_INTEGRITY, has_integrity },
    { "windows", HCA_CAP_WINDOWS, has_windows },
    { "reregistration", HCA_CAP_REREGISTRATION, has_reregistration },
    { "device-memory", HCA_CAP_DEVICE_MEMORY, has_device_memory },
    { "path-migration", HCA_CAP_PATH_MIGRATION, has_path_migration },
    { "multicast", HCA_CAP_MULTICAST | HCA_CAP_BLOCK_LOOPBACK, has_multicast },
    { "block-loopback", HCA_CAP_BLOCK_LOOPBACK, has_block_loopback },
    { "cq-resize", HCA_CAP_CQ_RESIZE, has_cq_resize },
    { "cq-moderation", HCA_CAP_CQ_MODERATION, has_cq_moderation },
    { "timestamps", HCA_CAP_TIMESTAMPS, has_timestamps },
    { "checksum", HCA_CAP_CHECKSUM | HCA_CAP_LSO, has_checksum },
    { "lso", HCA_CAP_LSO, has_lso },
    { "tag-matching", HCA_CAP_TAG_MATCHING, has_tag_matching },
    { "on-demand-paging", HCA_CAP_PAGING, has_paging },
    { "counters", HCA_CAP_COUNTERS, has_counters },
};

TEST(lesser, each_feature_off)
{
    Card *full = card_new(NULL);

    cites("absent-features");
    for (unsigned i = 0; i < ARRAY_SIZE(features); i++) {
        Card *card = card_new(test_format("%s=off", features[i].property));

        g_test_message("%s", features[i].property);
        g_assert_cmphex(card->caps.capabilities, ==,
                        full->caps.capabilities & ~features[i].lost);
        g_assert_true(features[i].works(full));
        g_assert_false(features[i].works(card));
    }
}

static Card *cabled_card(const char *cable, const char *properties)
{
    return card_bring_up(
        card_probe(test_format("cable1=%s%s", cable, properties)));
}

TEST(lesser, refuses_a_peer_what_it_lacks)
{
    static const uint8_t opcodes[] = { HCA_WQE_FETCH_ADD, HCA_WQE_COMPARE_SWAP,
                                       HCA_WQE_ATOMIC_WRITE, HCA_WQE_FLUSH };
    const char *cable = test_path("lesser-cable");
    Card *full = cabled_card(cable, "");
    Card *lesser =
        cabled_card(cable, ",atomics=off,atomic-write=off,flush=off");

    cites("absent-features");
    port_activate(full, 1, 1);
    port_activate(lesser, 1, 2);
    for (unsigned i = 0; i < ARRAY_SIZE(opcodes); i++) {
        Pair p = pair_between(full, lesser, HCA_QP_RC);
        Request request = on_word(&p, opcodes[i]);

        qp_connect(p.a, p.b);
        qp_post(p.a, &request);
        expect_send_error(p.a, REMOTE_INVALID);
        expect_event(lesser, QP_REQUEST_ERROR, p.b->handle);
    }
}

TEST(lesser, object_limits)
{
    Card *card = card_new("max-qps=2,max-cqs=6,max-mrs=2");
    Pair p = pair_looped(card, HCA_QP_RC);
    Qp *qp = qp_prepare(card, HCA_QP_RC);
    Cq *cq = cq_prepare(card, 2);
    Region *region = region_prepare(card, 100, 0);

    cites("object-limits");
    g_assert_cmpuint(card->caps.max_qps, ==, 2);
    g_assert_cmpuint(card->caps.max_cqs, ==, 6);
    g_assert_cmpuint(card->caps.max_regions, ==, 2);
    assert_status(qp_create(qp), LIMIT);
    assert_status(cq_create(cq), LIMIT);
    assert_status(region_create(region), LIMIT);
    pair_exchange(&p, 100);

    assert_status(command_on(card, HCA_CMD_DESTROY_QP, p.a->handle), OK);
    assert_status(command_on(card, HCA_CMD_DESTROY_CQ, p.a->send_cq->handle),
                  OK);
    assert_status(key_destroy(card, p.at_a->key), OK);
    assert_status(qp_create(qp), OK);
    assert_status(cq_create(cq), OK);
    assert_status(region_create(region), OK);

    /* QP0 and QP1 do not count. */
    qp->input->type = HCA_QP_GSI;
    qp->input->port = 1;
    assert_status(qp_create(qp), OK);
}

TEST(lesser, request_limits)
{
    Card *card = card_new("max-sges=2,max-inline=5");
    Pair p = pair_looped(card, HCA_QP_RC);
    struct hca_sge byte = sge(p.at_a, 0, 1);
    struct hca_sge room = sge(p.at_b, 100, 10);

    cites("request-limits");
    g_assert_cmpuint(card->caps.max_sges, ==, 2);
    g_assert_cmpuint(card->caps.max_inline, ==, 5);
    post(p.a, WRITE, .sge = { byte, byte, byte }, .remote = remote(p.at_b, 0));
    pair_expect_failure(&p, HCA_CQE_LOCAL_OPERATION);
    post(p.a, WRITE, .inline_data = "123456", .inline_length = 6,
         .remote = remote(p.at_b, 0));
    pair_expect_failure(&p, HCA_CQE_LOCAL_OPERATION);
    post_recv(p.b, room, room, room);
    post(p.a, SEND, .sge = { byte, byte });
    expect_recv_error(p.b, LOCAL_OPERATION);
    pair_expect_failure(&p, HCA_CQE_REMOTE_OPERATION);

    post_recv(p.b, sge(p.at_b, 0, 2), sge(p.at_b, 2, 3));
    post(p.a, SEND, .inline_data = "12345", .inline_length = 5);
    expect_received(p.b, 5);
    assert_holds(p.at_b, 0, "12345", 5);
}

TEST(lesser, mtu)
{
    Card *card = card_new("mtu=1024");
    Pair rc = pair_between(card, card, HCA_QP_RC);
    Pair ud = pair_looped(card, HCA_QP_UD);

    cites("request-limits");
    g_assert_cmpuint(port_status(card, 1).max_mtu, ==, 3);
    qp_aim(rc.a, rc.b);
    qp_advance(rc.a, HCA_QP_INIT);
    rc.a->attributes.mtu = 4;
    assert_status(qp_modify(rc.a, HCA_QP_RTR, qp_required(rc.a, HCA_QP_RTR)),
                  BAD_PARAMETER);
    rc.a->attributes.mtu = 3;
    qp_connect(rc.a, rc.b);
    pair_exchange(&rc, 5000);

    pair_exchange(&ud, 1024);
    post(ud.a, SEND, .sge = { sge(ud.at_a, 0, 1025) },
         .datagram = datagram_to(ud.b));
    expect_send_error(ud.a, LOCAL_LENGTH);
}
