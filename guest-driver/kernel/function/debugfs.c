// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* debugfs: the state of queues, command statistics, and raw commands. */

#include <linux/debugfs.h>
#include <linux/hex.h>
#include <linux/module.h>

#include "function/function.h"
#include "verbs/verbs.h"

/* A page: raw commands are typed by hand. */
#define HCA_RAW_MAX 4096

struct hca_debugfs {
	struct hca_dev *dev;
	struct dentry *directory;

	struct mutex lock; /* guards the last raw command */
	bool answered;
	u8 status;
	u32 output_length;
	u8 input[HCA_RAW_MAX];
	u8 output[HCA_RAW_MAX];
};

static struct dentry *hca_debugfs_root;

static void hca_qp_row(struct seq_file *file, void *object,
		       struct hca_details *details)
{
	struct hca_qp *qp = object;

	seq_printf(file, "qpn %u type %u state %u ", qp->ibqp.qp_num,
		   qp->queues.send.type, READ_ONCE(qp->state));
	hca_qp_details(qp, details);
}

static void hca_cq_row(struct seq_file *file, void *cq,
		       struct hca_details *details)
{
	hca_cq_details(cq, details);
}

static void hca_srq_row(struct seq_file *file, void *srq,
			struct hca_details *details)
{
	hca_srq_details(srq, details);
}

/* The async EQ's lock keeps an object from being freed. */
static int hca_show_each(struct seq_file *file, struct xarray *objects,
			 void (*row)(struct seq_file *file, void *object,
				     struct hca_details *details))
{
	struct hca_dev *dev = file->private;
	unsigned long handle;
	void *object;

	xa_for_each(objects, handle, object) {
		struct hca_details details = {};
		unsigned int i;

		scoped_guard(spinlock_irq, &dev->eqs[HCA_EQ_ASYNC].lock) {
			object = xa_load(objects, handle);
			if (object)
				row(file, object, &details);
		}
		for (i = 0; i < details.count; i++)
			seq_printf(file, "%s %u%c", details.rows[i].name,
				   details.rows[i].value,
				   i + 1 < details.count ? ' ' : '\n');
		cond_resched();
	}
	return 0;
}

static int hca_qps_show(struct seq_file *file, void *unused)
{
	struct hca_dev *dev = file->private;

	return hca_show_each(file, &dev->qps, hca_qp_row);
}
DEFINE_SHOW_ATTRIBUTE(hca_qps);

static int hca_cqs_show(struct seq_file *file, void *unused)
{
	struct hca_dev *dev = file->private;

	return hca_show_each(file, &dev->cqs, hca_cq_row);
}
DEFINE_SHOW_ATTRIBUTE(hca_cqs);

static int hca_srqs_show(struct seq_file *file, void *unused)
{
	struct hca_dev *dev = file->private;

	return hca_show_each(file, &dev->srqs, hca_srq_row);
}
DEFINE_SHOW_ATTRIBUTE(hca_srqs);

static int hca_eqs_show(struct seq_file *file, void *unused)
{
	struct hca_dev *dev = file->private;
	const struct hca_eq *eq;

	for (eq = dev->eqs; eq < dev->eqs + dev->eq_count; eq++)
		seq_printf(file,
			   "number %u name %s irq %d entries %u consumed %u\n",
			   eq->number, eq->name, eq->irq, eq->buffer.ring.count,
			   READ_ONCE(eq->consumed));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(hca_eqs);

static int hca_commands_show(struct seq_file *file, void *unused)
{
	struct hca_dev *dev = file->private;
	const struct hca_command_tally *tally;
	unsigned long opcode;

	guard(mutex)(&dev->commands.tally_lock);
	xa_for_each(&dev->commands.tallies, opcode, tally)
		seq_printf(
			file,
			"opcode %#06lx count %llu failed %llu last_failure %#x mean_us %llu max_us %llu\n",
			opcode, tally->count, tally->failed,
			tally->last_failure,
			div64_u64(tally->total_us, tally->count),
			tally->max_us);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(hca_commands);

static int hca_raw_show(struct seq_file *file, void *unused)
{
	struct hca_debugfs *debugfs = file->private;

	guard(mutex)(&debugfs->lock);
	if (!debugfs->answered)
		return -ENODATA;
	seq_printf(file, "status %#04x\n", debugfs->status);
	if (debugfs->status == HCA_STATUS_OK)
		seq_hex_dump(file, "", DUMP_PREFIX_NONE, 16, 1, debugfs->output,
			     debugfs->output_length, false);
	return 0;
}

/* Takes "OPCODE OUTPUT-LENGTH", and then the input as bytes in hex. */
static int hca_raw_run(struct hca_debugfs *debugfs, const char *text)
{
	int opcode, room, parsed, result;
	size_t length = 0;

	guard(mutex)(&debugfs->lock);
	debugfs->answered = false;
	if (sscanf(text, "%i %i%n", &opcode, &room, &parsed) != 2 ||
	    opcode != (u16)opcode || room < 0 || room > HCA_RAW_MAX)
		return -EINVAL;
	for (text = skip_spaces(text + parsed); *text;
	     text = skip_spaces(text + 2))
		if (length == HCA_RAW_MAX ||
		    hex2bin(&debugfs->input[length++], text, 1))
			return -EINVAL;

	result = hca_raw_command(debugfs->dev, opcode, debugfs->input, length,
				 debugfs->output, room);
	if (result < 0)
		return result;
	debugfs->answered = true;
	debugfs->status = result;
	debugfs->output_length = room;
	return 0;
}

static ssize_t hca_raw_write(struct file *file, const char __user *user,
			     size_t count, loff_t *position)
{
	char *text;
	int err;

	if (count > 4 * HCA_RAW_MAX)
		return -EINVAL;
	text = memdup_user_nul(user, count);
	if (IS_ERR(text))
		return PTR_ERR(text);
	err = hca_raw_run(file_inode(file)->i_private, text);
	kfree(text);
	return err ?: count;
}
DEFINE_SHOW_STORE_ATTRIBUTE(hca_raw);

int hca_debugfs_init(struct hca_dev *dev)
{
	struct hca_debugfs *debugfs = kvzalloc(sizeof(*debugfs), GFP_KERNEL);
	struct dentry *directory;

	if (!debugfs)
		return -ENOMEM;
	directory = debugfs_create_dir(pci_name(dev->pdev), hca_debugfs_root);
	debugfs->dev = dev;
	debugfs->directory = directory;
	mutex_init(&debugfs->lock);
	debugfs_create_file("qps", 0400, directory, dev, &hca_qps_fops);
	debugfs_create_file("cqs", 0400, directory, dev, &hca_cqs_fops);
	debugfs_create_file("srqs", 0400, directory, dev, &hca_srqs_fops);
	debugfs_create_file("eqs", 0400, directory, dev, &hca_eqs_fops);
	debugfs_create_file("commands", 0400, directory, dev,
			    &hca_commands_fops);
	debugfs_create_file("raw_command", 0600, directory, debugfs,
			    &hca_raw_fops);
	dev->debugfs = debugfs;
	return 0;
}

void hca_debugfs_cleanup(struct hca_dev *dev)
{
	debugfs_remove(dev->debugfs->directory);
	kvfree(dev->debugfs);
}

void hca_debugfs_module_init(void)
{
	hca_debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
}

void hca_debugfs_module_exit(void)
{
	debugfs_remove(hca_debugfs_root);
}
