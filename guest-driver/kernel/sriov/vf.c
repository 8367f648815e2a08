// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* What a VF answers by itself, as the node and its ports are the PF's. */

#include <rdma/ib_pma.h>

#include "sriov/sriov.h"

#define HCA_VF_PORT_CLASSES \
	(HCA_PORT_SOFTWARE_CAPABILITIES & ~(IB_PORT_SM | IB_PORT_SM_DISABLED))

static int hca_vf_modify_device(struct ib_device *ibdev, int mask,
				struct ib_device_modify *modify)
{
	if (mask != IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;
	memcpy(ibdev->node_desc, modify->node_desc, sizeof(ibdev->node_desc));
	return 0;
}

/* The CM and others insist on announcing themselves. The PF does it for all. */
static int hca_vf_modify_port(struct ib_device *ibdev, u32 port, int mask,
			      struct ib_port_modify *modify)
{
	u32 bits = modify->set_port_cap_mask | modify->clr_port_cap_mask;

	return mask || bits & ~HCA_VF_PORT_CLASSES ? -EOPNOTSUPP : 0;
}

static u32 hca_saturate(__be64 count)
{
	return min_t(u64, be64_to_cpu(count), U32_MAX);
}

static int hca_vf_read_counters(struct hca_dev *dev, u32 port,
				struct ib_pma_mad *reply)
{
	struct ib_pma_portcounters_ext wide = { .port_select = port };
	struct ib_pma_portcounters *narrow = (void *)reply->data;
	struct hca_reg_traffic traffic;
	int err;

	err = hca_read_register(dev, HCA_REG_TRAFFIC, port, 0, &traffic,
				sizeof(traffic));
	if (err)
		return err;
	wide.port_xmit_data = cpu_to_be64(le64_to_cpu(traffic.sent_bytes) / 4);
	wide.port_rcv_data =
		cpu_to_be64(le64_to_cpu(traffic.received_bytes) / 4);
	wide.port_xmit_packets = cpu_to_be64(le64_to_cpu(traffic.sent_packets));
	wide.port_rcv_packets =
		cpu_to_be64(le64_to_cpu(traffic.received_packets));
	if (reply->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS_EXT) {
		memcpy(reply->data, &wide, sizeof(wide));
		return 0;
	}

	narrow->port_select = port;
	narrow->port_xmit_constraint_errors =
		min_t(u64, le64_to_cpu(traffic.refused), U8_MAX);
	narrow->port_xmit_data = cpu_to_be32(hca_saturate(wide.port_xmit_data));
	narrow->port_rcv_data = cpu_to_be32(hca_saturate(wide.port_rcv_data));
	narrow->port_xmit_packets =
		cpu_to_be32(hca_saturate(wide.port_xmit_packets));
	narrow->port_rcv_packets =
		cpu_to_be32(hca_saturate(wide.port_rcv_packets));
	return 0;
}

/* Serves the counters in sysfs. Queries from the subnet go to the PF. */
static int hca_vf_process_mad(struct ib_device *ibdev, int flags, u32 port,
			      const struct ib_wc *wc, const struct ib_grh *grh,
			      const struct ib_mad *mad, struct ib_mad *out,
			      size_t *out_size, u16 *out_pkey_index)
{
	const struct ib_mad_hdr *header = &mad->mad_hdr;
	struct ib_pma_mad *reply = (struct ib_pma_mad *)out;
	struct ib_class_port_info *class = (void *)reply->data;

	if (header->mgmt_class != IB_MGMT_CLASS_PERF_MGMT ||
	    header->method != IB_MGMT_METHOD_GET)
		return IB_MAD_RESULT_SUCCESS;

	*reply = (struct ib_pma_mad){ .mad_hdr = *header };
	reply->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	if (header->attr_id == IB_PMA_CLASS_PORT_INFO) {
		class->base_version = IB_MGMT_BASE_VERSION;
		class->class_version = 1;
		class->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH_NOIETF;
	} else if (header->attr_id != IB_PMA_PORT_COUNTERS &&
		   header->attr_id != IB_PMA_PORT_COUNTERS_EXT) {
		reply->mad_hdr.status = cpu_to_be16(
			IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB);
	} else if (hca_vf_read_counters(to_hca_dev(ibdev), port, reply)) {
		return IB_MAD_RESULT_FAILURE;
	}
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

const struct ib_device_ops hca_vf_ops = {
	.modify_device = hca_vf_modify_device,
	.modify_port = hca_vf_modify_port,
	.process_mad = hca_vf_process_mad,
};
