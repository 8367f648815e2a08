// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Memory regions and windows. */

#include <config.h>

#include "hca.h"

static struct ibv_mr *hca_reg_mr(struct ibv_pd *pd, void *address,
				 size_t length, uint64_t iova, int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp;
	struct ibv_reg_mr cmd;
	int err;

	if (!mr)
		return NULL;
	err = ibv_cmd_reg_mr(pd, address, length, iova, access, mr, &cmd,
			     sizeof(cmd), &resp, sizeof(resp));
	return err ? hca_refuse(mr, err) : &mr->ibv_mr;
}

static struct ibv_mr *hca_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset,
					size_t length, uint64_t iova, int fd,
					int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;
	err = ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr,
				    NULL);
	return err ? hca_refuse(mr, err) : &mr->ibv_mr;
}

static struct ibv_mr *hca_import_mr(struct ibv_pd *pd, uint32_t handle)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;
	err = ibv_cmd_query_mr(pd, mr, handle);
	return err ? hca_refuse(mr, err) : &mr->ibv_mr;
}

static void hca_unimport_mr(struct ibv_mr *mr)
{
	free(verbs_get_mr(mr));
}

static int hca_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd,
			void *address, size_t length, int access)
{
	struct ib_uverbs_rereg_mr_resp resp;
	struct ibv_rereg_mr cmd;

	return ibv_cmd_rereg_mr(mr, flags, address, length, (uintptr_t)address,
				access, pd, &cmd, sizeof(cmd), &resp,
				sizeof(resp));
}

static int hca_dereg_mr(struct verbs_mr *mr)
{
	int err = ibv_cmd_dereg_mr(mr);

	if (!err)
		free(mr);
	return err;
}

static struct ibv_mw *hca_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp resp;
	struct ibv_alloc_mw cmd;
	int err;

	if (!mw)
		return NULL;
	err = ibv_cmd_alloc_mw(pd, type, mw, &cmd, sizeof(cmd), &resp,
			       sizeof(resp));
	return err ? hca_refuse(mw, err) : mw;
}

static int hca_dealloc_mw(struct ibv_mw *mw)
{
	int err = ibv_cmd_dealloc_mw(mw);

	if (!err)
		free(mw);
	return err;
}

const struct verbs_context_ops hca_key_ops = {
	.advise_mr = ibv_cmd_advise_mr,
	.alloc_mw = hca_alloc_mw,
	.dealloc_mw = hca_dealloc_mw,
	.dereg_mr = hca_dereg_mr,
	.import_mr = hca_import_mr,
	.reg_dmabuf_mr = hca_reg_dmabuf_mr,
	.reg_mr = hca_reg_mr,
	.rereg_mr = hca_rereg_mr,
	.unimport_mr = hca_unimport_mr,
};
