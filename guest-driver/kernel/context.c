// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* User contexts with their requests and mappings, and the two domains. */

#include "verbs.h"

#define UVERBS_MODULE_NAME hca
#include <rdma/uverbs_named_ioctl.h>

static int hca_expect_zeros_from(struct ib_udata *udata, size_t offset)
{
	if (udata->inlen > offset &&
	    !ib_is_udata_cleared(udata, offset, udata->inlen - offset))
		return -EOPNOTSUPP;
	return 0;
}

int hca_expect_no_request(struct ib_udata *udata)
{
	return udata ? hca_expect_zeros_from(udata, 0) : 0;
}

/*
 * Reads a structure that starts with a struct hca_abi_request. For one of the
 * kernel's consumers, it is all zero.
 */
int hca_read_request(struct ib_udata *udata, void *request, size_t size)
{
	const struct hca_abi_request *header = request;

	memset(request, 0, size);
	if (!udata)
		return 0;
	if (udata->inlen < size)
		return -EINVAL;
	if (ib_copy_from_udata(request, udata, size))
		return -EFAULT;
	if (header->comp_mask || header->reserved)
		return -EOPNOTSUPP;
	return hca_expect_zeros_from(udata, size);
}

int hca_respond(struct ib_udata *udata, void *response, size_t size)
{
	if (udata->outlen < size)
		return -EINVAL;
	if (clear_user(udata->outbuf + size, udata->outlen - size))
		return -EFAULT;
	return ib_copy_to_udata(udata, response, size);
}

/* Makes a new CQ or QP known to events, and to its provider if it has one. */
int hca_list_queue(struct xarray *list, u32 handle, void *queue,
		   struct ib_udata *udata)
{
	struct hca_abi_queue_resp response = { .handle = handle };
	int err = xa_insert(list, handle, queue, GFP_KERNEL);

	if (err || !udata)
		return err;
	return hca_respond(udata, &response, sizeof(response));
}

u32 hca_doorbell_page_of(struct hca_dev *dev, struct ib_udata *udata)
{
	struct hca_context *context;

	if (!udata)
		return dev->doorbell_page;
	context =
		rdma_udata_to_drv_context(udata, struct hca_context, ibcontext);
	return context->doorbell->first_page;
}

static void hca_release_pages(struct hca_dev *dev, enum hca_bar bar,
			      u32 first_page, u32 pages)
{
	if (bar == HCA_BAR_DOORBELLS)
		hca_destroy_object(dev, HCA_CMD_FREE_DOORBELL, first_page);
	else
		hca_dm_release(dev, first_page, pages);
}

/* Takes the pages over, and so releases them if it fails. */
struct hca_mapping *hca_mapping_offer(struct ib_ucontext *context,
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

static struct hca_abi_context_resp hca_describe(struct ib_ucontext *ibcontext)
{
	struct hca_mapping *doorbell = to_hca_context(ibcontext)->doorbell;

	return (struct hca_abi_context_resp){
		.doorbell_offset = rdma_user_mmap_get_offset(&doorbell->entry),
		.limits = to_hca_dev(ibcontext->device)->limits,
	};
}

static void hca_dealloc_ucontext(struct ib_ucontext *ibcontext)
{
	struct hca_mapping *doorbell = to_hca_context(ibcontext)->doorbell;

	rdma_user_mmap_entry_remove(&doorbell->entry);
}

static int hca_alloc_handle(struct ib_device *ibdev, enum hca_opcode opcode,
			    struct ib_udata *udata, u32 *handle)
{
	int err = hca_expect_no_request(udata);

	if (err)
		return err;
	return hca_create_object(to_hca_dev(ibdev), opcode, NULL, 0, handle);
}

static int hca_alloc_ucontext(struct ib_ucontext *ibcontext,
			      struct ib_udata *udata)
{
	struct hca_context *context = to_hca_context(ibcontext);
	struct hca_abi_context_resp response;
	u32 page;
	int err;

	err = hca_alloc_handle(ibcontext->device, HCA_CMD_ALLOC_DOORBELL, udata,
			       &page);
	if (err)
		return err;
	context->doorbell =
		hca_mapping_offer(ibcontext, HCA_BAR_DOORBELLS, page, 1);
	if (!context->doorbell)
		return -ENOMEM;

	response = hca_describe(ibcontext);
	err = hca_respond(udata, &response, sizeof(response));
	if (err)
		hca_dealloc_ucontext(ibcontext);
	return err;
}

static int hca_query_ucontext(struct ib_ucontext *ibcontext,
			      struct uverbs_attr_bundle *attrs)
{
	struct hca_abi_context_resp response = hca_describe(ibcontext);

	return uverbs_copy_to_struct_or_zero(attrs, HCA_ATTR_QUERY_CONTEXT_RESP,
					     &response, sizeof(response));
}

/* Tells the core that it may take the mappings away, which is all it takes. */
static void hca_disassociate_ucontext(struct ib_ucontext *ibcontext)
{
}

static int hca_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return hca_alloc_handle(pd->device, HCA_CMD_ALLOC_PD, udata,
				&to_hca_pd(pd)->handle);
}

static int hca_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return hca_destroy_object(to_hca_dev(pd->device), HCA_CMD_FREE_PD,
				  to_hca_pd(pd)->handle);
}

static int hca_alloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	return hca_alloc_handle(xrcd->device, HCA_CMD_ALLOC_XRCD, udata,
				&to_hca_xrcd(xrcd)->handle);
}

static int hca_dealloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	return hca_destroy_object(to_hca_dev(xrcd->device), HCA_CMD_FREE_XRCD,
				  to_hca_xrcd(xrcd)->handle);
}

const struct ib_device_ops hca_context_ops = {
	.alloc_pd = hca_alloc_pd,
	.alloc_ucontext = hca_alloc_ucontext,
	.dealloc_pd = hca_dealloc_pd,
	.dealloc_ucontext = hca_dealloc_ucontext,
	.disassociate_ucontext = hca_disassociate_ucontext,
	.mmap = hca_mmap,
	.mmap_free = hca_mmap_free,
	.query_ucontext = hca_query_ucontext,

	INIT_RDMA_OBJ_SIZE(ib_pd, hca_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, hca_context, ibcontext),
};

const struct ib_device_ops hca_xrcd_ops = {
	.alloc_xrcd = hca_alloc_xrcd,
	.dealloc_xrcd = hca_dealloc_xrcd,

	INIT_RDMA_OBJ_SIZE(ib_xrcd, hca_xrcd, ibxrcd),
};

ADD_UVERBS_ATTRIBUTES_SIMPLE(hca_query_context, UVERBS_OBJECT_DEVICE,
			     UVERBS_METHOD_QUERY_CONTEXT,
			     HCA_RESPONSE_ATTR(HCA_ATTR_QUERY_CONTEXT_RESP,
					       hca_abi_context_resp));

const struct uapi_definition hca_context_definitions[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &hca_query_context),
	{},
};
