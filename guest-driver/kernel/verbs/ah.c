// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * Address handles. They live in the driver: each request carries its address.
 */

#include "hca_av.h"
#include "netdev/ethernet.h"
#include "verbs/verbs.h"

int hca_av_from_verb(struct hca_dev *dev, const struct rdma_ah_attr *attr,
		     struct hca_address_vector *av)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	u32 flow_label = grh->flow_label & HCA_FLOW_LABEL_MASK;

	*av = (struct hca_address_vector){
		.port = rdma_ah_get_port_num(attr),
		.sl = rdma_ah_get_sl(attr),
		.static_rate = rdma_ah_get_static_rate(attr),
		.dlid = cpu_to_le16(rdma_ah_get_dlid(attr)),
		.source_path_bits = rdma_ah_get_path_bits(attr),
	};
	if (rdma_ah_get_ah_flags(attr) & IB_AH_GRH) {
		av->flags = HCA_AV_GRH;
		av->sgid_index = grh->sgid_index;
		av->flow_label = cpu_to_le32(flow_label);
		av->traffic_class = grh->traffic_class;
		av->hop_limit = grh->hop_limit;
		memcpy(av->dgid, grh->dgid.raw, sizeof(av->dgid));
	}
	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE) {
		memcpy(av->dmac, attr->roce.dmac, sizeof(av->dmac));
		if (flow_label)
			av->udp_source_port = cpu_to_le16(
				rdma_flow_label_to_udp_sport(flow_label));
	}
	return hca_av_is_valid(av, &dev->limits) ? 0 : -EINVAL;
}

void hca_av_to_verb(struct hca_dev *dev, const struct hca_address_vector *av,
		    struct rdma_ah_attr *attr)
{
	*attr = (struct rdma_ah_attr){ .type = RDMA_AH_ATTR_TYPE_IB };
	if (hca_is_ethernet(dev, av->port)) {
		attr->type = RDMA_AH_ATTR_TYPE_ROCE;
		memcpy(attr->roce.dmac, av->dmac, sizeof(av->dmac));
	}
	rdma_ah_set_port_num(attr, av->port);
	rdma_ah_set_sl(attr, av->sl);
	rdma_ah_set_static_rate(attr, av->static_rate);
	rdma_ah_set_dlid(attr, le16_to_cpu(av->dlid));
	rdma_ah_set_path_bits(attr, av->source_path_bits);
	if (av->flags & HCA_AV_GRH) {
		rdma_ah_set_grh(attr, NULL, le32_to_cpu(av->flow_label),
				av->sgid_index, av->hop_limit,
				av->traffic_class);
		memcpy(attr->grh.dgid.raw, av->dgid, sizeof(av->dgid));
	}
}

static int hca_create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init,
			 struct ib_udata *udata)
{
	struct hca_address_vector *av = &to_hca_ah(ah)->av;
	struct hca_abi_ah_resp response = {};
	int err;

	err = hca_expect_no_request(udata);
	if (!err)
		err = hca_av_from_verb(to_hca_dev(ah->device), init->ah_attr,
				       av);
	if (err || !udata || ah->type != RDMA_AH_ATTR_TYPE_ROCE)
		return err;
	response.udp_source_port = le16_to_cpu(av->udp_source_port);
	memcpy(response.dmac, av->dmac, sizeof(response.dmac));
	return hca_respond(udata, &response, sizeof(response));
}

static int hca_query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	hca_av_to_verb(to_hca_dev(ah->device), &to_hca_ah(ah)->av, attr);
	return 0;
}

static int hca_destroy_ah(struct ib_ah *ah, u32 flags)
{
	return 0;
}

const struct ib_device_ops hca_ah_ops = {
	.create_ah = hca_create_ah,
	.create_user_ah = hca_create_ah,
	.destroy_ah = hca_destroy_ah,
	.query_ah = hca_query_ah,

	INIT_RDMA_OBJ_SIZE(ib_ah, hca_ah, ibah),
};
