/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds by trying what the adapter grants. Each line has a name, the value that
 * works, and the advertised value where verbs have one.
 */
#include <fcntl.h>
#include <stdio.h>

#include "fixture.h"

/* Counting stops here: the probe is meant for lowered limits. */
#define MOST_OBJECTS 200
#define MOST_SGES 256
#define MOST_INLINE 4096

static End end;

static struct ibv_qp_init_attr_ex plain_qp(enum ibv_qp_type type)
{
    return (struct ibv_qp_init_attr_ex){
        .qp_type = type,
        .send_cq = end.cq,
        .recv_cq = end.cq,
        .cap = { 1, 1, 1, 1, 0 },
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = adapter.pd,
    };
}

static bool can_create(struct ibv_qp_init_attr_ex init)
{
    struct ibv_qp *qp = ibv_create_qp_ex(adapter.context, &init);

    if (qp) {
        MUST(ibv_destroy_qp(qp));
    }
    return qp;
}

static bool can_post(uint64_t send_ops)
{
    struct ibv_qp_init_attr_ex init = plain_qp(IBV_QPT_RC);

    init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    init.send_ops_flags = send_ops;
    return can_create(init);
}

static struct ibv_srq *try_srq(void)
{
    struct ibv_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };

    return ibv_create_srq(adapter.pd, &init);
}

static bool can_resize_srq(void)
{
    struct ibv_srq *srq = try_srq();
    struct ibv_srq_attr attr = { .max_wr = QUEUE_DEPTH };

    return srq && !ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR);
}

static bool can_match_tags(void)
{
    struct ibv_srq_init_attr_ex init = {
        .attr = { .max_wr = 1, .max_sge = 1 },
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                     IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_TM,
        .srq_type = IBV_SRQT_TM,
        .pd = adapter.pd,
        .cq = end.cq,
        .tm_cap = { .max_num_tags = 1, .max_ops = 1 },
    };

    return ibv_create_srq_ex(adapter.context, &init);
}

static bool can_open_xrcd(void)
{
    struct ibv_xrcd_init_attr init = {
        IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT
    };

    return ibv_open_xrcd(adapter.context, &init);
}

static bool can_add(void)
{
    Pair pair = pair_create((Setup){ 0 }, (Setup){ 0 });
    double start = now_seconds();
    struct ibv_wc wc;

    pair_connect(&pair);
    if (try_post(request(&pair.a, &pair.b, IBV_WR_ATOMIC_FETCH_AND_ADD, 0))) {
        return false;
    }
    while (!SYS(ibv_poll_cq(pair.a.cq, 1, &wc))) {
        keep_waiting(start, "the atomic operation");
    }
    return wc.status == IBV_WC_SUCCESS;
}

static bool can_set_alternate_path(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);
    struct ibv_qp_attr attr = attr_towards(0);

    attr.alt_ah_attr = attr.ah_attr;
    attr.alt_port_num = attr.port_num;
    return !ibv_modify_qp(pair.a.qp, &attr, IBV_QP_ALT_PATH);
}

static bool can_join(void)
{
    Address group = adapter_group(&adapter, 1);

    return !ibv_attach_mcast(end_create((Setup){ .type = IBV_QPT_UD }).qp,
                             &group.gid, group.lid);
}

static bool can_block_loopback(void)
{
    struct ibv_qp_init_attr_ex init = plain_qp(IBV_QPT_UD);

    init.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
    init.create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB;
    return can_create(init);
}

static void show(const char *name, int works)
{
    printf("%s %d\n", name, works);
}

static void compare(const char *name, int works, int advertised)
{
    printf("%s %d %d\n", name, works, advertised);
}

