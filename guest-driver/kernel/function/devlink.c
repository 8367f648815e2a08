// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The function's devlink instance, whose health reporter drives recovery. */

#include <net/devlink.h>

#include "function/function.h"

static void hca_put_health(struct devlink_fmsg *fmsg,
			   const struct hca_health *health)
{
	devlink_fmsg_string_pair_put(fmsg, "cause", health->cause ?: "none");
	devlink_fmsg_u32_pair_put(fmsg, "state", health->state);
	devlink_fmsg_u32_pair_put(fmsg, "counter", health->counter);
	devlink_fmsg_u32_pair_put(fmsg, "syndrome", health->syndrome);
	devlink_fmsg_u32_pair_put(fmsg, "detail", health->detail);
	devlink_fmsg_u64_pair_put(fmsg, "time", health->time);
}

static int hca_health_diagnose(struct devlink_health_reporter *reporter,
			       struct devlink_fmsg *fmsg,
			       struct netlink_ext_ack *extack)
{
	struct hca_function *function = devlink_health_reporter_priv(reporter);
	struct hca_health health = {};

	guard(mutex)(hca_pf_lock(function));
	if (function->dev && !hca_failed(function->dev))
		hca_health_read(function->dev, &health);
	else
		health = function->failure;
	hca_put_health(fmsg, &health);
	return 0;
}

static int hca_health_dump(struct devlink_health_reporter *reporter,
			   struct devlink_fmsg *fmsg, void *context,
			   struct netlink_ext_ack *extack)
{
	struct hca_function *function = devlink_health_reporter_priv(reporter);

	hca_put_health(fmsg, &function->failure);
	return 0;
}

static int hca_health_recover(struct devlink_health_reporter *reporter,
			      void *context, struct netlink_ext_ack *extack)
{
	int err = hca_recover(devlink_health_reporter_priv(reporter));

	if (err)
		NL_SET_ERR_MSG_MOD(extack, "it stays down: see the kernel log");
	return err;
}

static int hca_health_test(struct devlink_health_reporter *reporter,
			   struct netlink_ext_ack *extack)
{
	struct hca_function *function = devlink_health_reporter_priv(reporter);

	guard(mutex)(hca_pf_lock(function));
	if (!function->dev)
		return -ENODEV;
	hca_fail_function(function->dev, "test");
	return 0;
}

static const struct devlink_health_reporter_ops hca_reporter_ops = {
	.name = "fw_fatal",
	.diagnose = hca_health_diagnose,
	.dump = hca_health_dump,
	.recover = hca_health_recover,
	.test = hca_health_test,
};

static void hca_health_report_work(struct work_struct *work)
{
	struct hca_function *function =
		container_of(work, struct hca_function, report);

	if (devlink_health_report(function->reporter, function->failure.cause,
				  NULL) == -ECANCELED)
		dev_err(&function->pdev->dev,
			"it waits for \"devlink health recover\"\n");
}

/* For a function that came up by other means than its reporter. */
void hca_report_healthy(struct hca_function *function)
{
	devlink_health_reporter_state_update(
		function->reporter, DEVLINK_HEALTH_REPORTER_STATE_HEALTHY);
}

static int hca_info_get(struct devlink *devlink, struct devlink_info_req *req,
			struct netlink_ext_ack *extack)
{
	struct hca_function *function = devlink_priv(devlink);
	int err = devlink_info_version_fixed_put(
		req, DEVLINK_INFO_VERSION_GENERIC_BOARD_ID, HCA_BOARD_ID);

	if (err)
		return err;
	return devlink_info_version_running_put(req,
						DEVLINK_INFO_VERSION_GENERIC_FW,
						function->firmware_version);
}

static const struct devlink_ops hca_devlink_ops = {
	.info_get = hca_info_get,
};

/* The function is the instance's private data. It starts held down. */
struct hca_function *hca_devlink_create(struct pci_dev *pdev)
{
	struct devlink_health_reporter *reporter;
	struct hca_function *function;
	struct devlink *devlink;

	devlink =
		devlink_alloc(&hca_devlink_ops, sizeof(*function), &pdev->dev);
	if (!devlink)
		return ERR_PTR(-ENOMEM);
	function = devlink_priv(devlink);
	function->pdev = pdev;
	function->held_down = true;
	mutex_init(&function->lock);
	mutex_init(&function->vf_records_lock);
	INIT_LIST_HEAD(&function->vfs);
	INIT_WORK(&function->report, hca_health_report_work);

	/* No grace period: tests make it fail again as soon as it is back. */
	reporter = hca_reporter_create(devlink, &hca_reporter_ops, function);
	if (IS_ERR(reporter)) {
		devlink_free(devlink);
		return ERR_CAST(reporter);
	}
	function->reporter = reporter;
	devlink_register(devlink);
	return function;
}

/* The function is held down. */
void hca_devlink_destroy(struct hca_function *function)
{
	struct devlink *devlink = priv_to_devlink(function);

	cancel_work_sync(&function->report);
	devlink_unregister(devlink);
	devlink_health_reporter_destroy(function->reporter);
	devlink_free(devlink);
}
