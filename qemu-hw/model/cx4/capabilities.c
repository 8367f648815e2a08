/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the card says that it can do. */
#include "model/cx4/shared/command.h"

#include "model/common/work_queue.h"
#include "model/cx4/eswitch/mac_list.h"
#include "wire/roce.h"

#define GROUP_SIZE 0x100 /* all that is not zero lies within this */
#define LOG_BLUE_FLAME_REGISTER 9
#define LOG_MAX_QUEUES 12 /* of each kind that serves Ethernet */
#define FIRST_SOURCE_PORT 0xc000
#define LOG_MAX_TAGS 10

enum {
    GENERAL = 0,
    ETHERNET = 1,
    PAGING = 2,
    ATOMIC = 3,
    ROCE = 4,
    FLOW_TABLE = 7,
    ESWITCH_FLOW_TABLE = 8,
    ESWITCH = 9,
    QOS = 0xc,
    DEVICE_MEMORY = 0xf,
};

enum {
    OTHER_FUNCTION = CX4_FIELD(0x40, 1),
    LOG_UAR_PAGE_SIZE = CX4_FIELD(0x490, 16),
    ATOMICS_IN_HOST_ORDER = CX4_FIELD(0x40, 2),
    MEMORY_FAULTS = CX4_FIELD(0x600, 1),
};

/* A table of these ends with a row that has no field. */
typedef struct Capability {
    unsigned field;
    uint32_t value;
} Capability;

/* clang-format off */
static const Capability on_any_port[] = {
    { CX4_FIELD(0x080, 8), HCA_LOG_MAX_WQES },   /* log_max_srq_sz */
    { CX4_FIELD(0x088, 8), HCA_LOG_MAX_WQES },   /* log_max_qp_sz */
    /* Without it, Linux's NVMe target asks for too long a queue for T10-DIF. */
    { CX4_FIELD(0x0c0, 8), 3 },                  /* max_sgl_for_optimized_performance */
    { CX4_FIELD(0x0c8, 8), HCA_LOG_MAX_CQES },   /* log_max_cq_sz */
    { CX4_FIELD(0x0d0, 1), 1 },                  /* relaxed_ordering_write_umr */
    { CX4_FIELD(0x0e0, 8), HCA_LOG_MAX_EQES },   /* log_max_eq_sz */
    { CX4_FIELD(0x0e8, 1), 1 },                  /* relaxed_ordering_write */
    { CX4_FIELD(0x100, 8), HCA_MAX_INDIRECTION },
    { CX4_FIELD(0x109, 7), 64 },                 /* log_max_mrw_sz */
    { CX4_FIELD(0x118, 1), 1 },                  /* long UMR offsets */
    { CX4_FIELD(0x180, 1), 1 },                  /* out_of_seq_cnt */
    { CX4_FIELD(0x182, 1), 1 },                  /* retransmission counters */
    { CX4_FIELD(0x184, 1), 1 },                  /* an RQ's counters can change */
    { CX4_FIELD(0x186, 10), HCA_STAT_SETS - 1 }, /* max_qp_cnt */
    { CX4_FIELD(0x1ab, 5), HCA_ACK_DELAY },
    { CX4_FIELD(0x1b1, 1), 1 },                  /* error counters */
    { CX4_FIELD(0x1b8, 8), 1 },                  /* num_ports */
    { CX4_FIELD(0x1e0, 16), 0xffff },            /* static rates */
    { CX4_FIELD(0x1fc, 4), 1 },                  /* cqe_version */
    { CX4_FIELD(0x20a, 2), 1 },                  /* UMR needs a small fence */
    { CX4_FIELD(0x21e, 1), 1 },                  /* atomic */
    { CX4_FIELD(0x220, 1), 1 },                  /* CQs can ignore overruns */
    { CX4_FIELD(0x221, 1), 1 },                  /* cq_resize */
    { CX4_FIELD(0x222, 1), 1 },                  /* cq_moderation */
    { CX4_FIELD(0x228, 1), 1 },                  /* block_lb_mc */
    { CX4_FIELD(0x231, 1), 1 },                  /* indirect keys */
    { CX4_FIELD(0x236, 2), 3 },                  /* Q_Key and P_Key violations */
    { CX4_FIELD(0x23c, 4), 0xf },                /* XRC, UD, UC and RC */
    { CX4_FIELD(0x258, 8), HCA_LOG_PAGE_SIZE },
    { CX4_FIELD(0x260, 1), 1 },                  /* BlueFlame */
    { CX4_FIELD(0x262, 1), 1 },                  /* short frames are padded */
    { CX4_FIELD(0x26b, 5), LOG_BLUE_FLAME_REGISTER },
    { CX4_FIELD(0x290, 16), CX4_MAX_SEND_WQE },
    { CX4_FIELD(0x2b0, 16), 1 << CX4_LOG_MAX_RECV_WQE },
    { CX4_FIELD(0x2e7, 25), HCA_MAX_GROUP_MEMBERS },
    { CX4_FIELD(0x36b, 5), LOG_MAX_QUEUES },     /* log_max_sq */
    { CX4_FIELD(0x3db, 5), HCA_LOG_MAX_WQES },   /* log_max_wq_sz */
    { CX4_FIELD(0x4c0, 32), HCA_CLOCK_KHZ / 1000 },
    { CX4_FIELD(0x4e0, 32), HCA_CLOCK_KHZ },
    { 0 },
};

