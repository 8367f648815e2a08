// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The command queue: slots, mailboxes, and waiting for the device. */

#include <linux/dmapool.h>
#include <linux/iopoll.h>
#include <linux/module.h>

#include "hca.h"

/* Commands are polled only until there is an EQ, so this need not be tight. */
#define HCA_COMMAND_POLL_US 100
#define HCA_SLOT_HALF offsetof(struct hca_command_slot, output)

static bool checksums;
module_param(checksums, bool, 0644);
MODULE_PARM_DESC(checksums, "Protect commands with checksums (default: off)");

static ushort command_timeout = 60;
module_param(command_timeout, ushort, 0644);
MODULE_PARM_DESC(command_timeout, "Seconds that a command has (default: 60)");

/* Any other status means that driver and device disagree. */
static const u8 hca_status_errors[] = {
	[HCA_STATUS_BAD_OPCODE] = EOPNOTSUPP,
	[HCA_STATUS_BAD_PARAMETER] = EINVAL,
	[HCA_STATUS_BAD_HANDLE] = ENOENT,
	[HCA_STATUS_BAD_OBJECT_STATE] = EINVAL,
	[HCA_STATUS_BUSY] = EBUSY,
	[HCA_STATUS_LIMIT] = ENOMEM,
	[HCA_STATUS_NO_PAGES] = ENOMEM,
	[HCA_STATUS_UNSUPPORTED] = EOPNOTSUPP,
	[HCA_STATUS_NOT_PERMITTED] = EPERM,
};

/* The mailboxes for what does not fit the slot. */
struct hca_chain {
	struct hca_mailbox **boxes;
	dma_addr_t address;
	size_t count;
	size_t length;
};

struct hca_call {
	enum hca_opcode opcode;
	u8 token;
	u8 flags;
	u8 status;
	bool raw;
	struct hca_chain input;
	struct hca_chain output;
};

static u8 hca_byte_sum(const void *data, size_t length)
{
	const u8 *bytes = data;
	u8 sum = 0;

	while (length--)
		sum += *bytes++;
	return sum;
}

static void hca_chain_free(struct hca_dev *dev, struct hca_chain *chain)
{
	dma_addr_t address = chain->address;
	size_t i;

	for (i = 0; i < chain->count; i++) {
		dma_addr_t next;

		if (!chain->boxes[i])
			continue;
		next = le64_to_cpu(chain->boxes[i]->next);
		dma_pool_free(dev->commands.mailboxes, chain->boxes[i],
			      address);
		address = next;
	}
	kfree(chain->boxes);
}

/* Builds the chain from its end. It must be freed after a failure, too. */
static int hca_chain_alloc(struct hca_dev *dev, struct hca_chain *chain,
			   size_t length, u8 token)
{
	size_t count;

	chain->length = length;
	if (length <= HCA_COMMAND_INLINE)
		return 0;
	count = DIV_ROUND_UP(length - HCA_COMMAND_INLINE, HCA_MAILBOX_DATA);
	chain->boxes = kcalloc(count, sizeof(*chain->boxes), GFP_KERNEL);
	if (!chain->boxes)
		return -ENOMEM;
	chain->count = count;

	while (count--) {
		struct hca_mailbox *box;
		dma_addr_t address;

		box = dma_pool_zalloc(dev->commands.mailboxes, GFP_KERNEL,
				      &address);
		if (!box)
			return -ENOMEM;
		box->next = cpu_to_le64(chain->address);
		box->index = cpu_to_le32(count);
		box->token = token;
		chain->boxes[count] = box;
		chain->address = address;
	}
	return 0;
}

static size_t hca_mailbox_offset(size_t index)
{
	return HCA_COMMAND_INLINE + index * HCA_MAILBOX_DATA;
}

static size_t hca_mailbox_length(const struct hca_chain *chain, size_t index)
{
	return min_t(size_t, chain->length - hca_mailbox_offset(index),
		     HCA_MAILBOX_DATA);
}

