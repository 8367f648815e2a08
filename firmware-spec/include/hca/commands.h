/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The commands, with their inputs and outputs. */
#ifndef HCA_SPEC_COMMANDS_H
#define HCA_SPEC_COMMANDS_H

#include <hca/queues.h>

/*
 * Behind each opcode: input -> output, without the "struct hca_" prefix. The
 * first block names its states; all others need a RUNNING function.
 */
enum hca_opcode {
	HCA_CMD_NOP = 0x0001, /* none -> none; any state */
	HCA_CMD_ENABLE_HCA = 0x0002, /* none -> none; DISABLED */
	HCA_CMD_DISABLE_HCA = 0x0003, /* none -> none; ENABLED */
	HCA_CMD_INIT_HCA = 0x0004, /* init_hca -> none; ENABLED */
	HCA_CMD_TEARDOWN_HCA = 0x0005, /* none -> none; RUNNING */
	HCA_CMD_QUERY_CAPS = 0x0006, /* query_caps -> its group; not DISABLED */
	HCA_CMD_QUERY_PAGES = 0x0007, /* none -> page_status; not DISABLED */
	HCA_CMD_GIVE_PAGES = 0x0008, /* page_list -> none; not DISABLED */
	HCA_CMD_TAKE_PAGES = 0x0009, /* page_list -> page_list; not DISABLED */

	HCA_CMD_READ_REGISTER = 0x0100, /* register_access -> the register */
	HCA_CMD_WRITE_REGISTER = 0x0101, /* register_access -> none */
	HCA_CMD_PROCESS_MAD = 0x0102, /* process_mad -> mad_result */

	HCA_CMD_ALLOC_DOORBELL = 0x0200, /* none -> handle (the page, from 1) */
	HCA_CMD_FREE_DOORBELL = 0x0201, /* handle -> none */
	HCA_CMD_ALLOC_PD = 0x0202, /* none -> handle */
	HCA_CMD_FREE_PD = 0x0203, /* handle -> none */
	HCA_CMD_ALLOC_XRCD = 0x0204, /* none -> handle */
	HCA_CMD_FREE_XRCD = 0x0205, /* handle -> none */

	HCA_CMD_CREATE_EQ = 0x0300, /* create_eq -> handle (the EQ's number) */
	HCA_CMD_DESTROY_EQ = 0x0301, /* handle -> none */

	HCA_CMD_CREATE_CQ = 0x0400, /* create_cq -> handle */
	HCA_CMD_DESTROY_CQ = 0x0401, /* handle -> none */
	HCA_CMD_RESIZE_CQ = 0x0402, /* resize_ring -> resized_cq */
	HCA_CMD_MODERATE_CQ = 0x0403, /* moderate_cq -> none */

	HCA_CMD_CREATE_KEY = 0x0500, /* key_context -> handle */
	HCA_CMD_DESTROY_KEY = 0x0501, /* handle -> none */
	HCA_CMD_MODIFY_KEY = 0x0502, /* key_context -> none */
	HCA_CMD_WRITE_KEY_PAGES = 0x0503, /* key_pages -> none */

	HCA_CMD_CREATE_QP = 0x0600, /* create_qp -> created_qp */
	HCA_CMD_DESTROY_QP = 0x0601, /* handle -> none */
	HCA_CMD_MODIFY_QP = 0x0602, /* modify_qp -> none */
	HCA_CMD_QUERY_QP = 0x0603, /* handle -> qp_attributes */
	HCA_CMD_ATTACH_MULTICAST = 0x0604, /* multicast -> none */
	HCA_CMD_DETACH_MULTICAST = 0x0605, /* multicast -> none */

	HCA_CMD_CREATE_SRQ = 0x0700, /* create_srq -> handle */
	HCA_CMD_DESTROY_SRQ = 0x0701, /* handle -> none */
	HCA_CMD_RESIZE_SRQ = 0x0702, /* resize_ring -> none */
	HCA_CMD_ARM_SRQ = 0x0703, /* srq_limit -> none */
	HCA_CMD_QUERY_SRQ = 0x0704, /* handle -> srq_limit */