static const Capability with_devx[] = {
    { CX4_FIELD(0x108, 1), 1 },                  /* fixed_buffer_size */
    { CX4_FIELD(0x215, 1), 1 },                  /* sctr_data_cqe */
    { CX4_FIELD(0x463, 5), CX4_LOG_USER_CONTEXTS },
    { CX4_FIELD(0x46b, 5), 16 },                 /* log_max_umem */
    { CX4_FIELD(0x5bc, 4), 0xf },                /* CQE compression, padding */
    { CX4_FIELD(0x5c0, 16), CX4_SESSION_TIMEOUT_US },
    { CX4_FIELD(0x5d0, 16), CX4_MAX_SESSION },
    { CX4_FIELD(0x6a0, 32), 1 },                 /* a right to send frames */
    { 0 },
};

static const Capability before_devx[] = {
    { CX4_FIELD(0x206, 1), 1 },                  /* no repeated blocks */
    { CX4_FIELD(0x463, 5), 1 },                  /* log_max_uctx */
    { 0 },
};

static const Capability on_infiniband[] = {
    { CX4_FIELD(0x1a2, 1), 1 },                  /* ib_virt */
    { CX4_FIELD(0x200, 1), 1 },                  /* compact address vectors */
    { CX4_FIELD(0x204, 1), 1 },                  /* IPoIB's checksums and LSO */
    { CX4_FIELD(0x21a, 1), 1 },                  /* dct */
    { CX4_FIELD(0x22e, 1), 1 },                  /* apm */
    { CX4_FIELD(0x238, 1), 1 },                  /* set_deth_sqpn */
    { CX4_FIELD(0x2d0, 16), CX4_MAX_SEND_WQE },  /* max_wqe_sz_sq_dc */
    { 0 },
};

static const Capability on_ethernet[] = {
    { CX4_FIELD(0x1a6, 1), 1 },                  /* nic_flow_table */
    { CX4_FIELD(0x1b6, 2), 1 },                  /* port_type */
    { CX4_FIELD(0x21c, 1), 1 },                  /* eth_net_offloads */
    { CX4_FIELD(0x21d, 1), 1 },                  /* roce */
    { CX4_FIELD(0x323, 5), LOG_MAX_QUEUES },     /* transport domains */
    { CX4_FIELD(0x363, 5), LOG_MAX_QUEUES },     /* log_max_rq */
    { CX4_FIELD(0x373, 5), LOG_MAX_QUEUES },     /* log_max_tir */
    { CX4_FIELD(0x37b, 5), LOG_MAX_QUEUES },     /* log_max_tis */
    { CX4_FIELD(0x38b, 5), LOG_MAX_QUEUES },     /* log_max_rqt */
    { CX4_FIELD(0x393, 5), CX4_LOG_MAX_RQT_SIZE },
    { CX4_FIELD(0x3eb, 5), 12 },                 /* log_max_vlan_list */
    { 0 },
};

