// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Resolves the page faults of QPs, and says what on-demand paging offers. */

#include <rdma/rdma_netlink.h>
#include <rdma/restrack.h>

#include "netdev/ethernet.h"
#include "odp/paging.h"

/* Only the first page is needed now: the others may not even exist. */
static int hca_resolve_page_fault(struct hca_mirror *mirror,
				  const struct hca_page_fault *fault)
{
	bool write = le32_to_cpu(fault->flags) & HCA_PAGE_FAULT_WRITE;
	u64 first = le64_to_cpu(fault->page);
	int result = -EFAULT;
	u32 count;

	if (first > mirror->last_page ||
	    (write && !ib_access_writable(mirror->mr->access)))
		return -EFAULT;
	count = hca_mirror_batch(mirror, first, le32_to_cpu(fault->pages));
	for (; count && result < 0; count /= 2) {
		result = hca_mirror_fill(mirror, first, count,
					 write ? HCA_WANT_WRITABLE :
						 HCA_WANT_READABLE);
		/* The QP will fault again, and others have their turn. */
		if (result == -EBUSY)
			return 0;
	}
	if (result < 0)
		return result;
	atomic64_add(result, &mirror->pages.faults);
	return 0;
}

static void hca_fault_work(struct work_struct *work)
{
	struct hca_fault *side = container_of(work, struct hca_fault, work);
	struct hca_dev *dev = to_hca_dev(side->qp->ibqp.device);
	struct hca_query_page_fault query = {
		.qp = cpu_to_le32(side->qp->handle),
		.side = cpu_to_le32(side - side->qp->faults),
	};
	struct hca_resume_qp resume = { .qp = query.qp };
	struct hca_page_fault fault;
	struct hca_mirror *mirror;

	if (hca_command(dev, HCA_CMD_QUERY_PAGE_FAULT, &query, sizeof(query),
			&fault, sizeof(fault)) ||
	    !fault.token)
		return;
	/* If the key is gone, the device finds that out by itself. */
	mirror = hca_mirror_get(dev, le32_to_cpu(fault.key));
	if (mirror) {
		if (hca_resolve_page_fault(mirror, &fault))
			resume.flags = cpu_to_le32(HCA_RESUME_FAILED);
		hca_mirror_put(mirror);
	}
	resume.token = fault.token;
	hca_command(dev, HCA_CMD_RESUME_QP, &resume, sizeof(resume), NULL, 0);
}

void hca_on_page_fault(struct hca_dev *dev, const struct hca_eqe *eqe,
		       struct ib_event *event)
{
	struct hca_qp *qp = xa_load(&dev->qps, le32_to_cpu(eqe->object));
	u32 side = le32_to_cpu(eqe->data);

	if (qp && dev->paging.queue && side < ARRAY_SIZE(qp->faults))
		queue_work(dev->paging.queue, &qp->faults[side].work);
}

void hca_faults_init(struct hca_qp *qp)
{
	unsigned int side;

	for (side = 0; side < ARRAY_SIZE(qp->faults); side++) {
		qp->faults[side].qp = qp;
		INIT_WORK(&qp->faults[side].work, hca_fault_work);
	}
}

/* From now on, no command about a fault names the QP. */
void hca_faults_stop(struct hca_qp *qp)
{
	unsigned int side;

	for (side = 0; side < ARRAY_SIZE(qp->faults); side++)
		disable_work_sync(&qp->faults[side].work);
}

/* The names are those of other adapters. All three count pages. */
static int hca_fill_stat_mr(struct sk_buff *message, struct ib_mr *ibmr)
{
	struct hca_mirror *mirror = to_hca_mr(ibmr)->mirror;
	struct ib_odp_counters *pages;
	struct nlattr *table;

	if (!mirror)
		return 0;
	pages = &mirror->pages;
	table = nla_nest_start(message, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!table)
		return -EMSGSIZE;
	if (rdma_nl_stat_hwcounter_entry(message, "page_faults",
					 atomic64_read(&pages->faults)) ||
	    rdma_nl_stat_hwcounter_entry(message, "page_invalidations",
					 atomic64_read(
						 &pages->invalidations)) ||
	    rdma_nl_stat_hwcounter_entry(message, "page_prefetch",
					 atomic64_read(&pages->prefetch))) {
		nla_nest_cancel(message, table);
		return -EMSGSIZE;
	}
	nla_nest_end(message, table);
	return 0;
}

static const struct ib_device_ops hca_paging_ops = {
	.advise_mr = hca_advise_mr,
	.fill_stat_mr_entry = hca_fill_stat_mr,
};

void hca_paging_describe(struct hca_dev *dev, struct ib_device_attr *attr)
{
	u32 shared = hca_has(dev, HCA_CAP_SRQ) ? IB_ODP_SUPPORT_SRQ_RECV : 0;
	u32 messages = IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV | shared;
	u32 reliable = messages | IB_ODP_SUPPORT_WRITE | IB_ODP_SUPPORT_READ;
	struct ib_odp_caps *caps = &attr->odp_caps;

	if (!dev->paging.queue)
		return;
	if (hca_has(dev, HCA_CAP_ATOMICS))
		reliable |= IB_ODP_SUPPORT_ATOMIC;
	attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	caps->general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT;
	caps->per_transport_caps.rc_odp_caps = reliable;
	caps->per_transport_caps.ud_odp_caps = messages;
	/* A UC responder cannot ask for a message again. */
	if (hca_has(dev, HCA_CAP_UC))
		caps->per_transport_caps.uc_odp_caps = IB_ODP_SUPPORT_SEND;
	if (hca_has(dev, HCA_CAP_XRC))
		caps->per_transport_caps.xrc_odp_caps = reliable &
							~IB_ODP_SUPPORT_RECV;
}

int hca_paging_init(struct hca_dev *dev)
{
	/* iWARP has no RNR NAK, with which a responder could gain time. */
	if (!hca_has(dev, HCA_CAP_PAGING) || hca_is_iwarp(dev, 1))
		return 0;
	xa_init(&dev->paging.mirrors);
	/* The process that waits for a fault's end is usually spinning. */
	dev->paging.queue =
		alloc_workqueue("hca_paging", WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!dev->paging.queue)
		return -ENOMEM;
	ib_set_device_ops(&dev->ibdev, &hca_paging_ops);
	return 0;
}

void hca_paging_cleanup(struct hca_dev *dev)
{
	if (dev->paging.queue)
		destroy_workqueue(dev->paging.queue);
}
