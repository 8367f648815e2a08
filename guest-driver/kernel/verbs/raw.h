/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Raw packet queues, flow rules and RSS for the driver's own use. None of this
 * needs the ib_device to be registered.
 */
#ifndef HCA_RAW_H
#define HCA_RAW_H

#include "verbs/verbs.h"

/* Behind every priority that verbs can name. */
#define HCA_INTERFACE_PRIORITY (U16_MAX + 1)

/* A PD, and a key with which SGEs hold DMA addresses. */
struct hca_raw_domain {
	u32 pd;
	u32 key;
};

/*
 * A raw QP in RTS, and a CQ of its own that is not armed. It does not loop its
 * frames back. Without sends and receives it has no CQ, and serves for RSS.
 */
struct hca_raw_queue {
	struct hca_qp qp;
	struct hca_cq cq;
};

struct hca_raw_queue_attr {
	const struct hca_raw_domain *domain;
	u32 port;
	struct ib_qp_cap cap;
	unsigned int vector; /* taken modulo the completion vectors */
	ib_comp_handler handler; /* runs in an interrupt */
	void *context;
};

/* verbs/flow.c */
extern const struct ib_device_ops hca_flow_ops;

/* verbs/raw_queue.c */
int hca_raw_domain_create(struct hca_dev *dev, struct hca_raw_domain *domain);
void hca_raw_domain_destroy(struct hca_dev *dev, struct hca_raw_domain *domain);
int hca_raw_queue_create(struct hca_dev *dev, struct hca_raw_queue *queue,
			 const struct hca_raw_queue_attr *attr);
void hca_raw_queue_destroy(struct hca_dev *dev, struct hca_raw_queue *queue);
int hca_raw_move(struct hca_dev *dev, u32 qp, enum hca_qp_state state,
		 u32 port);
int hca_raw_start(struct hca_dev *dev, u32 qp, u32 port);
int hca_raw_set_options(struct hca_dev *dev, u32 qp, u32 options);
int hca_raw_set_rss(struct hca_dev *dev, u32 qp, u32 fields, const u8 *key,
		    const u32 *qps, u32 entries);

/* verbs/wq.c */
extern const struct ib_device_ops hca_wq_ops;
int hca_qp_use_table(struct hca_qp *qp, const struct ib_rwq_ind_table *table,
		     const struct hca_abi_rss *rss);

#endif
