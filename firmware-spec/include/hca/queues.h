/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Work queues and completion queues.
 *
 * Every ring has a power of two of equal entries. Producers and consumers count
 * entries from zero in 32 bits, and count N lies in entry N modulo the size.
 */
#ifndef HCA_SPEC_QUEUES_H
#define HCA_SPEC_QUEUES_H

#include <hca/types.h>

#define HCA_MIN_LOG_SEND_STRIDE 6
#define HCA_MIN_LOG_RECV_STRIDE 5
#define HCA_MAX_LOG_STRIDE 10
#define HCA_WQE_ALIGN 16
#define HCA_MAX_LSO_HEADER 256

/* The last byte of a CQE or EQE, which the device writes after the rest. */
enum hca_entry_owner {
	HCA_ENTRY_PHASE = 1 << 0, /* bit log_entries of the entry's count */
	HCA_ENTRY_VALID = 1 << 1, /* always set, so a zeroed ring is empty */
};

/* Whether the device will come back to a send queue without a doorbell. */
enum hca_send_polled {
	HCA_POLLED_NOT = 0, /* it will not */
	HCA_POLLED_SOON = 1, /* as soon as it can send more */
	HCA_POLLED_LATE = 2, /* within a millisecond: ring for batches */
};

/* The doorbell record of a QP, SRQ or CQ: aligned to its size, zero at first. */
struct hca_doorbell_record {
	__le32 send_producer; /* QP: send requests posted. CQ: 0, or its depth */
	__le32 recv_producer; /* QP, SRQ: receives posted; needs no doorbell */
	__le32 consumer; /* CQ: entries consumed. QP: 0, or its send depth */
	__le32 send_polled; /* QP, set by the device: enum hca_send_polled */
};
HCA_ASSERT_SIZE(hca_doorbell_record, 16);

enum hca_av_flags {
	HCA_AV_GRH = 1 << 0,
};

struct hca_address_vector {
	__u8 port; /* from 1; a datagram leaves by its QP's port regardless */
	__u8 flags; /* enum hca_av_flags */
	__u8 sl; /* on a VLAN, its low three bits are the priority */
	__u8 static_rate; /* a path record's rate code, or 0 for no limit */
	__le16 dlid;
	__u8 source_path_bits;
	__u8 sgid_index;
	__le32 flow_label;
	__u8 traffic_class;
	__u8 hop_limit;
	__le16 udp_source_port; /* RoCEv2; 0 leaves the choice to the device */
	__u8 dgid[16];
	__u8 dmac[6]; /* RoCE; a multicast's follows from its GID */
	__u8 reserved1[10];
};
HCA_ASSERT_SIZE(hca_address_vector, 48);

/* A memory key is its handle << 8 | a byte that the driver chooses. */
#define HCA_KEY_HANDLE_SHIFT 8

enum hca_access {
	HCA_ACCESS_LOCAL_WRITE = 1 << 0,
	HCA_ACCESS_REMOTE_WRITE = 1 << 1,
	HCA_ACCESS_REMOTE_READ = 1 << 2,
	HCA_ACCESS_REMOTE_ATOMIC = 1 << 3,
	HCA_ACCESS_BIND = 1 << 4, /* windows may be bound to the region */
	HCA_ACCESS_ZERO_BASED = 1 << 5, /* addresses are offsets from the start */
	HCA_ACCESS_FLUSH_GLOBAL = 1 << 6,
	HCA_ACCESS_FLUSH_PERSISTENT = 1 << 7,
	HCA_ACCESS_RELAXED_ORDERING = 1 << 8, /* writes may land in any order */
};

/* A key's page entry is a page-aligned DMA address with this bit. */
#define HCA_PAGE_PRESENT 1

struct hca_sge {
	__le64 address;
	__le32 length; /* an entry of length 0 is skipped unchecked */
	__le32 key;
};
HCA_ASSERT_SIZE(hca_sge, 16);

