// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The stages by which a function comes up, and goes down again. */

#include "function/function.h"
#include "hca_send.h"
#include "netdev/ethernet.h"
#include "odp/paging.h"
#include "sriov/sriov.h"

/* The page addresses of larger rings might not fit one command. */
#define HCA_RING_LOG_WQES 15
#define HCA_RING_LOG_CQES 20

static int hca_check_interface(struct hca_dev *dev)
{
	u32 major = readl(&dev->segment->interface_version) >> 16;

	if (readl(&dev->segment->magic) != HCA_MAGIC)
		return -ENODEV;
	if (major != HCA_INTERFACE_MAJOR) {
		hca_err(dev, "its interface is version %u, the driver's %u\n",
			major, HCA_INTERFACE_MAJOR);
		return -ENODEV;
	}
	return 0;
}

static int hca_pci_init(struct hca_dev *dev)
{
	struct pci_dev *pdev = dev->pdev;
	int err;

	err = pci_enable_device(pdev);
	if (err)
		return err;
	err = pci_request_regions(pdev, KBUILD_MODNAME);
	if (err)
		goto disable;
	dev->segment = pci_iomap(pdev, HCA_BAR_CONTROL, sizeof(*dev->segment));
	if (!dev->segment) {
		err = -ENOMEM;
		goto release;
	}
	err = hca_check_interface(dev);
	if (err)
		goto unmap;

	/* It may have failed, or a crashed kernel may have left it running. */
	pci_save_state(pdev);
	err = pcie_flr(pdev);
	pci_restore_state(pdev);
	if (err)
		goto unmap;
	err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (err)
		goto unmap;
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);
	pci_set_master(pdev);
	return 0;

unmap:
	pci_iounmap(pdev, dev->segment);
release:
	pci_release_regions(pdev);
disable:
	pci_disable_device(pdev);
	return err;
}

static void hca_pci_cleanup(struct hca_dev *dev)
{
	pci_iounmap(dev->pdev, dev->segment);
	pci_release_regions(dev->pdev);
	pci_disable_device(dev->pdev);
}

static int hca_enable(struct hca_dev *dev)
{
	return hca_command(dev, HCA_CMD_ENABLE_HCA, NULL, 0, NULL, 0);
}

static void hca_disable(struct hca_dev *dev)
{
	if (hca_command(dev, HCA_CMD_DISABLE_HCA, NULL, 0, NULL, 0))
		hca_fail(dev);
}

static int hca_query_caps(struct hca_dev *dev)
{
	struct hca_query_caps query = { cpu_to_le32(HCA_CAPS_GENERAL) };
	struct hca_general_caps *caps = &dev->caps;
	int err;

	err = hca_command(dev, HCA_CMD_QUERY_CAPS, &query, sizeof(query), caps,
			  sizeof(*caps));
	if (err)
		return err;
	dev->limits = (struct hca_abi_limits){
		.capabilities = le64_to_cpu(caps->capabilities),
		.max_wqes = BIT(min(caps->log_max_wqes, HCA_RING_LOG_WQES)),
		.max_cqes = BIT(min(caps->log_max_cqes, HCA_RING_LOG_CQES)),
		.max_sges = min_t(u16, le16_to_cpu(caps->max_sges),
				  HCA_MAX_WQE_SGES),
		.max_inline = min_t(u16, le16_to_cpu(caps->max_inline),
				    HCA_MAX_WQE_INLINE),
		.gids = le16_to_cpu(caps->gids),
		.ports = caps->ports,
	};
	/* An RNIC's raw QPs serve its network interfaces, and not verbs. */
	if (hca_has(dev, HCA_CAP_IWARP))
		dev->limits.capabilities &= ~HCA_CAP_RAW_PACKET;
	return 0;
}

static int hca_start(struct hca_dev *dev)
{
	struct hca_init_hca init = { .log_doorbell_page_size = PAGE_SHIFT };

	return hca_command(dev, HCA_CMD_INIT_HCA, &init, sizeof(init), NULL, 0);
}

static void hca_stop(struct hca_dev *dev)
{
	if (hca_command(dev, HCA_CMD_TEARDOWN_HCA, NULL, 0, NULL, 0))
		hca_fail(dev);
}

/*
 * A reset forgets every object, so it takes all stages down and brings them up
 * for a new hca_dev. Going down must also work where every command fails.
 */
static const struct hca_stage {
	const char *name;
	int (*up)(struct hca_dev *dev);
	void (*down)(struct hca_dev *dev);
} hca_stages[] = {
	{ "set up PCI", hca_pci_init, hca_pci_cleanup },
	{ "set up the command queue", hca_commands_init, hca_commands_cleanup },
	{ "enable the function", hca_enable, hca_disable },
	{ "track firmware pages", hca_pages_init, hca_pages_cleanup },
	{ "give boot pages", hca_pages_balance },
	{ "query capabilities", hca_query_caps },
	{ "give init pages", hca_pages_balance },
	{ "start the function", hca_start, hca_stop },
	{ "set up event queues", hca_eqs_init, hca_eqs_cleanup },
	{ "watch its health", hca_health_init, hca_health_cleanup },
	{ "list its counters", hca_counters_init, hca_counters_cleanup },
	{ "restore the settings of VFs", hca_vfs_restore },
	{ "map a doorbell page", hca_doorbells_init, hca_doorbells_cleanup },
	{ "set up network interfaces", hca_net_attach, hca_net_detach },
	{ "set up on-demand paging", hca_paging_init, hca_paging_cleanup },
	{ "register with the RDMA core", hca_verbs_init, hca_verbs_cleanup },
	{ "list the VFs in sysfs", hca_vf_sysfs_init, hca_vf_sysfs_cleanup },
	{ "show it in debugfs", hca_debugfs_init, hca_debugfs_cleanup },
};

static void hca_unwind(struct hca_dev *dev, unsigned int stages)
{
	while (stages--)
		if (hca_stages[stages].down)
			hca_stages[stages].down(dev);
}

int hca_bring_up(struct hca_dev *dev)
{
	unsigned int stage;
	int err;

	for (stage = 0; stage < ARRAY_SIZE(hca_stages); stage++) {
		err = hca_stages[stage].up(dev);
		if (err) {
			hca_err(dev, "cannot %s: error %d\n",
				hca_stages[stage].name, err);
			hca_unwind(dev, stage);
			return err;
		}
	}
	return 0;
}

void hca_take_down(struct hca_dev *dev)
{
	hca_unwind(dev, ARRAY_SIZE(hca_stages));
}
