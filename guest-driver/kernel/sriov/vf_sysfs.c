// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* sriov/N/ in the PF's PCI directory: each VF's quotas and P_Keys. */

#include "sriov/sriov.h"

#define HCA_NO_PKEY_TEXT "none"

/* The same files serve every VF. */
struct hca_vf_file {
	struct attribute attr;
	enum hca_vf_setting setting; /* quotas or P_Keys */
	size_t index; /* a quota's offset in the settings, or a P_Key's entry */
	u32 port;
};

struct hca_pkey_files {
	struct attribute_group group;
	struct attribute *list[HCA_VF_PKEYS + 1];
	struct hca_vf_file files[HCA_VF_PKEYS];
	char names[HCA_VF_PKEYS][sizeof("255")];
	char name[sizeof("port255_pkeys")];
};

struct hca_vf_sysfs {
	struct kset *directories;
	struct mutex lock; /* a file changes one part of a larger setting */
	struct hca_pkey_files ports[];
};

struct hca_vf_directory {
	struct kobject kobj;
	struct hca_dev *dev;
	int vf;
};

#define to_vf_directory(ptr) container_of(ptr, struct hca_vf_directory, kobj)
#define to_vf_file(ptr) container_of(ptr, struct hca_vf_file, attr)

#define HCA_QUOTA_FILE(file, field)                               \
	static struct hca_vf_file hca_##file = {                  \
		.attr = { .name = #file, .mode = 0644 },          \
		.setting = HCA_VF_SET_QUOTAS,                     \
		.index = offsetof(struct hca_vf_settings, field), \
		.port = 1,                                        \
	}

HCA_QUOTA_FILE(max_qps, max_qps);
HCA_QUOTA_FILE(max_cqs, max_cqs);
HCA_QUOTA_FILE(max_srqs, max_srqs);
HCA_QUOTA_FILE(max_mrs, max_regions);

static struct attribute *hca_quota_attrs[] = {
	&hca_max_qps.attr,
	&hca_max_cqs.attr,
	&hca_max_srqs.attr,
	&hca_max_mrs.attr,
	NULL,
};
ATTRIBUTE_GROUPS(hca_quota);

static __le32 *hca_quota_of(const struct hca_vf_file *file,
			    struct hca_vf_settings *settings)
{
	return (void *)settings + file->index;
}

static ssize_t hca_vf_show(struct kobject *kobj, struct attribute *attr,
			   char *text)
{
	const struct hca_vf_directory *directory = to_vf_directory(kobj);
	const struct hca_vf_file *file = to_vf_file(attr);
	struct hca_vf_status status;
	u32 value;
	int err;

	err = hca_query_vf(directory->dev, directory->vf, file->port, &status);
	if (err)
		return err;
	if (file->setting == HCA_VF_SET_QUOTAS) {
		value = le32_to_cpup(hca_quota_of(file, &status.settings));
	} else {
		value = status.settings.pkeys[file->index];
		if (value == HCA_VF_NO_PKEY)
			return sysfs_emit(text, HCA_NO_PKEY_TEXT "\n");
	}
	return sysfs_emit(text, "%u\n", value);
}

/* The device judges the value's range. */
static int hca_vf_parse(const struct hca_vf_file *file, const char *text,
			struct hca_vf_settings *settings)
{
	u32 value = HCA_VF_NO_PKEY;

	if (file->setting == HCA_VF_SET_QUOTAS) {
		if (kstrtou32(text, 0, &value))
			return -EINVAL;
		*hca_quota_of(file, settings) = cpu_to_le32(value);
		return 0;
	}
	if (!sysfs_streq(text, HCA_NO_PKEY_TEXT) &&
	    (kstrtou32(text, 0, &value) || value >= HCA_VF_NO_PKEY))
		return -EINVAL;
	settings->pkeys[file->index] = value;
	return 0;
}

