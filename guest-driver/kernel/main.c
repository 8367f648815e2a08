// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The PCI driver: brings a function up, and down again. */

#include <linux/module.h>

#include "hca.h"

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

static int hca_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct hca_dev *dev = ib_alloc_device(hca_dev, ibdev);
	int err;

	if (!dev)
		return -ENOMEM;
	dev->pdev = pdev;
	xa_init(&dev->cqs);
	xa_init(&dev->qps);
	xa_init(&dev->srqs);

	err = hca_bring_up(dev);
	if (err) {
		ib_dealloc_device(&dev->ibdev);
		return err;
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
	hca_take_down(dev);
	ib_dealloc_device(&dev->ibdev);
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