static const Capability with_striding[] = {
    { CX4_FIELD(0x201, 1), 1 },                  /* striding_rq */
    { CX4_FIELD(0x230, 1), 1 },                  /* umr_ptr_rlky */
    { CX4_FIELD(0x3a0, 1), 1 },                  /* ext_stride_num_range */
    { 0 },
};

static const Capability of_ethernet[] = {
    { CX4_FIELD(0x00, 2), 3 },                   /* checksums, VLAN stripping */
    { CX4_FIELD(0x08, 1), 1 },                   /* self_lb_en_modifiable */
    { CX4_FIELD(0x0b, 5), 18 },                  /* max_lso_cap */
    { CX4_FIELD(0x14, 4), CX4_LOG_MAX_RQT_SIZE },
    { CX4_FIELD(0x18, 1), 1 },                   /* reg_umr_sq */
    { CX4_FIELD(0x23, 1), 1 },                   /* cqe_checksum_full */
    { 0 },
};

static const Capability of_atomics[] = {
    { ATOMICS_IN_HOST_ORDER, 1 },
    { CX4_FIELD(0x46, 1), 1 },                   /* that order is supported */
    { CX4_FIELD(0x90, 16), 0xf },                /* plain and masked */
    { CX4_FIELD(0xb0, 16), 4 | 8 },              /* their sizes on a QP */
    { CX4_FIELD(0xd0, 16), 4 | 8 },              /* and on DC */
    { 0 },
};

static const Capability of_roce[] = {
    { CX4_FIELD(0x04, 1), 1 },                   /* software picks UDP ports */
    { CX4_FIELD(0x8c, 4), 7 },                   /* GRH, IPv4 and IPv6 */
    { CX4_FIELD(0x98, 8), 5 },                   /* versions 1 and 2 */
    { CX4_FIELD(0xb0, 16), HCA_ROCE_UDP_PORT },
    { CX4_FIELD(0xc0, 16), UINT16_MAX },
    { CX4_FIELD(0xd0, 16), FIRST_SOURCE_PORT },
    { CX4_FIELD(0xf0, 16), HCA_ROCE_GIDS },
    { 0 },
};

/* Of a function's own tables, only those for receiving exist. */
static const Capability of_flow_tables[] = {
    { CX4_FIELD(0x000, 1), 1 },                  /* several TIRs for a frame */
    { CX4_FIELD(0x001, 1), 1 },                  /* and tables beside them */
    { CX4_FIELD(0x200, 1), 1 },                  /* ft_support */
    { CX4_FIELD(0x203, 4), 0xf },                /* changes, and miss tables */
    { CX4_FIELD(0x222, 6), CX4_LOG_MAX_FLOW_TABLE },
    { CX4_FIELD(0x238, 8), CX4_MAX_FLOW_LEVEL },
    { CX4_FIELD(0x278, 8), LOG_MAX_QUEUES },     /* log_max_ft_num */
    { CX4_FIELD(0x298, 8), 5 },                  /* log_max_destination */
    { CX4_FIELD(0x2b8, 8), LOG_MAX_QUEUES },     /* log_max_flow */
    /* MACs, type, version, tag, TTL; addresses, protocol, class and ports */
    { CX4_FIELD(0x300, 32), 0xff0dfc00 },
    { CX4_FIELD(0x380, 32), 0xff0dfc00 },        /* they can all be masked */
    { 0 },
};

