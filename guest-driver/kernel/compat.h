/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* All that differs between the kernels that the driver is tested on. */
#ifndef HCA_COMPAT_H
#define HCA_COMPAT_H

#include <linux/version.h>

/* Early 6.12 kernels lack these two, so Kbuild looks for them. */
#ifdef HCA_HAVE_RDMA_ITER
#include <rdma/iter.h>
#endif
#ifndef HCA_HAVE_MMAP_DISASSOCIATE
#define rdma_user_mmap_disassociate(ibdev) ((void)(ibdev))
#endif

#if LINUX_VERSION_MAJOR >= 7
/* Parameters that operations have gained, and that the driver ignores. */
#define HCA_IF_PORT(...) __VA_ARGS__
#define HCA_IF_DMAH(...) __VA_ARGS__

#define HCA_RESIZE_CQ_OP resize_user_cq
#define HCA_CQ_SIZE_TYPE unsigned int
#define hca_bind_address sockaddr_unsized
#define hca_hash_fields ethtool_rxfh_fields
#define hca_mac_address sockaddr_storage
#define hca_umem_get ib_umem_get_va
#define hca_reporter_create devlink_health_reporter_create

/* The core allocates and initializes counters by these, without a check. */
struct rdma_counter;
static inline void hca_counter_init(struct rdma_counter *counter)
{
}

#define HCA_COUNTER_OBJECT_OPS            \
	.counter_init = hca_counter_init, \
	.size_rdma_counter = sizeof(struct rdma_counter)
#else
#define HCA_IF_PORT(...)
#define HCA_IF_DMAH(...)

#define HCA_RESIZE_CQ_OP resize_cq
#define HCA_CQ_SIZE_TYPE int
#define hca_bind_address sockaddr
#define HCA_RSS_BY_RXNFC
#define hca_hash_fields ethtool_rxnfc
#define hca_mac_address sockaddr
#define hca_umem_get ib_umem_get
#define hca_reporter_create(devlink, ops, private) \
	devlink_health_reporter_create(devlink, ops, 0, private)
#define HCA_COUNTER_OBJECT_OPS
#endif

#endif
