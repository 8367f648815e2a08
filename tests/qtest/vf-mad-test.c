/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Management on a shared port: alias GUIDs, and each function's own QP1. */
#include "driver/driver.h"

enum {
    MAD_CLASS_CM = 0x07,
    MAD_SEND = 0x03,
    SA_PATH_RECORD = 0x35,
    CM_REQ = 0x10,
    CM_REJ = 0x12,
    CM_REP = 0x13,

    CM_LOCAL_ID = 24,
    CM_REMOTE_ID = 28,
    CM_LOCAL_GID = 80,
    CM_REMOTE_GID = 96,
    MEMBER_GID = SA_RECORD + 16,
    MEMBER_JOIN_STATE = SA_RECORD + 48,
};

#define TRANSACTION_TIMEOUT (500 * MILLISECOND)
#define RETRY_PERIOD (2 * SECOND)

static uint64_t guid_of(Card *vf)
{
    return port_status(vf, 1).port_guid;
}

static void put_gid(Mad *mad, unsigned offset, Card *card)
{
    struct hca_reg_gid gid = port_gid(card, 1, 0);

    memcpy(MAD_AT(mad, offset), &gid, sizeof(gid));
}

static uint32_t field(const Mad *mad, unsigned offset)
{
    return ldl_be_p(MAD_AT(mad, offset));
}

TEST(vf_mad, registration_is_retried)
{
    Host *host = host_new(1);
    Card *vf = card_bring_up(vf_probe(host, 0));
    Mad request;

    cites("alias-registration");
    for (int i = 0; i < 4; i++) {
        expect_alias_request(host, 0, guid_of(vf));
        vm_step(vf->vm, TRANSACTION_TIMEOUT);
    }
    cq_expect_none(host->sa->qp->recv_cq);
    vm_step(vf->vm, RETRY_PERIOD);

    /* What a GUID gets that another port has: success, and an empty entry. */
    request = expect_alias_request(host, 0, guid_of(vf));
    stq_be_p(MAD_AT(&request, SA_RECORD + 16), 0);
    gsi_answer(host->sa, request);
    vm_step(vf->vm, RETRY_PERIOD);
    g_assert_cmpuint(port_status(vf, 1).state, ==, PORT_INIT);

    gsi_answer(host->sa, expect_alias_request(host, 0, guid_of(vf)));
    expect_port_change(vf, 1, HCA_PORT_CHANGE_ACTIVE);
}

TEST(vf_mad, new_subnet_manager)
{
    Host *host = host_new(1);
    Card *vf = vf_new(host, 0);
    Mad info = port_info(host->pf, 1);
    Mad request;

    cites("alias-registration");
    cites("vf-events");
    info.data[PORT_INFO_REREGISTER] |= 0x80;
    smp_set(host->pf, 1, info);
    request = expect_alias_request(host, 0, guid_of(vf));
    eq_expect_none(vf->async);
    gsi_answer(host->sa, request);
    expect_port_change(vf, 1, HCA_PORT_CHANGE_REREGISTER);
}

TEST(vf_mad, new_guid)
{
    Host *host = host_new(2);
    Card *vf = vf_new(host, 0);
    Card *other = vf_new(host, 1);
    struct hca_vf_settings settings = { .port_guid = 0x4321 };
    Mad block = smp_get(host->pf, 1, SMP_GUID_INFO, 0);

    cites("vf-events");
    assert_status(vf_modify(host, 0, HCA_VF_SET_PORT_GUID, settings), OK);
    expect_port_change(vf, 1, HCA_PORT_CHANGE_GID | HCA_PORT_CHANGE_DOWN);
    gsi_answer(host->sa, expect_alias_request(host, 0, 0x4321));
    expect_port_change(vf, 1, HCA_PORT_CHANGE_ACTIVE);
    stq_be_p(&block.data[8], 0x4321);
    smp_set(host->pf, 1, block);
    eq_expect_none(other->async);
    eq_expect_none(host->pf->async);
}

