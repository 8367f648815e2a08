// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Address handles. */

#include <config.h>

#include "hca.h"
#include "hca_av.h"

/* The kernel finds the neighbour's MAC, and holds on to the source GID. */
static int hca_resolve_ah(struct ibv_pd *pd, struct hca_ah *ah,
			  struct ibv_ah_attr *attr)
{
	struct {
		struct ib_uverbs_create_ah_resp core;
		struct hca_abi_ah_resp driver;
	} resp = {};
	int err;

	err = ibv_cmd_create_ah(pd, &ah->ibv, attr, &resp.core, sizeof(resp));
	ah->av.udp_source_port = htole16(resp.driver.udp_source_port);
	memcpy(ah->av.dmac, resp.driver.dmac, sizeof(ah->av.dmac));
	return -err;
}

/* An address travels in each request, so InfiniBand needs no kernel for it. */
static struct ibv_ah *hca_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	const struct hca_abi_limits *limits =
		&to_hca_context(pd->context)->limits;
	struct hca_ah *ah = calloc(1, sizeof(*ah));
	int err = 0;

	if (!ah)
		return NULL;
	ah->av.port = attr->port_num;
	ah->av.sl = attr->sl;
	ah->av.static_rate = attr->static_rate;
	ah->av.dlid = htole16(attr->dlid);
	ah->av.source_path_bits = attr->src_path_bits;
	if (attr->is_global) {
		ah->av.flags = HCA_AV_GRH;
		ah->av.sgid_index = attr->grh.sgid_index;
		ah->av.flow_label =
			htole32(attr->grh.flow_label & HCA_FLOW_LABEL_MASK);
		ah->av.traffic_class = attr->grh.traffic_class;
		ah->av.hop_limit = attr->grh.hop_limit;
		memcpy(ah->av.dgid, attr->grh.dgid.raw, sizeof(ah->av.dgid));
	}
	if (!hca_av_is_valid(&ah->av, limits))
		return hca_refuse(ah, EINVAL);
	if (hca_port_is_ethernet(limits, ah->av.port))
		err = hca_resolve_ah(pd, ah, attr);
	return err ? hca_refuse(ah, -err) : &ah->ibv;
}

static int hca_destroy_ah(struct ibv_ah *ibv)
{
	struct hca_ah *ah = to_hca_ah(ibv);
	int err = 0;

	hca_mark_last_user(ah);
	if (hca_port_is_ethernet(&to_hca_context(ibv->context)->limits,
				 ah->av.port))
		err = ibv_cmd_destroy_ah(ibv);
	if (!err)
		free(ah);
	return err;
}

const struct verbs_context_ops hca_ah_ops = {
	.create_ah = hca_create_ah,
	.destroy_ah = hca_destroy_ah,
};