/* Behind each opcode: the segments that follow the control segment. */
enum hca_wqe_opcode {
	HCA_WQE_SEND = 0x01, /* datagram (UD, SMI, GSI) or frame (raw), data */
	HCA_WQE_SEND_IMMEDIATE = 0x02, /* datagram (UD only), data */
	HCA_WQE_SEND_INVALIDATE = 0x03, /* data */
	HCA_WQE_WRITE = 0x04, /* remote, data */
	HCA_WQE_WRITE_IMMEDIATE = 0x05, /* remote, data */
	HCA_WQE_READ = 0x06, /* remote, SGEs */
	HCA_WQE_COMPARE_SWAP = 0x07, /* remote, atomic, SGEs of 8 bytes */
	HCA_WQE_FETCH_ADD = 0x08, /* remote, atomic, SGEs of 8 bytes */
	HCA_WQE_ATOMIC_WRITE = 0x09, /* remote, data of 8 bytes */
	HCA_WQE_FLUSH = 0x0a, /* remote, flush */
	HCA_WQE_LSO = 0x0b, /* datagram or frame, header with padding, SGEs */
	HCA_WQE_REGISTER = 0x10, /* register; privileged QPs only */
	HCA_WQE_INVALIDATE = 0x11, /* none */
	HCA_WQE_BIND = 0x12, /* bind */
	HCA_WQE_REGISTER_INTEGRITY = 0x13, /* integrity; privileged QPs only */
	HCA_WQE_TAG_ADD = 0x14, /* tag; UD only */
	HCA_WQE_TAG_REMOVE = 0x15, /* tag; UD only */
	HCA_WQE_TAG_SYNC = 0x16, /* tag; UD only */
};

enum hca_wqe_flags {
	HCA_WQE_SIGNALED = 1 << 0,
	HCA_WQE_SOLICITED = 1 << 1,
	HCA_WQE_FENCE = 1 << 2, /* wait for earlier reads and atomics */
	HCA_WQE_INLINE = 1 << 3, /* the data is `count` bytes, not SGEs */
	HCA_WQE_CHECKSUM = 1 << 4, /* UD, raw: fill in IP, TCP and UDP sums */
};

/* The start of every send request. A request fills at most one ring entry. */
struct hca_wqe_control {
	__u8 opcode; /* enum hca_wqe_opcode */
	__u8 flags; /* enum hca_wqe_flags */
	__le16 count; /* SGEs, or inline bytes */
	__be32 immediate; /* in wire order */
	__le32 invalidate_key; /* SEND_INVALIDATE, INVALIDATE; iWARP's READ */
	__le32 xrc_srq; /* XRC: the handle of the peer's SRQ */
};
HCA_ASSERT_SIZE(hca_wqe_control, 16);

enum hca_datagram_flags {
	HCA_DATAGRAM_AH_DESTROYED = 1 << 0, /* may be set after posting */
};

struct hca_wqe_datagram {
	struct hca_address_vector av;
	__le32 qpn;
	__le32 qkey; /* with the top bit set, the QP's own is sent */
	__le16 pkey_index; /* GSI only */
	__le16 mss; /* LSO: TCP payload bytes in each packet */
	__le16 header_length; /* LSO: bytes of the IPoIB, IP and TCP headers */
	__le16 flags; /* enum hca_datagram_flags */
};
HCA_ASSERT_SIZE(hca_wqe_datagram, 64);

struct hca_wqe_remote {
	__le64 address;
	__le32 key;
	__le32 reserved;
};
HCA_ASSERT_SIZE(hca_wqe_remote, 16);

/* The target and the returned value are little-endian. */
struct hca_wqe_atomic {
	__le64 swap_or_add;
	__le64 compare;
};
HCA_ASSERT_SIZE(hca_wqe_atomic, 16);

enum hca_flush_placement {
	HCA_FLUSH_GLOBAL = 1 << 0,
	HCA_FLUSH_PERSISTENT = 1 << 1,
};

struct hca_wqe_flush {
	__le32 length;
	__u8 placement; /* enum hca_flush_placement */
	__u8 whole_region; /* 1: the address and length do not matter */
	__u8 reserved[10];
};
HCA_ASSERT_SIZE(hca_wqe_flush, 16);

/* Fast registration: makes a free HCA_KEY_FAST key valid. */
struct hca_wqe_register {
	__le32 key; /* with its new key byte */
	__le32 access; /* enum hca_access */
	__le64 iova;
	__le64 length;
	__le64 page_list; /* DMA address of `pages` page entries */
	__le32 pages;
	__le32 first_byte; /* the region's offset in its first page */
	__u8 log_page_size;
	__u8 reserved[7];
};
HCA_ASSERT_SIZE(hca_wqe_register, 48);

/* Binds a window. Length 0 unbinds one of type 1. */
struct hca_wqe_bind {
	__le32 key; /* the window's, with its new key byte */
	__le32 access; /* enum hca_access: remote rights and ZERO_BASED */
	__le64 address; /* as the region is addressed */
	__le64 length;
	__le32 region_key;
	__le32 reserved;
};
HCA_ASSERT_SIZE(hca_wqe_bind, 32);

/*
 * An entry of a receive queue or an SRQ; SGEs follow. The device takes entries
 * in order and copies them, but those of an SRQ may complete in any order.
 */
struct hca_recv_wqe {
	__le32 tag; /* any value; the CQE returns it */
	__le16 count; /* SGEs */
	__u8 reserved[10];
};
HCA_ASSERT_SIZE(hca_recv_wqe, 16);