/* All operations, but on UC. A datagram may wait for a page too. */
#define PAGING_SCHEME(at) \
    { CX4_FIELD((at) + 0x040, 1), 1 },           /* under signatures */ \
    { CX4_FIELD((at) + 0x080, 6), 0x3f },        /* RC */ \
    { CX4_FIELD((at) + 0x0c0, 6), 0x31 },        /* UD */ \
    { CX4_FIELD((at) + 0x0e0, 6), 0x3f },        /* XRC */ \
    { CX4_FIELD((at) + 0x100, 6), 0x3f }         /* DC */
#define LARGE_SIZES (2 * HCA_MAX_ATOMIC - 16)
#define FIELDS(...) (const Capability[]){ __VA_ARGS__, { 0 } }

/* What each offload adds to a group. */
static const struct {
    HcaFeature feature;
    unsigned group;
    const Capability *fields;
} offloads[] = {
    { HCA_FEATURE_PAGING, GENERAL, FIELDS(
        { CX4_FIELD(0x119, 1), 1 },              /* null_mkey */
        { CX4_FIELD(0x227, 1), 1 }) },           /* pg */
    { HCA_FEATURE_PAGING, PAGING, FIELDS(PAGING_SCHEME(0)) },
    { HCA_FEATURE_MEMORY_FAULTS, PAGING, FIELDS(
        PAGING_SCHEME(0x200),
        { CX4_FIELD(0x245, 1), 1 }) },           /* page_prefetch */
    { HCA_FEATURE_INTEGRITY, GENERAL, FIELDS(
        { CX4_FIELD(0x148, 1), 1 },              /* CRC-32C */
        { CX4_FIELD(0x1f0, 1), 1 },              /* blocks of 4048 bytes */
        { CX4_FIELD(0x212, 1), 1 },              /* sigerr_cqe */
        { CX4_FIELD(0x217, 1), 1 },              /* sho */
        { CX4_FIELD(0x480, 1), 1 }) },           /* an error names its domain */
    { HCA_FEATURE_SQD, GENERAL, FIELDS(
        { CX4_FIELD(0x20f, 1), 1 }) },           /* drain_sigerr */
    { HCA_FEATURE_TAG_MATCHING, GENERAL, FIELDS(
        { CX4_FIELD(0x5f0, 2), 3 },              /* with rendezvous on RC */
        { CX4_FIELD(0x5f3, 5), LOG_MAX_TAGS },
        { CX4_FIELD(0x5fb, 5), LOG_MAX_QUEUES }) }, /* log_max_xrq */
    { HCA_FEATURE_DEVICE_MEMORY, GENERAL, FIELDS(
        { CX4_FIELD(0x1a8, 1), 1 }) },           /* device_memory */
    { HCA_FEATURE_DEVICE_MEMORY, DEVICE_MEMORY, FIELDS(
        { CX4_FIELD(0x000, 1), 1 },              /* memic */
        { CX4_FIELD(0x020, 8), 1 | 2 | 4 },      /* the sizes of an increment */
        { CX4_FIELD(0x02b, 5), CX4_LOG_MEMIC_UNIT },
        { CX4_FIELD(0x030, 8), 1 | 2 | 4 },      /* and of a test-and-set */
        { CX4_FIELD(0x038, 8), HCA_LOG_PAGE_SIZE - CX4_LOG_MEMIC_UNIT },
        { CX4_FIELD(0x060, 32), CX4_MEMIC },
        { CX4_FIELD(0x080, 32), CX4_MEMIC_SIZE },
        { CX4_FIELD(0x0a0, 32), CX4_MEMIC_SIZE },
        { CX4_FIELD(0x200, 32), 3 }) },          /* those two operations */
    { HCA_FEATURE_LARGE_ATOMICS, ATOMIC, FIELDS(
        { CX4_FIELD(0xb0, 16), LARGE_SIZES },
        { CX4_FIELD(0xd0, 16), LARGE_SIZES }) },
    { HCA_FEATURE_PACKET_PACING, GENERAL, FIELDS(
        { CX4_FIELD(0x21b, 1), 1 }) },           /* qos */
    { HCA_FEATURE_PACKET_PACING, QOS, FIELDS(
        { CX4_FIELD(0x00, 1), 1 },               /* packet_pacing */
        { CX4_FIELD(0x0b, 1), 1 },               /* for user contexts too */
        { CX4_FIELD(0x40, 32), CX4_MAX_RATE_LIMIT },
        { CX4_FIELD(0x60, 32), 1 },              /* the lowest rate */
        { CX4_FIELD(0x90, 16), CX4_RATE_LIMITS }) },
    { HCA_FEATURE_FLOW_COUNTERS, GENERAL, FIELDS(
        { CX4_FIELD(0x348, 8), CX4_LOG_MAX_COUNTER_QUERY },
        { CX4_FIELD(0x350, 16), 1 << LOG_MAX_QUEUES }) },
    { HCA_FEATURE_FLOW_COUNTERS, FLOW_TABLE, FIELDS(
        { CX4_FIELD(0x202, 1), 1 }) },           /* flow_counter */
};