static Mad membership(uint8_t method, uint8_t group, Card *member,
                      uint8_t state)
{
    Mad mad = mad_new(MAD_CLASS_SA, method, SA_MEMBER_RECORD, 0);

    *MAD_AT(&mad, SA_RECORD) = 0xff;
    *MAD_AT(&mad, SA_RECORD + 15) = group;
    put_gid(&mad, MEMBER_GID, member);
    *MAD_AT(&mad, MEMBER_JOIN_STATE) = state;
    return mad;
}

/* `remaining` is the join state that the administrator answers with. */
static void transact(Host *host, Gsi *gsi, Mad mad, uint8_t remaining)
{
    gsi_send(gsi, mad);
    mad = gsi_receive(host->sa);
    *MAD_AT(&mad, MEMBER_JOIN_STATE) = remaining;
    gsi_answer(host->sa, mad);
    gsi_receive(gsi);
}

TEST(vf_mad, memberships_are_released)
{
    Host *host = host_new(1);
    Card *vf = vf_new(host, 0);
    Gsi *gsi = gsi_new(vf);
    Mad leaves[] = { membership(MAD_DELETE, 2, vf, 1),
                     membership(MAD_DELETE, 2, vf, 4) };

    cites("alias-release");
    transact(host, gsi, membership(MAD_SET, 1, vf, 1), 1);
    transact(host, gsi, membership(MAD_SET, 2, vf, 5), 5);
    transact(host, gsi, membership(MAD_DELETE, 1, vf, 1), 0);
    host_enable_vfs(host, 0);
    for (size_t i = 0; i < ARRAY_SIZE(leaves); i++) {
        Mad leave = gsi_receive(host->sa);

        g_assert_cmphex(leave.method, ==, MAD_DELETE);
        g_assert_cmphex(leave.attribute, ==, leaves[i].attribute);
        g_assert_cmpmem(MAD_AT(&leave, SA_RECORD), 52,
                        MAD_AT(&leaves[i], SA_RECORD), 52);
        gsi_answer(host->sa, leave);
    }
    gsi_answer(host->sa, expect_alias_request(host, 0, 0));
    vm_step(host->pf->vm, 10 * SECOND);
    cq_expect_none(host->sa->qp->recv_cq);
}

TEST(vf_mad, equal_transaction_ids)
{
    Host *host = host_new(2);
    Gsi *first = gsi_new(vf_new(host, 0));
    Gsi *gsis[] = { first, gsi_new(vf_new(host, 1)) };
    Mad query = mad_new(MAD_CLASS_SA, MAD_GET, SA_PATH_RECORD, 0);
    Mad seen[2];

    cites("shared-transactions");
    for (int i = 0; i < 2; i++) {
        query.data[0] = i;
        gsi_send(gsis[i], query);
        seen[i] = gsi_receive(host->sa);
    }
    g_assert_cmphex(seen[0].transaction, !=, seen[1].transaction);
    for (int i = 1; i >= 0; i--) {
        Mad reply;

        gsi_answer(host->sa, seen[i]);
        reply = gsi_receive(gsis[i]);
        g_assert_cmphex(reply.transaction, ==, query.transaction);
        g_assert_cmpuint(reply.data[0], ==, i);
    }
}

static Mad cm_message(uint16_t attribute, uint32_t local, uint32_t remote)
{
    Mad mad = mad_new(MAD_CLASS_CM, MAD_SEND, attribute, 0);

    stl_be_p(MAD_AT(&mad, CM_LOCAL_ID), local);
    stl_be_p(MAD_AT(&mad, CM_REMOTE_ID), remote);
    return mad;
}

static Mad cm_request(uint32_t id, Card *from, Card *to)
{
    Mad mad = cm_message(CM_REQ, id, 0);

    put_gid(&mad, CM_LOCAL_GID, from);
    put_gid(&mad, CM_REMOTE_GID, to);
    return mad;
}

