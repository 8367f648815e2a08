/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Raw packet QPs: their requests, flow rules and receive-side scaling. */
#ifndef HCA_SPEC_RAW_PACKET_H
#define HCA_SPEC_RAW_PACKET_H

#include <hca/types.h>

#define HCA_MAX_LSO_LENGTH 0x40000 /* of a large send, with its header */
#define HCA_MAX_FLOWS 1024 /* of each function */
#define HCA_MAX_RSS_ENTRIES 512
#define HCA_RSS_KEY_SIZE 40

enum hca_frame_flags {
	HCA_FRAME_INSERT_VLAN = 1 << 0,
};

/* Takes the place of the datagram segment on a raw QP. */
struct hca_wqe_frame {
	__le16 flags; /* enum hca_frame_flags */
	__le16 vlan; /* the tag's priority, drop eligibility and ID */
	__le16 mss; /* LSO: TCP payload bytes in each frame */
	__le16 header_length; /* LSO: bytes of the Ethernet, IP and TCP headers */
	__u8 reserved[8];
};
HCA_ASSERT_SIZE(hca_wqe_frame, 16);

enum hca_raw_option {
	HCA_RAW_STRIP_VLAN = 1 << 0,
};

struct hca_raw_options {
	__le32 qp;
	__le32 options; /* enum hca_raw_option */
};
HCA_ASSERT_SIZE(hca_raw_options, 8);

struct hca_raw_drops {
	__le64 frames; /* that found the QP not ready, or without a receive */
};
HCA_ASSERT_SIZE(hca_raw_drops, 8);

enum hca_flow_layer {
	HCA_LAYER_VLAN = 1 << 0,
	HCA_LAYER_IPV4 = 1 << 1,
	HCA_LAYER_IPV6 = 1 << 2,
	HCA_LAYER_TCP = 1 << 3, /* never in a fragment */
	HCA_LAYER_UDP = 1 << 4, /* never in a fragment */
};

/* What rules see of a frame. The fields of a layer that it lacks are zero. */
struct hca_flow_fields {
	__u8 destination_mac[6];
	__u8 source_mac[6];
	__be16 vlan; /* of the outer tag */
	__be16 ethertype; /* behind the tags */
	__u8 source_ip[16]; /* IPv4 has the first 4 bytes */
	__u8 destination_ip[16];
	__be16 source_port;
	__be16 destination_port;
	__be32 flow_label;
	__u8 layers; /* enum hca_flow_layer */
	__u8 protocol; /* or next header */
	__u8 traffic_class; /* or type of service */
	__u8 hop_limit; /* or time to live */
	__u8 ipv4_flags; /* 2: don't fragment, 1: more fragments */
	__u8 reserved[3];
};
HCA_ASSERT_SIZE(hca_flow_fields, 64);

enum hca_flow_type {
	HCA_FLOW_NORMAL = 0,
	HCA_FLOW_MULTICAST_DEFAULT = 1, /* multicasts that no NORMAL rule took */
	HCA_FLOW_DEFAULT = 2, /* all that no other rule took */
	HCA_FLOW_SNIFFER = 3, /* a copy of all that is received or sent */
};

enum hca_flow_flags {
	HCA_FLOW_PASS_ON = 1 << 0, /* later rules see the frame too */
};

struct hca_create_flow {
	__le32 qp; /* a raw QP; DESTROY_QP destroys its rules */
	__le32 priority; /* the lowest comes first */
	__u8 port;
	__u8 type; /* enum hca_flow_type */
	__u8 flags; /* enum hca_flow_flags */
	__u8 reserved[21];
	struct hca_flow_fields value;
	struct hca_flow_fields mask; /* the bits that must equal those of `value` */
};
HCA_ASSERT_SIZE(hca_create_flow, 160);

enum hca_rss_field {
	HCA_RSS_IPV4_SOURCE = 1 << 0,
	HCA_RSS_IPV4_DESTINATION = 1 << 1,
	HCA_RSS_IPV6_SOURCE = 1 << 2,
	HCA_RSS_IPV6_DESTINATION = 1 << 3,
	HCA_RSS_TCP_SOURCE = 1 << 4,
	HCA_RSS_TCP_DESTINATION = 1 << 5,
	HCA_RSS_UDP_SOURCE = 1 << 6,
	HCA_RSS_UDP_DESTINATION = 1 << 7,
};

/* Gives a QP its indirection table, or replaces it between two frames. */
struct hca_set_rss {
	__le32 qp; /* a raw QP without a receive ring */
	__le32 fields; /* enum hca_rss_field */
	__le32 entries; /* a power of two, up to HCA_MAX_RSS_ENTRIES */
	__u8 reserved[12];
	__u8 key[HCA_RSS_KEY_SIZE];
	__le32 qps[]; /* raw QPs with receive rings */
};
HCA_ASSERT_SIZE(hca_set_rss, 64);

#endif
