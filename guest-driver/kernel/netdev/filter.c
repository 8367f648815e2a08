// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Keeps an interface's flow rules in step with its address lists. */

#include "netdev/net.h"

/* With more addresses of its kind, a list gives way to a rule for all. */
#define HCA_NET_MAX_UNICASTS 64
/* Half of the filters. With more groups, the interface takes all multicasts. */
#define HCA_NET_MAX_MULTICASTS 128

/* The other two are for the interface's own address and for broadcasts. */
static_assert(2 + HCA_NET_MAX_UNICASTS + HCA_NET_MAX_MULTICASTS <=
	      HCA_NET_MAX_FILTERS);

static void hca_net_add_wanted(struct hca_net *net, u32 *count,
			       enum hca_flow_type type, const u8 *mac)
{
	struct hca_net_match *match = &net->wanted[(*count)++];

	*match = (struct hca_net_match){ .type = type };
	if (mac)
		ether_addr_copy(match->mac, mac);
}

/* Fills net->wanted, and returns how far. */
static u32 hca_net_list_wanted(struct hca_net *net, bool promiscuous)
{
	struct net_device *netdev = net->netdev;
	struct netdev_hw_addr *address;
	u32 count = 0;

	netif_addr_lock_bh(netdev);
	hca_net_add_wanted(net, &count, HCA_FLOW_NORMAL, netdev->dev_addr);
	hca_net_add_wanted(net, &count, HCA_FLOW_NORMAL, netdev->broadcast);
	if (promiscuous || netdev->flags & IFF_PROMISC ||
	    netdev_uc_count(netdev) > HCA_NET_MAX_UNICASTS) {
		hca_net_add_wanted(net, &count, HCA_FLOW_DEFAULT, NULL);
		goto unlock;
	}
	netdev_for_each_uc_addr(address, netdev)
		hca_net_add_wanted(net, &count, HCA_FLOW_NORMAL, address->addr);
	if (netdev->flags & IFF_ALLMULTI ||
	    netdev_mc_count(netdev) > HCA_NET_MAX_MULTICASTS) {
		hca_net_add_wanted(net, &count, HCA_FLOW_MULTICAST_DEFAULT,
				   NULL);
		goto unlock;
	}
	netdev_for_each_mc_addr(address, netdev)
		hca_net_add_wanted(net, &count, HCA_FLOW_NORMAL, address->addr);
unlock:
	netif_addr_unlock_bh(netdev);
	return count;
}

static bool hca_net_is_wanted(const struct hca_net *net, u32 wanted,
			      const struct hca_net_match *match)
{
	while (wanted--)
		if (!memcmp(&net->wanted[wanted], match, sizeof(*match)))
			return true;
	return false;
}

static int hca_net_add_filter(struct hca_net *net,
			      const struct hca_net_match *match)
{
	struct hca_net_filter *filter = &net->filters[net->filter_count];
	struct hca_create_flow create = {
		.qp = cpu_to_le32(net->filtered_qp),
		.priority = cpu_to_le32(HCA_INTERFACE_PRIORITY),
		.port = net->port,
		.type = match->type,
	};
	int err;
	u32 i;

	for (i = 0; i < net->filter_count; i++)
		if (!memcmp(&net->filters[i].match, match, sizeof(*match)))
			return 0;
	if (match->type == HCA_FLOW_NORMAL) {
		ether_addr_copy(create.value.destination_mac, match->mac);
		eth_broadcast_addr(create.mask.destination_mac);
	}
	err = hca_create_object(net->dev, HCA_CMD_CREATE_FLOW, &create,
				sizeof(create), &filter->flow);
	if (err)
		return err;
	filter->match = *match;
	net->filter_count++;
	return 0;
}

static int hca_net_apply_filters(struct hca_net *net, bool promiscuous)
{
	u32 wanted = hca_net_list_wanted(net, promiscuous), i;
	int err = 0;

	for (i = net->filter_count; i--;) {
		struct hca_net_filter *filter = &net->filters[i];

		if (hca_net_is_wanted(net, wanted, &filter->match))
			continue;
		hca_destroy_object(net->dev, HCA_CMD_DESTROY_FLOW,
				   filter->flow);
		*filter = net->filters[--net->filter_count];
	}
	for (i = 0; !err && i < wanted; i++)
		err = hca_net_add_filter(net, &net->wanted[i]);
	return err;
}

/* Processes may have used up the function's rules; then fewer must do. */
int hca_net_sync_filters(struct hca_net *net)
{
	if (!net->channels || !hca_net_apply_filters(net, false))
		return 0;
	return hca_net_apply_filters(net, true);
}
