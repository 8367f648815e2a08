// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Integrity regions, which check and convert T10 protection information. */

#include "verbs/verbs.h"

/* What the device reads at a registration, and writes at an error. */
struct hca_integrity {
	struct hca_integrity_report report;
	struct hca_integrity_layout layout;
	struct hca_extent extents[];
};

static size_t hca_integrity_size(const struct hca_mr *mr)
{
	return struct_size(mr->integrity, extents, mr->capacity);
}

static struct ib_mr *hca_alloc_mr_integrity(struct ib_pd *pd, u32 data_entries,
					    u32 meta_entries)
{
	u32 limit = pd->device->attrs.max_pi_fast_reg_page_list_len;
	struct hca_key_context context = {
		.type = HCA_KEY_INTEGRITY,
		.capacity = cpu_to_le32(data_entries + meta_entries),
	};
	struct ib_mr *ibmr;
	struct hca_mr *mr;

	if (!data_entries || data_entries > limit || meta_entries > limit)
		return ERR_PTR(-EINVAL);
	ibmr = hca_create_mr(pd, &context);
	if (IS_ERR(ibmr))
		return ibmr;
	mr = to_hca_mr(ibmr);
	mr->capacity = data_entries + meta_entries;
	mr->integrity = dma_alloc_coherent(pd->device->dma_device,
					   hca_integrity_size(mr),
					   &mr->integrity_address, GFP_KERNEL);
	if (!mr->integrity) {
		hca_dereg_mr(ibmr, NULL);
		return ERR_PTR(-ENOMEM);
	}
	return ibmr;
}

void hca_integrity_release(struct hca_mr *mr)
{
	if (mr->integrity)
		dma_free_coherent(mr->ibmr.device->dma_device,
				  hca_integrity_size(mr), mr->integrity,
				  mr->integrity_address);
}

/* Returns the number of bytes. */
static u64 hca_put_extents(struct hca_extent *extents, struct scatterlist *list,
			   int count, const unsigned int *offset)
{
	unsigned int skipped = offset ? *offset : 0;
	struct scatterlist *sg;
	u64 length = 0;
	int i;

	for_each_sg(list, sg, count, i) {
		extents[i].address = cpu_to_le64(sg_dma_address(sg) + skipped);
		extents[i].length = cpu_to_le32(sg_dma_len(sg) - skipped);
		length += sg_dma_len(sg) - skipped;
		skipped = 0;
	}
	return length;
}

static int hca_map_mr_sg_pi(struct ib_mr *ibmr, struct scatterlist *data,
			    int data_count, unsigned int *data_offset,
			    struct scatterlist *meta, int meta_count,
			    unsigned int *meta_offset)
{
	struct hca_mr *mr = to_hca_mr(ibmr);
	struct hca_integrity *shared = mr->integrity;
	u64 meta_length;

	if (data_count <= 0 || meta_count < 0)
		return -EINVAL;
	if ((u32)data_count + meta_count > mr->capacity)
		return -ENOMEM;
	shared->layout.data_extents = cpu_to_le16(data_count);
	shared->layout.tuple_extents = cpu_to_le16(meta_count);
	meta_length = hca_put_extents(shared->extents + data_count, meta,
				      meta_count, meta_offset);
	/* Consumers work out the length on the wire from these. */
	ibmr->iova = 0;
	ibmr->length = meta_length + hca_put_extents(shared->extents, data,
						     data_count, data_offset);
	ibmr->sig_attrs->meta_length = meta_length;
	return 0;
}

static int hca_put_domain(struct hca_integrity_domain *domain,
			  const struct ib_sig_domain *given)
{
	const struct ib_t10_dif_domain *dif = &given->sig.dif;

	memset(domain, 0, sizeof(*domain));
	if (given->sig_type == IB_SIG_TYPE_NONE)
		return 0;
	if (given->sig_type != IB_SIG_TYPE_T10_DIF ||
	    (dif->pi_interval != SZ_512 && dif->pi_interval != SZ_4K))
		return -EINVAL;

	domain->guard = dif->bg_type == IB_T10DIF_CRC ? HCA_GUARD_CRC :
							HCA_GUARD_IP_CHECKSUM;
	if (dif->ref_remap)
		domain->flags |= HCA_DOMAIN_COUNTS;
	if (dif->app_escape)
		domain->flags |= HCA_DOMAIN_APPLICATION_ESCAPE;
	if (dif->ref_escape)
		domain->flags |= HCA_DOMAIN_REFERENCE_ESCAPE;
	domain->block_size = cpu_to_le16(dif->pi_interval);
	domain->seed = cpu_to_le16(dif->bg);
	domain->application_tag = cpu_to_le16(dif->app_tag);
	domain->application_mask = cpu_to_le16(dif->apptag_check_mask);
	domain->reference_tag = cpu_to_le32(dif->ref_tag);
	return 0;
}

int hca_put_integrity(struct hca_send_queue *sq, const struct ib_send_wr *wr)
{
	struct hca_wqe_integrity *segment = hca_send_segment(sq);
	const struct ib_reg_wr *reg = reg_wr(wr);
	const struct ib_sig_attrs *attrs = reg->mr->sig_attrs;
	struct hca_mr *mr = to_hca_mr(reg->mr);
	struct hca_integrity *shared = mr->integrity;

	if (!shared || !shared->layout.data_extents ||
	    hca_put_domain(&shared->layout.memory, &attrs->mem) ||
	    hca_put_domain(&shared->layout.wire, &attrs->wire))
		return -EINVAL;
	shared->layout.check_mask = attrs->check_mask;
	shared->layout.report = cpu_to_le64(mr->integrity_address);
	shared->report.error = 0;

	segment->key = cpu_to_le32(reg->key);
	segment->access = hca_rights(mr->ibmr.device, reg->access);
	segment->layout = cpu_to_le64(mr->integrity_address +
				      offsetof(struct hca_integrity, layout));
	return 0;
}

static int hca_check_mr_status(struct ib_mr *ibmr, u32 check_mask,
			       struct ib_mr_status *status)
{
	struct hca_integrity *shared = to_hca_mr(ibmr)->integrity;
	struct ib_sig_err *error = &status->sig_err;
	u8 kind;

	if (check_mask & ~IB_MR_CHECK_SIG_STATUS || (check_mask && !shared))
		return -EINVAL;
	status->fail_status = 0;
	kind = check_mask ? READ_ONCE(shared->report.error) : 0;
	if (!kind)
		return 0;
	/* The device writes the kind last. */
	dma_rmb();

	status->fail_status = IB_MR_CHECK_SIG_STATUS;
	if (kind == HCA_BAD_APPLICATION_TAG)
		error->err_type = IB_SIG_BAD_APPTAG;
	else if (kind == HCA_BAD_REFERENCE_TAG)
		error->err_type = IB_SIG_BAD_REFTAG;
	else
		error->err_type = IB_SIG_BAD_GUARD;
	/* As on other adapters, it is the tuple that expects a value. */
	error->expected = le32_to_cpu(shared->report.carried);
	error->actual = le32_to_cpu(shared->report.computed);
	error->sig_err_offset = le64_to_cpu(shared->report.offset);
	error->key = ibmr->lkey;
	shared->report.error = 0;
	return 0;
}

const struct ib_device_ops hca_integrity_ops = {
	.alloc_mr_integrity = hca_alloc_mr_integrity,
	.check_mr_status = hca_check_mr_status,
	.map_mr_sg_pi = hca_map_mr_sg_pi,
};