#define TABLES(at, levels) \
    { CX4_FIELD((at) + 0x000, 1), 1 },           /* ft_support */ \
    { CX4_FIELD((at) + 0x003, 4), 0xf },         /* changes, and miss tables */ \
    { CX4_FIELD((at) + 0x022, 6), CX4_LOG_MAX_FLOW_TABLE }, \
    { CX4_FIELD((at) + 0x038, 8), (levels) }, \
    { CX4_FIELD((at) + 0x078, 8), LOG_MAX_QUEUES }, \
    { CX4_FIELD((at) + 0x098, 8), 7 },           /* log_max_destination */ \
    { CX4_FIELD((at) + 0x0b8, 8), CX4_LOG_MAX_FLOWS }, \
    /* As for receiving, and fragments and the source vport */ \
    { CX4_FIELD((at) + 0x100, 32), 0xff0ffc01 }, \
    { CX4_FIELD((at) + 0x180, 32), 0xff0ffc01 }

static bool is_current(HcaHost *host)
{
    return !hca_cx4(host)->setup.predates_devx;
}

static bool manages_ethernet(HcaHost *host)
{
    return hca_cx4_manages_port(host) && hca_cx4_is_ethernet(host);
}

static bool has_roce(HcaHost *host)
{
    return is_current(host) && hca_cx4_is_ethernet(host);
}

static bool counts_in_eswitch(HcaHost *host)
{
    return hca_cx4_manages_eswitch(host) &&
           hca_cx4_offers(host, HCA_FEATURE_FLOW_COUNTERS);
}