static void probe_features(void)
{
    const struct ibv_device_attr *device = &adapter.device.orig_attr;
    unsigned flags = device->device_cap_flags;
    struct ibv_alloc_dm_attr dm = { .length = PAGE_BYTES };
    struct ibv_modify_cq_attr moderation = { IBV_CQ_ATTR_MODERATE, { 2, 2 } };
    struct ibv_cq_init_attr_ex stamped = {
        .cqe = 1, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP
    };

    show("uc", can_create(plain_qp(IBV_QPT_UC)));
    compare("srq", !!try_srq(), !!device->max_srq);
    compare("srq-resize", can_resize_srq(), !!(flags & IBV_DEVICE_SRQ_RESIZE));
    compare("tag-matching", can_match_tags(),
            !!adapter.device.tm_caps.max_num_tags);
    compare("xrc", can_open_xrcd(), !!(flags & IBV_DEVICE_XRC));
    compare("atomics", can_add(), device->atomic_cap != IBV_ATOMIC_NONE);
    show("atomic-write", can_post(IBV_QP_EX_WITH_ATOMIC_WRITE));
    show("flush", can_post(IBV_QP_EX_WITH_FLUSH));
    compare("windows", !!ibv_alloc_mw(adapter.pd, IBV_MW_TYPE_1),
            !!(flags & IBV_DEVICE_MEM_WINDOW));
    show("reregistration",
         !ibv_rereg_mr(region(&end, adapter.pd, 0), IBV_REREG_MR_CHANGE_ACCESS,
                       NULL, NULL, 0, IBV_ACCESS_LOCAL_WRITE));
    compare(
        "on-demand-paging",
        !!ibv_reg_mr(adapter.pd, end.data, DATA_BYTES, IBV_ACCESS_ON_DEMAND),
        !!adapter.device.odp_caps.general_caps);
    compare("device-memory", !!ibv_alloc_dm(adapter.context, &dm),
            !!adapter.device.max_dm_size);
    compare("path-migration", can_set_alternate_path(),
            !!(flags & IBV_DEVICE_AUTO_PATH_MIG));
    compare("multicast", can_join(), !!device->max_mcast_grp);
    show("block-loopback", can_block_loopback());
    show("cq-resize", !ibv_resize_cq(cq_create(1), QUEUE_DEPTH));
    compare("cq-moderation", !ibv_modify_cq(cq_create(1), &moderation),
            !!adapter.device.cq_mod_caps.max_cq_count);
    compare("timestamps", !!ibv_create_cq_ex(adapter.context, &stamped),
            !!adapter.device.completion_timestamp_mask);
}

/* The largest value that a field of `init` may have. */
static int largest(struct ibv_qp_init_attr_ex *init, uint32_t *field,
                   uint32_t most)
{
    uint32_t good = 0;

    for (uint32_t step = most; step; step /= 2) {
        *field = good + step;
        good += can_create(*init) ? step : 0;
    }
    *field = 0;
    return (int)good;
}

static int largest_mtu(void)
{
    for (enum ibv_mtu mtu = IBV_MTU_4096; mtu >= IBV_MTU_256; mtu--) {
        struct ibv_qp *qp = end_create((Setup){ 0 }).qp;
        struct ibv_qp_attr attr = attr_towards(qp->qp_num);

        qp_bring_up(qp, attr, IBV_QPS_INIT);
        attr.qp_state = IBV_QPS_RTR;
        attr.path_mtu = mtu;
        if (!ibv_modify_qp(qp, &attr,
                           qp_required_mask(IBV_QPT_RC, IBV_QPS_RTR))) {
            return (int)mtu_bytes(mtu);
        }
    }
    return 0;
}

static void probe_sizes(void)
{
    struct ibv_qp_init_attr_ex init = plain_qp(IBV_QPT_RC);
    int sges = adapter.device.orig_attr.max_sge;

    compare("send-sges", largest(&init, &init.cap.max_send_sge, MOST_SGES),
            sges);
    compare("receive-sges", largest(&init, &init.cap.max_recv_sge, MOST_SGES),
            sges);
    show("inline", largest(&init, &init.cap.max_inline_data, MOST_INLINE));
    compare("mtu", largest_mtu(), (int)mtu_bytes(adapter.port.max_mtu));
}

/* The kernel's own objects count against the limits as well. */
static void probe_counts(void)
{
    const struct ibv_device_attr *device = &adapter.device.orig_attr;
    int qps = 0;
    int cqs = 1;
    int mrs = 1;

    for (int i = 0; i < MOST_OBJECTS; i++) {
        struct ibv_qp_init_attr_ex init = plain_qp(IBV_QPT_RC);

        qps += !!ibv_create_qp_ex(adapter.context, &init);
        cqs += !!ibv_create_cq(adapter.context, 1, NULL, NULL, 0);
        mrs += !!ibv_reg_mr(adapter.pd, end.data, 1, 0);
    }
    compare("qps", qps, device->max_qp);
    compare("cqs", cqs, device->max_cq);
    compare("mrs", mrs, device->max_mr);
}

static void (*const parts[])(void) = { probe_features, probe_sizes,
                                       probe_counts };
static size_t part;

static void run_part(void)
{
    end = end_without_qp((Setup){ 0 });
    parts[part]();
}

bool probe(void)
{
    for (part = 0; part < ARRAY_SIZE(parts); part++) {
        if (reap(spawn(run_part))) {
            return false;
        }
    }
    return true;
}
