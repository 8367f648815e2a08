/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fixture.h"

#include <poll.h>
#include <sys/mman.h>

#define MAPPED_BYTES (DATA_BYTES + 2 * PAGE_BYTES)
#define SETTLING_TRIPS 4

struct ibv_cq *cq_create(int size)
{
    return NEED(ibv_create_cq(adapter.context, size, NULL, NULL, 0));
}

struct ibv_mr *region(const End *end, struct ibv_pd *pd, unsigned access)
{
    return NEED(ibv_reg_mr_iova2(pd, end->data, DATA_BYTES,
                                 (uintptr_t)end->data, access));
}

End end_without_qp(Setup setup)
{
    static uint64_t random;
    End end = {
        .cq = setup.cq ? setup.cq : cq_create(2 * QUEUE_DEPTH),
        .data = map_pages(MAPPED_BYTES, MAP_PRIVATE) + PAGE_BYTES,
        .key = random_next(&random),
    };

    pattern_fill(end.data - PAGE_BYTES, MAPPED_BYTES, end.key, 0);
    end.mr = region(&end, setup.pd ? setup.pd : adapter.pd, FULL_ACCESS);
    return end;
}

End end_create(Setup setup)
{
    End end = end_without_qp(setup);
    struct ibv_qp_init_attr_ex init = {
        .qp_type = setup.type ? setup.type : IBV_QPT_RC,
        .send_cq = end.cq,
        .recv_cq = end.cq,
        .srq = setup.srq,
        .cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 },
        .comp_mask = IBV_QP_INIT_ATTR_PD |
                     (setup.create_flags ? IBV_QP_INIT_ATTR_CREATE_FLAGS : 0) |
                     (setup.send_ops ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
        .pd = setup.pd ? setup.pd : adapter.pd,
        .create_flags = setup.create_flags,
        .send_ops_flags = setup.send_ops,
    };

    end.qp = NEED(ibv_create_qp_ex(adapter.context, &init));
    end.cap = init.cap;
    return end;
}

struct ibv_qp_attr attr_towards(uint32_t qpn)
{
    return adapter_qp_attr(
        &adapter, adapter_path(&adapter, &adapter.address, false), qpn);
}

Pair pair_create(Setup a, Setup b)
{
    return (Pair){ end_create(a), end_create(b) };
}

void pair_connect(const Pair *pair)
{
    qp_bring_up(pair->a.qp, attr_towards(pair->b.qp->qp_num), IBV_QPS_RTS);
    qp_bring_up(pair->b.qp, attr_towards(pair->a.qp->qp_num), IBV_QPS_RTS);
}

Pair connected_pair(enum ibv_qp_type type)
{
    Pair pair = pair_create((Setup){ .type = type }, (Setup){ .type = type });

    pair_connect(&pair);
    return pair;
}

struct ibv_sge sge_of(const End *end, uint32_t length)
{
    return (struct ibv_sge){ (uintptr_t)end->data, length, end->mr->lkey };
}

