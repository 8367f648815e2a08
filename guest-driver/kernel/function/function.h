/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What the driver keeps of a PCI function across its resets. */
#ifndef HCA_FUNCTION_H
#define HCA_FUNCTION_H

#include <linux/ethtool.h>

#include "hca.h"

/* The health registers, and what the driver made of them. */
struct hca_health {
	const char *cause;
	u32 state;
	u32 counter;
	u32 syndrome;
	u32 detail;
	u64 time;
};

/* Locks are taken in the order: the PCI device's, devlink's, the PF's. */
struct hca_function {
	struct pci_dev *pdev;
	struct hca_function *pf; /* of a VF, if this kernel drives it */

	/* A PF's lock guards these fields of its VFs too. */
	struct mutex lock;
	struct hca_dev *dev; /* NULL while the function is down */
	bool held_down; /* for a reset by the PCI core, or for good */
	struct list_head vfs;
	struct list_head sibling;
	char name[IB_DEVICE_NAME_MAX]; /* of its last RDMA device */

	struct devlink_health_reporter *reporter;
	struct work_struct report;
	struct hca_health failure; /* the last one */
	char firmware_version[ETHTOOL_FWVERS_LEN];

	struct mutex vf_records_lock; /* guards vf_records */
	struct hca_vf_record *vf_records;
};

static inline struct mutex *hca_pf_lock(struct hca_function *function)
{
	return &(function->pf ?: function)->lock;
}

/* main.c */
int hca_recover(struct hca_function *function);

/* function/debugfs.c */
void hca_debugfs_module_init(void);
void hca_debugfs_module_exit(void);
int hca_debugfs_init(struct hca_dev *dev);
void hca_debugfs_cleanup(struct hca_dev *dev);

/* function/devlink.c */
struct hca_function *hca_devlink_create(struct pci_dev *pdev);
void hca_devlink_destroy(struct hca_function *function);
void hca_report_healthy(struct hca_function *function);

/* function/flush.c */
void hca_flush(struct hca_dev *dev);

/* function/health.c */
void hca_health_prepare(struct hca_dev *dev);
int hca_health_init(struct hca_dev *dev);
void hca_health_cleanup(struct hca_dev *dev);
void hca_health_read(struct hca_dev *dev, struct hca_health *health);
bool hca_halt(struct hca_dev *dev);

#endif
