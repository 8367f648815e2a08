// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Device memory. It is allocated in whole pages, as processes map it. */

#include <linux/bitmap.h>

#include "verbs/verbs.h"

#define UVERBS_MODULE_NAME hca
#include <rdma/uverbs_named_ioctl.h>

static u32 hca_dm_total(struct hca_dev *dev)
{
	return le32_to_cpu(dev->caps.device_memory) / PAGE_SIZE;
}

int hca_dm_init(struct hca_dev *dev)
{
	mutex_init(&dev->dm_lock);
	dev->dm_pages = bitmap_zalloc(hca_dm_total(dev), GFP_KERNEL);
	return dev->dm_pages ? 0 : -ENOMEM;
}

void hca_dm_cleanup(struct hca_dev *dev)
{
	bitmap_free(dev->dm_pages);
}

/* Returns the first page, or an error. */
static int hca_dm_reserve(struct hca_dev *dev, u32 pages, u32 log_alignment)
{
	unsigned long mask = (BIT(log_alignment) - 1) >> PAGE_SHIFT;
	unsigned long first;

	guard(mutex)(&dev->dm_lock);
	first = bitmap_find_next_zero_area(dev->dm_pages, hca_dm_total(dev), 0,
					   pages, mask);
	if (first >= hca_dm_total(dev))
		return -ENOMEM;
	bitmap_set(dev->dm_pages, first, pages);
	return first;
}

void hca_dm_release(struct hca_dev *dev, u32 first_page, u32 pages)
{
	guard(mutex)(&dev->dm_lock);
	bitmap_clear(dev->dm_pages, first_page, pages);
}

static int hca_dm_clear(struct hca_dev *dev, u32 first_page, u32 pages)
{
	size_t size = pages * PAGE_SIZE;
	void __iomem *memory;

	memory = pci_iomap_wc_range(dev->pdev, HCA_BAR_MEMORY,
				    first_page * PAGE_SIZE, size);
	if (!memory)
		return -ENOMEM;
	memset_io(memory, 0, size);
	pci_iounmap(dev->pdev, memory);
	return 0;
}

static int hca_dealloc_dm(struct ib_dm *ibdm, struct uverbs_attr_bundle *attrs)
{
	struct hca_dm *dm = to_hca_dm(ibdm);

	rdma_user_mmap_entry_remove(&dm->mapping->entry);
	kfree(dm);
	return 0;
}

static struct ib_dm *hca_alloc_dm(struct ib_device *ibdev,
				  struct ib_ucontext *context,
				  struct ib_dm_alloc_attr *attr,
				  struct uverbs_attr_bundle *attrs)
{
	struct hca_dev *dev = to_hca_dev(ibdev);
	u32 pages = PFN_UP(attr->length);
	struct hca_dm *dm;
	int first;

	if (!attr->length || attr->length > ibdev->attrs.max_dm_size ||
	    attr->alignment >= BITS_PER_TYPE(u32))
		return ERR_PTR(-EINVAL);
	first = hca_dm_reserve(dev, pages, attr->alignment);
	if (first < 0)
		return ERR_PTR(first);

	/* Another thread can map the pages as soon as they are offered. */
	dm = kzalloc(sizeof(*dm), GFP_KERNEL);
	if (!dm || hca_dm_clear(dev, first, pages)) {
		hca_dm_release(dev, first, pages);
		goto free;
	}
	dm->mapping = hca_mapping_insert(context, HCA_BAR_MEMORY, first, pages);
	if (dm->mapping)
		return &dm->ibdm;
free:
	kfree(dm);
	return ERR_PTR(-ENOMEM);
}

static struct ib_mr *hca_reg_dm_mr(struct ib_pd *pd, struct ib_dm *dm,
				   struct ib_dm_mr_attr *attr,
				   struct uverbs_attr_bundle *attrs)
{
	u32 start = to_hca_dm(dm)->mapping->first_page * PAGE_SIZE;
	struct hca_key_context context = {
		.type = HCA_KEY_DEVICE_MEMORY,
		.access = hca_rights(pd->device, attr->access_flags),
		.length = cpu_to_le64(attr->length),
		.first_byte = cpu_to_le32(start + attr->offset),
	};
	struct ib_mr *mr = hca_create_mr(pd, &context);

	if (!IS_ERR(mr))
		mr->length = attr->length;
	return mr;
}

const struct ib_device_ops hca_dm_ops = {
	.alloc_dm = hca_alloc_dm,
	.dealloc_dm = hca_dealloc_dm,
	.reg_dm_mr = hca_reg_dm_mr,
};

static int UVERBS_HANDLER(HCA_METHOD_QUERY_DM)(struct uverbs_attr_bundle *attrs)
{
	struct ib_dm *dm = uverbs_attr_get_obj(attrs, HCA_ATTR_QUERY_DM_HANDLE);
	struct hca_mapping *mapping = to_hca_dm(dm)->mapping;
	struct hca_abi_dm_resp response = {
		.offset = rdma_user_mmap_get_offset(&mapping->entry),
		.length = dm->length,
	};

	return uverbs_copy_to_struct_or_zero(attrs, HCA_ATTR_QUERY_DM_RESP,
					     &response, sizeof(response));
}

DECLARE_UVERBS_NAMED_METHOD(HCA_METHOD_QUERY_DM,
			    UVERBS_ATTR_IDR(HCA_ATTR_QUERY_DM_HANDLE,
					    UVERBS_OBJECT_DM,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    HCA_RESPONSE_ATTR(HCA_ATTR_QUERY_DM_RESP,
					      hca_abi_dm_resp));

DECLARE_UVERBS_GLOBAL_METHODS(UVERBS_OBJECT_DM,
			      &UVERBS_METHOD(HCA_METHOD_QUERY_DM));

const struct uapi_definition hca_dm_definitions[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(UVERBS_OBJECT_DM),
	{},
};
