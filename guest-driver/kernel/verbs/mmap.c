// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* mmap() of doorbell pages and device memory. */

#include "verbs/verbs.h"

static void hca_release_pages(struct hca_dev *dev, enum hca_bar bar,
			      u32 first_page, u32 pages)
{
	if (bar == HCA_BAR_DOORBELLS)
		hca_destroy_object(dev, HCA_CMD_FREE_DOORBELL, first_page);
	else
		hca_dm_release(dev, first_page, pages);
}

/* Takes the pages over, and so releases them if it fails. */
struct hca_mapping *hca_mapping_insert(struct ib_ucontext *context,
				       enum hca_bar bar, u32 first_page,
				       u32 pages)
{
	struct hca_mapping *mapping = kzalloc(sizeof(*mapping), GFP_KERNEL);

	if (mapping) {
		mapping->bar = bar;
		mapping->first_page = first_page;
		mapping->pages = pages;
		if (!rdma_user_mmap_entry_insert(context, &mapping->entry,
						 pages * PAGE_SIZE))
			return mapping;
	}
	kfree(mapping);
	hca_release_pages(to_hca_dev(context->device), bar, first_page, pages);
	return NULL;
}

static void hca_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct hca_mapping *mapping =
		container_of(entry, struct hca_mapping, entry);

	hca_release_pages(to_hca_dev(entry->ucontext->device), mapping->bar,
			  mapping->first_page, mapping->pages);
	kfree(mapping);
}

static int hca_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct pci_dev *pdev = to_hca_dev(context->device)->pdev;
	struct rdma_user_mmap_entry *entry;
	struct hca_mapping *mapping;
	unsigned long bar;
	pgprot_t protection;
	int err;

	entry = rdma_user_mmap_entry_get(context, vma);
	if (!entry)
		return -EINVAL;
	mapping = container_of(entry, struct hca_mapping, entry);
	bar = PHYS_PFN(pci_resource_start(pdev, mapping->bar));
	if (mapping->bar == HCA_BAR_MEMORY)
		protection = pgprot_writecombine(vma->vm_page_prot);
	else
		protection = pgprot_noncached(vma->vm_page_prot);
	err = rdma_user_mmap_io(context, vma, bar + mapping->first_page,
				mapping->pages * PAGE_SIZE, protection, entry);
	rdma_user_mmap_entry_put(entry);
	return err;
}

const struct ib_device_ops hca_mapping_ops = {
	.mmap = hca_mmap,
	.mmap_free = hca_mmap_free,
};
