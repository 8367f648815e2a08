// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Doorbell records, and the doorbell page of the kernel's own queues. */

#include <linux/dmapool.h>
#include <linux/highmem.h>
#include <rdma/ib_umem.h>

#include "hca.h"

/* A provider's records share pages, and DMA mappings should not overlap. */
struct hca_record_page {
	struct ib_umem *umem;
	unsigned int users; /* under the lock of dev->record_pages */
};

static struct scatterlist *
hca_record_page_sgl(const struct hca_record_page *shared)
{
	return shared->umem->sgt_append.sgt.sgl;
}

static struct page *hca_page_of(const struct hca_record_page *shared)
{
	return sg_page(hca_record_page_sgl(shared));
}

/* By its frame, since a process may have put another page at that address. */
static struct hca_record_page *hca_record_page_find(struct hca_dev *dev,
						    unsigned long address)
{
	struct hca_record_page *shared;
	struct page *page;

	if (get_user_pages_fast(address, 1, FOLL_WRITE, &page) != 1)
		return NULL;
	xa_lock(&dev->record_pages);
	shared = xa_load(&dev->record_pages, page_to_pfn(page));
	if (shared)
		shared->users++;
	xa_unlock(&dev->record_pages);
	put_page(page);
	return shared;
}

static struct hca_record_page *hca_record_page_get(struct hca_dev *dev,
						   unsigned long address)
{
	struct hca_record_page *shared = hca_record_page_find(dev, address);
	int err;

	if (shared)
		return shared;
	shared = kzalloc(sizeof(*shared), GFP_KERNEL);
	if (!shared)
		return ERR_PTR(-ENOMEM);
	err = hca_pin(dev, address, PAGE_SIZE, &shared->umem);
	if (err) {
		kfree(shared);
		return ERR_PTR(err);
	}
	shared->users = 1;
	/* If another thread was first, or memory is short, it goes unshared. */
	xa_cmpxchg(&dev->record_pages, page_to_pfn(hca_page_of(shared)), NULL,
		   shared, GFP_KERNEL);
	return shared;
}

static void hca_record_page_put(struct hca_dev *dev,
				struct hca_record_page *shared)
{
	bool last;

	xa_lock(&dev->record_pages);
	last = !--shared->users;
	if (last)
		__xa_cmpxchg(&dev->record_pages,
			     page_to_pfn(hca_page_of(shared)), shared, NULL, 0);
	xa_unlock(&dev->record_pages);
	if (last) {
		ib_umem_release(shared->umem);
		kfree(shared);
	}
}

/*
 * Pins the record at the provider's address, or else makes one. It is fit for
 * hca_record_free() even if that fails.
 */
int hca_record_get(struct hca_dev *dev, struct hca_record *record,
		   const u64 *user)
{
	struct hca_record_page *shared;

	if (!user) {
		record->cpu = dma_pool_zalloc(dev->records, GFP_KERNEL,
					      &record->address);
		return record->cpu ? 0 : -ENOMEM;
	}
	if (!IS_ALIGNED(*user, sizeof(*record->cpu)))
		return -EINVAL;
	shared = hca_record_page_get(dev, *user & PAGE_MASK);
	if (IS_ERR(shared))
		return PTR_ERR(shared);
	record->shared = shared;
	record->offset = offset_in_page(*user);
	record->address =
		sg_dma_address(hca_record_page_sgl(shared)) + record->offset;
	return 0;
}

void hca_record_free(struct hca_dev *dev, struct hca_record *record)
{
	if (record->cpu)
		dma_pool_free(dev->records, record->cpu, record->address);
	if (record->shared)
		hca_record_page_put(dev, record->shared);
}

/* All zero for a queue that has none. */
struct hca_doorbell_record hca_record_read(const struct hca_record *record)
{
	struct hca_doorbell_record copy = {};

	if (record->cpu)
		copy = *record->cpu;
	else if (record->shared)
		memcpy_from_page((char *)&copy, hca_page_of(record->shared),
				 record->offset, sizeof(copy));
	return copy;
}

void hca_record_abandon(struct hca_record *record)
{
	struct hca_doorbell_record *cpu = record->cpu;

	if (record->shared)
		cpu = kmap_local_page(hca_page_of(record->shared)) +
		      record->offset;
	WRITE_ONCE(cpu->HCA_ABI_ABANDONED, cpu_to_le32(1));
	if (record->shared)
		kunmap_local(cpu);
}

void hca_doorbells_cleanup(struct hca_dev *dev)
{
	if (dev->doorbells)
		pci_iounmap(dev->pdev, dev->doorbells);
	hca_destroy_object(dev, HCA_CMD_FREE_DOORBELL, dev->doorbell_page);
	dma_pool_destroy(dev->records);
}

int hca_doorbells_init(struct hca_dev *dev)
{
	int err;

	xa_init(&dev->record_pages);
	err = hca_create_object(dev, HCA_CMD_ALLOC_DOORBELL, NULL, 0,
				&dev->doorbell_page);
	if (err)
		return err;
	dev->doorbells = pci_iomap_range(dev->pdev, HCA_BAR_DOORBELLS,
					 dev->doorbell_page * PAGE_SIZE,
					 PAGE_SIZE);
	dev->records = dma_pool_create("hca_records", &dev->pdev->dev,
				       sizeof(struct hca_doorbell_record),
				       SMP_CACHE_BYTES, 0);
	if (dev->doorbells && dev->records)
		return 0;
	hca_doorbells_cleanup(dev);
	return -ENOMEM;
}
