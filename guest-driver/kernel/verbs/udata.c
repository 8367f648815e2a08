// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Checks a provider's udata, and writes the response. */

#include "verbs/verbs.h"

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
int hca_publish_queue(struct xarray *list, u32 handle, void *queue,
		      struct ib_udata *udata)
{
	struct hca_abi_queue_resp response = { .handle = handle };
	int err = xa_insert(list, handle, queue, GFP_KERNEL);

	if (err || !udata)
		return err;
	return hca_respond(udata, &response, sizeof(response));
}