/* What each duty of a function adds to a group. */
static const struct {
    bool (*applies)(HcaHost *host);
    unsigned group;
    const Capability *fields;
} duties[] = {
    { is_current, GENERAL, FIELDS(
        { CX4_FIELD(0x1a9, 1), 1 }) },           /* mcam_reg */
    { has_roce, GENERAL, FIELDS(
        { CX4_FIELD(0x161, 1), 1 },              /* cc_query_allowed */
        { CX4_FIELD(0x1aa, 1), 1 }) },           /* pcam_reg */
    { hca_cx4_manages_port, GENERAL, FIELDS(
        { CX4_FIELD(0x1aa, 1), 1 },              /* pcam_reg */
        { CX4_FIELD(0x1d0, 1), 1 }) },           /* temp_warn_event */
    { manages_ethernet, GENERAL, FIELDS(
        { CX4_FIELD(0x16f, 1), 1 },              /* qcam_reg */
        { CX4_FIELD(0x1a0, 1), 1 },              /* vport_group_manager */
        { CX4_FIELD(0x21b, 1), 1 }) },           /* qos */
    { hca_cx4_can_bond, GENERAL, FIELDS(
        { CX4_FIELD(0x278, 1), 1 },              /* lag_tx_port_affinity */
        { CX4_FIELD(0x27b, 1), 1 },              /* lag_master */
        { CX4_FIELD(0x27c, 4), HCA_MAX_PORTS }) },
    { hca_cx4_manages_eswitch, GENERAL, FIELDS(
        { CX4_FIELD(0x1a7, 1), 1 },              /* eswitch_manager */
        { CX4_FIELD(0x3e0, 1), 1 },              /* nic_vport_change_event */
        { CX4_FIELD(0x483, 5), CX4_LOG_L2_TABLE }) },
    /* Or else the driver offloads no rule that looks past the MACs. */
    { hca_cx4_manages_eswitch, ETHERNET, FIELDS(
        { CX4_FIELD(0x12, 2), 2 }) },            /* no header need be inline */
    { hca_cx4_manages_eswitch, FLOW_TABLE, FIELDS(
        TABLES(0x400, CX4_MAX_FLOW_LEVEL),       /* for RoCE */
        { CX4_FIELD(0x417, 1), 1 }) },           /* table_miss_action_domain */
    { hca_cx4_manages_eswitch, ESWITCH_FLOW_TABLE, FIELDS(
        TABLES(0x200, CX4_MAX_FDB_LEVEL),
        { CX4_FIELD(0x20a, 2), 3 },              /* pop_vlan and push_vlan */
        /* Linux wants these for one tag too. Entries with two are refused. */
        { CX4_FIELD(0x20d, 2), 3 },              /* pop_vlan_2, push_vlan_2 */
        TABLES(0x400, CX4_MAX_FLOW_LEVEL),       /* ingress ACLs */
        { CX4_FIELD(0x40b, 1), 1 },              /* push_vlan */
        TABLES(0x600, CX4_MAX_FLOW_LEVEL),       /* egress ACLs */
        { CX4_FIELD(0x60a, 1), 1 }) },           /* pop_vlan */
    { counts_in_eswitch, ESWITCH_FLOW_TABLE, FIELDS(
        { CX4_FIELD(0x202, 1), 1 },
        { CX4_FIELD(0x402, 1), 1 },
        { CX4_FIELD(0x602, 1), 1 }) },
    { hca_cx4_manages_eswitch, ESWITCH, FIELDS(
        { CX4_FIELD(0x1e, 1), 1 }) },            /* a VF's node GUID can change */
    { hca_cx4_manages_eswitch, QOS, FIELDS(
        { CX4_FIELD(0x01, 1), 1 },               /* esw_scheduling */
        { CX4_FIELD(0x03, 1), 1 },               /* esw_rate_limit */
        { CX4_FIELD(0xa0, 16), 3 },              /* arbiters and vports */
        { CX4_FIELD(0xb0, 16), 1 }) },           /* the one kind of arbiter */
};
/* clang-format on */

G_STATIC_ASSERT(HCA_MAX_LARGE_SEND == 1 << 18);
G_STATIC_ASSERT(CX4_MAX_DESTINATIONS == 1 << 5);
G_STATIC_ASSERT(HCA_MAX_TAGS == 1 << LOG_MAX_TAGS);
G_STATIC_ASSERT(HCA_PORT_PKEYS == 128 && CX4_GIDS == 8); /* the codes for 0 */

static void put_all(uint8_t *group, const Capability *list)
{
    for (; list->field; list++) {
        cx4_put(group, list->field, list->value);
    }
}

