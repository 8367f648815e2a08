/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* How a PF administers its virtual functions. */
#ifndef HCA_SPEC_VIRTUAL_FUNCTIONS_H
#define HCA_SPEC_VIRTUAL_FUNCTIONS_H

#include <hca/port_registers.h>

#define HCA_MAX_VFS 127
#define HCA_VF_PKEYS 16
#define HCA_VF_NO_PKEY 0xff
#define HCA_VF_MAX_QUOTA 65536

enum hca_vf_link {
	HCA_VF_LINK_AUTO = 0, /* ACTIVE with the port, once its GUID is known */
	HCA_VF_LINK_UP = 1, /* ACTIVE whatever the port does */
	HCA_VF_LINK_DOWN = 2, /* DOWN, and it passes no packet */
};

/* Settings outlive the VF's resets, until the PF's teardown or reset. */
struct hca_vf_settings {
	__le64 node_guid; /* the VF reads it with QUERY_CAPS */
	__le64 port_guid; /* of this port */
	__le32 max_qps; /* each quota from 1 to HCA_VF_MAX_QUOTA */
	__le32 max_cqs;
	__le32 max_srqs;
	__le32 max_regions;
	__u8 pkeys[HCA_VF_PKEYS]; /* this port's index for each, or NO_PKEY */
	__u8 link; /* enum hca_vf_link, of this port */
	__u8 spoof_check; /* Ethernet: 1 drops what it sends from another MAC */
	__u8 mac[6]; /* Ethernet: zero gives it back its own, and the choice */
	__le16 vlan; /* Ethernet: the VLAN that it is confined to, or 0 */
	__u8 priority; /* Ethernet: 0 to 7, in that VLAN's tags */
	__u8 reserved[69];
};
HCA_ASSERT_SIZE(hca_vf_settings, 128);

struct hca_query_vf {
	__le16 vf; /* from 0, and below total_vfs; it need not be enabled */
	__u8 port;
	__u8 reserved[5];
};
HCA_ASSERT_SIZE(hca_query_vf, 8);

struct hca_vf_status {
	struct hca_vf_settings settings;
	struct hca_reg_traffic traffic;
	__u8 port_state; /* as the VF sees it */
	__u8 reserved[63];
};
HCA_ASSERT_SIZE(hca_vf_status, 256);

enum hca_vf_setting {
	HCA_VF_SET_NODE_GUID = 1 << 0,
	HCA_VF_SET_PORT_GUID = 1 << 1,
	HCA_VF_SET_QUOTAS = 1 << 2, /* all four */
	HCA_VF_SET_PKEYS = 1 << 3,
	HCA_VF_SET_LINK = 1 << 4,
	HCA_VF_SET_MAC = 1 << 5,
	HCA_VF_SET_VLAN = 1 << 6, /* with its priority */
	HCA_VF_SET_SPOOF_CHECK = 1 << 7,
};

struct hca_modify_vf {
	__le16 vf;
	__u8 port;
	__u8 reserved0;
	__le32 mask; /* enum hca_vf_setting */
	__u8 reserved1[24];
	struct hca_vf_settings settings;
};
HCA_ASSERT_SIZE(hca_modify_vf, 160);

#endif