static size_t hca_inline_length(const struct hca_chain *chain)
{
	return min_t(size_t, chain->length, HCA_COMMAND_INLINE);
}

static void hca_write_input(const struct hca_call *call,
			    struct hca_command_slot *slot, const void *input)
{
	bool checksum = call->flags & HCA_COMMAND_CHECKSUM;
	size_t i;

	*slot = (struct hca_command_slot){
		.opcode = cpu_to_le16(call->opcode),
		.token = call->token,
		.flags = call->flags,
		.input_length = cpu_to_le32(call->input.length),
		.output_length = cpu_to_le32(call->output.length),
		.input_mailbox = cpu_to_le64(call->input.address),
		.output_mailbox = cpu_to_le64(call->output.address),
	};
	if (input)
		memcpy(slot->input, input, hca_inline_length(&call->input));
	if (checksum)
		slot->input_checksum = -hca_byte_sum(slot, HCA_SLOT_HALF);

	for (i = 0; i < call->input.count; i++) {
		struct hca_mailbox *box = call->input.boxes[i];

		memcpy(box->data, input + hca_mailbox_offset(i),
		       hca_mailbox_length(&call->input, i));
		if (checksum)
			box->checksum = -hca_byte_sum(box, sizeof(*box));
	}
}

static int hca_read_output(const struct hca_call *call,
			   const struct hca_command_slot *slot, void *output)
{
	bool checksum = call->flags & HCA_COMMAND_CHECKSUM;
	size_t i;

	if (slot->output_token != call->token ||
	    (checksum &&
	     hca_byte_sum((void *)slot + HCA_SLOT_HALF, HCA_SLOT_HALF)))
		return -EBADMSG;
	if (slot->status >= ARRAY_SIZE(hca_status_errors))
		return -EPROTO;
	if (slot->status)
		return -(hca_status_errors[slot->status] ?: EPROTO);

	if (output)
		memcpy(output, slot->output, hca_inline_length(&call->output));
	for (i = 0; i < call->output.count; i++) {
		const struct hca_mailbox *box = call->output.boxes[i];

		if (checksum && hca_byte_sum(box, sizeof(*box)))
			return -EBADMSG;
		memcpy(output + hca_mailbox_offset(i), box->data,
		       hca_mailbox_length(&call->output, i));
	}
	return 0;
}

static bool hca_slot_returned(const struct hca_command_slot *slot)
{
	return READ_ONCE(slot->owner) == HCA_OWNER_DRIVER;
}

static bool hca_wait_is_over(struct hca_dev *dev,
			     const struct hca_command_slot *slot)
{
	return hca_slot_returned(slot) || hca_failed(dev);
}

/* Before there are events, nobody else watches the function's health. */
static bool hca_poll_is_over(struct hca_dev *dev,
			     const struct hca_command_slot *slot)
{
	return hca_wait_is_over(dev, slot) ||
	       readl(&dev->segment->state) >= HCA_STATE_FAILED;
}

static void hca_wait_for_slot(struct hca_dev *dev,
			      const struct hca_command_slot *slot,
			      bool for_event)
{
	unsigned long seconds = READ_ONCE(command_timeout) ?: 1;
	bool over;

	if (for_event)
		wait_event_timeout(dev->commands.ended,
				   hca_wait_is_over(dev, slot), seconds * HZ);
	else
		read_poll_timeout(hca_poll_is_over, over, over,
				  HCA_COMMAND_POLL_US,
				  (u64)seconds * USEC_PER_SEC, false, dev,
				  slot);
}