static void describe_limits(const HcaFunction *function, uint8_t *group)
{
    const uint32_t *most = function->settings.max_objects;
    const Capability limits[] = {
        { CX4_FIELD(0x09b, 5), most[HCA_KIND_QP] },
        { CX4_FIELD(0x0ab, 5), most[HCA_KIND_SRQ] },
        { CX4_FIELD(0x0db, 5), most[HCA_KIND_CQ] },
        { CX4_FIELD(0x0ea, 6), most[HCA_KIND_REGION] },
        { CX4_FIELD(0x0fc, 4), HCA_MAX_EQS },
        { CX4_FIELD(0x11a, 6), HCA_MAX_KEY_SEGMENTS },
        { CX4_FIELD(0x12a, 6), HCA_MAX_READS }, /* asked for by DC */
        { CX4_FIELD(0x13a, 6), HCA_MAX_READS }, /* answered by DC */
        { CX4_FIELD(0x14a, 6), HCA_MAX_READS }, /* asked for by a QP */
        { CX4_FIELD(0x15a, 6), HCA_MAX_READS }, /* answered by a QP */
        { CX4_FIELD(0x1c3, 5), HCA_MAX_MESSAGE },
        { CX4_FIELD(0x24a, 6), HCA_DOORBELL_BAR_SIZE >> 20 },
        { CX4_FIELD(0x318, 8), HCA_MAX_GROUPS },
        { CX4_FIELD(0x32b, 5), most[HCA_KIND_PD] },
        { CX4_FIELD(0x33b, 5), most[HCA_KIND_XRCD] },
        { CX4_FIELD(0x383, 5), most[HCA_KIND_SRQ] }, /* as RMPs */
    };

    /* The card gives their logarithms. */
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        cx4_put(group, limits[i].field, g_bit_storage(limits[i].value) - 1);
    }
}

static void describe(HcaHost *host, uint8_t *group)
{
    enum {
        QP_COUNTERS_CAN_CHANGE = CX4_FIELD(0x169, 1),
        VPORT_COUNTERS = CX4_FIELD(0x181, 1),
        MANAGES_VPORTS = CX4_FIELD(0x1a0, 1),
        LOG_MAX_MULTICASTS = CX4_FIELD(0x3f3, 5),
        LOG_MAX_UNICASTS = CX4_FIELD(0x3fb, 5),
    };
    const HcaFunction *function = &host->function;
    bool ethernet = hca_cx4_is_ethernet(host);

    put_all(group, on_any_port);
    put_all(group, ethernet ? on_ethernet : on_infiniband);
    put_all(group,
            hca_cx4(host)->setup.predates_devx ? before_devx : with_devx);
    if (ethernet && !hca_cx4(host)->setup.predates_devx) {
        put_all(group, with_striding);
    }
    if (ethernet) {
        cx4_put(group, LOG_MAX_MULTICASTS, hca_cx4_log_max_macs(function));
        cx4_put(group, LOG_MAX_UNICASTS, hca_cx4_log_max_macs(function));
    }
    describe_limits(function, group);
    cx4_put(group, QP_COUNTERS_CAN_CHANGE,
            hca_has_feature(function->adapter, HCA_FEATURE_COUNTERS));
    /* Without this bit, the driver asks the agent, which it can clear. */
    cx4_put(group, VPORT_COUNTERS, ethernet || hca_is_vf(function));
    cx4_put(group, MANAGES_VPORTS,
            function->adapter->config.vfs && !hca_is_vf(function));
    cx4_put(group, LOG_UAR_PAGE_SIZE,
            hca_cx4(host)->setup.log_doorbell_page_size);
}

/* Its lowest bit asks for the current values, and not for the highest. */
static unsigned group_of(HcaCommand *command)
{
    return cx4_get(command->input, CX4_MODIFIER) >> 1;
}

