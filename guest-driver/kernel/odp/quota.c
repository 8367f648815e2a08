// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * Limits each user's on-demand page tables, on all adapters together. Any
 * number of regions can mirror the same pages, so nothing else bounds them.
 */

#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>

#include "odp/page_table.h"

/* One part in so many of RAM: with 4 KiB pages, enough to map 32 times RAM. */
#define HCA_QUOTA_SHARE 8
#define HCA_TABLE_BYTES (HCA_PAGE_SIZE + HCA_TABLE_ENTRIES * sizeof(void *))

struct hca_table_user {
	struct list_head link;
	kuid_t uid;
	unsigned int quotas;
	atomic_long_t tables;
};

static LIST_HEAD(hca_table_users);
static DEFINE_MUTEX(hca_table_users_lock);

static struct hca_table_user *hca_table_user_of(kuid_t uid)
{
	struct hca_table_user *user;

	list_for_each_entry(user, &hca_table_users, link)
		if (uid_eq(user->uid, uid))
			return user;
	user = kzalloc(sizeof(*user), GFP_KERNEL);
	if (user) {
		user->uid = uid;
		list_add(&user->link, &hca_table_users);
	}
	return user;
}

int hca_quota_init(struct hca_quota *quota)
{
	u64 bytes = ((u64)totalram_pages() << PAGE_SHIFT) / HCA_QUOTA_SHARE;

	/* A process that may pin more than that may have as much in tables. */
	bytes = max_t(u64, bytes, rlimit(RLIMIT_MEMLOCK));
	if (ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK))
		bytes = U64_MAX;
	quota->limit = min_t(u64, bytes / HCA_TABLE_BYTES, LONG_MAX);

	guard(mutex)(&hca_table_users_lock);
	quota->user = hca_table_user_of(current_uid());
	if (!quota->user)
		return -ENOMEM;
	quota->user->quotas++;
	return 0;
}

void hca_quota_cleanup(struct hca_quota *quota)
{
	guard(mutex)(&hca_table_users_lock);
	if (!quota->user || --quota->user->quotas)
		return;
	list_del(&quota->user->link);
	kfree(quota->user);
}

bool hca_quota_charge(struct hca_quota *quota)
{
	if (atomic_long_inc_return(&quota->user->tables) <= quota->limit)
		return true;
	hca_quota_uncharge(quota);
	return false;
}

void hca_quota_uncharge(struct hca_quota *quota)
{
	atomic_long_dec(&quota->user->tables);
}
