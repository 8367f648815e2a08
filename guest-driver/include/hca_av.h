/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Address vectors. */
#ifndef HCA_AV_H
#define HCA_AV_H

#include <hca/ethernet.h>

#include "hca_ring.h"

#define HCA_MAX_SL 15
#define HCA_MAX_PATH_BITS 0x7f
/* Cards ignore the other bits of a flow label, and UCX sets them. */
#define HCA_FLOW_LABEL_MASK 0xfffff
#define HCA_MIN_RATE_CODE 2
#define HCA_MAX_RATE_CODE 24

static inline bool hca_av_is_valid(const struct hca_address_vector *av,
				   const struct hca_abi_limits *limits)
{
	bool ethernet = hca_port_is_ethernet(limits, av->port);

	if (ethernet && !(av->flags & HCA_AV_GRH))
		return false;
	if (av->static_rate && (av->static_rate < HCA_MIN_RATE_CODE ||
				av->static_rate > HCA_MAX_RATE_CODE))
		return false;
	return av->port && av->port <= limits->ports && av->sl <= HCA_MAX_SL &&
	       av->source_path_bits <= HCA_MAX_PATH_BITS &&
	       av->sgid_index < (ethernet ? HCA_ETHERNET_GIDS : limits->gids);
}

#endif