	HCA_CMD_QUERY_VF = 0x0800, /* query_vf -> vf_status */
	HCA_CMD_MODIFY_VF = 0x0801, /* modify_vf -> none */

	HCA_CMD_SET_ETHERNET = 0x0900, /* set_ethernet -> none */
	HCA_CMD_SET_GID = 0x0901, /* set_gid -> none */

	HCA_CMD_SET_RAW_OPTIONS = 0x0a00, /* raw_options -> none */
	HCA_CMD_QUERY_RAW_DROPS = 0x0a01, /* handle -> raw_drops */
	HCA_CMD_SET_RSS = 0x0a02, /* set_rss -> none */
	HCA_CMD_CREATE_FLOW = 0x0a03, /* create_flow -> handle */
	HCA_CMD_DESTROY_FLOW = 0x0a04, /* handle -> none */

	HCA_CMD_QUERY_PAGE_FAULT = 0x0b00, /* query_page_fault -> page_fault */
	HCA_CMD_RESUME_QP = 0x0b01, /* resume_qp -> none */
	HCA_CMD_SYNC_TABLES = 0x0b02, /* none -> none */

	HCA_CMD_LISTEN = 0x0d00, /* listen -> handle */
	HCA_CMD_TAKE_REQUEST = 0x0d01, /* handle (a listener) -> connection */
	HCA_CMD_CONNECT = 0x0d02, /* connect -> handle */
	HCA_CMD_ACCEPT = 0x0d03, /* answer -> none */
	HCA_CMD_REJECT = 0x0d04, /* answer -> none */
	HCA_CMD_QUERY_CONNECTION = 0x0d05, /* handle -> connection */
	HCA_CMD_RELEASE_ENDPOINT = 0x0d06, /* handle -> none */

	HCA_CMD_QUERY_COUNTER_NAMES = 0x0e80, /* none -> counter_names */
	HCA_CMD_QUERY_COUNTERS = 0x0e81, /* query_counters -> counters */
	HCA_CMD_BIND_COUNTERS = 0x0e82, /* bind_counters -> none */
};

struct hca_handle {
	__le32 handle;
	__le32 reserved;
};
HCA_ASSERT_SIZE(hca_handle, 8);

struct hca_init_hca {
	__u8 log_doorbell_page_size; /* 12 to 16: the guest's page size */
	__u8 reserved[31];
};
HCA_ASSERT_SIZE(hca_init_hca, 32);

struct hca_query_caps {
	__le32 group; /* enum hca_caps_group */
	__le32 reserved;
};
HCA_ASSERT_SIZE(hca_query_caps, 8);

/*
 * An ENABLED function first wants its boot pages, which QUERY_CAPS needs. After
 * QUERY_CAPS it wants its init pages, which INIT_HCA needs. While RUNNING, a
 * command that lacks pages waits in its slot and raises HCA_EVENT_PAGES; it
 * ends with NO_PAGES if no EQ takes that event, or if the driver gives zero
 * pages. The event also offers pages back. After TEARDOWN_HCA all are spare,
 * and DISABLE_HCA is BUSY until all are taken.
 */
struct hca_page_status {
	__le32 wanted; /* signed: above 0, give; below 0, take */
	__le32 held;
};
HCA_ASSERT_SIZE(hca_page_status, 8);

#define HCA_MAX_PAGES_PER_COMMAND 4096

/*
 * TAKE_PAGES' input has no addresses: `count` is the most to return, and the
 * output must have room for that many.
 */
struct hca_page_list {
	__le32 count;
	__le32 reserved;
	__le64 addresses[]; /* page-aligned, and not held already */
};
HCA_ASSERT_SIZE(hca_page_list, 8);

struct hca_register_access {
	__le16 id; /* enum hca_register_id */
	__u8 port;
	__u8 reserved;
	__le32 index;
	__u8 value[]; /* WRITE_REGISTER only */
};
HCA_ASSERT_SIZE(hca_register_access, 8);

#define HCA_MAD_SIZE 256

enum hca_mad_flags {
	HCA_MAD_IGNORE_MKEY = 1 << 0,
};

