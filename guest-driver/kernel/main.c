// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The PCI driver: brings a function up, and down again. */

#include <linux/module.h>

#include "hca.h"
#include "hca_send.h"
#include "sriov.h"

/* The page addresses of larger rings might not fit one command. */
#define HCA_RING_LOG_WQES 15
#define HCA_RING_LOG_CQES 20

/*
 * Gives the function up. Without bus mastering it cannot reach the memory of
 * commands and objects that it never let go of, so all of that may be freed.
 */
void hca_fail(struct hca_dev *dev)
{
	struct ib_event event = {
		.device = &dev->ibdev,
		.event = IB_EVENT_DEVICE_FATAL,
	};

	pci_clear_master(dev->pdev);
	if (atomic_xchg(&dev->failed, 1))
		return;
	hca_err(dev, "giving up in state %u, syndrome %u; reload the driver\n",
		readl(&dev->segment->state),
		readl(&dev->segment->health_syndrome));
	wake_up_all(&dev->commands.ended);
	if (ib_device_try_get(&dev->ibdev)) {
		ib_dispatch_event(&event);
		ib_device_put(&dev->ibdev);
	}
}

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

	/*
	 * Firmware or a crashed kernel may have left it running. This form of
	 * reset does not call our own handlers.
	 */
	pci_save_state(pdev);
	err = __pci_reset_function_locked(pdev);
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
	{ "register with the RDMA core", hca_verbs_init, hca_verbs_cleanup },
	{ "list the VFs in sysfs", hca_vf_sysfs_init, hca_vf_sysfs_cleanup },
};

static void hca_destroy(struct hca_dev *dev, unsigned int stages)
{
	while (stages--)
		if (hca_stages[stages].down)
			hca_stages[stages].down(dev);
	ib_dealloc_device(&dev->ibdev);
}

static int hca_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct hca_dev *dev = ib_alloc_device(hca_dev, ibdev);
	unsigned int stage;
	int err;

	if (!dev)
		return -ENOMEM;
	dev->pdev = pdev;
	xa_init(&dev->cqs);
	xa_init(&dev->qps);
	xa_init(&dev->srqs);

	for (stage = 0; stage < ARRAY_SIZE(hca_stages); stage++) {
		err = hca_stages[stage].up(dev);
		if (err) {
			hca_err(dev, "cannot %s: error %d\n",
				hca_stages[stage].name, err);
			hca_destroy(dev, stage);
			return err;
		}
	}
	pci_set_drvdata(pdev, dev);
	return 0;
}

static void hca_shutdown(struct pci_dev *pdev)
{
	struct hca_dev *dev = pci_get_drvdata(pdev);

	/* Removal may follow a shutdown. */
	if (!dev)
		return;
	pci_set_drvdata(pdev, NULL);
	hca_destroy(dev, ARRAY_SIZE(hca_stages));
}

/* VFs go first, while the port can still tell the subnet of it. */
static void hca_remove(struct pci_dev *pdev)
{
	pci_disable_sriov(pdev);
	hca_shutdown(pdev);
}

/*
 * A PF's reset takes its VFs along, and the PCI core tells them nothing. It
 * does when it resets a whole bus, and then it holds their locks.
 */
static void hca_visit_vfs(struct pci_dev *pf, void (*visit)(struct pci_dev *vf))
{
	struct pci_dev *vf = NULL;

	for_each_pci_dev(vf) {
		if (vf == pf || pci_physfn(vf) != pf ||
		    !device_trylock(&vf->dev))
			continue;
		if (vf->driver == pf->driver)
			visit(vf);
		device_unlock(&vf->dev);
	}
}

/* A reset forgets every object, so the RDMA device goes, and comes anew. */
static void hca_reset_prepare(struct pci_dev *pdev)
{
	hca_visit_vfs(pdev, hca_reset_prepare);
	hca_shutdown(pdev);
}

static void hca_reset_done(struct pci_dev *pdev)
{
	if (!pci_get_drvdata(pdev) && !hca_probe(pdev, NULL))
		hca_visit_vfs(pdev, hca_reset_done);
}

static const struct pci_error_handlers hca_error_handlers = {
	.reset_prepare = hca_reset_prepare,
	.reset_done = hca_reset_done,
};

static const struct pci_device_id hca_ids[] = {
	{ PCI_DEVICE(HCA_PCI_VENDOR_ID, HCA_PCI_DEVICE_ID) },
	{ PCI_DEVICE(HCA_PCI_VENDOR_ID, HCA_PCI_VF_DEVICE_ID) },
	{},
};
MODULE_DEVICE_TABLE(pci, hca_ids);

static struct pci_driver hca_driver = {
	.name = KBUILD_MODNAME,
	.id_table = hca_ids,
	.probe = hca_probe,
	.remove = hca_remove,
	.shutdown = hca_shutdown,
	.sriov_configure = pci_sriov_configure_simple,
	.err_handler = &hca_error_handlers,
};
module_pci_driver(hca_driver);

MODULE_DESCRIPTION("Driver for the hca RDMA adapter");
MODULE_LICENSE("Dual BSD/GPL");
