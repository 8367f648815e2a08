/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* SR-IOV: what a VF does differently, and how a PF administers its VFs. */
#ifndef HCA_SRIOV_H
#define HCA_SRIOV_H

#include <hca/virtual_functions.h>

#include "hca.h"

/* sriov/vf.c */
extern const struct ib_device_ops hca_vf_ops;

/* sriov/vf_admin.c */
extern const struct ib_device_ops hca_vf_admin_ops;
int hca_query_vf(struct hca_dev *dev, int vf, u32 port,
		 struct hca_vf_status *status);
int hca_modify_vf(struct hca_dev *dev, int vf, u32 port,
		  enum hca_vf_setting mask,
		  const struct hca_vf_settings *settings);

/* sriov/vf_record.c */
void hca_vf_remember(struct hca_dev *dev, int vf, u32 port, u32 mask);
int hca_vfs_restore(struct hca_dev *dev);

/* sriov/vf_sysfs.c */
int hca_vf_sysfs_init(struct hca_dev *dev);
void hca_vf_sysfs_cleanup(struct hca_dev *dev);

#endif