static void hca_count_command(struct hca_dev *dev, const struct hca_call *call,
			      ktime_t start)
{
	struct hca_command_queue *queue = &dev->commands;
	u64 us = ktime_us_delta(ktime_get(), start);
	struct hca_command_tally *tally;

	guard(mutex)(&queue->tally_lock);
	tally = xa_load(&queue->tallies, call->opcode);
	if (!tally) {
		tally = kzalloc(sizeof(*tally), GFP_NOWAIT);
		if (!tally || xa_insert(&queue->tallies, call->opcode, tally,
					GFP_NOWAIT)) {
			kfree(tally);
			return;
		}
	}
	tally->count++;
	tally->total_us += us;
	tally->max_us = max(tally->max_us, us);
	if (call->status) {
		tally->failed++;
		tally->last_failure = call->status;
	}
}

/*
 * Nobody can tell what a command without a proper answer did or will do, so
 * that fails the function. No slot is written from then on.
 */
static int hca_submit_and_wait(struct hca_dev *dev, struct hca_call *call,
			       unsigned int index, const void *input,
			       void *output)
{
	struct hca_command_slot *slot = &dev->commands.slots[index];
	ktime_t start = ktime_get();
	int err;

	if (hca_failed(dev))
		return -EIO;
	hca_write_input(call, slot, input);
	dma_wmb();
	WRITE_ONCE(slot->owner, HCA_OWNER_DEVICE);
	writel(BIT(index), &dev->segment->command_doorbell);

	hca_wait_for_slot(dev, slot, call->flags & HCA_COMMAND_EVENT);
	if (!hca_slot_returned(slot)) {
		if (hca_failed(dev))
			return -EIO;
		hca_err(dev, "command %#x did not end\n", call->opcode);
		hca_fail_function(dev, "command timeout");
		return -ETIMEDOUT;
	}
	dma_rmb();
	call->status = slot->status;
	hca_count_command(dev, call, start);

	err = hca_read_output(call, slot, output);
	if (err == -EBADMSG) {
		hca_err(dev, "command %#x has a bad answer\n", call->opcode);
		hca_fail_function(dev, "corrupt answer");
	} else if (call->raw) {
		return call->status;
	} else if (err == -EPROTO) {
		hca_err(dev, "command %#x ended with status %#x\n",
			call->opcode, slot->status);
	}
	return err;
}

/*
 * All other slots may be waiting for pages, and finding those may take memory
 * reclaim, which invalidates on-demand regions.
 */
static bool hca_is_page_command(enum hca_opcode opcode)
{
	return opcode == HCA_CMD_QUERY_PAGES || opcode == HCA_CMD_GIVE_PAGES ||
	       opcode == HCA_CMD_TAKE_PAGES || opcode == HCA_CMD_SYNC_TABLES;
}

static int hca_run_in_slot(struct hca_dev *dev, struct hca_call *call,
			   const void *input, void *output)
{
	struct hca_command_queue *queue = &dev->commands;
	unsigned int index = 0;
	int err;

	if (hca_is_page_command(call->opcode) && !call->raw) {
		mutex_lock(&queue->page_slot_lock);
		err = hca_submit_and_wait(dev, call, queue->page_slot, input,
					  output);
		mutex_unlock(&queue->page_slot_lock);
		return err;
	}

	down(&queue->free_slots);
	while (test_and_set_bit_lock(index, &queue->busy_slots))
		index = (index + 1) % queue->page_slot;
	err = hca_submit_and_wait(dev, call, index, input, output);
	clear_bit_unlock(index, &queue->busy_slots);
	up(&queue->free_slots);
	return err;
}

static int hca_call(struct hca_dev *dev, struct hca_call call,
		    const void *input, size_t input_length, void *output,
		    size_t output_length)
{
	int err;

	call.token = atomic_inc_return(&dev->commands.token);
	if (READ_ONCE(dev->commands.use_events))
		call.flags |= HCA_COMMAND_EVENT;
	if (READ_ONCE(checksums))
		call.flags |= HCA_COMMAND_CHECKSUM;

	err = hca_chain_alloc(dev, &call.input, input_length, call.token);
	if (!err)
		err = hca_chain_alloc(dev, &call.output, output_length,
				      call.token);
	if (!err)
		err = hca_run_in_slot(dev, &call, input, output);
	hca_chain_free(dev, &call.output);
	hca_chain_free(dev, &call.input);
	return err;
}