/*
 * Hands a MAD to the subnet or performance management agent. The caller does
 * the directed-route hop handling; a reply has its direction bit set.
 */
struct hca_process_mad {
	__u8 port;
	__u8 flags; /* enum hca_mad_flags */
	__le16 slid; /* where the MAD came from */
	__u8 reserved[28];
	__u8 mad[HCA_MAD_SIZE];
};
HCA_ASSERT_SIZE(hca_process_mad, 288);

enum hca_mad_disposition {
	HCA_MAD_NOT_MINE = 0, /* for software, such as a subnet manager */
	HCA_MAD_CONSUMED = 1, /* handled or dropped, without a reply */
	HCA_MAD_REPLY = 2,
};

struct hca_mad_result {
	__u8 disposition; /* enum hca_mad_disposition */
	__u8 reserved[31];
	__u8 mad[HCA_MAD_SIZE];
};
HCA_ASSERT_SIZE(hca_mad_result, 288);

/*
 * The memory of a ring, which begins at the start of its first page. The DMA
 * addresses of exactly as many pages as it needs end the command's input.
 */
struct hca_ring {
	__le32 pages; /* 0: the QP has no such ring */
	__u8 log_page_size;
	__u8 log_entries;
	__u8 log_stride; /* an entry's size: 5 for an EQ, 6 for a CQ */
	__u8 reserved;
};
HCA_ASSERT_SIZE(hca_ring, 8);

/* A new EQ is not armed. */
struct hca_create_eq {
	struct hca_ring ring;
	__le32 classes; /* enum hca_event_class; any EQ can take completions */
	__le16 vector; /* EQs may share one */
	__u8 reserved[18];
	__le64 addresses[];
};
HCA_ASSERT_SIZE(hca_create_eq, 32);

enum hca_cq_flags {
	HCA_CQ_TIMESTAMPS = 1 << 0,
	HCA_CQ_IGNORE_OVERRUN = 1 << 1, /* overwrite instead of failing */
};

/*
 * Arming raises the event at once if a matching entry has been neither
 * consumed nor followed by an event.
 */
struct hca_create_cq {
	struct hca_ring ring;
	__le64 record; /* DMA address of its struct hca_doorbell_record */
	__le32 doorbell_page;
	__le32 eq;
	__le32 flags; /* enum hca_cq_flags */
	__u8 reserved[36];
	__le64 addresses[];
};
HCA_ASSERT_SIZE(hca_create_cq, 64);

/*
 * Moves a CQ or SRQ to a new ring of the same stride, which must have room for
 * the entries not yet consumed. The counts go on. The driver copies an SRQ's
 * entries before the command, and a CQ's (with their new phase) after it.
 */
struct hca_resize_ring {
	struct hca_ring ring;
	__le32 handle;
	__u8 reserved[20];
	__le64 addresses[];
};
HCA_ASSERT_SIZE(hca_resize_ring, 32);

struct hca_resized_cq {
	__le32 producer; /* the count of the first entry in the new ring */
	__le32 reserved;
};
HCA_ASSERT_SIZE(hca_resized_cq, 8);

/* An event waits for `count` completions or `period_us`; 0 in either is off. */
struct hca_moderate_cq {
	__le32 handle;
	__le16 count;
	__le16 period_us;
};
HCA_ASSERT_SIZE(hca_moderate_cq, 8);

enum hca_key_type {
	HCA_KEY_PAGED = 1, /* a region over a list of pages */
	HCA_KEY_PHYSICAL = 2, /* all of memory; addresses are DMA addresses */
	HCA_KEY_DEVICE_MEMORY = 3, /* a region at `first_byte` of device memory */
	HCA_KEY_FAST = 4, /* free at first; needs only pd and capacity */
	HCA_KEY_WINDOW_1 = 5, /* unbound at first; needs only pd */
	HCA_KEY_WINDOW_2 = 6, /* free at first; needs only pd */
	HCA_KEY_ON_DEMAND = 7, /* its one entry names the root of page tables */
	HCA_KEY_INTEGRITY = 8, /* free at first; needs only pd and capacity */
};

