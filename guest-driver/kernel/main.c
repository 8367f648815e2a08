// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * The PCI driver: decides when a function is up, through resets and failures.
 */

#include <linux/module.h>

#include "function/function.h"

static struct pci_driver hca_driver;

static int hca_function_up(struct hca_function *function)
{
	struct hca_dev *dev;
	int err;

	if (function->dev)
		return 0;
	if (function->held_down || (function->pf && !function->pf->dev))
		return -EAGAIN;
	dev = ib_alloc_device(hca_dev, ibdev);
	if (!dev)
		return -ENOMEM;
	dev->function = function;
	dev->pdev = function->pdev;
	xa_init(&dev->cqs);
	xa_init(&dev->qps);
	xa_init(&dev->srqs);
	hca_health_prepare(dev);

	err = hca_bring_up(dev);
	if (err) {
		ib_dealloc_device(&dev->ibdev);
		return err;
	}
	function->dev = dev;
	return 0;
}

static void hca_function_down(struct hca_function *function)
{
	struct hca_dev *dev = function->dev;

	if (!dev)
		return;
	strscpy(function->name, dev_name(&dev->ibdev.dev));
	hca_take_down(dev);
	function->dev = NULL;
	ib_dealloc_device(&dev->ibdev);
}

/* Coming up resets the function, and a PF's reset takes its VFs along. */
static int hca_function_and_vfs_up(struct hca_function *function)
{
	struct hca_function *vf;
	int err = hca_function_up(function);

	list_for_each_entry(vf, &function->vfs, sibling)
		if (!hca_function_up(vf))
			hca_report_healthy(vf);
	return err;
}

static void hca_function_and_vfs_down(struct hca_function *function)
{
	struct hca_function *vf;

	list_for_each_entry(vf, &function->vfs, sibling)
		hca_function_down(vf);
	hca_function_down(function);
}

/* A reset forgets every object, so the RDMA device goes, and comes anew. */
int hca_recover(struct hca_function *function)
{
	struct hca_function *vf;
	int err;

	guard(mutex)(hca_pf_lock(function));
	if (function->dev && !hca_failed(function->dev))
		return 0;
	/* Their ports are down, so their users would wait for peers in vain. */
	list_for_each_entry(vf, &function->vfs, sibling)
		if (vf->dev)
			hca_halt(vf->dev);
	hca_function_and_vfs_down(function);
	err = hca_function_and_vfs_up(function);
	if (!err)
		dev_notice(&function->pdev->dev, "recovered\n");
	return err;
}

static void hca_reset_prepare(struct pci_dev *pdev)
{
	struct hca_function *function = pci_get_drvdata(pdev);

	guard(mutex)(hca_pf_lock(function));
	function->held_down = true;
	hca_function_and_vfs_down(function);
}

static int hca_function_enable(struct hca_function *function)
{
	guard(mutex)(hca_pf_lock(function));
	function->held_down = false;
	return hca_function_and_vfs_up(function);
}

static void hca_reset_done(struct pci_dev *pdev)
{
	struct hca_function *function = pci_get_drvdata(pdev);

	if (!hca_function_enable(function))
		hca_report_healthy(function);
}

static struct hca_function *hca_function_create(struct pci_dev *pdev)
{
	struct hca_function *function = hca_devlink_create(pdev);
	struct hca_function *pf;

	if (IS_ERR(function))
		return function;
	pci_set_drvdata(pdev, function);
	pf = pci_iov_get_pf_drvdata(pdev, &hca_driver);
	if (!IS_ERR_OR_NULL(pf)) {
		guard(mutex)(&pf->lock);
		function->pf = pf;
		list_add_tail(&function->sibling, &pf->vfs);
	}
	return function;
}

static void hca_function_destroy(struct hca_function *function)
{
	hca_reset_prepare(function->pdev);
	if (function->pf) {
		guard(mutex)(&function->pf->lock);
		list_del(&function->sibling);
	}
	kvfree(function->vf_records);
	hca_devlink_destroy(function);
}

static int hca_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct hca_function *function = hca_function_create(pdev);
	int err;

	if (IS_ERR(function))
		return PTR_ERR(function);
	err = hca_function_enable(function);
	if (err)
		hca_function_destroy(function);
	return err;
}

/* VFs go first, while the port can still tell the subnet of it. */
static void hca_remove(struct pci_dev *pdev)
{
	pci_disable_sriov(pdev);
	hca_function_destroy(pci_get_drvdata(pdev));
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
	.shutdown = hca_reset_prepare,
	.sriov_configure = pci_sriov_configure_simple,
	.err_handler = &hca_error_handlers,
};

static int __init hca_init(void)
{
	int err;

	hca_debugfs_module_init();
	err = pci_register_driver(&hca_driver);
	if (err)
		hca_debugfs_module_exit();
	return err;
}
module_init(hca_init);

static void __exit hca_exit(void)
{
	pci_unregister_driver(&hca_driver);
	hca_debugfs_module_exit();
}
module_exit(hca_exit);

MODULE_DESCRIPTION("Driver for the hca RDMA adapter");
MODULE_LICENSE("Dual BSD/GPL");
