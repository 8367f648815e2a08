// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* RoCE ports. The RDMA core fills their GID tables from their interfaces. */

#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>

#include "netdev/ethernet.h"

/* Comes before registration. Unregistering lets go of the interfaces. */
int hca_ethernet_bind_interfaces(struct hca_dev *dev)
{
	int err = 0;
	u32 port;

	rdma_for_each_port(&dev->ibdev, port)
		if (!err && hca_is_ethernet(dev, port))
			err = ib_device_set_netdev(&dev->ibdev,
						   hca_netdev(dev, port), port);
	return err;
}

/* Amends what the port status register said. */
void hca_ethernet_describe_port(struct hca_dev *dev, u32 port,
				struct ib_port_attr *attr)
{
	struct net_device *netdev = hca_netdev(dev, port);

	attr->gid_tbl_len = HCA_ETHERNET_GIDS;
	attr->pkey_tbl_len = 1;
	attr->ip_gids = true;
	attr->port_cap_flags |= IB_PORT_CM_SUP;
	if (!netif_running(netdev)) {
		attr->state = IB_PORT_DOWN;
		attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;
	} else if (!netif_carrier_ok(netdev)) {
		attr->state = IB_PORT_DOWN;
		attr->phys_state = IB_PORT_PHYS_STATE_POLLING;
	} else {
		attr->state = IB_PORT_ACTIVE;
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	}
}

void hca_roce_describe_immutable(struct hca_dev *dev,
				 struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP |
				    RDMA_CORE_PORT_RAW_PACKET;
	if (hca_has(dev, HCA_CAP_ROCE_V1))
		immutable->core_cap_flags |= RDMA_CORE_PORT_IBA_ROCE;
	immutable->gid_tbl_len = HCA_ETHERNET_GIDS;
	immutable->pkey_tbl_len = 1;
}

/* What the core needs to answer a datagram. */
void hca_roce_describe_completion(const struct hca_cqe *cqe, struct ib_wc *wc)
{
	static const u8 networks[] = {
		[HCA_NETWORK_ROCE_V1] = RDMA_NETWORK_ROCE_V1,
		[HCA_NETWORK_IPV4] = RDMA_NETWORK_IPV4,
		[HCA_NETWORK_IPV6] = RDMA_NETWORK_IPV6,
	};

	if (cqe->network >= ARRAY_SIZE(networks))
		return;
	wc->wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE | IB_WC_WITH_SMAC;
	wc->network_hdr_type = networks[cqe->network];
	memcpy(wc->smac, cqe->smac, sizeof(wc->smac));
	/* A tag of VLAN 0 carries only a priority. */
	if (le16_to_cpu(cqe->flags) & HCA_CQE_VLAN && cqe->vlan) {
		wc->wc_flags |= IB_WC_WITH_VLAN;
		wc->vlan_id = le16_to_cpu(cqe->vlan);
	}
}

void hca_ethernet_report_link(struct hca_dev *dev, u32 port, bool up)
{
	struct ib_event event = {
		.device = &dev->ibdev,
		.element.port_num = port,
		.event = up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR,
	};

	if (!ib_device_try_get(&dev->ibdev))
		return;
	ib_dispatch_event(&event);
	ib_device_put(&dev->ibdev);
}

static enum rdma_link_layer hca_get_link_layer(struct ib_device *ibdev,
					       u32 port)
{
	return hca_is_ethernet(to_hca_dev(ibdev), port) ?
		       IB_LINK_LAYER_ETHERNET :
		       IB_LINK_LAYER_INFINIBAND;
}

static int hca_set_gid(const struct ib_gid_attr *attr, struct hca_set_gid *set)
{
	set->port = attr->port_num;
	set->index = attr->index;
	return hca_command(to_hca_dev(attr->device), HCA_CMD_SET_GID, set,
			   sizeof(*set), NULL, 0);
}

static int hca_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct hca_set_gid set = {
		.type = attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP ?
				HCA_GID_ROCE_V2 :
				HCA_GID_ROCE_V1,
	};
	u16 vlan;
	int err;

	err = rdma_read_gid_l2_fields(attr, &vlan, set.mac);
	if (err)
		return err;
	if (vlan <= HCA_MAX_VLAN) {
		set.flags = HCA_GID_VLAN;
		set.vlan = cpu_to_le16(vlan);
	}
	memcpy(set.gid, attr->gid.raw, sizeof(set.gid));
	return hca_set_gid(attr, &set);
}

static int hca_del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct hca_set_gid set = { .type = HCA_GID_NONE };

	return hca_set_gid(attr, &set);
}

const struct ib_device_ops hca_roce_ops = {
	.add_gid = hca_add_gid,
	.del_gid = hca_del_gid,
	.get_link_layer = hca_get_link_layer,
};
