// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The PF's commands for its VFs, and "ip link set ... vf" on top of them. */

#include <linux/if_link.h>

#include "sriov/sriov.h"

static_assert((int)HCA_VF_LINK_AUTO == IFLA_VF_LINK_STATE_AUTO);
static_assert((int)HCA_VF_LINK_UP == IFLA_VF_LINK_STATE_ENABLE);
static_assert((int)HCA_VF_LINK_DOWN == IFLA_VF_LINK_STATE_DISABLE);

static bool hca_has_vf(const struct hca_dev *dev, int vf)
{
	return vf >= 0 && vf < le16_to_cpu(dev->caps.total_vfs);
}

int hca_query_vf(struct hca_dev *dev, int vf, u32 port,
		 struct hca_vf_status *status)
{
	struct hca_query_vf query = { .vf = cpu_to_le16(vf), .port = port };

	if (!hca_has_vf(dev, vf))
		return -EINVAL;
	return hca_command(dev, HCA_CMD_QUERY_VF, &query, sizeof(query), status,
			   sizeof(*status));
}

int hca_modify_vf(struct hca_dev *dev, int vf, u32 port,
		  enum hca_vf_setting mask,
		  const struct hca_vf_settings *settings)
{
	struct hca_modify_vf modify = {
		.vf = cpu_to_le16(vf),
		.port = port,
		.mask = cpu_to_le32(mask),
		.settings = *settings,
	};
	int err;

	if (!hca_has_vf(dev, vf))
		return -EINVAL;
	err = hca_command(dev, HCA_CMD_MODIFY_VF, &modify, sizeof(modify), NULL,
			  0);
	if (!err)
		hca_vf_remember(dev, vf, port, mask);
	return err;
}

static int hca_set_vf_link_state(struct ib_device *ibdev, int vf, u32 port,
				 int state)
{
	struct hca_vf_settings settings = { .link = state };

	if (state < HCA_VF_LINK_AUTO || state > HCA_VF_LINK_DOWN)
		return -EINVAL;
	return hca_modify_vf(to_hca_dev(ibdev), vf, port, HCA_VF_SET_LINK,
			     &settings);
}

static int hca_set_vf_guid(struct ib_device *ibdev, int vf, u32 port, u64 guid,
			   int type)
{
	struct hca_vf_settings settings = {
		.node_guid = cpu_to_le64(guid),
		.port_guid = cpu_to_le64(guid),
	};

	return hca_modify_vf(to_hca_dev(ibdev), vf, port,
			     type == IFLA_VF_IB_NODE_GUID ?
				     HCA_VF_SET_NODE_GUID :
				     HCA_VF_SET_PORT_GUID,
			     &settings);
}

static int hca_get_vf_config(struct ib_device *ibdev, int vf, u32 port,
			     struct ifla_vf_info *info)
{
	struct hca_vf_status status;
	int err;

	err = hca_query_vf(to_hca_dev(ibdev), vf, port, &status);
	if (!err)
		info->linkstate = status.settings.link;
	return err;
}

static int hca_get_vf_guid(struct ib_device *ibdev, int vf, u32 port,
			   struct ifla_vf_guid *node_guid,
			   struct ifla_vf_guid *port_guid)
{
	struct hca_vf_status status;
	int err;

	err = hca_query_vf(to_hca_dev(ibdev), vf, port, &status);
	if (err)
		return err;
	node_guid->guid = le64_to_cpu(status.settings.node_guid);
	port_guid->guid = le64_to_cpu(status.settings.port_guid);
	return 0;
}

static int hca_get_vf_stats(struct ib_device *ibdev, int vf, u32 port,
			    struct ifla_vf_stats *stats)
{
	struct hca_vf_status status;
	int err;

	err = hca_query_vf(to_hca_dev(ibdev), vf, port, &status);
	if (err)
		return err;
	stats->tx_packets = le64_to_cpu(status.traffic.sent_packets);
	stats->tx_bytes = le64_to_cpu(status.traffic.sent_bytes);
	stats->tx_dropped = le64_to_cpu(status.traffic.refused);
	stats->rx_packets = le64_to_cpu(status.traffic.received_packets);
	stats->rx_bytes = le64_to_cpu(status.traffic.received_bytes);
	stats->multicast = le64_to_cpu(status.traffic.received_multicasts);
	return 0;
}

const struct ib_device_ops hca_vf_admin_ops = {
	.get_vf_config = hca_get_vf_config,
	.get_vf_guid = hca_get_vf_guid,
	.get_vf_stats = hca_get_vf_stats,
	.set_vf_guid = hca_set_vf_guid,
	.set_vf_link_state = hca_set_vf_link_state,
};
