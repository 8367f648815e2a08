// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* ethtool. The kernel calls none of this while the function is being reset. */

#include <linux/ethtool.h>

#include "function/function.h"
#include "netdev/net.h"

/* The range for ethtool -G. The upper end bounds a channel's pinned pages. */
#define HCA_NET_MIN_ENTRIES 16
#define HCA_NET_MAX_ENTRIES 4096

static const char *const hca_counter_names[HCA_NET_COUNTERS] = {
	[HCA_RX_PACKETS] = "rx_packets",
	[HCA_RX_BYTES] = "rx_bytes",
	[HCA_RX_MULTICASTS] = "rx_multicasts",
	[HCA_RX_CHECKSUMS] = "rx_checksums",
	[HCA_RX_VLAN_TAGS] = "rx_vlan_tags",
	[HCA_RX_ERRORS] = "rx_errors",
	[HCA_RX_NO_MEMORY] = "rx_no_memory",
	[HCA_RX_OUT_OF_BUFFER] = "rx_out_of_buffer",
	[HCA_TX_PACKETS] = "tx_packets",
	[HCA_TX_BYTES] = "tx_bytes",
	[HCA_TX_CHECKSUMS] = "tx_checksums",
	[HCA_TX_VLAN_TAGS] = "tx_vlan_tags",
	[HCA_TX_LARGE_SENDS] = "tx_large_sends",
	[HCA_TX_ERRORS] = "tx_errors",
	[HCA_TX_DROPPED] = "tx_dropped",
	[HCA_TX_STOPS] = "tx_stops",
};

/* Those that are also shown for each channel. */
static const enum hca_net_counter hca_channel_counters[] = {
	HCA_RX_PACKETS,
	HCA_RX_BYTES,
	HCA_TX_PACKETS,
	HCA_TX_BYTES,
};

struct hca_device_counters {
	struct hca_reg_traffic traffic;
	struct hca_reg_ethernet_counters ethernet;
};

#define HCA_TRAFFIC_COUNTER(field) \
	{ "function_" #field,      \
	  offsetof(struct hca_device_counters, traffic.field) }
