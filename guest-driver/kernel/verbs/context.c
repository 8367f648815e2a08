// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* User contexts, protection domains and XRC domains. */

#include "verbs/verbs.h"

#define UVERBS_MODULE_NAME hca
#include <rdma/uverbs_named_ioctl.h>

u32 hca_doorbell_page_of(struct hca_dev *dev, struct ib_udata *udata)
{
	struct hca_context *context;

	if (!udata)
		return dev->doorbell_page;
	context =
		rdma_udata_to_drv_context(udata, struct hca_context, ibcontext);
	return context->doorbell->first_page;
}

static struct hca_abi_context_resp
hca_context_response(struct ib_ucontext *ibcontext)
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
		hca_mapping_insert(ibcontext, HCA_BAR_DOORBELLS, page, 1);
	if (!context->doorbell)
		return -ENOMEM;

	response = hca_context_response(ibcontext);
	err = hca_respond(udata, &response, sizeof(response));
	if (err)
		hca_dealloc_ucontext(ibcontext);
	return err;
}

static int hca_query_ucontext(struct ib_ucontext *ibcontext,
			      struct uverbs_attr_bundle *attrs)
{
	struct hca_abi_context_resp response = hca_context_response(ibcontext);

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
