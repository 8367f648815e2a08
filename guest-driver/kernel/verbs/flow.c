// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Flow rules. The core lets only a process with CAP_NET_RAW make them. */

#include "verbs/raw.h"

#define HCA_IPV4_DONT_FRAGMENT 2
#define HCA_IPV4_MORE_FRAGMENTS 1

struct hca_flow {
	struct ib_flow ibflow;
	u32 handle;
};

static const u8 hca_flow_types[] = {
	[IB_FLOW_ATTR_NORMAL] = HCA_FLOW_NORMAL,
	[IB_FLOW_ATTR_ALL_DEFAULT] = HCA_FLOW_DEFAULT,
	[IB_FLOW_ATTR_MC_DEFAULT] = HCA_FLOW_MULTICAST_DEFAULT,
	[IB_FLOW_ATTR_SNIFFER] = HCA_FLOW_SNIFFER,
};

static void hca_put_ethernet(struct hca_flow_fields *to,
			     const struct ib_flow_eth_filter *from)
{
	memcpy(to->destination_mac, from->dst_mac, sizeof(from->dst_mac));
	memcpy(to->source_mac, from->src_mac, sizeof(from->src_mac));
	to->ethertype = from->ether_type;
	to->vlan = from->vlan_tag;
}

static void hca_put_ipv4(struct hca_flow_fields *to,
			 const struct ib_flow_ipv4_filter *from)
{
	memcpy(to->source_ip, &from->src_ip, sizeof(from->src_ip));
	memcpy(to->destination_ip, &from->dst_ip, sizeof(from->dst_ip));
	to->protocol = from->proto;
	to->traffic_class = from->tos;
	to->hop_limit = from->ttl;
	if (from->flags & IB_IPV4_DONT_FRAG)
		to->ipv4_flags |= HCA_IPV4_DONT_FRAGMENT;
	if (from->flags & IB_IPV4_MORE_FRAG)
		to->ipv4_flags |= HCA_IPV4_MORE_FRAGMENTS;
}

static void hca_put_ipv6(struct hca_flow_fields *to,
			 const struct ib_flow_ipv6_filter *from)
{
	memcpy(to->source_ip, from->src_ip, sizeof(from->src_ip));
	memcpy(to->destination_ip, from->dst_ip, sizeof(from->dst_ip));
	to->flow_label = from->flow_label;
	to->protocol = from->next_hdr;
	to->traffic_class = from->traffic_class;
	to->hop_limit = from->hop_limit;
}

static void hca_put_ports(struct hca_flow_fields *to,
			  const struct ib_flow_tcp_udp_filter *from)
{
	to->source_port = from->src_port;
	to->destination_port = from->dst_port;
}

static int hca_put_spec(struct hca_create_flow *rule,
			const union ib_flow_spec *spec)
{
	u8 layer;

	switch (spec->type) {
	case IB_FLOW_SPEC_ETH:
		layer = spec->eth.mask.vlan_tag ? HCA_LAYER_VLAN : 0;
		hca_put_ethernet(&rule->value, &spec->eth.val);
		hca_put_ethernet(&rule->mask, &spec->eth.mask);
		break;
	case IB_FLOW_SPEC_IPV4:
		layer = HCA_LAYER_IPV4;
		hca_put_ipv4(&rule->value, &spec->ipv4.val);
		hca_put_ipv4(&rule->mask, &spec->ipv4.mask);
		break;
	case IB_FLOW_SPEC_IPV6:
		layer = HCA_LAYER_IPV6;
		hca_put_ipv6(&rule->value, &spec->ipv6.val);
		hca_put_ipv6(&rule->mask, &spec->ipv6.mask);
		break;
	case IB_FLOW_SPEC_TCP:
	case IB_FLOW_SPEC_UDP:
		layer = spec->type == IB_FLOW_SPEC_TCP ? HCA_LAYER_TCP :
							 HCA_LAYER_UDP;
		hca_put_ports(&rule->value, &spec->tcp_udp.val);
		hca_put_ports(&rule->mask, &spec->tcp_udp.mask);
		break;
	default:
		return -EOPNOTSUPP;
	}
	rule->value.layers |= layer;
	rule->mask.layers |= layer;
	return 0;
}

static int hca_put_rule(struct hca_create_flow *rule,
			const struct ib_flow_attr *attr)
{
	const union ib_flow_spec *spec = attr->flows;
	unsigned long layers = 0;
	int err;
	int i;

	if (attr->type >= ARRAY_SIZE(hca_flow_types) ||
	    attr->flags & ~IB_FLOW_ATTR_FLAGS_DONT_TRAP)
		return -EOPNOTSUPP;
	rule->type = hca_flow_types[attr->type];
	rule->priority = cpu_to_le32(attr->priority);
	rule->port = attr->port;
	rule->flags = attr->flags ? HCA_FLOW_PASS_ON : 0;

	for (i = 0; i < attr->num_of_specs; i++) {
		err = hca_put_spec(rule, spec);
		if (err)
			return err;
		/* The upper digit of a type is its layer. */
		if (__test_and_set_bit(spec->type >> 4, &layers))
			return -EINVAL;
		spec = (const void *)spec + spec->size;
	}
	return 0;
}

static struct ib_flow *hca_create_flow(struct ib_qp *qp,
				       struct ib_flow_attr *attr,
				       struct ib_udata *udata)
{
	struct hca_create_flow rule = {
		.qp = cpu_to_le32(to_hca_qp(qp)->handle),
	};
	struct hca_flow *flow;
	int err;

	if (qp->qp_type != IB_QPT_RAW_PACKET || hca_expect_no_request(udata))
		return ERR_PTR(-EOPNOTSUPP);
	err = hca_put_rule(&rule, attr);
	if (err)
		return ERR_PTR(err);

	flow = kzalloc(sizeof(*flow), GFP_KERNEL);
	if (!flow)
		return ERR_PTR(-ENOMEM);
	err = hca_create_object(to_hca_dev(qp->device), HCA_CMD_CREATE_FLOW,
				&rule, sizeof(rule), &flow->handle);
	if (err) {
		kfree(flow);
		return ERR_PTR(err);
	}
	return &flow->ibflow;
}

static int hca_destroy_flow(struct ib_flow *ibflow)
{
	struct hca_flow *flow = container_of(ibflow, struct hca_flow, ibflow);

	hca_destroy_object(to_hca_dev(ibflow->device), HCA_CMD_DESTROY_FLOW,
			   flow->handle);
	kfree(flow);
	return 0;
}

const struct ib_device_ops hca_flow_ops = {
	.create_flow = hca_create_flow,
	.destroy_flow = hca_destroy_flow,
};
