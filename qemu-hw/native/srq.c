/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "native/srq.h"

#include "native/state.h"
#include "host/snapshot.h"

HcaFetch hca_native_take_shared_recv(HcaSrq *core, HcaRecvWork *work)
{
    HcaHost *host = hca_host_of(&core->object);
    HcaWorkQueue *queue = &hca_native_srq(&core->object)->queue;

    if (!hca_srq_queue_is_current(host, core, queue)) {
        return HCA_FETCH_BROKEN;
    }
    return hca_recv_queue_take(host, queue, work);
}

static void free_srq(HcaNativeSrq *srq)
{
    hca_ring_fini(&srq->queue.ring);
    g_free(srq);
}

HcaResult hca_native_srq_destroy(HcaObject *object)
{
    HcaNativeSrq *srq = hca_native_srq(object);
    HcaResult result = hca_srq_fini(&srq->core);

    if (result == HCA_OK) {
        free_srq(srq);
    }
    return result;
}

static size_t extra_size(const HcaNativeSrq *srq)
{
    return sizeof(*srq) - sizeof(srq->core) + hca_ring_size(&srq->queue.ring);
}

static void create_srq(HcaCommand *command)
{
    const struct hca_create_srq *input = command->input;
    HcaNativeSrq *srq = g_new0(HcaNativeSrq, 1);

    hca_command_input_ends(command,
                           hca_ring_input_length(&input->ring, sizeof(*input)));
    srq->core.pd = hca_command_object(command, HCA_KIND_PD, input->pd);
    srq->core.xrcd = hca_command_optional(command, HCA_KIND_XRCD, input->xrcd);
    srq->core.cq = hca_command_optional(command, HCA_KIND_CQ, input->cq);
    srq->user_index = hca_le32(input->user_index);
    if (!hca_work_queue_init(&srq->queue, HCA_RECEIVING, command, &input->ring,
                             input->addresses,
                             hca_command_record(command, input->record)) ||
        !hca_command_result(command,
                            hca_srq_init(&command->host->function, &srq->core,
                                         extra_size(srq)))) {
        free_srq(srq);
        return;
    }
    hca_command_return_handle(command, srq->core.object.handle);
}

static HcaNativeSrq *find_srq(HcaCommand *command, __le32 handle)
{
    return hca_native_srq(hca_command_object(command, HCA_KIND_SRQ, handle));
}

static void destroy_srq(HcaCommand *command)
{
    HcaNativeSrq *srq = find_srq(command, hca_command_handle(command));

    if (srq) {
        hca_command_result(command, hca_native_srq_destroy(&srq->core.object));
    }
}

static void resize_srq(HcaCommand *command)
{
    const struct hca_resize_ring *input = command->input;
    HcaNativeSrq *srq = find_srq(command, input->handle);
    HcaRing ring = { 0 };

    if (srq && hca_command_feature(command, HCA_FEATURE_SRQ_RESIZE) &&
        hca_ring_init_resized(&ring, command, &srq->queue.ring,
                              HCA_LOG_MAX_WQES) &&
        hca_command_check(command,
                          hca_work_queue_refresh(command->host, &srq->queue),
                          HCA_STATUS_BAD_OBJECT_STATE) &&
        hca_command_check(command,
                          MAX(hca_work_queue_left(&srq->queue),
                              srq->core.limit) <= hca_ring_entries(&ring),
                          HCA_STATUS_BAD_PARAMETER)) {
        hca_ring_replace(&srq->queue.ring, &ring, command, &srq->core.object);
    }
    hca_ring_fini(&ring);
}

static void arm_srq(HcaCommand *command)
{
    const struct hca_srq_limit *input = command->input;
    HcaNativeSrq *srq = find_srq(command, input->handle);
    uint32_t limit = hca_le32(input->limit);

    if (srq) {
        hca_srq_arm(command, &srq->core, &srq->queue, limit);
    }
}

static void query_srq(HcaCommand *command)
{
    struct hca_srq_limit *output = command->output;
    HcaNativeSrq *srq = find_srq(command, hca_command_handle(command));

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
    HcaNativeSrq *srq = owner;

    return hca_native_queue_is_sound(&srq->queue, HCA_RECEIVING) &&
           hca_load_srq(loader, &srq->core, extra_size(srq));
}

static const HcaRow srq_rows[] = {
    HCA_INCLUDE(HcaNativeSrq, core, hca_srq_rows),
    HCA_NUMBER(HcaNativeSrq, user_index),
    HCA_RECORD(HcaNativeSrq, queue, hca_work_queue_rows),
    HCA_THEN(add_loaded),
    { 0 },
};

static void save_srqs(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_SRQ, srq_rows);
}

static bool load_srq(HcaLoader *loader, void *owner)
{
    HcaNativeSrq *srq = g_new0(HcaNativeSrq, 1);

    if (!hca_load_rows(loader, srq_rows, srq)) {
        free_srq(srq);
    }
    return true;
}

const HcaRow hca_srqs_rows[] = {
    HCA_NAMED_LIST("srqs", HCA_MAX_SAVED_OBJECTS, save_srqs, load_srq),
    { 0 },
};