static void describe_group(HcaHost *host, unsigned group, uint8_t *output)
{
    static const Capability *const groups[] = {
        [ETHERNET] = of_ethernet,
        [ATOMIC] = of_atomics,
        [ROCE] = of_roce,
        [FLOW_TABLE] = of_flow_tables,
    };

    if (group == GENERAL) {
        describe(host, output);
    } else if (group < G_N_ELEMENTS(groups) && groups[group] &&
               (group == ATOMIC || hca_cx4_is_ethernet(host))) {
        put_all(output, groups[group]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(offloads); i++) {
        if (offloads[i].group == group &&
            hca_cx4_offers(host, offloads[i].feature)) {
            put_all(output, offloads[i].fields);
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(duties); i++) {
        if (duties[i].group == group && duties[i].applies(host)) {
            put_all(output, duties[i].fields);
        }
    }
}

static void query_hca_cap(HcaCommand *command)
{
    uint8_t *output = hca_cx4_output(command, CX4_HEADER);
    const HcaVport *vport = hca_cx4_named_vport(command);
    unsigned group = group_of(command);
    HcaHost *host;

    if (!vport) {
        return;
    }
    host = hca_function_host(vport->function);
    describe_group(host, group, output);
    if (group == PAGING) {
        cx4_put(output, MEMORY_FAULTS,
                cx4_get(command->input, CX4_MODIFIER) & 1
                    ? hca_cx4(host)->setup.memory_faults
                    : hca_cx4_offers(host, HCA_FEATURE_MEMORY_FAULTS));
    }
}

static void choose_fault_scheme(HcaCommand *command, bool memory_faults)
{
    HcaFeature needed =
        memory_faults ? HCA_FEATURE_MEMORY_FAULTS : HCA_FEATURE_PAGING;

    if (hca_cx4_supported(command, hca_cx4_offers(command->host, needed),
                          "op_mod or mem_page_fault")) {
        hca_cx4(command->host)->setup.memory_faults = memory_faults;
    }
}

/* A request for lower limits is accepted, and changes nothing. */
static void set_hca_cap(HcaCommand *command)
{
    const uint8_t *wanted = hca_cx4_input(command, CX4_HEADER);
    uint32_t log_size = cx4_get(wanted, LOG_UAR_PAGE_SIZE);
    unsigned group = group_of(command);

    if (!hca_cx4_supported(command, !cx4_get(command->input, OTHER_FUNCTION),
                           "other_function")) {
        return;
    }
    if (group == PAGING) {
        choose_fault_scheme(command, cx4_get(wanted, MEMORY_FAULTS));
    } else if (group != GENERAL) {
        hca_cx4_supported(command,
                          group == ROCE ||
                              (group == ATOMIC &&
                               cx4_get(wanted, ATOMICS_IN_HOST_ORDER) == 1),
                          "op_mod");
    } else if (hca_cx4_in_range(command,
                                HCA_LOG_PAGE_SIZE + log_size <=
                                    HCA_MAX_LOG_DOORBELL_PAGE_SIZE,
                                "log_uar_page_sz")) {
        hca_cx4(command->host)->setup.log_doorbell_page_size =
            (uint8_t)log_size;
    }
}

static void query_adapter(HcaCommand *command)
{
    enum {
        VENDOR = CX4_FIELD(0x148, 24),
        BOARD = 0x100,
        CARD_VENDOR = 0x0002c9,
    };

    cx4_put(command->output, VENDOR, CARD_VENDOR);
    strcpy((char *)hca_cx4_output(command, BOARD), CX4_BOARD_ID);
}

/* The interface step. Step 0 is the Connect-IB's, which iPXE stays at. */
static void query_issi(HcaCommand *command)
{
    cx4_put(command->output, CX4_FIELD(0x360, 32), 1 << 0 | 1 << 1);
}

static void set_issi(HcaCommand *command)
{
    hca_cx4_in_range(command, cx4_get(command->input, CX4_FIELD(0x50, 16)) <= 1,
                     "current_issi");
}

const HcaCx4Command hca_cx4_capability_commands[] = {
    { CX4_USER_RUNS(QUERY_HCA_CAP, query_hca_cap), .states = CX4_ONCE_ENABLED,
      .output = CX4_HEADER + GROUP_SIZE },
    { CX4_RUNS(SET_HCA_CAP, set_hca_cap), .states = HCA_IN_ENABLED,
      .input = CX4_HEADER + GROUP_SIZE },
    { CX4_USER_RUNS(QUERY_ADAPTER, query_adapter), .states = CX4_ONCE_ENABLED,
      .output = 0x110 },
    { CX4_USER_RUNS(QUERY_ISSI, query_issi), .states = CX4_ONCE_ENABLED,
      .output = 0x70 },
    { CX4_RUNS(SET_ISSI, set_issi), .states = HCA_IN_ENABLED },
    { 0 },
};