static ssize_t hca_vf_store(struct kobject *kobj, struct attribute *attr,
			    const char *text, size_t length)
{
	const struct hca_vf_directory *directory = to_vf_directory(kobj);
	const struct hca_vf_file *file = to_vf_file(attr);
	struct hca_dev *dev = directory->dev;
	struct hca_vf_status status;
	int err;

	mutex_lock(&dev->vf_sysfs->lock);
	err = hca_query_vf(dev, directory->vf, file->port, &status);
	if (!err)
		err = hca_vf_parse(file, text, &status.settings);
	if (!err)
		err = hca_modify_vf(dev, directory->vf, file->port,
				    file->setting, &status.settings);
	mutex_unlock(&dev->vf_sysfs->lock);
	return err ?: length;
}

static void hca_vf_directory_free(struct kobject *kobj)
{
	kfree(to_vf_directory(kobj));
}

static const struct sysfs_ops hca_vf_sysfs_ops = {
	.show = hca_vf_show,
	.store = hca_vf_store,
};

static const struct kobj_type hca_vf_directory_type = {
	.default_groups = hca_quota_groups,
	.release = hca_vf_directory_free,
	.sysfs_ops = &hca_vf_sysfs_ops,
};

static void hca_pkey_files_init(struct hca_pkey_files *pkeys, u8 port)
{
	u8 i;

	snprintf(pkeys->name, sizeof(pkeys->name), "port%u_pkeys", port);
	pkeys->group.name = pkeys->name;
	pkeys->group.attrs = pkeys->list;
	for (i = 0; i < HCA_VF_PKEYS; i++) {
		snprintf(pkeys->names[i], sizeof(pkeys->names[i]), "%u", i);
		pkeys->files[i] = (struct hca_vf_file){
			.attr = { .name = pkeys->names[i], .mode = 0644 },
			.setting = HCA_VF_SET_PKEYS,
			.index = i,
			.port = port,
		};
		pkeys->list[i] = &pkeys->files[i].attr;
		sysfs_attr_init(pkeys->list[i]);
	}
}

static int hca_vf_directory_add(struct hca_dev *dev, int vf)
{
	struct hca_vf_sysfs *sysfs = dev->vf_sysfs;
	struct hca_vf_directory *directory;
	unsigned int i;
	int err;

	directory = kzalloc(sizeof(*directory), GFP_KERNEL);
	if (!directory)
		return -ENOMEM;
	directory->dev = dev;
	directory->vf = vf;
	directory->kobj.kset = sysfs->directories;
	err = kobject_init_and_add(&directory->kobj, &hca_vf_directory_type,
				   NULL, "%d", vf);
	for (i = 0; !err && i < dev->limits.ports; i++)
		err = sysfs_create_group(&directory->kobj,
					 &sysfs->ports[i].group);
	if (err)
		kobject_put(&directory->kobj);
	return err;
}

void hca_vf_sysfs_cleanup(struct hca_dev *dev)
{
	struct hca_vf_sysfs *sysfs = dev->vf_sysfs;
	struct kobject *kobj, *next;

	if (!sysfs)
		return;
	list_for_each_entry_safe(kobj, next, &sysfs->directories->list, entry) {
		kobject_del(kobj);
		kobject_put(kobj);
	}
	kset_unregister(sysfs->directories);
	kfree(sysfs);
}

int hca_vf_sysfs_init(struct hca_dev *dev)
{
	struct hca_vf_sysfs *sysfs;
	int i, err = 0;

	if (!hca_has(dev, HCA_CAP_VF_ADMIN))
		return 0;
	sysfs = kzalloc(struct_size(sysfs, ports, dev->limits.ports),
			GFP_KERNEL);
	if (!sysfs)
		return -ENOMEM;
	sysfs->directories =
		kset_create_and_add("sriov", NULL, &dev->pdev->dev.kobj);
	if (!sysfs->directories) {
		kfree(sysfs);
		return -ENOMEM;
	}
	mutex_init(&sysfs->lock);
	for (i = 0; i < dev->limits.ports; i++)
		hca_pkey_files_init(&sysfs->ports[i], i + 1);

	dev->vf_sysfs = sysfs;
	for (i = 0; !err && i < le16_to_cpu(dev->caps.total_vfs); i++)
		err = hca_vf_directory_add(dev, i);
	if (err)
		hca_vf_sysfs_cleanup(dev);
	return err;
}
