// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Notices that a function has failed, stops it, and tells its users. */

#include "function/function.h"

/* Several periods of the counter, so that it must have moved in between. */
#define HCA_POLL_MS (5 * HCA_HEALTH_PERIOD_MS)
/* Two seconds, so that a busy host is not taken for a hung device. */
#define HCA_STALLED_POLLS 4
/* Short, as consumers wait for these flushes to drain their queues. */
#define HCA_FLUSH_MS 10

void hca_health_read(struct hca_dev *dev, struct hca_health *health)
{
	struct hca_init_segment __iomem *segment = dev->segment;

	health->state = readl(&segment->state);
	health->counter = readl(&segment->health_counter);
	health->syndrome = readl(&segment->health_syndrome);
	health->detail = readl(&segment->health_detail);
	health->time = (u64)readl(&segment->health_time_high) << 32 |
		       readl(&segment->health_time_low);
}

/*
 * Afterwards the function cannot reach the memory of commands and objects that
 * it never let go of, so all of that may be freed. Returns false if it was
 * halted already.
 */
bool hca_halt(struct hca_dev *dev)
{
	struct ib_event event = {
		.device = &dev->ibdev,
		.event = IB_EVENT_DEVICE_FATAL,
	};

	writel(1, &dev->segment->halt);
	pci_clear_master(dev->pdev);
	/* The read completes only after the function's last DMA writes. */
	readl(&dev->segment->state);
	if (atomic_xchg(&dev->failed, 1))
		return false;

	wake_up_all(&dev->commands.ended);
	if (ib_device_try_get(&dev->ibdev)) {
		ib_dispatch_event(&event);
		ib_device_put(&dev->ibdev);
	}
	mod_delayed_work(system_unbound_wq, &dev->watch.work, 0);
	return true;
}

/*
 * Marks the function as failed, and starts its recovery. `cause` must be a
 * constant.
 */
void hca_fail_function(struct hca_dev *dev, const char *cause)
{
	struct hca_health health = { .cause = cause };

	hca_health_read(dev, &health);
	if (!hca_halt(dev))
		return;
	if (health.state == HCA_STATE_FAILED)
		health.cause = "fatal error";
	hca_err(dev, "%s: state %u, syndrome %u, detail %#x\n", health.cause,
		health.state, health.syndrome, health.detail);
	dev->function->failure = health;
	queue_work(system_unbound_wq, &dev->function->report);
}

static void hca_health_check(struct hca_dev *dev)
{
	u32 counter = readl(&dev->segment->health_counter);
	u32 state = readl(&dev->segment->state);
	struct hca_watch *watch = &dev->watch;

	watch->stalls = counter == watch->counter ? watch->stalls + 1 : 0;
	watch->counter = counter;
	if (PCI_POSSIBLE_ERROR(state))
		hca_fail_function(dev, "no answer on the bus");
	else if (state != HCA_STATE_RUNNING)
		hca_fail_function(dev, "unexpected reset");
	else if (watch->stalls >= HCA_STALLED_POLLS)
		hca_fail_function(dev, "health counter stalled");
}

/* Users go on posting after a failure, to drain their queues. */
static void hca_health_poll_work(struct work_struct *work)
{
	struct hca_dev *dev =
		container_of(work, struct hca_dev, watch.work.work);
	bool failed = hca_failed(dev);

	if (failed)
		hca_flush(dev);
	else
		hca_health_check(dev);
	queue_delayed_work(system_unbound_wq, &dev->watch.work,
			   msecs_to_jiffies(failed ? HCA_FLUSH_MS :
						     HCA_POLL_MS));
}

/* Comes before the first stage, any of which may fail the function. */
void hca_health_prepare(struct hca_dev *dev)
{
	INIT_DELAYED_WORK(&dev->watch.work, hca_health_poll_work);
	disable_delayed_work(&dev->watch.work);
}

int hca_health_init(struct hca_dev *dev)
{
	u32 revision = readl(&dev->segment->firmware_revision);

	snprintf(dev->function->firmware_version,
		 sizeof(dev->function->firmware_version), "%u.%u.%u",
		 revision >> 24, (u8)(revision >> 16), (u16)revision);
	enable_delayed_work(&dev->watch.work);
	queue_delayed_work(system_unbound_wq, &dev->watch.work, 0);
	return 0;
}

void hca_health_cleanup(struct hca_dev *dev)
{
	disable_delayed_work_sync(&dev->watch.work);
}
