// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The ib_device: what it advertises, and its registration. */

#include <linux/module.h>

#include "function/function.h"
#include "iwarp/iwarp.h"
#include "odp/paging.h"
#include "sriov/sriov.h"
#include "verbs/raw.h"
#include "verbs/verbs.h"

#define HCA_PORT_FLAGS                                       \
	(IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR | \
	 IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID)
#define HCA_QP_FLAGS                                            \
	(IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_CHANGE_PHY_PORT | \
	 IB_DEVICE_CURR_QP_STATE_MOD)

/* What each capability adds. A row without one always applies. */
static const struct hca_feature {
	u64 capability;
	const struct ib_device_ops *ops;
	u64 device_flags;
	u64 kernel_flags;
	u64 unless;
} hca_features[] = {
	/* Of two rows with the same operation, the first counts. */
	{ HCA_CAP_IWARP, &hca_iwarp_ops,
	  IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID },
	{ HCA_CAP_IWARP, &hca_iwarp_cm_ops },
	{ HCA_CAP_VIRTUAL, &hca_vf_ops, 0, IBK_VIRTUAL_FUNCTION,
	  HCA_CAP_IWARP },
	{ HCA_CAP_VF_ADMIN, &hca_vf_admin_ops },
	{ 0, &hca_ah_ops, .unless = HCA_CAP_IWARP },
	{ 0, &hca_context_ops },
	{ 0, &hca_cq_ops },
	{ 0, &hca_key_ops },
	{ 0, &hca_mapping_ops },
	{ 0, &hca_port_ops, HCA_PORT_FLAGS, .unless = HCA_CAP_IWARP },
	{ 0, &hca_post_ops },
	{ 0, &hca_qp_ops },
	{ 0, &hca_qp_attr_ops },
	{ 0, NULL, HCA_QP_FLAGS, .unless = HCA_CAP_IWARP },
	{ 0, &hca_resource_ops },
	{ 0, &hca_user_mr_ops },
	{ HCA_CAP_COUNTERS, &hca_counter_ops },
	{ HCA_CAP_ETHERNET, &hca_roce_ops, .unless = HCA_CAP_IWARP },
	{ HCA_CAP_SRQ, &hca_srq_ops },
	{ HCA_CAP_SRQ_RESIZE, NULL, IB_DEVICE_SRQ_RESIZE },
	{ HCA_CAP_XRC, &hca_xrcd_ops, IB_DEVICE_XRC },
	{ HCA_CAP_ATOMIC_WRITE, NULL, IB_DEVICE_ATOMIC_WRITE },
	/* Not persistent flush: the device only puts writes in memory. */
	{ HCA_CAP_FLUSH, NULL, IB_DEVICE_FLUSH_GLOBAL },
	{ HCA_CAP_FAST_REGISTRATION, &hca_fast_key_ops,
	  IB_DEVICE_MEM_MGT_EXTENSIONS },
	{ HCA_CAP_WINDOWS, &hca_window_ops,
	  IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B },
	{ HCA_CAP_REREGISTRATION, &hca_reregistration_ops },
	{ HCA_CAP_DEVICE_MEMORY, &hca_dm_ops },
	{ HCA_CAP_PATH_MIGRATION, NULL, IB_DEVICE_AUTO_PATH_MIG },
	{ HCA_CAP_MULTICAST, &hca_multicast_ops },
	{ HCA_CAP_BLOCK_LOOPBACK, NULL, 0, IBK_BLOCK_MULTICAST_LOOPBACK },
	{ HCA_CAP_CQ_RESIZE, &hca_cq_resize_ops },
	{ HCA_CAP_CQ_MODERATION, &hca_cq_moderation_ops },
	{ HCA_CAP_CHECKSUM, NULL, IB_DEVICE_UD_IP_CSUM,
	  .unless = HCA_CAP_IWARP },
	{ HCA_CAP_LSO, NULL, 0, IBK_UD_TSO, .unless = HCA_CAP_IWARP },
	{ HCA_CAP_RAW_PACKET, &hca_flow_ops, IB_DEVICE_MANAGED_FLOW_STEERING },
	{ HCA_CAP_RAW_PACKET | HCA_CAP_CHECKSUM, NULL, IB_DEVICE_RAW_IP_CSUM },
	{ HCA_CAP_RAW_PACKET | HCA_CAP_RSS, &hca_wq_ops },
	{ HCA_CAP_INTEGRITY, &hca_integrity_ops, 0, IBK_INTEGRITY_HANDOVER },
};