/*
 * MODIFY_KEY replaces the context of an HCA_KEY_PAGED key that no window is
 * bound to. With capacity 0 it changes only pd, access and the key byte.
 */
struct hca_key_context {
	__le32 handle; /* MODIFY_KEY only */
	__le32 pd;
	__u8 type; /* enum hca_key_type */
	__u8 key_byte;
	__u8 log_page_size;
	__u8 reserved0;
	__le32 access; /* enum hca_access */
	__le64 iova; /* the address of the first byte, unless ZERO_BASED */
	__le64 length;
	__le32 first_byte; /* the region's offset in its first page */
	__le32 capacity; /* page entries that the key has room for */
	__le32 pages; /* entries that follow; the others are not present */
	__u8 reserved1[20];
	__le64 entries[];
};
HCA_ASSERT_SIZE(hca_key_context, 64);

/* Sets entries of an HCA_KEY_PAGED key that one command could not carry. */
struct hca_key_pages {
	__le32 handle;
	__le32 first;
	__le32 pages;
	__le32 reserved;
	__le64 entries[];
};
HCA_ASSERT_SIZE(hca_key_pages, 16);

enum hca_qp_type {
	HCA_QP_RC = 1,
	HCA_QP_UC = 2,
	HCA_QP_UD = 3,
	HCA_QP_SMI = 4, /* QP0 of `port` */
	HCA_QP_GSI = 5, /* QP1 of `port` */
	HCA_QP_XRC_INITIATOR = 6, /* only a PD, a send ring and a send CQ */
	HCA_QP_XRC_TARGET = 7, /* only an XRCD: no ring, record or doorbell */
	HCA_QP_RAW = 8, /* whole Ethernet frames */
};

enum hca_qp_flags {
	HCA_QP_SIGNAL_ALL = 1 << 0,
	HCA_QP_PRIVILEGED = 1 << 1, /* may use HCA_WQE_REGISTER */
	HCA_QP_BLOCK_LOOPBACK = 1 << 2, /* does not hear its own multicasts */
};

/* Either ring may be absent, but a QP with an SRQ has no receive ring. */
struct hca_create_qp {
	struct hca_ring send_ring;
	struct hca_ring recv_ring;
	__le64 record; /* DMA address of its struct hca_doorbell_record */
	__le32 doorbell_page;
	__le32 user_index; /* any value; CQEs return it */
	__le32 pd;
	__le32 xrcd;
	__le32 send_cq; /* needed with a send ring */
	__le32 recv_cq; /* needed with a receive ring or an SRQ */
	__le32 srq;
	__le32 flags; /* enum hca_qp_flags */
	__u8 type; /* enum hca_qp_type */
	__u8 port; /* SMI and GSI only */
	__u8 reserved[70];
	__le64 addresses[]; /* the send ring's, then the receive ring's */
};
HCA_ASSERT_SIZE(hca_create_qp, 128);

struct hca_created_qp {
	__le32 handle; /* for commands, doorbells and events */
	__le32 qpn; /* for the wire */
};
HCA_ASSERT_SIZE(hca_created_qp, 8);

/* In RESET, both counts start again: the driver zeroes the doorbell record. */
enum hca_qp_state {
	HCA_QP_RESET = 0,
	HCA_QP_INIT = 1,
	HCA_QP_RTR = 2,
	HCA_QP_RTS = 3,
	HCA_QP_SQD = 4,
	HCA_QP_SQE = 5,
	HCA_QP_ERROR = 6,
};

enum hca_migration_state {
	HCA_MIGRATION_MIGRATED = 0,
	HCA_MIGRATION_REARM = 1,
	HCA_MIGRATION_ARMED = 2,
};

