/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "adapter.h"

#include <fcntl.h>
#include <string.h>

#include "util.h"

#define GROUP_LID 0xc0f0
#define ACK_TIMEOUT_2_S 19
#define RNR_TIMER_640_US 12
#define RETRY_MOST 7

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **list = NEED(ibv_get_device_list(NULL));
    struct ibv_device **device = list;
    struct ibv_context *context;

    while (*device && name && strcmp(ibv_get_device_name(*device), name) != 0) {
        device++;
    }
    if (!*device) {
        fail("no RDMA device %s; ibv_devices lists them",
             name ? name : "found");
    }
    context = NEED(ibv_open_device(*device));
    ibv_free_device_list(list);
    return context;
}

static bool gid_is_ipv4(const union ibv_gid *gid)
{
    static const uint8_t prefix[12] = { [10] = 0xff, [11] = 0xff };

    return memcmp(gid->raw, prefix, sizeof(prefix)) == 0;
}

static bool entry_means_ipv4(const Adapter *adapter, int index)
{
    struct ibv_gid_entry entry;

    return !ibv_query_gid_ex(adapter->context, adapter->port_num, index, &entry,
                             0) &&
           entry.gid_type == IBV_GID_TYPE_ROCE_V2 && gid_is_ipv4(&entry.gid);
}

/* On RoCE, the GID of an IPv4 address is the one most likely to be routed. */
static int default_gid_index(const Adapter *adapter)
{
    for (int i = 0; adapter_is_roce(adapter) && i < adapter->port.gid_tbl_len;
         i++) {
        if (entry_means_ipv4(adapter, i)) {
            return i;
        }
    }
    return 0;
}

void adapter_open(Adapter *adapter, const PortChoice *choice)
{
    struct ibv_context *context = open_device(choice->device);

    *adapter = (Adapter){ .context = context, .port_num = choice->port };
    MUST(ibv_query_device_ex(context, NULL, &adapter->device));
    MUST(ibv_query_port(context, choice->port, &adapter->port));
    if (adapter->port.state != IBV_PORT_ACTIVE) {
        fail("port %u is %s; it needs a link and a subnet manager",
             choice->port, ibv_port_state_str(adapter->port.state));
    }
    adapter->gid_index = choice->gid_index == ANY_GID
                             ? default_gid_index(adapter)
                             : choice->gid_index;
    adapter->over_ipv4 = entry_means_ipv4(adapter, adapter->gid_index);
    adapter->address.lid = adapter->port.lid;
    MUST(ibv_query_gid(context, choice->port, adapter->gid_index,
                       &adapter->address.gid));
    adapter->pd = NEED(ibv_alloc_pd(context));
}

void adapter_close(Adapter *adapter)
{
    MUST(ibv_dealloc_pd(adapter->pd));
    MUST(ibv_close_device(adapter->context));
}

bool adapter_is_roce(const Adapter *adapter)
{
    return adapter->port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

struct ibv_ah_attr adapter_path(const Adapter *adapter, const Address *to,
                                bool global)
{
    struct ibv_ah_attr path = { .dlid = to->lid,
                                .port_num = adapter->port_num };

    if (global || adapter_is_roce(adapter)) {
        path.is_global = 1;
        path.grh.dgid = to->gid;
        path.grh.sgid_index = adapter->gid_index;
        path.grh.hop_limit = 1;
    }
    return path;
}

Address adapter_group(const Adapter *adapter, uint16_t number)
{
    static const union ibv_gid ipv4 = { .raw = { [10] = 0xff, 0xff, 239, 7 } };
    static const union ibv_gid ipv6 = { .raw = { 0xff, 0x12, 0xc4, 0xec } };
    Address group = {
        .gid = adapter->over_ipv4 ? ipv4 : ipv6,
        .lid = adapter_is_roce(adapter) ? 0 : GROUP_LID,
    };

    group.gid.raw[14] = number >> 8;
    group.gid.raw[15] = number & 0xff;
    return group;
}

struct ibv_qp_attr adapter_qp_attr(const Adapter *adapter,
                                   struct ibv_ah_attr path, uint32_t dest_qpn)
{
    const struct ibv_device_attr *device = &adapter->device.orig_attr;
    uint8_t reads = MIN(device->max_qp_rd_atom, device->max_qp_init_rd_atom);

    return (struct ibv_qp_attr){
        .port_num = adapter->port_num,
        .qkey = QKEY,
        .qp_access_flags = REMOTE_ACCESS,
        .ah_attr = path,
        .path_mtu = adapter->port.active_mtu,
        .dest_qp_num = dest_qpn,
        .max_dest_rd_atomic = reads,
        .max_rd_atomic = reads,
        .min_rnr_timer = RNR_TIMER_640_US,
        .timeout = ACK_TIMEOUT_2_S,
        .retry_cnt = RETRY_MOST,
        .rnr_retry = RETRY_MOST,
    };
}

struct ibv_xrcd *adapter_open_xrcd(const Adapter *adapter, int fd)
{
    struct ibv_xrcd_init_attr init = {
        .comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
        .fd = fd,
        .oflags = O_CREAT,
    };

    return NEED(ibv_open_xrcd(adapter->context, &init));
}

struct ibv_srq *adapter_create_xrc_srq(const Adapter *adapter,
                                       struct ibv_xrcd *xrcd, struct ibv_cq *cq,
                                       struct ibv_srq_attr size)
{
    struct ibv_srq_init_attr_ex init = {
        .attr = size,
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
        .srq_type = IBV_SRQT_XRC,
        .pd = adapter->pd,
        .xrcd = xrcd,
        .cq = cq,
    };

    return NEED(ibv_create_srq_ex(adapter->context, &init));
}

int qp_required_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
    enum {
        PORT = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
        ACCESS = PORT | IBV_QP_ACCESS_FLAGS,
        PEER = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
        RESPONDER = PEER | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        TIMED = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT,
        REQUESTER = TIMED | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                    IBV_QP_MAX_QP_RD_ATOMIC,
    };
    static const int masks[][3] = {
        [IBV_QPT_RC] = { ACCESS, RESPONDER, REQUESTER },
        [IBV_QPT_UC] = { ACCESS, PEER, IBV_QP_SQ_PSN },
        [IBV_QPT_UD] = { PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN },
        [IBV_QPT_XRC_SEND] = { ACCESS, PEER, REQUESTER },
        [IBV_QPT_XRC_RECV] = { ACCESS, RESPONDER, TIMED },
    };

    return IBV_QP_STATE | masks[type][state - IBV_QPS_INIT];
}

void qp_bring_up(struct ibv_qp *qp, struct ibv_qp_attr attr,
                 enum ibv_qp_state last)
{
    for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= last; attr.qp_state++) {
        MUST(ibv_modify_qp(qp, &attr,
                           qp_required_mask(qp->qp_type, attr.qp_state)));
    }
}

uint32_t mtu_bytes(enum ibv_mtu mtu)
{
    return 128U << mtu;
}