#define HCA_ETHERNET_COUNTER(field) \
	{ #field, offsetof(struct hca_device_counters, ethernet.field) }

static const struct {
	const char *name;
	size_t offset;
} hca_device_counters[] = {
	HCA_TRAFFIC_COUNTER(sent_packets),
	HCA_TRAFFIC_COUNTER(sent_bytes),
	HCA_TRAFFIC_COUNTER(received_packets),
	HCA_TRAFFIC_COUNTER(received_bytes),
	HCA_TRAFFIC_COUNTER(refused),
	HCA_ETHERNET_COUNTER(port_sent_frames),
	HCA_ETHERNET_COUNTER(port_sent_bytes),
	HCA_ETHERNET_COUNTER(port_received_frames),
	HCA_ETHERNET_COUNTER(port_received_bytes),
	HCA_ETHERNET_COUNTER(port_too_short),
	HCA_ETHERNET_COUNTER(too_long),
	HCA_ETHERNET_COUNTER(malformed),
	HCA_ETHERNET_COUNTER(bad_icrc),
	HCA_ETHERNET_COUNTER(wrong_address),
	HCA_ETHERNET_COUNTER(unknown_qp),
	HCA_ETHERNET_COUNTER(unclaimed),
	HCA_ETHERNET_COUNTER(send_discards),
	HCA_ETHERNET_COUNTER(ecn_marked),
	HCA_ETHERNET_COUNTER(cnps_sent),
	HCA_ETHERNET_COUNTER(cnps_received),
};

u32 hca_net_max_channels(const struct hca_dev *dev)
{
	return hca_has(dev, HCA_CAP_RSS) ? HCA_NET_MAX_CHANNELS : 1;
}

/* Of either ring of a channel. They share a CQ. */
u32 hca_net_max_entries(const struct hca_dev *dev)
{
	return min3((u32)HCA_NET_MAX_ENTRIES, dev->limits.max_wqes,
		    dev->limits.max_cqes / 2);
}

static void hca_get_drvinfo(struct net_device *netdev,
			    struct ethtool_drvinfo *info)
{
	struct hca_net *net = netdev_priv(netdev);

	strscpy(info->driver, KBUILD_MODNAME);
	strscpy(info->bus_info, pci_name(net->dev->pdev));
	strscpy(info->fw_version, net->dev->function->firmware_version);
}

static int hca_get_link_ksettings(struct net_device *netdev,
				  struct ethtool_link_ksettings *settings)
{
	struct hca_reg_ethernet port;
	int err;

	settings->base.port = PORT_DA;
	settings->base.speed = SPEED_UNKNOWN;
	settings->base.duplex = DUPLEX_UNKNOWN;
	if (!netif_carrier_ok(netdev))
		return 0;
	err = hca_net_read_port(netdev_priv(netdev), &port);
	if (err)
		return err;
	settings->base.speed = le32_to_cpu(port.speed);
	settings->base.duplex = DUPLEX_FULL;
	return 0;
}

static int hca_get_sset_count(struct net_device *netdev, int set)
{
	struct hca_net *net = netdev_priv(netdev);

	if (set != ETH_SS_STATS)
		return -EOPNOTSUPP;
	return HCA_NET_COUNTERS + ARRAY_SIZE(hca_device_counters) +
	       net->config.channels * ARRAY_SIZE(hca_channel_counters);
}

static void hca_get_strings(struct net_device *netdev, u32 set, u8 *names)
{
	struct hca_net *net = netdev_priv(netdev);
	u32 channel, i;

	if (set != ETH_SS_STATS)
		return;
	for (i = 0; i < HCA_NET_COUNTERS; i++)
		ethtool_puts(&names, hca_counter_names[i]);
	for (i = 0; i < ARRAY_SIZE(hca_device_counters); i++)
		ethtool_puts(&names, hca_device_counters[i].name);
	for (channel = 0; channel < net->config.channels; channel++)
		for (i = 0; i < ARRAY_SIZE(hca_channel_counters); i++)
			ethtool_sprintf(&names, "queue%u_%s", channel,
					hca_counter_names
						[hca_channel_counters[i]]);
}

static void hca_get_ethtool_stats(struct net_device *netdev,
				  struct ethtool_stats *request, u64 *values)
{
	struct hca_net *net = netdev_priv(netdev);
	struct hca_device_counters device = {};
	u32 channel, i;

	for (i = 0; i < HCA_NET_COUNTERS; i++)
		values[i] = hca_net_total(net, i);
	for (i = 0; net->channels && i < net->config.channels; i++)
		values[HCA_RX_OUT_OF_BUFFER] +=
			hca_channel_drops(&net->channels[i]);
	values += HCA_NET_COUNTERS;

	hca_read_register(net->dev, HCA_REG_TRAFFIC, net->port, 0,
			  &device.traffic, sizeof(device.traffic));
	hca_read_register(net->dev, HCA_REG_ETHERNET_COUNTERS, net->port, 0,
			  &device.ethernet, sizeof(device.ethernet));
	for (i = 0; i < ARRAY_SIZE(hca_device_counters); i++)
		*values++ = le64_to_cpup((void *)&device +
					 hca_device_counters[i].offset);

	for (channel = 0; channel < net->config.channels; channel++)
		for (i = 0; i < ARRAY_SIZE(hca_channel_counters); i++)
			*values++ = READ_ONCE(
				net->counters[channel]
					     [hca_channel_counters[i]]);
}

static void hca_get_channels(struct net_device *netdev,
			     struct ethtool_channels *channels)
{
	struct hca_net *net = netdev_priv(netdev);

	channels->max_combined = hca_net_max_channels(net->dev);
	channels->combined_count = net->config.channels;
}

static int hca_set_channels(struct net_device *netdev,
			    struct ethtool_channels *channels)
{
	struct hca_net *net = netdev_priv(netdev);
	struct hca_net_config config = net->config;

	config.channels = channels->combined_count;
	return hca_net_reconfigure(net, &config);
}

static void hca_get_ringparam(struct net_device *netdev,
			      struct ethtool_ringparam *rings,
			      struct kernel_ethtool_ringparam *more,
			      struct netlink_ext_ack *extack)
{
	struct hca_net *net = netdev_priv(netdev);

	rings->rx_max_pending = hca_net_max_entries(net->dev);
	rings->tx_max_pending = rings->rx_max_pending;
	rings->rx_pending = net->config.recvs;
	rings->tx_pending = net->config.sends;
}

static u32 hca_round_entries(const struct hca_dev *dev, u32 entries)
{
	return min_t(u32, hca_net_max_entries(dev),
		     roundup_pow_of_two(
			     max_t(u32, entries, HCA_NET_MIN_ENTRIES)));
}

static int hca_set_ringparam(struct net_device *netdev,
			     struct ethtool_ringparam *rings,
			     struct kernel_ethtool_ringparam *more,
			     struct netlink_ext_ack *extack)
{
	struct hca_net *net = netdev_priv(netdev);
	struct hca_net_config config = net->config;

	config.recvs = hca_round_entries(net->dev, rings->rx_pending);
	config.sends = hca_round_entries(net->dev, rings->tx_pending);
	return hca_net_reconfigure(net, &config);
}

static bool hca_has_rss(const struct net_device *netdev)
{
	return netdev->hw_features & NETIF_F_RXHASH;
}

static u32 hca_get_rxfh_key_size(struct net_device *netdev)
{
	return hca_has_rss(netdev) ? HCA_RSS_KEY_SIZE : 0;
}

static u32 hca_get_rxfh_indir_size(struct net_device *netdev)
{
	return hca_has_rss(netdev) ? HCA_NET_RSS_ENTRIES : 0;
}

static int hca_get_rxfh(struct net_device *netdev,
			struct ethtool_rxfh_param *rxfh)
{
	struct hca_net *net = netdev_priv(netdev);
	u32 i;

	if (!hca_has_rss(netdev))
		return -EOPNOTSUPP;
	rxfh->hfunc = ETH_RSS_HASH_TOP;
	if (rxfh->key)
		memcpy(rxfh->key, net->rss.key, sizeof(net->rss.key));
	for (i = 0; rxfh->indir && i < HCA_NET_RSS_ENTRIES; i++)
		rxfh->indir[i] = net->rss.table[i];
	return 0;
}

static int hca_set_rxfh(struct net_device *netdev,
			struct ethtool_rxfh_param *rxfh,
			struct netlink_ext_ack *extack)
{
	struct hca_net *net = netdev_priv(netdev);
	struct hca_net_rss rss = net->rss;
	u32 i;

	if (!hca_has_rss(netdev) || (rxfh->hfunc != ETH_RSS_HASH_NO_CHANGE &&
				     rxfh->hfunc != ETH_RSS_HASH_TOP))
		return -EOPNOTSUPP;
	if (rxfh->key)
		memcpy(rss.key, rxfh->key, sizeof(rss.key));
	for (i = 0; rxfh->indir && i < HCA_NET_RSS_ENTRIES; i++)
		rss.table[i] = rxfh->indir[i];
	return hca_net_set_rss(net, &rss);
}

#define HCA_HASH_ADDRESSES (RXH_IP_SRC | RXH_IP_DST)
#define HCA_HASH_PORTS (RXH_L4_B_0_1 | RXH_L4_B_2_3)

/* The ports that a kind of flow may have hashed, over either version of IP. */
static u32 hca_port_fields(u32 flow_type)
{
	if (flow_type == TCP_V4_FLOW || flow_type == TCP_V6_FLOW)
		return HCA_RSS_TCP_SOURCE | HCA_RSS_TCP_DESTINATION;
	if (flow_type == UDP_V4_FLOW || flow_type == UDP_V6_FLOW)
		return HCA_RSS_UDP_SOURCE | HCA_RSS_UDP_DESTINATION;
	return 0;
}

static u32 hca_get_rx_ring_count(struct net_device *netdev)
{
	struct hca_net *net = netdev_priv(netdev);

	return net->config.channels;
}

static int hca_get_rxfh_fields(struct net_device *netdev,
			       struct hca_hash_fields *fields)
{
	struct hca_net *net = netdev_priv(netdev);

	if (!hca_has_rss(netdev))
		return -EOPNOTSUPP;
	fields->data = fields->flow_type == ETHER_FLOW ? 0 : HCA_HASH_ADDRESSES;
	if (net->rss.fields & hca_port_fields(fields->flow_type))
		fields->data |= HCA_HASH_PORTS;
	return 0;
}

static int hca_set_rxfh_fields(struct net_device *netdev,
			       const struct hca_hash_fields *fields,
			       struct netlink_ext_ack *extack)
{
	struct hca_net *net = netdev_priv(netdev);
	u32 ports = hca_port_fields(fields->flow_type);
	struct hca_net_rss rss = net->rss;

	if (!hca_has_rss(netdev) || !ports)
		return -EOPNOTSUPP;
	if (fields->data == (HCA_HASH_ADDRESSES | HCA_HASH_PORTS))
		rss.fields |= ports;
	else if (fields->data == HCA_HASH_ADDRESSES)
		rss.fields &= ~ports;
	else
		return -EINVAL;
	return hca_net_set_rss(net, &rss);
}

#ifdef HCA_RSS_BY_RXNFC
static int hca_get_rxnfc(struct net_device *netdev, struct ethtool_rxnfc *nfc,
			 u32 *rules)
{
	if (nfc->cmd == ETHTOOL_GRXFH)
		return hca_get_rxfh_fields(netdev, nfc);
	if (nfc->cmd != ETHTOOL_GRXRINGS)
		return -EOPNOTSUPP;
	nfc->data = hca_get_rx_ring_count(netdev);
	return 0;
}

static int hca_set_rxnfc(struct net_device *netdev, struct ethtool_rxnfc *nfc)
{
	if (nfc->cmd != ETHTOOL_SRXFH)
		return -EOPNOTSUPP;
	return hca_set_rxfh_fields(netdev, nfc, NULL);
}
#endif

const struct ethtool_ops hca_ethtool_ops = {
	.get_channels = hca_get_channels,
	.get_drvinfo = hca_get_drvinfo,
	.get_ethtool_stats = hca_get_ethtool_stats,
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = hca_get_link_ksettings,
	.get_ringparam = hca_get_ringparam,
	.get_rxfh = hca_get_rxfh,
	.get_rxfh_indir_size = hca_get_rxfh_indir_size,
	.get_rxfh_key_size = hca_get_rxfh_key_size,
	.get_sset_count = hca_get_sset_count,
	.get_strings = hca_get_strings,
	.get_ts_info = ethtool_op_get_ts_info,
	.set_channels = hca_set_channels,
	.set_ringparam = hca_set_ringparam,
	.set_rxfh = hca_set_rxfh,
#ifdef HCA_RSS_BY_RXNFC
	.get_rxnfc = hca_get_rxnfc,
	.set_rxnfc = hca_set_rxnfc,
#else
	.get_rx_ring_count = hca_get_rx_ring_count,
	.get_rxfh_fields = hca_get_rxfh_fields,
	.set_rxfh_fields = hca_set_rxfh_fields,
#endif
};