static bool is_atomic(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
           opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

Request request(const End *from, const End *to, enum ibv_wr_opcode opcode,
                uint32_t length)
{
    Request result = {
        .from = from,
        .opcode = opcode,
        .flags = IBV_SEND_SIGNALED,
        .sge = sge_of(from, is_atomic(opcode) ? sizeof(uint64_t) : length),
        .address = (uintptr_t)to->data,
        .rkey = to->mr->rkey,
    };

    if (from->qp->qp_type == IBV_QPT_UD) {
        struct ibv_ah_attr path =
            adapter_path(&adapter, &adapter.address, false);

        result.ah = NEED(ibv_create_ah(from->qp->pd, &path));
        result.qpn = to->qp->qp_num;
        result.qkey = QKEY;
    }
    return result;
}

int try_post(Request request)
{
    struct ibv_send_wr *refused = NULL;
    struct ibv_send_wr wr = {
        .wr_id = request.wr_id,
        .opcode = request.opcode,
        .send_flags = request.flags,
        .sg_list = &request.sge,
        .num_sge = request.sge.length != 0,
        .invalidate_rkey = request.rkey,
        .qp_type.xrc.remote_srqn = request.srq,
    };
    int error;

    if (request.ah) {
        wr.wr.ud.ah = request.ah;
        wr.wr.ud.remote_qpn = request.qpn;
        wr.wr.ud.remote_qkey = request.qkey;
    } else if (is_atomic(request.opcode)) {
        wr.wr.atomic.remote_addr = request.address;
        wr.wr.atomic.rkey = request.rkey;
        wr.wr.atomic.compare_add = 1;
    } else {
        wr.wr.rdma.remote_addr = request.address;
        wr.wr.rdma.rkey = request.rkey;
    }
    error = ibv_post_send(request.from->qp, &wr, &refused);
    EXPECT(!error || refused == &wr);
    return error;
}

void post(Request request)
{
    MUST(try_post(request));
}

void post_receive_into(const End *end, uint64_t wr_id, struct ibv_sge sge)
{
    struct ibv_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 };
    struct ibv_recv_wr *refused;

    if (end->qp->srq) {
        MUST(ibv_post_srq_recv(end->qp->srq, &wr, &refused));
    } else {
        MUST(ibv_post_recv(end->qp, &wr, &refused));
    }
}

void post_receive(const End *end, uint64_t wr_id)
{
    post_receive_into(end, wr_id, sge_of(end, DATA_BYTES));
}

struct ibv_wc deliver(const End *from, const End *to, uint32_t length)
{
    size_t header = to->qp->qp_type == IBV_QPT_UD ? GRH_BYTES : 0;
    struct ibv_wc wc;

    post(request(from, to, IBV_WR_SEND, length));
    expect_completion(from->cq, IBV_WC_SUCCESS);
    wc = expect_completion(to->cq, IBV_WC_SUCCESS);
    EXPECT_EQ(wc.byte_len, header + length);
    pattern_fill(to->data, header, to->key, PAGE_BYTES);
    expect_copied(to, header, from, length);
    pattern_fill(to->data, header + length, to->key, PAGE_BYTES);
    return wc;
}

void exchange(const End *from, const End *to)
{
    post_receive(to, 0);
    deliver(from, to, to->qp->qp_type == IBV_QPT_UD ? SHORT : LONG);
}

void settle(void)
{
    static Pair pair;

    if (!pair.a.qp) {
        pair = connected_pair(IBV_QPT_RC);
    }
    for (int i = 0; i < SETTLING_TRIPS; i++) {
        exchange(&pair.a, &pair.b);
    }
}

void set_state(const End *end, enum ibv_qp_state state)
{
    struct ibv_qp_attr attr = { .qp_state = state };

    MUST(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE));
}

struct ibv_qp_attr query(const End *end)
{
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr;

    MUST(ibv_query_qp(end->qp, &attr, (IBV_QP_DEST_QPN << 1) - 1, &init));
    return attr;
}

void await_state(const End *end, enum ibv_qp_state state)
{
    double start = now_seconds();

    while (query(end).qp_state != state) {
        keep_waiting(start, "the QP's state");
    }
}

struct ibv_wc expect_completion(struct ibv_cq *cq, enum ibv_wc_status status)
{
    struct ibv_wc wc;
    double start = now_seconds();

    while (!SYS(ibv_poll_cq(cq, 1, &wc))) {
        keep_waiting(start, ibv_wc_status_str(status));
    }
    if (wc.status != status) {
        fail_case("completion with '%s', expected '%s'",
                  ibv_wc_status_str(wc.status), ibv_wc_status_str(status));
    }
    return wc;
}

void expect_no_completion(struct ibv_cq *cq)
{
    struct ibv_wc wc;

    settle();
    if (SYS(ibv_poll_cq(cq, 1, &wc))) {
        fail_case("unexpected completion with '%s'",
                  ibv_wc_status_str(wc.status));
    }
}

