// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The table that leads from a CQE's user index to its queues. */

#include <config.h>

#include "hca.h"

static int hca_index_add_locked(struct hca_context *context,
				struct hca_work_queues *queues)
{
	uint32_t index = context->lowest_free_index;
	struct hca_index_chunk **chunk;

	for (;; index++) {
		if (index == HCA_INDEX_CHUNK * HCA_INDEX_CHUNKS)
			return -ENOMEM;
		if (!hca_index_lookup(context, index))
			break;
	}
	chunk = &context->index[index / HCA_INDEX_CHUNK];
	if (!*chunk)
		*chunk = calloc(1, sizeof(**chunk));
	if (!*chunk)
		return -ENOMEM;
	(*chunk)->queues[index % HCA_INDEX_CHUNK] = queues;
	queues->user_index = index;
	context->lowest_free_index = index + 1;
	return 0;
}

int hca_index_add(struct hca_context *context, struct hca_work_queues *queues)
{
	int err;

	pthread_mutex_lock(&context->mutex);
	err = hca_index_add_locked(context, queues);
	pthread_mutex_unlock(&context->mutex);
	return err;
}

/* Does nothing for queues that were never added. */
void hca_index_remove(struct hca_context *context,
		      struct hca_work_queues *queues)
{
	uint32_t index = queues->user_index;

	pthread_mutex_lock(&context->mutex);
	if (hca_index_lookup(context, index) == queues) {
		struct hca_index_chunk *chunk =
			context->index[index / HCA_INDEX_CHUNK];

		chunk->queues[index % HCA_INDEX_CHUNK] = NULL;
		if (index < context->lowest_free_index)
			context->lowest_free_index = index;
	}
	pthread_mutex_unlock(&context->mutex);
}
