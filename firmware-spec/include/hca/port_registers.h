/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The registers behind READ_REGISTER and WRITE_REGISTER. */
#ifndef HCA_SPEC_PORT_REGISTERS_H
#define HCA_SPEC_PORT_REGISTERS_H

#include <hca/types.h>

/* Node registers take port 0. Only tables take an index other than 0. */
enum hca_register_id {
	HCA_REG_NODE_DESCRIPTION = 0x01, /* RW: struct hca_reg_node_description */
	HCA_REG_SYSTEM_IMAGE = 0x02, /* RW: struct hca_reg_system_image */
	HCA_REG_PORT_STATUS = 0x10, /* RO: struct hca_reg_port_status */
	HCA_REG_PORT_ADMIN = 0x11, /* RW: struct hca_reg_port_admin */
	HCA_REG_PORT_CAPABILITIES = 0x12, /* WO: struct hca_reg_port_capabilities */
	HCA_REG_GID = 0x13, /* RO table: struct hca_reg_gid */
	HCA_REG_PKEY = 0x14, /* RO table: struct hca_reg_pkey */
	HCA_REG_TRAFFIC = 0x15, /* RO: struct hca_reg_traffic */
	HCA_REG_ETHERNET = 0x16, /* RO: struct hca_reg_ethernet */
	HCA_REG_ETHERNET_COUNTERS = 0x17, /* RO: struct hca_reg_ethernet_counters */
};

struct hca_reg_node_description {
	__u8 text[64];
};
HCA_ASSERT_SIZE(hca_reg_node_description, 64);

struct hca_reg_system_image {
	__le64 guid;
};
HCA_ASSERT_SIZE(hca_reg_system_image, 8);

enum hca_link_layer {
	HCA_LINK_INFINIBAND = 1,
	HCA_LINK_ETHERNET = 2,
};

/* Fields that PortInfo also has use its codes. */
struct hca_reg_port_status {
	__le64 port_guid;
	__le64 subnet_prefix;
	__le32 capability_mask;
	__le16 capability_mask2;
	__le16 lid;
	__le16 sm_lid;
	__le16 pkey_violations;
	__le16 qkey_violations;
	__u8 link_layer; /* enum hca_link_layer */
	__u8 state;
	__u8 physical_state;
	__u8 lmc;
	__u8 sm_sl;
	__u8 subnet_timeout;
	__u8 max_mtu;
	__u8 active_mtu;
	__u8 active_width;
	__u8 active_speed; /* LinkSpeedActive */
	__u8 active_extended_speed; /* LinkSpeedExtActive, or 0 */
	__u8 vl_capability;
	__u8 init_type_reply;
	__u8 reserved[21];
};
HCA_ASSERT_SIZE(hca_reg_port_status, 64);

/* A port trains only while its function is RUNNING and `up` is 1. */
struct hca_reg_port_admin {
	__u8 up; /* INIT_HCA sets it to 1 */
	__u8 reserved[7];
};
HCA_ASSERT_SIZE(hca_reg_port_admin, 8);

/*
 * The bits of the capability mask that software may change: IsSM, IsSMDisabled,
 * and the CM, SNMP tunnel, device, vendor and boot management classes.
 */
#define HCA_PORT_SOFTWARE_CAPABILITIES 0x009b0402

enum hca_port_capability_flags {
	HCA_PORT_RESET_QKEY_VIOLATIONS = 1 << 0,
};

struct hca_reg_port_capabilities {
	__le32 set;
	__le32 clear; /* applied after `set` */
	__le32 flags; /* enum hca_port_capability_flags */
	__le32 reserved;
};
HCA_ASSERT_SIZE(hca_reg_port_capabilities, 16);

/* In wire order. An entry without a GUID is the subnet prefix and zeros. */
struct hca_reg_gid {
	__u8 gid[16];
};
HCA_ASSERT_SIZE(hca_reg_gid, 16);

struct hca_reg_pkey {
	__le16 pkey;
	__u8 reserved[6];
};
HCA_ASSERT_SIZE(hca_reg_pkey, 8);

/* This function's share of a port's traffic, with loopback, since INIT_HCA. */
struct hca_reg_traffic {
	__le64 sent_packets;
	__le64 sent_bytes; /* from the LRH or Ethernet header to the ICRC */
	__le64 received_packets;
	__le64 received_bytes;
	__le64 received_multicasts;
	__le64 refused; /* packets that it was not allowed to send */
	__le64 reserved[2];
};
HCA_ASSERT_SIZE(hca_reg_traffic, 64);

#endif
