/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Ethernet ports: a function's address, its GID table and its counters. */
#ifndef HCA_SPEC_ETHERNET_H
#define HCA_SPEC_ETHERNET_H

#include <hca/types.h>

/* An MTU counts what follows the Ethernet header and its VLAN tags. */
#define HCA_ETHERNET_MIN_MTU 68
#define HCA_ETHERNET_MAX_MTU 9600
#define HCA_ETHERNET_GIDS 128
#define HCA_MAX_VLAN 4094

/* The RDMA transport of an Ethernet port. */
enum hca_ethernet_protocol {
	HCA_PROTOCOL_ROCE = 1,
	HCA_PROTOCOL_IWARP = 2,
};

enum hca_ethernet_flags {
	HCA_ETHERNET_MAC_ASSIGNED = 1 << 0, /* by the PF: the VF keeps it */
};

struct hca_reg_ethernet {
	__u8 permanent_mac[6]; /* INIT_HCA makes it the current one */
	__u8 mac[6];
	__le16 mtu; /* INIT_HCA sets it to 1500 */
	__u8 protocol; /* enum hca_ethernet_protocol */
	__u8 flags; /* enum hca_ethernet_flags */
	__le32 speed; /* Mb/s */
	__u8 reserved[12];
};
HCA_ASSERT_SIZE(hca_reg_ethernet, 32);

enum hca_ethernet_setting {
	HCA_ETHERNET_SET_MAC = 1 << 0,
	HCA_ETHERNET_SET_MTU = 1 << 1,
};

struct hca_set_ethernet {
	__u8 port;
	__u8 mask; /* enum hca_ethernet_setting */
	__le16 mtu;
	__u8 mac[6]; /* unicast, and no other function's on this port */
	__u8 reserved[22];
};
HCA_ASSERT_SIZE(hca_set_ethernet, 32);

enum hca_gid_type {
	HCA_GID_NONE = 0, /* empties the entry */
	HCA_GID_ROCE_V1 = 1,
	HCA_GID_ROCE_V2 = 2, /* over IPv4 if the GID is ::ffff:a.b.c.d */
};

enum hca_gid_flags {
	HCA_GID_VLAN = 1 << 0,
};

struct hca_set_gid {
	__u8 port;
	__u8 index; /* below HCA_ETHERNET_GIDS */
	__u8 type; /* enum hca_gid_type */
	__u8 flags; /* enum hca_gid_flags */
	__le16 vlan; /* with HCA_GID_VLAN: 0 to HCA_MAX_VLAN */
	__u8 mac[6]; /* the source of its packets */
	__u8 reserved[4];
	__u8 gid[16];
};
HCA_ASSERT_SIZE(hca_set_gid, 32);

/* Packets since INIT_HCA. A VF reads zero in those that begin with port_. */
struct hca_reg_ethernet_counters {
	__le64 port_sent_frames; /* on the wire, by all functions */
	__le64 port_sent_bytes; /* without the frame check sequence */
	__le64 port_received_frames;
	__le64 port_received_bytes;
	__le64 port_too_short; /* less than an Ethernet header */
	__le64 too_long; /* received, and above the function's MTU */
	__le64 malformed; /* RoCE, with a bad header, length or checksum */
	__le64 bad_icrc;
	__le64 wrong_address; /* RoCE, for another MAC, VLAN or GID */
	__le64 unknown_qp; /* RoCE, for no QP of this function */
	__le64 unclaimed; /* not RoCE, and nothing took it */
	__le64 send_discards; /* above the MTU, from no GID, or without link */
	__le64 ecn_marked; /* received with Congestion Experienced */
	__le64 cnps_sent;
	__le64 cnps_received;
	__le64 reserved[17];
};
HCA_ASSERT_SIZE(hca_reg_ethernet_counters, 256);

#endif
