/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for SRQs, and the fetching of their receives. */
#include "model/native/queue/srq.h"

#include "model/common/snapshot.h"
#include "model/native/shared/state.h"

HcaFetch hca_native_take_shared_recv(HcaSrq *core, HcaRecvWork *work)
{
    HcaHostSrq *srq = hca_host_srq(&core->object);

    return hca_host_srq_refresh_for_limit(srq)
               ? hca_native_recv_queue_take(hca_host_of(&core->object),
                                            &srq->queue, work)
               : HCA_FETCH_BROKEN;
}

static void create_srq(HcaCommand *command)
{
    const struct hca_create_srq *input = command->input;
    HcaHostSrq *srq = g_new0(HcaHostSrq, 1);

    hca_command_input_ends(
        command, hca_native_ring_input_length(&input->ring, sizeof(*input)));
    srq->core.pd = hca_command_object(command, HCA_KIND_PD, input->pd);
    srq->core.xrcd = hca_command_optional(command, HCA_KIND_XRCD, input->xrcd);
    srq->core.cq = hca_command_optional(command, HCA_KIND_CQ, input->cq);
    srq->core.tag_entries = hca_le32(input->tag_entries);
    srq->user_index = hca_le32(input->user_index);
    hca_native_queue_init(&srq->queue, HCA_RECEIVING, command, &input->ring,
                          input->addresses,
                          hca_command_record(command, input->record));
    if (hca_host_srq_add(command, srq, sizeof(*srq))) {
        hca_command_return_handle(command, srq->core.object.handle);
    }
}

static HcaHostSrq *find_srq(HcaCommand *command, __le32 handle)
{
    return hca_host_srq(hca_command_object(command, HCA_KIND_SRQ, handle));
}

static void destroy_srq(HcaCommand *command)
{
    HcaHostSrq *srq = find_srq(command, hca_command_handle(command));

    if (srq) {
        hca_command_result(command, hca_host_srq_destroy(&srq->core.object));
    }
}

static void resize_srq(HcaCommand *command)
{
    const struct hca_resize_ring *input = command->input;
    HcaHostSrq *srq = find_srq(command, input->handle);
    HcaRing ring = { 0 };

    if (srq && hca_command_feature(command, HCA_FEATURE_SRQ_RESIZE) &&
        hca_native_ring_init_resized(&ring, command, &srq->queue.ring,
                                     HCA_LOG_MAX_WQES) &&
        hca_command_check(command,
                          hca_work_queue_refresh(command->host, &srq->queue),
                          HCA_CMD_STAT_BAD_OBJECT_STATE) &&
        hca_command_check(command,
                          MAX(hca_work_queue_pending(&srq->queue),
                              srq->core.limit) <= hca_ring_entries(&ring),
                          HCA_CMD_STAT_BAD_PARAMETER)) {
        hca_ring_replace(&srq->queue.ring, &ring, command, &srq->core.object);
    }
    hca_ring_fini(&ring);
}

static void arm_srq(HcaCommand *command)
{
    const struct hca_srq_limit *input = command->input;
    HcaHostSrq *srq = find_srq(command, input->handle);
    uint32_t limit = hca_le32(input->limit);

    if (srq) {
        hca_host_srq_arm(command, srq, limit);
    }
}

static void query_srq(HcaCommand *command)
{
    struct hca_srq_limit *output = command->output;
    HcaHostSrq *srq = find_srq(command, hca_command_handle(command));

    if (srq) {
        output->handle = hca_le32(srq->core.object.handle);
        output->limit = hca_le32(srq->core.limit);
    }
}

const HcaCommandType hca_srq_commands[] = {
    {
        .opcode = HCA_CMD_CREATE_SRQ,
        .run = create_srq,
        .input = sizeof(struct hca_create_srq),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_create_srq, reserved) },
        .output = sizeof(struct hca_handle),
    },
    { .opcode = HCA_CMD_DESTROY_SRQ, .run = destroy_srq, HCA_TAKES_HANDLE },
    {
        .opcode = HCA_CMD_RESIZE_SRQ,
        .run = resize_srq,
        .input = sizeof(struct hca_resize_ring),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_resize_ring, reserved) },
    },
    {
        .opcode = HCA_CMD_ARM_SRQ,
        .run = arm_srq,
        .input = sizeof(struct hca_srq_limit),
    },
    {
        .opcode = HCA_CMD_QUERY_SRQ,
        .run = query_srq,
        HCA_TAKES_HANDLE,
        .output = sizeof(struct hca_srq_limit),
    },
    { 0 },
};

static bool add_loaded(HcaLoader *loader, void *owner)
{
    HcaHostSrq *srq = owner;

    return hca_native_queue_is_valid(&srq->queue, HCA_RECEIVING) &&
           hca_host_srq_add_loaded(loader, srq, sizeof(*srq));
}

static const HcaStateField srq_fields[] = {
    HCA_ALSO(hca_host_srq_fields),
    HCA_POST_LOAD(add_loaded),
    { 0 },
};

static void save_srqs(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_SRQ, srq_fields);
}

static bool load_srq(HcaLoader *loader, void *owner)
{
    return hca_host_srq_load(loader, sizeof(HcaHostSrq), srq_fields);
}

const HcaStateField hca_native_srqs_fields[] = {
    HCA_COMPUTED_LIST("srqs", HCA_MAX_SAVED_OBJECTS, save_srqs, load_srq),
    { 0 },
};
