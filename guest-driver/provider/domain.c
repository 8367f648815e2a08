// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Protection, parent, thread and XRC domains. */

#include <config.h>

#include "hca.h"

/* The queues of a thread domain need no locks. `pd` may be NULL. */
void hca_lock_init(struct hca_lock *lock, struct ibv_pd *pd)
{
	pthread_spin_init(&lock->spin, PTHREAD_PROCESS_PRIVATE);
	lock->needed = !pd || !to_hca_pd(pd)->parent.td;
}

static struct ibv_pd *hca_alloc_pd(struct ibv_context *context)
{
	struct hca_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp resp;
	struct ibv_alloc_pd cmd;
	int err;

	if (!pd)
		return NULL;
	err = ibv_cmd_alloc_pd(context, &pd->ibv, &cmd, sizeof(cmd), &resp,
			       sizeof(resp));
	return err ? hca_refuse(pd, err) : &pd->ibv;
}

static struct ibv_pd *hca_import_pd(struct ibv_context *context,
				    uint32_t handle)
{
	struct hca_pd *pd = calloc(1, sizeof(*pd));

	if (!pd)
		return NULL;
	pd->ibv.context = context;
	pd->ibv.handle = handle;
	return &pd->ibv;
}

static struct ibv_pd *
hca_alloc_parent_domain(struct ibv_context *context,
			struct ibv_parent_domain_init_attr *attr)
{
	bool allocators = attr->comp_mask &
			  IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	struct hca_pd *pd;

	if (ibv_check_alloc_parent_domain(attr))
		return NULL;
	if (!check_comp_mask(attr->comp_mask,
			     IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
				     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT) ||
	    (allocators && (!attr->alloc || !attr->free)))
		return hca_refuse(NULL, EINVAL);
	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	ibv_initialize_parent_domain(&pd->ibv, attr->pd);
	pd->parent.pd = attr->pd;
	pd->parent.td = attr->td;
	if (allocators) {
		pd->parent.alloc = attr->alloc;
		pd->parent.free = attr->free;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		pd->parent.pd_context = attr->pd_context;
	to_hca_pd(attr->pd)->users++;
	if (attr->td)
		to_hca_td(attr->td)->users++;
	return &pd->ibv;
}

static void hca_unimport_pd(struct ibv_pd *ibv)
{
	struct hca_pd *pd = to_hca_pd(ibv);

	if (pd->parent.td)
		to_hca_td(pd->parent.td)->users--;
	if (pd->parent.pd)
		to_hca_pd(pd->parent.pd)->users--;
	free(pd);
}

static int hca_dealloc_pd(struct ibv_pd *ibv)
{
	struct hca_pd *pd = to_hca_pd(ibv);
	int err;

	if (pd->users)
		return EBUSY;
	err = pd->parent.pd ? 0 : ibv_cmd_dealloc_pd(ibv);
	if (!err)
		hca_unimport_pd(ibv);
	return err;
}

static struct ibv_td *hca_alloc_td(struct ibv_context *context,
				   struct ibv_td_init_attr *attr)
{
	struct hca_td *td;

	if (attr->comp_mask)
		return hca_refuse(NULL, EINVAL);
	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;
	td->ibv.context = context;
	return &td->ibv;
}

static int hca_dealloc_td(struct ibv_td *ibv)
{
	struct hca_td *td = to_hca_td(ibv);

	if (td->users)
		return EBUSY;
	free(td);
	return 0;
}

static struct ibv_xrcd *hca_open_xrcd(struct ibv_context *context,
				      struct ibv_xrcd_init_attr *attr)
{
	struct verbs_xrcd *xrcd = calloc(1, sizeof(*xrcd));
	struct ib_uverbs_open_xrcd_resp resp;
	struct ibv_open_xrcd cmd = {};
	int err;

	if (!xrcd)
		return NULL;
	err = ibv_cmd_open_xrcd(context, xrcd, sizeof(*xrcd), attr, &cmd,
				sizeof(cmd), &resp, sizeof(resp));
	return err ? hca_refuse(xrcd, err) : &xrcd->xrcd;
}

static int hca_close_xrcd(struct ibv_xrcd *ibv)
{
	struct verbs_xrcd *xrcd = container_of(ibv, struct verbs_xrcd, xrcd);
	int err = ibv_cmd_close_xrcd(xrcd);

	if (!err)
		free(xrcd);
	return err;
}

const struct verbs_context_ops hca_domain_ops = {
	.alloc_parent_domain = hca_alloc_parent_domain,
	.alloc_pd = hca_alloc_pd,
	.alloc_td = hca_alloc_td,
	.close_xrcd = hca_close_xrcd,
	.dealloc_pd = hca_dealloc_pd,
	.dealloc_td = hca_dealloc_td,
	.import_pd = hca_import_pd,
	.open_xrcd = hca_open_xrcd,
	.unimport_pd = hca_unimport_pd,
};
