// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* ibv_advise_mr(): maps pages of on-demand regions before a QP needs them. */

#include <linux/nospec.h>
#include <linux/sched/signal.h>

#include "odp/paging.h"

/* Further advice is followed at once, so that it cannot crowd faults out. */
#define HCA_MAX_BACKGROUND_ADVICE 32

/*
 * It holds no reference to its regions, and stops at one that was deregistered.
 */
struct hca_advice {
	struct work_struct work;
	struct hca_dev *dev;
	u32 pd;
	enum hca_want want;
	u32 count;
	struct ib_sge sges[] __counted_by(count);
};

/* The SGE's region, to be put, and the SGE's offset in its pages. */
static struct hca_mirror *hca_advice_get_mirror(const struct hca_advice *advice,
						const struct ib_sge *sge,
						u64 *offset)
{
	struct hca_mirror *mirror = hca_mirror_get(advice->dev, sge->lkey);
	const struct hca_mr *mr;
	u64 iova;
	int err;

	if (!mirror)
		return ERR_PTR(-ENOENT);
	mr = mirror->mr;
	iova = mr->access & IB_ZERO_BASED ? 0 : mr->ibmr.iova;
	if (to_hca_pd(mr->ibmr.pd)->handle != advice->pd ||
	    (advice->want == HCA_WANT_WRITABLE &&
	     !ib_access_writable(mr->access))) {
		err = -EPERM;
	} else if (sge->addr < iova || sge->length > mr->ibmr.length ||
		   sge->addr - iova > mr->ibmr.length - sge->length) {
		err = -EFAULT;
	} else {
		*offset = sge->addr - iova +
			  (mirror->address & (mr->ibmr.page_size - 1));
		return mirror;
	}
	hca_mirror_put(mirror);
	return ERR_PTR(err);
}

/*
 * The region is let go after each batch, so that deregistering need not wait.
 */
static int hca_prefetch(const struct hca_advice *advice, struct ib_sge sge)
{
	while (sge.length) {
		struct hca_mirror *mirror;
		u64 offset, first, last, done;
		unsigned int shift;
		int result;
		u32 count;

		if (fatal_signal_pending(current))
			return -EINTR;
		mirror = hca_advice_get_mirror(advice, &sge, &offset);
		if (IS_ERR(mirror))
			return PTR_ERR(mirror);
		shift = mirror->tree.page_shift;
		first = offset >> shift;
		last = (offset + sge.length - 1) >> shift;
		count = hca_mirror_batch(mirror, first, last - first + 1);
		result = hca_mirror_fill(mirror, first, count, advice->want);
		if (result > 0)
			atomic64_add(result, &mirror->pages.prefetch);
		hca_mirror_put(mirror);
		/*
		 * Advice is best effort: skip pages that are invalidated again
		 * and again.
		 */
		if (result < 0 && result != -EBUSY)
			return result;

		done = min_t(u64, ((first + count) << shift) - offset,
			     sge.length);
		sge.addr += done;
		sge.length -= done;
		cond_resched();
	}
	return 0;
}

static int hca_prefetch_sges(const struct hca_advice *advice)
{
	int err = 0;
	u32 i;

	for (i = 0; !err && i < advice->count; i++)
		err = hca_prefetch(advice, advice->sges[i]);
	return err;
}

static void hca_advice_work(struct work_struct *work)
{
	struct hca_advice *advice = container_of(work, struct hca_advice, work);

	hca_prefetch_sges(advice);
	atomic_dec(&advice->dev->paging.background_advice);
	kvfree(advice);
}

static int hca_check_advice(const struct hca_advice *advice)
{
	u64 offset;
	u32 i;

	for (i = 0; i < advice->count; i++) {
		struct hca_mirror *mirror =
			hca_advice_get_mirror(advice, &advice->sges[i],
					      &offset);

		if (IS_ERR(mirror))
			return PTR_ERR(mirror);
		hca_mirror_put(mirror);
	}
	return 0;
}

int hca_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice kind,
		  u32 flags, struct ib_sge *sges, u32 count,
		  struct uverbs_attr_bundle *attrs)
{
	static const enum hca_want wants[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = HCA_WANT_READABLE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = HCA_WANT_WRITABLE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] =
			HCA_WANT_PRESENT,
	};
	struct hca_dev *dev = to_hca_dev(pd->device);
	struct hca_advice *advice;
	int err;

	if (kind >= ARRAY_SIZE(wants))
		return -EOPNOTSUPP;
	advice = kvzalloc(struct_size(advice, sges, count), GFP_KERNEL);
	if (!advice)
		return -ENOMEM;
	advice->dev = dev;
	advice->pd = to_hca_pd(pd)->handle;
	advice->want = wants[array_index_nospec(kind, ARRAY_SIZE(wants))];
	advice->count = count;
	memcpy(advice->sges, sges, flex_array_size(advice, sges, count));

	err = hca_check_advice(advice);
	if (!err && flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH) {
		err = hca_prefetch_sges(advice);
	} else if (!err) {
		if (atomic_add_unless(&dev->paging.background_advice, 1,
				      HCA_MAX_BACKGROUND_ADVICE)) {
			INIT_WORK(&advice->work, hca_advice_work);
			queue_work(dev->paging.queue, &advice->work);
			return 0;
		}
		hca_prefetch_sges(advice);
	}
	kvfree(advice);
	return err;
}
