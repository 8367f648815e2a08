// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The verbs for the node and its ports, and the management agents. */

#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>

#include "netdev/ethernet.h"
#include "verbs/verbs.h"

static int hca_query_port(struct ib_device *ibdev, u32 port,
			  struct ib_port_attr *attr)
{
	struct hca_dev *dev = to_hca_dev(ibdev);
	struct hca_reg_port_status status;
	int err;

	err = hca_read_register(dev, HCA_REG_PORT_STATUS, port, 0, &status,
				sizeof(status));
	if (err)
		return err;
	*attr = (struct ib_port_attr){
		.subnet_prefix = le64_to_cpu(status.subnet_prefix),
		.state = status.state,
		.phys_state = status.physical_state,
		.max_mtu = status.max_mtu,
		.active_mtu = status.active_mtu,
		.gid_tbl_len = dev->limits.gids,
		.pkey_tbl_len = le16_to_cpu(dev->caps.pkeys),
		.port_cap_flags = le32_to_cpu(status.capability_mask),
		.port_cap_flags2 = le16_to_cpu(status.capability_mask2),
		.max_msg_sz = le32_to_cpu(dev->caps.max_message),
		.bad_pkey_cntr = le16_to_cpu(status.pkey_violations),
		.qkey_viol_cntr = le16_to_cpu(status.qkey_violations),
		.lid = le16_to_cpu(status.lid),
		.lmc = status.lmc,
		.sm_lid = le16_to_cpu(status.sm_lid),
		.sm_sl = status.sm_sl,
		.max_vl_num = status.vl_capability,
		.subnet_timeout = status.subnet_timeout,
		.init_type_reply = status.init_type_reply,
		.active_width = status.active_width,
		.active_speed = status.active_speed,
	};
	/* Verbs have the extended speeds in the same order, from FDR on. */
	if (status.active_extended_speed)
		attr->active_speed =
			status.active_extended_speed * IB_SPEED_FDR;
	if (hca_is_ethernet(dev, port))
		hca_ethernet_describe_port(dev, port, attr);
	return 0;
}

static int hca_get_port_immutable(struct ib_device *ibdev, u32 port,
				  struct ib_port_immutable *immutable)
{
	struct hca_dev *dev = to_hca_dev(ibdev);

	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	if (hca_has(dev, HCA_CAP_VIRTUAL))
		immutable->core_cap_flags &= ~RDMA_CORE_CAP_IB_SMI;
	immutable->gid_tbl_len = dev->limits.gids;
	immutable->pkey_tbl_len = le16_to_cpu(dev->caps.pkeys);
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	if (hca_is_ethernet(dev, port))
		hca_roce_describe_immutable(dev, immutable);
	return 0;
}

static int hca_query_gid(struct ib_device *ibdev, u32 port, int index,
			 union ib_gid *gid)
{
	int err;

	err = hca_read_register(to_hca_dev(ibdev), HCA_REG_GID, port, index,
				gid->raw, sizeof(struct hca_reg_gid));
	/* To the core, only an entry of all zeros is unused. */
	if (!err && !gid->global.interface_id)
		gid->global.subnet_prefix = 0;
	return err;
}

static int hca_query_pkey(struct ib_device *ibdev, u32 port, u16 index,
			  u16 *pkey)
{
	struct hca_dev *dev = to_hca_dev(ibdev);
	struct hca_reg_pkey entry;
	int err;

	if (hca_is_ethernet(dev, port)) {
		*pkey = IB_DEFAULT_PKEY_FULL;
		return index ? -EINVAL : 0;
	}
	if (index >= le16_to_cpu(dev->caps.pkeys))
		return -EINVAL;
	err = hca_read_register(dev, HCA_REG_PKEY, port, index, &entry,
				sizeof(entry));
	if (!err)
		*pkey = le16_to_cpu(entry.pkey);
	return err;
}

static int hca_modify_port(struct ib_device *ibdev, u32 port, int mask,
			   struct ib_port_modify *modify)
{
	u32 bits = modify->set_port_cap_mask | modify->clr_port_cap_mask;
	struct hca_reg_port_capabilities change = {
		.set = cpu_to_le32(modify->set_port_cap_mask),
		.clear = cpu_to_le32(modify->clr_port_cap_mask),
	};