static bool hca_supports_feature(struct hca_dev *dev,
				 const struct hca_feature *feature)
{
	return hca_has(dev, feature->capability) &&
	       !(dev->limits.capabilities & feature->unless);
}

/* Major, minor and patch in 16 bits each, as other adapters report it. */
static u64 hca_firmware_version(struct hca_dev *dev)
{
	u64 revision = readl(&dev->segment->firmware_revision);

	return (revision >> 24) << 32 | (revision & 0xffffff);
}

static void hca_get_fw_str(struct ib_device *ibdev, char *text)
{
	strscpy(text, to_hca_dev(ibdev)->function->firmware_version,
		IB_FW_VERSION_NAME_MAX);
}

static u64 hca_read_clock(struct hca_dev *dev)
{
	u32 high, low;

	do {
		high = readl(&dev->segment->clock_high);
		low = readl(&dev->segment->clock_low);
	} while (high != readl(&dev->segment->clock_high));
	return (u64)high << 32 | low;
}

static int hca_scaled_limit(__le32 value, u64 times)
{
	return min_t(u64, le32_to_cpu(value) * times, INT_MAX);
}

static void hca_describe_basics(struct hca_dev *dev,
				struct ib_device_attr *attr)
{
	const struct hca_general_caps *caps = &dev->caps;

	attr->fw_ver = hca_firmware_version(dev);
	attr->vendor_id = dev->pdev->vendor;
	attr->vendor_part_id = dev->pdev->device;
	attr->hw_ver = dev->pdev->revision;
	attr->max_mr_size = le64_to_cpu(caps->max_region_length);
	attr->page_size_cap = HCA_PAGE_SIZES;
	attr->max_qp = hca_scaled_limit(caps->max_qps, 1);
	attr->max_qp_wr = dev->limits.max_wqes;
	attr->max_send_sge = dev->limits.max_sges;
	attr->max_recv_sge = dev->limits.max_sges;
	attr->max_sge_rd = dev->limits.max_sges;
	attr->max_cq = hca_scaled_limit(caps->max_cqs, 1);
	attr->max_cqe = dev->limits.max_cqes;
	attr->max_mr = hca_scaled_limit(caps->max_regions, 1);
	attr->max_pd = hca_scaled_limit(caps->max_pds, 1);
	attr->max_qp_rd_atom = caps->max_reads;
	attr->max_qp_init_rd_atom = caps->max_reads;
	attr->max_res_rd_atom =
		hca_scaled_limit(caps->max_qps, caps->max_reads);
	if (hca_has(dev, HCA_CAP_IWARP))
		return;
	attr->max_ah = INT_MAX;
	attr->max_pkeys = le16_to_cpu(caps->pkeys);
	attr->local_ca_ack_delay = caps->ack_delay;
}

