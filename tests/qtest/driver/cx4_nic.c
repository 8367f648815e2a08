/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cx4_nic.h"

Nic nic_new(void)
{
    Nic nic = { .wire = wire_new("netdev") };

    nic.cx = cx4_run(cx4_probe(
        test_format("link1=roce,mac1=02:00:00:00:00:c4,%s", nic.wire->option)));
    nic.domain = must(nic.cx, ALLOC_TRANSPORT_DOMAIN);
    must(nic.cx, ACCESS_REG, { REGISTER_ID, 0x5006 }, { BODY(0x14, 4), 1 },
         { BODY(0x20, 1), 1 });
    WAIT_UNTIL(
        (must(nic.cx, QUERY_VPORT_STATE), field_of(nic.cx->output, 0x7c, 4)));
    return nic;
}

Cx4Qp *nic_queue_new(Cx4 *cx, uint32_t tis)
{
    Cx4Qp *qp = cx4_queues_new(cx);

    qp->requests = qp->receives;
    qp->number = cx4_must(
        cx, tis ? CX4_CREATE_SQ : CX4_CREATE_RQ,
        FIELDS({ QUEUE_CQ, qp->cq.number }, { 0x200, 16, !!tis },
               { 0x268, 24, tis }, { WQ_TYPE, 1 }, { WQ_PD, cx->pd },
               { WQ_UAR, cx->uar }, { WQ_RECORD, cx4_address(cx, qp->record) },
               { WQ_LOG_STRIDE, tis ? 6 : 4 }, { WQ_LOG_ENTRIES, CX4_LOG_WORK },
               { PAGE_LIST, cx4_address(cx, qp->receives) }));
    cx4_must(cx, tis ? CX4_MODIFY_SQ : CX4_MODIFY_RQ,
             FIELDS({ NUMBER, qp->number }, { QUEUE_STATE, 1 }));
    return qp;
}

uint32_t nic_tir_to(const Nic *nic, const Cx4Qp *rq)
{
    return must(nic->cx, CREATE_TIR, { DOMAIN_NUMBER, nic->domain },
                { 0x1e8, 24, rq->number });
}

uint32_t nic_table_new(Cx4 *cx, unsigned level)
{
    return must(cx, CREATE_FLOW_TABLE, { TABLE_LEVEL, level },
                { TABLE_LOG_SIZE, 2 });
}

uint32_t nic_group_new(Cx4 *cx, uint32_t table, uint8_t mask)
{
    return must(cx, CREATE_FLOW_GROUP, { TABLE, table }, { 0x120, 32, 3 },
                { 0x200 + LAST_MAC_BYTE, mask });
}

uint8_t nic_set_entry(Cx4 *cx, uint32_t table, uint32_t group, uint8_t byte,
                      uint32_t destination)
{
    return cx4_call(cx, CX4_SET_FLOW_TABLE_ENTRY,
                    FIELDS({ TABLE, table }, { ENTRY_INDEX, byte },
                           { 0x220, 32, group }, { 0x270, 16, 4 },
                           { 0x288, 24, 1 }, { 0x400 + LAST_MAC_BYTE, byte },
                           { 0x1a00, 32, destination }));
}

WireFrame *nic_frame_to(uint8_t last_byte)
{
    WireFrame *frame = wire_frame_new(FRAME);

    fields_put(frame->bytes,
               FIELDS({ 0, 48, 0x020000000000 | last_byte },
                      { 48, 48, 0x020000000099 },
                      { 96, 48, 0x080045000000 | (FRAME - 14) },
                      { 176, 16, 0x4006 }, { 208, 64, 0x420995bba18e6450 },
                      { 272, 32, 2794 << 16 | 1766 }, { 368, 4, 5 }));
    return frame;
}

const uint8_t *nic_expect_arrival(const Nic *nic, Cx4Qp *rq, uint8_t last_byte)
{
    uint8_t *buffer = cx4_buffer(nic->cx, FRAME);
    const uint8_t *cqe;

    cx4_post_recv(rq, buffer, FRAME);
    wire_send(nic->wire, nic_frame_to(last_byte));
    cqe = cx4_expect_received(rq, FRAME);
    g_assert_cmpmem(buffer, FRAME, nic_frame_to(last_byte)->bytes, FRAME);
    return cqe;
}
