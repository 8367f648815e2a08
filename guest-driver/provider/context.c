// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The provider's entry points, and device contexts. */

#include <config.h>

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/cmd_ioctl.h>

#include "hca.h"

struct hca_query_device_resp {
	struct ib_uverbs_ex_query_device_resp core;
	struct hca_abi_query_device_resp driver;
};

static int hca_query_device_ex(struct ibv_context *context,
			       const struct ibv_query_device_ex_input *input,
			       struct ibv_device_attr_ex *attr,
			       size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp resp;
	size_t size = sizeof(resp);
	uint64_t version;
	int err;

	err = ibv_cmd_query_device_any(context, input, attr, attr_size, &resp,
				       &size);
	if (err)
		return err;
	hca_raw_describe(context, attr, attr_size);
	version = resp.base.fw_ver;
	snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver),
		 "%u.%u.%u", (uint16_t)(version >> 32),
		 (uint16_t)(version >> 16), (uint16_t)version);
	return 0;
}

static int hca_query_rt_values(struct ibv_context *context,
			       struct ibv_values_ex *values)
{
	struct hca_query_device_resp resp = {};
	struct ibv_device_attr_ex attr;
	size_t size = sizeof(resp);
	int err;

	if (!hca_has(context, HCA_CAP_TIMESTAMPS))
		return EOPNOTSUPP;
	if (!check_comp_mask(values->comp_mask, IBV_VALUES_MASK_RAW_CLOCK))
		return EINVAL;
	err = ibv_cmd_query_device_any(context, NULL, &attr, sizeof(attr),
				       &resp.core, &size);
	if (err)
		return err;
	/* As on other adapters: all the ticks, and no seconds. */
	values->raw_clock.tv_sec = 0;
	values->raw_clock.tv_nsec = (long)resp.driver.clock;
	return 0;
}

static int hca_query_port(struct ibv_context *context, uint8_t port,
			  struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd;

	return ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));
}

static void hca_free_context(struct ibv_context *ibv)
{
	struct hca_context *context = to_hca_context(ibv);
	size_t i;

	if (context->doorbells)
		munmap(context->doorbells, context->page_size);
	for (i = 0; i < HCA_INDEX_CHUNKS; i++)
		free(context->index[i]);
	verbs_uninit_context(&context->verbs);
	free(context);
}

static const struct verbs_context_ops hca_context_ops = {
	.free_context = hca_free_context,
	.query_device_ex = hca_query_device_ex,
	.query_port = hca_query_port,
	.query_rt_values = hca_query_rt_values,
};

static int hca_map_doorbells(struct hca_context *context, uint64_t offset)
{
	void *page = mmap(NULL, context->page_size, PROT_READ | PROT_WRITE,
			  MAP_SHARED, context->verbs.context.cmd_fd,
			  (off_t)offset);

	if (page == MAP_FAILED)
		return -errno;
	context->doorbells = page;
	return 0;
}

static int hca_get_context(struct verbs_context *verbs,
			   struct hca_abi_context_resp *answer)
{
	struct {
		struct ib_uverbs_get_context_resp core;
		struct hca_abi_context_resp driver;
	} resp = {};
	struct ibv_get_context cmd;
	int err;

	err = ibv_cmd_get_context(verbs, &cmd, sizeof(cmd), &resp.core,
				  sizeof(resp));
	*answer = resp.driver;
	return -err;
}

static int hca_query_imported_context(struct verbs_context *verbs,
				      struct hca_abi_context_resp *answer)
{
	DECLARE_COMMAND_BUFFER(driver, UVERBS_OBJECT_DEVICE,
			       UVERBS_METHOD_QUERY_CONTEXT, 1);

	fill_attr_out_ptr(driver, HCA_ATTR_QUERY_CONTEXT_RESP, answer);
	return -ibv_cmd_query_context(&verbs->context, driver);
}

static struct verbs_context *hca_open(struct ibv_device *device, int fd,
				      bool imported)
{
	static const struct verbs_context_ops *const tables[] = {
		&hca_ah_ops,	 &hca_context_ops, &hca_cq_ops,	  &hca_dm_ops,
		&hca_domain_ops, &hca_key_ops,	   &hca_poll_ops, &hca_post_ops,
		&hca_qp_ops,	 &hca_raw_ops,	   &hca_srq_ops,  &hca_tag_ops,
	};
	struct hca_abi_context_resp answer = {};
	struct hca_context *context;
	size_t i;
	int err;

	context = verbs_init_and_alloc_context(device, fd, context, verbs,
					       RDMA_DRIVER_UNKNOWN);
	if (!context)
		return NULL;
	context->page_size = sysconf(_SC_PAGESIZE);
	pthread_mutex_init(&context->mutex, NULL);
	list_head_init(&context->record_pages);

	err = imported ? hca_query_imported_context(&context->verbs, &answer) :
			 hca_get_context(&context->verbs, &answer);
	if (!err)
		err = hca_map_doorbells(context, answer.doorbell_offset);
	if (err) {
		hca_free_context(&context->verbs.context);
		return hca_refuse(NULL, -err);
	}
	context->limits = answer.limits;
	context->strict = hca_device_is_strict(context);
	for (i = 0; i < ARRAY_SIZE(tables); i++)
		verbs_set_ops(&context->verbs, tables[i]);
	return &context->verbs;
}

static struct verbs_context *hca_alloc_context(struct ibv_device *device,
					       int fd, void *private_data)
{
	return hca_open(device, fd, false);
}

static struct verbs_context *hca_import_context(struct ibv_device *device,
						int fd)
{
	return hca_open(device, fd, true);
}

static struct verbs_device *hca_alloc_device(struct verbs_sysfs_dev *sysfs)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void hca_uninit_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent hca_matches[] = {
	VERBS_PCI_MATCH(HCA_PCI_VENDOR_ID, HCA_PCI_DEVICE_ID, NULL),
	VERBS_PCI_MATCH(HCA_PCI_VENDOR_ID, HCA_PCI_VF_DEVICE_ID, NULL),
	{},
};

static const struct verbs_device_ops hca_device_ops = {
	.name = "hca",
	.match_min_abi_version = HCA_ABI_VERSION,
	.match_max_abi_version = HCA_ABI_VERSION,
	.match_table = hca_matches,
	.alloc_context = hca_alloc_context,
	.import_context = hca_import_context,
	.alloc_device = hca_alloc_device,
	.uninit_device = hca_uninit_device,
};
PROVIDER_DRIVER(hca, hca_device_ops);