int hca_command(struct hca_dev *dev, enum hca_opcode opcode, const void *input,
		size_t input_length, void *output, size_t output_length)
{
	struct hca_call call = { .opcode = opcode };

	return hca_call(dev, call, input, input_length, output, output_length);
}

/* Returns the device's status, or a negative error if there is none. */
int hca_raw_command(struct hca_dev *dev, u16 opcode, const void *input,
		    size_t input_length, void *output, size_t output_length)
{
	struct hca_call call = { .opcode = opcode, .raw = true };

	return hca_call(dev, call, input, input_length, output, output_length);
}

int hca_create_object(struct hca_dev *dev, enum hca_opcode opcode,
		      const void *input, size_t input_length, u32 *handle)
{
	struct hca_handle output;
	int err;

	err = hca_command(dev, opcode, input, input_length, &output,
			  sizeof(output));
	if (!err)
		*handle = le32_to_cpu(output.handle);
	return err;
}

int hca_query_object(struct hca_dev *dev, enum hca_opcode opcode, u32 handle,
		     void *output, size_t output_length)
{
	struct hca_handle input = { .handle = cpu_to_le32(handle) };

	return hca_command(dev, opcode, &input, sizeof(input), output,
			   output_length);
}

/*
 * Fails only for a key that windows are bound to: the RDMA core sees all other
 * uses of objects. Otherwise the device has let go of the object's memory.
 */
int hca_destroy_object(struct hca_dev *dev, enum hca_opcode opcode, u32 handle)
{
	int err = hca_query_object(dev, opcode, handle, NULL, 0);

	if (err == -EBUSY && opcode == HCA_CMD_DESTROY_KEY)
		return err;
	if (err && !hca_failed(dev)) {
		hca_err(dev, "command %#x left object %#x: error %d\n", opcode,
			handle, err);
		hca_fail(dev);
	}
	return 0;
}

int hca_commands_init(struct hca_dev *dev)
{
	struct hca_command_queue *queue = &dev->commands;
	u32 slots = readl(&dev->segment->command_slots);
	size_t box = sizeof(struct hca_mailbox);
	struct device *dma = &dev->pdev->dev;

	if (slots < 2 || slots > HCA_COMMAND_SLOTS)
		return -ENODEV;
	queue->page_slot = slots - 1;
	mutex_init(&queue->page_slot_lock);
	sema_init(&queue->free_slots, slots - 1);
	init_waitqueue_head(&queue->ended);
	mutex_init(&queue->tally_lock);
	xa_init(&queue->tallies);

	queue->mailboxes = dma_pool_create("hca_mailboxes", dma, box, box, 0);
	if (!queue->mailboxes)
		return -ENOMEM;
	queue->slots = dma_alloc_coherent(dma, HCA_PAGE_SIZE, &queue->address,
					  GFP_KERNEL);
	if (!queue->slots) {
		dma_pool_destroy(queue->mailboxes);
		return -ENOMEM;
	}
	writel(lower_32_bits(queue->address), &dev->segment->command_queue_low);
	writel(upper_32_bits(queue->address),
	       &dev->segment->command_queue_high);
	return 0;
}

void hca_commands_cleanup(struct hca_dev *dev)
{
	struct hca_command_queue *queue = &dev->commands;
	struct hca_command_tally *tally;
	unsigned long opcode;

	xa_for_each(&queue->tallies, opcode, tally)
		kfree(tally);
	xa_destroy(&queue->tallies);
	dma_free_coherent(&dev->pdev->dev, HCA_PAGE_SIZE, queue->slots,
			  queue->address);
	dma_pool_destroy(queue->mailboxes);
}
