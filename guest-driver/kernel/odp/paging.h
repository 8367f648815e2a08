/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* On-demand paging: regions that pin nothing, their faults and prefetching. */
#ifndef HCA_PAGING_H
#define HCA_PAGING_H

#include <linux/mmu_notifier.h>

#include "odp/page_table.h"
#include "verbs/verbs.h"

/* Mirrors a range of a process's page tables, or all of them. */
struct hca_mirror {
	struct hca_mr *mr;
	struct mmu_interval_notifier notifier;
	struct mutex
		lock; /* guards tree, and orders faults and invalidations */
	struct hca_tree tree;
	u64 address; /* of the region's first byte, in the process */
	u64 last_page;
	struct ib_odp_counters pages;
	refcount_t users;
	struct completion unused;
};

enum hca_want {
	HCA_WANT_PRESENT, /* only the pages that the process has already */
	HCA_WANT_READABLE,
	HCA_WANT_WRITABLE,
};

/* How many of `count` pages from `first` one hca_mirror_fill() can take. */
static inline u32 hca_mirror_batch(const struct hca_mirror *mirror, u64 first,
				   u64 count)
{
	if (mirror->tree.page_shift != PAGE_SHIFT)
		return 1;
	return min3(count, mirror->last_page - first + 1,
		    HCA_TABLE_ENTRIES - (first & (HCA_TABLE_ENTRIES - 1)));
}

#ifdef CONFIG_INFINIBAND_ON_DEMAND_PAGING

/* odp/mirror.c */
struct ib_mr *hca_reg_on_demand(struct ib_pd *pd, u64 start, u64 length,
				u64 iova, int access);
void hca_mirror_destroy(struct hca_mirror *mirror);
struct hca_mirror *hca_mirror_get(struct hca_dev *dev, u32 key);
void hca_mirror_put(struct hca_mirror *mirror);
int hca_mirror_fill(struct hca_mirror *mirror, u64 first, u32 count,
		    enum hca_want want);

/* odp/paging.c */
int hca_paging_init(struct hca_dev *dev);
void hca_paging_cleanup(struct hca_dev *dev);
void hca_paging_describe(struct hca_dev *dev, struct ib_device_attr *attr);
void hca_faults_init(struct hca_qp *qp);
void hca_faults_stop(struct hca_qp *qp);
void hca_on_page_fault(struct hca_dev *dev, const struct hca_eqe *eqe,
		       struct ib_event *event);

/* odp/prefetch.c */
int hca_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice,
		  u32 flags, struct ib_sge *sges, u32 count,
		  struct uverbs_attr_bundle *attrs);

#else

static inline struct ib_mr *hca_reg_on_demand(struct ib_pd *pd, u64 start,
					      u64 length, u64 iova, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static inline void hca_mirror_destroy(struct hca_mirror *mirror)
{
}

static inline int hca_paging_init(struct hca_dev *dev)
{
	return 0;
}

static inline void hca_paging_describe(struct hca_dev *dev,
				       struct ib_device_attr *attr)
{
}

static inline void hca_faults_init(struct hca_qp *qp)
{
}

static inline void hca_faults_stop(struct hca_qp *qp)
{
}

#define hca_paging_cleanup NULL
#define hca_on_page_fault NULL

#endif
#endif
