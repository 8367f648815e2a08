// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Remembers what a PF set for its VFs, and sets it again after a reset. */

#include "function/function.h"
#include "sriov/sriov.h"

struct hca_vf_record {
	struct hca_vf_settings settings;
	u32 mask;
};

static struct hca_vf_record *hca_vf_record(struct hca_dev *dev, int vf,
					   u32 port)
{
	return &dev->function->vf_records[vf * dev->limits.ports + port - 1];
}

/* Some settings are the same for all ports, so all records are renewed. */
void hca_vf_remember(struct hca_dev *dev, int vf, u32 port, u32 mask)
{
	struct hca_vf_status status;
	u32 each;

	guard(mutex)(&dev->function->vf_records_lock);
	for (each = 1; each <= dev->limits.ports; each++) {
		struct hca_vf_record *record = hca_vf_record(dev, vf, each);

		if (hca_query_vf(dev, vf, each, &status))
			return;
		record->settings = status.settings;
		if (each == port)
			record->mask |= mask;
	}
}

static void hca_vf_replay(struct hca_dev *dev, int vf, u32 port)
{
	const struct hca_vf_record *record = hca_vf_record(dev, vf, port);
	struct hca_modify_vf modify = {
		.vf = cpu_to_le16(vf),
		.port = port,
		.mask = cpu_to_le32(record->mask),
		.settings = record->settings,
	};

	if (record->mask && hca_command(dev, HCA_CMD_MODIFY_VF, &modify,
					sizeof(modify), NULL, 0))
		hca_err(dev, "VF %d lost its settings for port %u\n", vf, port);
}

int hca_vfs_restore(struct hca_dev *dev)
{
	struct hca_function *function = dev->function;
	int vfs = le16_to_cpu(dev->caps.total_vfs);
	u32 port;
	int vf;

	if (!hca_has(dev, HCA_CAP_VF_ADMIN))
		return 0;
	if (!function->vf_records)
		function->vf_records = kvcalloc(vfs * dev->limits.ports,
						sizeof(struct hca_vf_record),
						GFP_KERNEL);
	if (!function->vf_records)
		return -ENOMEM;
	for (vf = 0; vf < vfs; vf++)
		for (port = 1; port <= dev->limits.ports; port++)
			hca_vf_replay(dev, vf, port);
	return 0;
}