static void hca_describe_options(struct hca_dev *dev,
				 struct ib_device_attr *attr)
{
	const struct hca_general_caps *caps = &dev->caps;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(hca_features); i++) {
		if (!hca_supports_feature(dev, &hca_features[i]))
			continue;
		attr->device_cap_flags |= hca_features[i].device_flags;
		attr->kernel_cap_flags |= hca_features[i].kernel_flags;
	}
	if (hca_has(dev, HCA_CAP_ATOMICS))
		attr->atomic_cap = IB_ATOMIC_HCA;
	if (hca_has(dev, HCA_CAP_SRQ)) {
		attr->max_srq = hca_scaled_limit(caps->max_srqs, 1);
		attr->max_srq_wr = dev->limits.max_wqes;
		attr->max_srq_sge = dev->limits.max_sges;
	}
	if (hca_has(dev, HCA_CAP_TAG_MATCHING))
		attr->tm_caps = (struct ib_tm_caps){
			.max_rndv_hdr_size = HCA_MAX_RENDEZVOUS_REQUEST,
			.max_num_tags = le32_to_cpu(caps->max_tags),
			.flags = IB_TM_CAP_RNDV_RC,
			.max_ops = dev->limits.max_wqes,
			.max_sge = 1,
		};
	if (hca_has(dev, HCA_CAP_FAST_REGISTRATION))
		attr->max_fast_reg_page_list_len =
			le32_to_cpu(caps->max_fast_pages);
	if (hca_has(dev, HCA_CAP_INTEGRITY)) {
		attr->max_pi_fast_reg_page_list_len = HCA_INTEGRITY_EXTENTS / 2;
		attr->sig_prot_cap = IB_PROT_T10DIF_TYPE_1 |
				     IB_PROT_T10DIF_TYPE_2 |
				     IB_PROT_T10DIF_TYPE_3;
		attr->sig_guard_cap = IB_GUARD_T10DIF_CRC |
				      IB_GUARD_T10DIF_CSUM;
	}
	if (hca_has(dev, HCA_CAP_WINDOWS))
		attr->max_mw = hca_scaled_limit(caps->max_windows, 1);
	if (hca_has(dev, HCA_CAP_DEVICE_MEMORY))
		attr->max_dm_size = le32_to_cpu(caps->device_memory) &
				    PAGE_MASK;
	if (hca_has(dev, HCA_CAP_MULTICAST)) {
		attr->max_mcast_grp =
			hca_scaled_limit(caps->max_multicast_groups, 1);
		attr->max_mcast_qp_attach =
			hca_scaled_limit(caps->max_group_members, 1);
		attr->max_total_mcast_qp_attach =
			hca_scaled_limit(caps->max_group_members,
					 attr->max_mcast_grp);
	}
	if (hca_has(dev, HCA_CAP_CQ_MODERATION)) {
		attr->cq_caps.max_cq_moderation_count = U16_MAX;
		attr->cq_caps.max_cq_moderation_period = U16_MAX;
	}
	if (hca_has(dev, HCA_CAP_TIMESTAMPS)) {
		attr->timestamp_mask = U64_MAX;
		attr->hca_core_clock = le32_to_cpu(caps->clock_khz);
	}
}

static void hca_describe_raw(struct hca_dev *dev, struct ib_device_attr *attr)
{
	if (!hca_has(dev, HCA_CAP_RAW_PACKET))
		return;
	if (hca_has(dev, HCA_CAP_CHECKSUM))
		attr->raw_packet_caps |= IB_RAW_PACKET_CAP_IP_CSUM;
	if (hca_has(dev, HCA_CAP_VLAN_OFFLOAD))
		attr->raw_packet_caps |= IB_RAW_PACKET_CAP_CVLAN_STRIPPING;
	if (hca_has(dev, HCA_CAP_RSS)) {
		attr->max_wq_type_rq = attr->max_qp;
		attr->rss_caps.supported_qpts = BIT(IB_QPT_RAW_PACKET);
		attr->rss_caps.max_rwq_indirection_tables = INT_MAX;
		attr->rss_caps.max_rwq_indirection_table_size =
			HCA_MAX_RSS_ENTRIES;
	}
}

static int hca_query_device(struct ib_device *ibdev,
			    struct ib_device_attr *attr, struct ib_udata *udata)
{
	struct hca_abi_query_device_resp response = {};
	struct hca_dev *dev = to_hca_dev(ibdev);
	struct hca_reg_system_image image;
	int err;

	err = hca_expect_no_request(udata);
	if (!err)
		err = hca_read_register(dev, HCA_REG_SYSTEM_IMAGE, 0, 0, &image,
					sizeof(image));
	if (err)
		return err;

	memset(attr, 0, sizeof(*attr));
	attr->sys_image_guid = cpu_to_be64(le64_to_cpu(image.guid));
	hca_describe_basics(dev, attr);
	hca_describe_options(dev, attr);
	hca_describe_raw(dev, attr);
	hca_paging_describe(dev, attr);

	if (!udata || !udata->outlen)
		return 0;
	response.clock = hca_read_clock(dev);
	return hca_respond(udata, &response, sizeof(response));
}

