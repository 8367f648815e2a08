// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Hardware counters, of ports and of chosen QPs. The device names them. */

#include <hca/counters.h>
#include <rdma/ib_verbs.h>

#include "verbs/verbs.h"

struct hca_counter_list {
	struct hca_counter_names names;
	struct rdma_stat_desc descriptions[HCA_MAX_COUNTERS];
	unsigned int count;
	struct ida sets;
	/* What each set held when its present owner took it. */
	struct hca_counters *origins[HCA_COUNTER_SETS];
};

static int hca_read_counter_set(struct hca_dev *dev, u32 port, u32 set,
				struct hca_counters *counters)
{
	struct hca_query_counters query = { .port = port, .set = set };

	return hca_command(dev, HCA_CMD_QUERY_COUNTERS, &query, sizeof(query),
			   counters, sizeof(*counters));
}

static int hca_fill_stats(struct hca_dev *dev, u32 port, u32 set,
			  struct rdma_hw_stats *stats)
{
	const struct hca_counters *origin = dev->counters->origins[set];
	struct hca_counters now;
	int i, err;

	err = hca_read_counter_set(dev, port, set, &now);
	for (i = 0; !err && i < stats->num_counters; i++)
		stats->value[i] = le64_to_cpu(now.values[i]) -
				  (origin ? le64_to_cpu(origin->values[i]) : 0);
	return err;
}

static struct rdma_hw_stats *hca_alloc_stats(struct ib_device *ibdev, u32 port)
{
	const struct hca_counter_list *list = to_hca_dev(ibdev)->counters;

	return rdma_alloc_hw_stats_struct(list->descriptions, list->count,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

/* The core adds what bound QPs have counted. */
static int hca_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats,
			 u32 port, int index)
{
	int err = hca_fill_stats(to_hca_dev(ibdev), port, 0, stats);

	/* Only registration asks for this index, and it leaks on an error. */
	if (err && index != stats->num_counters)
		return err;
	return stats->num_counters;
}

static struct rdma_hw_stats *hca_counter_alloc(struct rdma_counter *counter)
{
	return hca_alloc_stats(counter->device, counter->port);
}

static int hca_counter_update(struct rdma_counter *counter)
{
	return hca_fill_stats(to_hca_dev(counter->device), counter->port,
			      counter->id, counter->stats);
}

static int hca_counter_dealloc(struct rdma_counter *counter)
{
	struct hca_counter_list *list = to_hca_dev(counter->device)->counters;

	kfree(list->origins[counter->id]);
	list->origins[counter->id] = NULL;
	ida_free(&list->sets, counter->id);
	return 0;
}

/* Without a counter, the QP counts for its port again. */
static int hca_bind_qp_counter(struct ib_qp *qp, struct rdma_counter *counter)
{
	struct hca_bind_counters bind = {
		.qp = cpu_to_le32(to_hca_qp(qp)->handle),
		.set = counter ? counter->id : 0,
	};
	int err;

	err = hca_command(to_hca_dev(qp->device), HCA_CMD_BIND_COUNTERS, &bind,
			  sizeof(bind), NULL, 0);
	if (!err)
		qp->counter = counter;
	return err;
}

/* A counter gets its set, whose number is its id, with its first QP. */
static int hca_counter_bind(struct rdma_counter *counter,
			    struct ib_qp *qp HCA_IF_PORT(, u32 port))
{
	struct hca_dev *dev = to_hca_dev(counter->device);
	struct hca_counter_list *list = dev->counters;
	struct hca_counters *origin;
	int set, err;

	if (counter->id)
		return hca_bind_qp_counter(qp, counter);
	set = ida_alloc_range(&list->sets, 1, HCA_COUNTER_SETS - 1, GFP_KERNEL);
	if (set < 0)
		return set;
	counter->id = set;
	origin = kmalloc(sizeof(*origin), GFP_KERNEL);
	list->origins[set] = origin;
	err = origin ? hca_read_counter_set(dev, counter->port, set, origin) :
		       -ENOMEM;
	if (!err)
		err = hca_bind_qp_counter(qp, counter);
	if (err)
		hca_counter_dealloc(counter);
	return err;
}

static int hca_counter_unbind(struct ib_qp *qp HCA_IF_PORT(, u32 port))
{
	return hca_bind_qp_counter(qp, NULL);
}

const struct ib_device_ops hca_counter_ops = {
	.alloc_hw_port_stats = hca_alloc_stats,
	.counter_alloc_stats = hca_counter_alloc,
	.counter_bind_qp = hca_counter_bind,
	.counter_dealloc = hca_counter_dealloc,
	.counter_unbind_qp = hca_counter_unbind,
	.counter_update_stats = hca_counter_update,
	.get_hw_stats = hca_get_stats,
	HCA_COUNTER_OBJECT_OPS
};

int hca_counters_init(struct hca_dev *dev)
{
	struct hca_counter_list *list;
	int err;

	if (!hca_has(dev, HCA_CAP_COUNTERS))
		return 0;
	list = kzalloc(sizeof(*list), GFP_KERNEL);
	if (!list)
		return -ENOMEM;
	err = hca_command(dev, HCA_CMD_QUERY_COUNTER_NAMES, NULL, 0,
			  &list->names, sizeof(list->names));
	if (err) {
		kfree(list);
		return err;
	}
	for (; list->count < HCA_MAX_COUNTERS; list->count++) {
		char *name = list->names.names[list->count].text;

		if (!*name)
			break;
		name[HCA_COUNTER_NAME_SIZE - 1] = 0;
		list->descriptions[list->count].name = name;
	}
	ida_init(&list->sets);
	dev->counters = list;
	return 0;
}

void hca_counters_cleanup(struct hca_dev *dev)
{
	if (dev->counters)
		ida_destroy(&dev->counters->sets);
	kfree(dev->counters);
}
