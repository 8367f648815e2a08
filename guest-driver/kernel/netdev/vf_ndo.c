// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* "ip link set ... vf" on the interface of a PF. */

#include "netdev/net.h"
#include "sriov/sriov.h"

static int hca_net_modify_vf(struct net_device *netdev, int vf,
			     enum hca_vf_setting mask,
			     const struct hca_vf_settings *settings)
{
	struct hca_net *net = netdev_priv(netdev);

	if (!net->dev)
		return -ENODEV;
	return hca_modify_vf(net->dev, vf, net->port, mask, settings);
}

int hca_net_set_vf_mac(struct net_device *netdev, int vf, u8 *mac)
{
	struct hca_vf_settings settings = {};

	if (is_multicast_ether_addr(mac))
		return -EINVAL;
	memcpy(settings.mac, mac, ETH_ALEN);
	return hca_net_modify_vf(netdev, vf, HCA_VF_SET_MAC, &settings);
}

int hca_net_set_vf_vlan(struct net_device *netdev, int vf, u16 vlan,
			u8 priority, __be16 protocol)
{
	struct hca_vf_settings settings = {
		.vlan = cpu_to_le16(vlan),
		.priority = priority,
	};

	if (protocol != htons(ETH_P_8021Q))
		return -EPROTONOSUPPORT;
	if (vlan > HCA_MAX_VLAN || priority > VLAN_PRIO_MASK >> VLAN_PRIO_SHIFT)
		return -EINVAL;
	return hca_net_modify_vf(netdev, vf, HCA_VF_SET_VLAN, &settings);
}

int hca_net_set_vf_spoof_check(struct net_device *netdev, int vf, bool on)
{
	struct hca_vf_settings settings = { .spoof_check = on };

	return hca_net_modify_vf(netdev, vf, HCA_VF_SET_SPOOF_CHECK, &settings);
}

int hca_net_set_vf_link(struct net_device *netdev, int vf, int state)
{
	struct hca_net *net = netdev_priv(netdev);

	if (!net->dev)
		return -ENODEV;
	return hca_vf_admin_ops.set_vf_link_state(&net->dev->ibdev, vf,
						  net->port, state);
}

int hca_net_get_vf_config(struct net_device *netdev, int vf,
			  struct ifla_vf_info *info)
{
	struct hca_net *net = netdev_priv(netdev);
	struct hca_vf_status status;
	int err;

	if (!net->dev)
		return -ENODEV;
	err = hca_query_vf(net->dev, vf, net->port, &status);
	if (err)
		return err;
	info->vf = vf;
	memcpy(info->mac, status.settings.mac, ETH_ALEN);
	info->vlan = le16_to_cpu(status.settings.vlan);
	info->qos = status.settings.priority;
	info->spoofchk = status.settings.spoof_check;
	info->linkstate = status.settings.link;
	return 0;
}

int hca_net_get_vf_stats(struct net_device *netdev, int vf,
			 struct ifla_vf_stats *stats)
{
	struct hca_net *net = netdev_priv(netdev);

	if (!net->dev)
		return -ENODEV;
	return hca_vf_admin_ops.get_vf_stats(&net->dev->ibdev, vf, net->port,
					     stats);
}