/* A send completion has its request's opcode; a receive has one of these. */
enum hca_cqe_opcode {
	HCA_CQE_RECV = 0x80,
	HCA_CQE_RECV_WRITE = 0x81, /* an RDMA write with immediate data */
	HCA_CQE_RECV_UNTAGGED = 0x82, /* tag matching: it has no tag */
	HCA_CQE_RECV_UNEXPECTED = 0x83, /* tag matching: it matched nothing */
	HCA_CQE_RECV_TAGGED = 0x84, /* tag matching: it took a tagged buffer */
};

enum hca_cqe_status {
	HCA_CQE_SUCCESS = 0x00,
	HCA_CQE_LOCAL_LENGTH = 0x01, /* too long for the transport or buffer */
	HCA_CQE_LOCAL_OPERATION = 0x02, /* malformed, or not for this QP */
	HCA_CQE_LOCAL_PROTECTION = 0x03, /* an SGE's key, range, right or PD */
	HCA_CQE_FLUSHED = 0x04, /* the queue is in an error state */
	HCA_CQE_KEY_OPERATION = 0x05, /* a bind, registration or invalidation */
	HCA_CQE_BAD_RESPONSE = 0x06, /* the peer's answer does not fit */
	HCA_CQE_LOCAL_ACCESS = 0x07, /* receive: a refused write with immediate */
	HCA_CQE_REMOTE_INVALID = 0x08, /* the responder found it invalid */
	HCA_CQE_REMOTE_ACCESS = 0x09, /* the remote key, range, right or PD */
	HCA_CQE_REMOTE_OPERATION = 0x0a, /* the responder failed on its own side */
	HCA_CQE_RETRIES_EXCEEDED = 0x0b,
	HCA_CQE_RNR_RETRIES_EXCEEDED = 0x0c,
	HCA_CQE_TAG_GONE = 0x0d, /* the buffer to remove is not in the list */
	HCA_CQE_RENDEZVOUS_INCOMPLETE = 0x0e, /* software must fetch the data */
};

enum hca_cqe_flags {
	HCA_CQE_GRH = 1 << 0, /* the buffer's first 40 bytes hold the GRH */
	HCA_CQE_IMMEDIATE = 1 << 1,
	HCA_CQE_INVALIDATED = 1 << 2,
	HCA_CQE_CHECKSUM_OK = 1 << 3, /* the IP and TCP or UDP sums are right */
	HCA_CQE_SOLICITED = 1 << 4,
	HCA_CQE_VLAN = 1 << 5, /* it had a tag: see `vlan`, and `sl` for priority */
	HCA_CQE_HASH_L3 = 1 << 6, /* `hash` covers IP addresses alone */
	HCA_CQE_HASH_L4 = 1 << 7, /* `hash` covers ports */
	HCA_CQE_TAG_MATCHED = 1 << 8, /* the tagged buffer has left the list */
	HCA_CQE_TAG_DELIVERED = 1 << 9, /* it holds its data */
};

/* What a datagram's first 40 bytes hold. */
enum hca_network {
	HCA_NETWORK_INFINIBAND = 0, /* the GRH, if there was one */
	HCA_NETWORK_ROCE_V1 = 1, /* the GRH */
	HCA_NETWORK_IPV4 = 2, /* 20 zeros, then the IPv4 header */
	HCA_NETWORK_IPV6 = 3, /* the IPv6 header */
};

/* With an error status, only the fields up to `timestamp` count. */
struct hca_cqe {
	__u8 opcode; /* enum hca_wqe_opcode or enum hca_cqe_opcode */
	__u8 status; /* enum hca_cqe_status */
	__le16 flags; /* enum hca_cqe_flags */
	__le32 wqe; /* a send request's count, or a receive's tag */
	__le32 user_index; /* of the QP; for an XRC receive, of the SRQ */
	__le32 qpn; /* the QP's number on the wire */
	__le64 timestamp; /* the device clock, if the CQ asks for it */
	__le32 length; /* a datagram's includes 40 bytes for the GRH */
	__be32 immediate; /* in wire order */
	__le32 invalidated_key;
	__le32 source_qpn;
	__le16 slid;
	__le16 pkey_index;
	__u8 sl;
	__u8 dlid_path_bits;
	__le16 vlan; /* with HCA_CQE_VLAN: the VLAN's number; raw: all the tag */
	__u8 smac[6]; /* RoCE */
	__u8 network; /* enum hca_network */
	__u8 reserved0;
	__le32 hash; /* with HCA_CQE_HASH_L3 or HCA_CQE_HASH_L4 */
	__u8 reserved1[3];
	__u8 owner; /* enum hca_entry_owner */
};
HCA_ASSERT_SIZE(hca_cqe, 64);

#endif