	/* On Ethernet, nobody could read what the CM and others announce. */
	if (hca_is_ethernet(to_hca_dev(ibdev), port))
		return mask ? -EOPNOTSUPP : 0;
	if (mask & ~IB_PORT_RESET_QKEY_CNTR ||
	    bits & ~HCA_PORT_SOFTWARE_CAPABILITIES)
		return -EOPNOTSUPP;
	if (mask & IB_PORT_RESET_QKEY_CNTR)
		change.flags = cpu_to_le32(HCA_PORT_RESET_QKEY_VIOLATIONS);
	return hca_write_register(to_hca_dev(ibdev), HCA_REG_PORT_CAPABILITIES,
				  port, &change, sizeof(change));
}

static int hca_modify_device(struct ib_device *ibdev, int mask,
			     struct ib_device_modify *modify)
{
	struct hca_reg_system_image image = {
		.guid = cpu_to_le64(modify->sys_image_guid),
	};
	struct hca_dev *dev = to_hca_dev(ibdev);
	int err;

	if (mask &
	    ~(IB_DEVICE_MODIFY_SYS_IMAGE_GUID | IB_DEVICE_MODIFY_NODE_DESC))
		return -EOPNOTSUPP;
	if (mask & IB_DEVICE_MODIFY_SYS_IMAGE_GUID) {
		err = hca_write_register(dev, HCA_REG_SYSTEM_IMAGE, 0, &image,
					 sizeof(image));
		if (err)
			return err;
		ibdev->attrs.sys_image_guid =
			cpu_to_be64(modify->sys_image_guid);
	}
	if (mask & IB_DEVICE_MODIFY_NODE_DESC) {
		err = hca_write_register(dev, HCA_REG_NODE_DESCRIPTION, 0,
					 modify->node_desc,
					 sizeof(modify->node_desc));
		if (err)
			return err;
		memcpy(ibdev->node_desc, modify->node_desc,
		       sizeof(ibdev->node_desc));
	}
	return 0;
}

/* The core offers every MAD that arrives; most need not cost a command. */
static bool hca_may_be_for_agent(const struct ib_mad_hdr *header)
{
	if (header->method & IB_MGMT_METHOD_RESP)
		return false;
	return header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	       header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE ||
	       header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
}

static int hca_process_mad(struct ib_device *ibdev, int flags, u32 port,
			   const struct ib_wc *wc, const struct ib_grh *grh,
			   const struct ib_mad *mad, struct ib_mad *reply,
			   size_t *reply_size, u16 *reply_pkey_index)
{
	struct hca_process_mad request = { .port = port };
	struct hca_mad_result result;

	if (!hca_may_be_for_agent(&mad->mad_hdr))
		return IB_MAD_RESULT_SUCCESS;

	if (flags & IB_MAD_IGNORE_MKEY || !wc)
		request.flags = HCA_MAD_IGNORE_MKEY;
	if (wc)
		request.slid = cpu_to_le16(ib_lid_cpu16(wc->slid));
	memcpy(request.mad, mad, sizeof(request.mad));
	if (hca_command(to_hca_dev(ibdev), HCA_CMD_PROCESS_MAD, &request,
			sizeof(request), &result, sizeof(result)))
		return IB_MAD_RESULT_FAILURE;

	if (result.disposition == HCA_MAD_NOT_MINE)
		return IB_MAD_RESULT_SUCCESS;
	if (result.disposition != HCA_MAD_REPLY)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	memcpy(reply, result.mad, sizeof(result.mad));
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

const struct ib_device_ops hca_port_ops = {
	.get_port_immutable = hca_get_port_immutable,
	.modify_device = hca_modify_device,
	.modify_port = hca_modify_port,
	.process_mad = hca_process_mad,
	.query_gid = hca_query_gid,
	.query_pkey = hca_query_pkey,
	.query_port = hca_query_port,
};
