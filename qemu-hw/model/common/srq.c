/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates, arms, destroys and loads an SRQ together with its ring. */
#include "model/common/srq.h"

#include "model/common/host.h"
#include "model/common/snapshot.h"

static void free_srq(HcaHostSrq *srq)
{
    hca_ring_fini(&srq->queue.ring);
    g_free(srq);
}

static size_t extra_size(const HcaHostSrq *srq, size_t size)
{
    return size - sizeof(srq->core) + hca_ring_size(&srq->queue.ring);
}

static bool check_limit(HcaCommand *command, const HcaHostSrq *srq,
                        uint32_t limit)
{
    return hca_command_check(command,
                             limit <= hca_work_queue_depth(&srq->queue),
                             HCA_CMD_STAT_BAD_PARAMETER);
}

bool hca_host_srq_add(HcaCommand *command, HcaHostSrq *srq, size_t size)
{
    if (!check_limit(command, srq, srq->core.limit) ||
        !hca_command_result(command,
                            hca_srq_init(&command->host->function, &srq->core,
                                         extra_size(srq, size)))) {
        free_srq(srq);
        return false;
    }
    return true;
}

HcaResult hca_host_srq_destroy(HcaObject *object)
{
    HcaHostSrq *srq = hca_host_srq(object);
    HcaResult result = hca_srq_fini(&srq->core);

    if (result == HCA_OK) {
        free_srq(srq);
    }
    return result;
}

void hca_host_srq_arm(HcaCommand *command, HcaHostSrq *srq, uint32_t limit)
{
    if (hca_command_check(command, !srq->core.failed,
                          HCA_CMD_STAT_BAD_OBJECT_STATE) &&
        check_limit(command, srq, limit)) {
        srq->core.limit = limit;
    }
}

bool hca_host_srq_refresh_for_limit(HcaHostSrq *srq)
{
    return !srq->core.limit ||
           hca_work_queue_pending(&srq->queue) > srq->core.limit ||
           hca_work_queue_refresh(hca_host_of(&srq->core.object), &srq->queue);
}

const HcaStateField hca_host_srq_fields[] = {
    HCA_INCLUDE(HcaHostSrq, core, hca_srq_fields),
    HCA_NUMBER("user_index", HcaHostSrq, user_index),
    HCA_RECORD("queue", HcaHostSrq, queue, hca_work_queue_fields),
    { 0 },
};

bool hca_host_srq_add_loaded(HcaLoader *loader, HcaHostSrq *srq, size_t size)
{
    return hca_load_srq(loader, &srq->core, extra_size(srq, size));
}

bool hca_host_srq_load(HcaLoader *loader, size_t size,
                       const HcaStateField *fields)
{
    HcaHostSrq *srq = g_malloc0(size);
    bool loaded = hca_load_fields(loader, fields, srq);

    if (!loaded) {
        free_srq(srq);
    }
    return loaded;
}