bool readable(int fd, int seconds)
{
    struct pollfd wanted = { .fd = fd, .events = POLLIN };

    return SYS(poll(&wanted, 1, seconds * 1000));
}

/* Passes over the port's events, which the subnet manager may cause any time.
 */
static bool take_event(struct ibv_async_event *event, int seconds)
{
    const unsigned of_port =
        BIT(IBV_EVENT_PORT_ACTIVE) | BIT(IBV_EVENT_LID_CHANGE) |
        BIT(IBV_EVENT_PKEY_CHANGE) | BIT(IBV_EVENT_SM_CHANGE) |
        BIT(IBV_EVENT_CLIENT_REREGISTER) | BIT(IBV_EVENT_GID_CHANGE);

    while (readable(adapter.context->async_fd, seconds)) {
        MUST(ibv_get_async_event(adapter.context, event));
        ibv_ack_async_event(event);
        if (!(BIT(event->event_type) & of_port)) {
            return true;
        }
    }
    return false;
}

struct ibv_async_event skip_to_event(enum ibv_event_type type)
{
    struct ibv_async_event event;

    do {
        EXPECT(readable(adapter.context->async_fd, patience_seconds));
        MUST(ibv_get_async_event(adapter.context, &event));
        ibv_ack_async_event(&event);
    } while (event.event_type != type);
    return event;
}

struct ibv_async_event next_event(enum ibv_event_type type)
{
    struct ibv_async_event event;

    if (!take_event(&event, patience_seconds)) {
        fail_case("no event '%s'", ibv_event_type_str(type));
    }
    if (event.event_type != type) {
        fail_case("event '%s', expected '%s'",
                  ibv_event_type_str(event.event_type),
                  ibv_event_type_str(type));
    }
    return event;
}

void expect_event(enum ibv_event_type type, const void *object)
{
    EXPECT((const void *)next_event(type).element.qp == object);
}

void expect_no_event(void)
{
    struct ibv_async_event event;

    settle();
    if (take_event(&event, 0)) {
        fail_case("unexpected event '%s'",
                  ibv_event_type_str(event.event_type));
    }
}

void expect_copied(const End *to, size_t offset, const End *from, size_t length)
{
    const uint8_t *memory = to->data - PAGE_BYTES;
    size_t before = PAGE_BYTES + offset;
    size_t after = MAPPED_BYTES - before - length;

    EXPECT_EQ(pattern_match(memory, before, to->key, 0), before);
    EXPECT_EQ(pattern_match(memory + before, length, from->key, PAGE_BYTES),
              length);
    EXPECT_EQ(pattern_match(memory + before + length, after, to->key,
                            before + length),
              after);
}

void expect_untouched(const End *end)
{
    expect_copied(end, 0, end, 0);
}

void expect_refused(const Pair *pair, Request refused,
                    enum ibv_wc_status status)
{
    Request follower = request(&pair->a, &pair->b, IBV_WR_RDMA_WRITE, SHORT);

    refused.wr_id = 1;
    refused.flags &= ~IBV_SEND_SIGNALED;
    follower.wr_id = 2;
    post_receive(&pair->b, 3);
    post(refused);
    post(follower);

    EXPECT_EQ(expect_completion(pair->a.cq, status).wr_id, 1);
    EXPECT_EQ(expect_completion(pair->a.cq, IBV_WC_WR_FLUSH_ERR).wr_id, 2);
    EXPECT_EQ(expect_completion(pair->b.cq, IBV_WC_WR_FLUSH_ERR).wr_id, 3);
    expect_event(status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR
                                                 : IBV_EVENT_QP_REQ_ERR,
                 pair->b.qp);
    EXPECT_EQ(query(&pair->a).qp_state, IBV_QPS_ERR);
    EXPECT_EQ(query(&pair->b).qp_state, IBV_QPS_ERR);
    expect_untouched(&pair->a);
    expect_untouched(&pair->b);
}