/* Which attributes MODIFY_QP sets. Each transition has those of InfiniBand. */
enum hca_qp_attribute {
	HCA_QP_ATTR_STATE = 1 << 0, /* without it, the state stays */
	HCA_QP_ATTR_DRAIN_EVENT = 1 << 1, /* RTS to SQD: raise QP_DRAINED */
	HCA_QP_ATTR_ACCESS = 1 << 2,
	HCA_QP_ATTR_PKEY_INDEX = 1 << 3, /* path.pkey_index */
	HCA_QP_ATTR_PORT = 1 << 4, /* port */
	HCA_QP_ATTR_QKEY = 1 << 5,
	HCA_QP_ATTR_AV = 1 << 6, /* path.av, whose port becomes the QP's */
	HCA_QP_ATTR_MTU = 1 << 7,
	HCA_QP_ATTR_TIMEOUT = 1 << 8, /* path.timeout */
	HCA_QP_ATTR_RETRIES = 1 << 9,
	HCA_QP_ATTR_RNR_RETRIES = 1 << 10,
	HCA_QP_ATTR_RECV_PSN = 1 << 11,
	HCA_QP_ATTR_INITIATOR_DEPTH = 1 << 12,
	HCA_QP_ATTR_ALTERNATE = 1 << 13, /* all of `alternate` */
	HCA_QP_ATTR_RNR_TIMER = 1 << 14,
	HCA_QP_ATTR_SEND_PSN = 1 << 15,
	HCA_QP_ATTR_RESPONDER_DEPTH = 1 << 16,
	HCA_QP_ATTR_MIGRATION = 1 << 17,
	HCA_QP_ATTR_DEST_QPN = 1 << 18,
};

struct hca_qp_path {
	struct hca_address_vector av;
	__le16 pkey_index;
	__u8 timeout; /* 4.096 us << timeout; 0 waits for ever */
	__u8 reserved[13];
};
HCA_ASSERT_SIZE(hca_qp_path, 64);

struct hca_qp_attributes {
	__u8 state; /* enum hca_qp_state */
	__u8 draining; /* QUERY_QP only: in SQD, with requests in flight */
	__u8 port;
	__u8 mtu; /* 1 to 5, for 256 to 4096 bytes */
	__u8 retries; /* 0 to 7 */
	__u8 rnr_retries; /* 0 to 7, and 7 is without end */
	__u8 rnr_timer; /* the code that this QP's RNR NAKs carry */
	__u8 migration; /* enum hca_migration_state */
	__u8 initiator_depth; /* reads and atomics that it sends; 0 acts as 1 */
	__u8 responder_depth; /* reads and atomics that it accepts */
	__le16 reserved0;
	__le32 access; /* enum hca_access: the remote and flush rights */
	__le32 qkey;
	__le32 dest_qpn;
	__le32 send_psn; /* QUERY_QP gives the next one to be used */
	__le32 recv_psn; /* QUERY_QP gives the next one expected */
	__u8 reserved1[32];
	struct hca_qp_path path;
	struct hca_qp_path alternate;
};
HCA_ASSERT_SIZE(hca_qp_attributes, 192);

struct hca_modify_qp {
	__le32 handle;
	__le32 mask; /* enum hca_qp_attribute */
	__u8 reserved[24];
	struct hca_qp_attributes attributes;
};
HCA_ASSERT_SIZE(hca_modify_qp, 224);

/* Groups are told apart by GID. Attaching twice is the same as once. */
struct hca_multicast {
	__le32 qp; /* a UD QP; DESTROY_QP detaches it from every group */
	__u8 reserved[12];
	__u8 gid[16];
};
HCA_ASSERT_SIZE(hca_multicast, 32);

/* An XRC SRQ's handle is the number by which initiators name it. */
struct hca_create_srq {
	struct hca_ring ring;
	__le64 record; /* DMA address of its struct hca_doorbell_record */
	__le32 pd;
	__le32 xrcd; /* XRC only */
	__le32 cq; /* only with XRC or tag matching */
	__le32 user_index; /* likewise: CQEs return it */
	__le32 tag_entries; /* 0 without tag matching */
	__u8 reserved[28];
	__le64 addresses[];
};
HCA_ASSERT_SIZE(hca_create_srq, 64);

/* When a receive leaves fewer entries, SRQ_LIMIT is raised and it becomes 0. */
struct hca_srq_limit {
	__le32 handle;
	__le32 limit; /* at most the ring's entries */
};
HCA_ASSERT_SIZE(hca_srq_limit, 8);

#endif
