// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The node's and the ports' registers, which commands read and write. */

#include "hca.h"

int hca_read_register(struct hca_dev *dev, enum hca_register_id id, u32 port,
		      u32 index, void *value, size_t size)
{
	struct hca_register_access access = {
		.id = cpu_to_le16(id),
		.port = port,
		.index = cpu_to_le32(index),
	};

	return hca_command(dev, HCA_CMD_READ_REGISTER, &access, sizeof(access),
			   value, size);
}

int hca_write_register(struct hca_dev *dev, enum hca_register_id id, u32 port,
		       const void *value, size_t size)
{
	struct hca_register_access *access;
	int err;

	access = kzalloc(struct_size(access, value, size), GFP_KERNEL);
	if (!access)
		return -ENOMEM;
	access->id = cpu_to_le16(id);
	access->port = port;
	memcpy(access->value, value, size);
	err = hca_command(dev, HCA_CMD_WRITE_REGISTER, access,
			  struct_size(access, value, size), NULL, 0);
	kfree(access);
	return err;
}