TEST(vf_mad, equal_communication_ids)
{
    enum {
        ID = 0x1000
    };
    Host *host = host_new(2);
    Gsi *server = gsi_new(vf_new(host, 0));
    Gsi *clients[] = { host->sa, gsi_new(vf_new(host, 1)) };
    uint32_t wire[2];
    Mad mad;

    cites("shared-connections");
    for (int i = 0; i < 2; i++) {
        gsi_send(clients[i],
                 cm_request(ID, clients[i]->qp->card, server->qp->card));
        mad = gsi_receive(server);
        wire[i] = field(&mad, CM_LOCAL_ID);
    }
    g_assert_cmphex(wire[0], ==, ID);
    g_assert_cmphex(wire[1], !=, ID);

    /* A client that gives up does not know the server's ID yet. */
    gsi_send(clients[1], cm_message(CM_REJ, ID, 0));
    mad = gsi_receive(server);
    g_assert_cmphex(field(&mad, CM_LOCAL_ID), ==, wire[1]);

    for (int i = 0; i < 2; i++) {
        gsi_send(server, cm_message(CM_REP, ID + i, wire[i]));
        mad = gsi_receive(clients[i]);
        g_assert_cmphex(field(&mad, CM_REMOTE_ID), ==, ID);
        gsi_send(clients[i], cm_message(CM_REJ, ID, field(&mad, CM_LOCAL_ID)));
        mad = gsi_receive(server);
        g_assert_cmphex(field(&mad, CM_REMOTE_ID), ==, ID + i);
    }
}

TEST(vf_mad, forgeries)
{
    Host *host = host_new(1);
    Card *vf = vf_new(host, 0);
    Gsi *gsi = gsi_new(vf);
    Qp *plain = qp_new_datagram(vf, HCA_QP_UD);
    Mad forged[] = {
        membership(MAD_SET, 1, host->pf, 1),
        membership(MAD_DELETE, 1, host->pf, 1),
        cm_request(1, host->pf, host->pf),
        mad_new(MAD_CLASS_SA, MAD_SET, SA_GUID_RECORD, 0),
        mad_new(MAD_CLASS_SA, MAD_DELETE, SA_GUID_RECORD, 0),
        mad_new(MAD_CLASS_SA, MAD_GET_RESPONSE, SA_PATH_RECORD, 0),
        mad_new(MAD_CLASS_PERFORMANCE, MAD_SET, 0x12, 0),
    };

    cites("vf-mad-filter");
    for (size_t i = 0; i < ARRAY_SIZE(forged); i++) {
        gsi_send(gsi, forged[i]);
    }
    plain->attributes.qkey = GSI_QKEY;
    assert_status(qp_set(plain, HCA_QP_ATTR_QKEY), OK);
    post(plain, SEND, .datagram = datagram_to(host->sa->qp),
         .inline_data = forged, .inline_length = sizeof(Mad));
    expect_done(plain, SEND);
    cq_expect_none(host->sa->qp->recv_cq);
    g_assert_cmpuint(vf_query(host, 0).traffic.refused, ==,
                     ARRAY_SIZE(forged) + 1);
}

TEST(vf_mad, multicast_reaches_only_members)
{
    static const uint8_t group[16] = { 0xff, 0x12, [15] = 1 };
    Host *host = host_new(2);
    Pair pair = pair_between(host->pf, vf_new(host, 0), HCA_QP_UD);
    Qp *outsider = qp_new_datagram(vf_new(host, 1), HCA_QP_UD);
    struct hca_wqe_datagram to = datagram_to(pair.b);

    qp_connect(pair.a, pair.b);
    assert_status(qp_multicast(pair.b, HCA_CMD_ATTACH_MULTICAST, group), OK);
    post_recv(pair.b, sge(pair.at_b, 0, GRH_SIZE + 10));
    post_recv(outsider,
              sge(region_new(outsider->card, 100, ACCESS_ALL), 0, 100));
    to.qpn = 0xffffff;
    to.av.dlid = 0xc000;
    to.av.flags = HCA_AV_GRH;
    memcpy(to.av.dgid, group, sizeof(group));
    post(pair.a, SEND, .datagram = to, .sge = { sge(pair.at_a, 0, 10) });
    expect_received(pair.b, GRH_SIZE + 10);
    region_ignore(pair.at_b, 0, GRH_SIZE);
    assert_holds(pair.at_b, GRH_SIZE, pair.at_a->data, 10);
    cq_expect_none(outsider->recv_cq);
    g_assert_cmpuint(vf_query(host, 0).traffic.received_multicasts, ==, 1);
}