static ssize_t hca_type_show(struct device *device,
			     struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n", KBUILD_MODNAME);
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t hw_rev_show(struct device *device, struct device_attribute *attr,
			   char *text)
{
	return sysfs_emit(text, "%x\n",
			  rdma_device_to_ibdev(device)->attrs.hw_ver);
}
static DEVICE_ATTR_RO(hw_rev);

static ssize_t board_id_show(struct device *device,
			     struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n", HCA_BOARD_ID);
}
static DEVICE_ATTR_RO(board_id);

/* ibstat and ibv_devinfo show these. */
static struct attribute *hca_attributes[] = {
	&dev_attr_hca_type.attr,
	&dev_attr_hw_rev.attr,
	&dev_attr_board_id.attr,
	NULL,
};

static const struct attribute_group hca_attribute_group = {
	.attrs = hca_attributes,
};

static void hca_report_ports(struct hca_dev *dev, bool report)
{
	spin_lock_irq(&dev->eqs[HCA_EQ_ASYNC].lock);
	dev->reports_ports = report;
	spin_unlock_irq(&dev->eqs[HCA_EQ_ASYNC].lock);
}

/*
 * The core has filled its cache by now, and a subnet manager may have set a
 * port up since. These events make it look again.
 */
static int hca_enable_driver(struct ib_device *ibdev)
{
	struct ib_event event = { .device = ibdev };
	u32 port;

	hca_report_ports(to_hca_dev(ibdev), true);
	if (to_hca_dev(ibdev)->iwarp)
		return 0;
	rdma_for_each_port(ibdev, port) {
		event.element.port_num = port;
		event.event = IB_EVENT_PKEY_CHANGE;
		ib_dispatch_event(&event);
		event.event = IB_EVENT_GID_CHANGE;
		ib_dispatch_event(&event);
	}
	return 0;
}

static const struct ib_device_ops hca_device_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.uverbs_abi_ver = HCA_ABI_VERSION,
	.uverbs_no_driver_id_binding = 1,
	.device_group = &hca_attribute_group,

	.enable_driver = hca_enable_driver,
	.get_dev_fw_str = hca_get_fw_str,
	.query_device = hca_query_device,
};

static const struct uapi_definition hca_definitions[] = {
	UAPI_DEF_CHAIN(hca_context_definitions),
	UAPI_DEF_CHAIN(hca_dm_definitions),
	{},
};

static int hca_register(struct hca_dev *dev)
{
	struct ib_device *ibdev = &dev->ibdev;
	struct device *dma = &dev->pdev->dev;
	struct hca_reg_port_status port;
	unsigned int i;
	int err;

	err = hca_read_register(dev, HCA_REG_NODE_DESCRIPTION, 0, 0,
				ibdev->node_desc, sizeof(ibdev->node_desc));
	if (!err)
		err = hca_read_register(dev, HCA_REG_PORT_STATUS, 1, 0, &port,
					sizeof(port));
	if (err)
		return err;
	dev->max_mtu = port.max_mtu;
	ibdev->node_type = dev->iwarp ? RDMA_NODE_RNIC : RDMA_NODE_IB_CA;
	ibdev->node_guid = cpu_to_be64(le64_to_cpu(dev->caps.node_guid));
	ibdev->phys_port_cnt = dev->limits.ports;
	ibdev->num_comp_vectors = dev->eq_count - HCA_EQ_FIRST_COMPLETION;
	ibdev->dev.parent = &dev->pdev->dev;
	ibdev->driver_def = hca_definitions;

	ib_set_device_ops(ibdev, &hca_device_ops);
	for (i = 0; i < ARRAY_SIZE(hca_features); i++)
		if (hca_features[i].ops &&
		    hca_supports_feature(dev, &hca_features[i]))
			ib_set_device_ops(ibdev, hca_features[i].ops);
	err = hca_ethernet_bind_interfaces(dev);
	if (err)
		return err;

	/* It keeps its name through a reset, unless another has taken that. */
	if (*dev->function->name) {
		err = ib_register_device(ibdev, dev->function->name, dma);
		if (err != -ENFILE)
			return err;
	}
	return ib_register_device(ibdev, "hca_%d", dma);
}

/* Undoes as much of hca_verbs_init() as was done, short of registration. */
static void hca_verbs_release(struct hca_dev *dev)
{
	hca_report_ports(dev, false);
	hca_iwarp_cleanup(dev);
	hca_dm_cleanup(dev);
}

int hca_verbs_init(struct hca_dev *dev)
{
	int err;

	xa_init_flags(&dev->kernel_qps, XA_FLAGS_ALLOC);
	err = hca_dm_init(dev);
	if (!err)
		err = hca_iwarp_init(dev);
	if (!err)
		err = hca_register(dev);
	if (err)
		hca_verbs_release(dev);
	return err;
}

void hca_verbs_cleanup(struct hca_dev *dev)
{
	hca_report_ports(dev, false);
	/*
	 * Otherwise processes would ring doorbells for queues that are already
	 * destroyed.
	 */
	rdma_user_mmap_disassociate(&dev->ibdev);
	ib_unregister_device(&dev->ibdev);
	hca_verbs_release(dev);
}
