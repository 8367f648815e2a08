/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "native/cq.h"

#include "core/fault.h"
#include "native/qp.h"
#include "native/srq.h"
#include "native/state.h"
#include "native/snapshot.h"

#define LOG_CQE_SIZE 6
#define DEFINED_FLAGS (HCA_CQ_TIMESTAMPS | HCA_CQ_IGNORE_OVERRUN)

static const HcaRingLimits limits = { LOG_CQE_SIZE, LOG_CQE_SIZE,
                                      HCA_LOG_MAX_CQES };

static const uint8_t opcodes[] = {
    [HCA_WORK_SEND] = HCA_WQE_SEND,
    [HCA_WORK_SEND_IMMEDIATE] = HCA_WQE_SEND_IMMEDIATE,
    [HCA_WORK_SEND_INVALIDATE] = HCA_WQE_SEND_INVALIDATE,
    [HCA_WORK_WRITE] = HCA_WQE_WRITE,
    [HCA_WORK_WRITE_IMMEDIATE] = HCA_WQE_WRITE_IMMEDIATE,
    [HCA_WORK_READ] = HCA_WQE_READ,
    [HCA_WORK_COMPARE_SWAP] = HCA_WQE_COMPARE_SWAP,
    [HCA_WORK_FETCH_ADD] = HCA_WQE_FETCH_ADD,
    [HCA_WORK_ATOMIC_WRITE] = HCA_WQE_ATOMIC_WRITE,
    [HCA_WORK_FLUSH] = HCA_WQE_FLUSH,
    [HCA_WORK_LSO] = HCA_WQE_LSO,
    [HCA_WORK_REGISTER] = HCA_WQE_REGISTER,
    [HCA_WORK_INVALIDATE] = HCA_WQE_INVALIDATE,
    [HCA_WORK_BIND] = HCA_WQE_BIND,
    [HCA_WORK_REGISTER_INTEGRITY] = HCA_WQE_REGISTER_INTEGRITY,
    [HCA_WORK_RECV] = HCA_CQE_RECV,
    [HCA_WORK_RECV_WRITE] = HCA_CQE_RECV_WRITE,
};

static const uint8_t statuses[] = {
    [HCA_WC_SUCCESS] = HCA_CQE_SUCCESS,
    [HCA_WC_LOCAL_LENGTH] = HCA_CQE_LOCAL_LENGTH,
    [HCA_WC_LOCAL_OPERATION] = HCA_CQE_LOCAL_OPERATION,
    [HCA_WC_LOCAL_PROTECTION] = HCA_CQE_LOCAL_PROTECTION,
    [HCA_WC_FLUSHED] = HCA_CQE_FLUSHED,
    [HCA_WC_KEY_OPERATION] = HCA_CQE_KEY_OPERATION,
    [HCA_WC_BAD_RESPONSE] = HCA_CQE_BAD_RESPONSE,
    [HCA_WC_LOCAL_ACCESS] = HCA_CQE_LOCAL_ACCESS,
    [HCA_WC_REMOTE_INVALID] = HCA_CQE_REMOTE_INVALID,
    [HCA_WC_REMOTE_ACCESS] = HCA_CQE_REMOTE_ACCESS,
    [HCA_WC_REMOTE_OPERATION] = HCA_CQE_REMOTE_OPERATION,
    [HCA_WC_RETRIES_EXCEEDED] = HCA_CQE_RETRIES_EXCEEDED,
    [HCA_WC_RNR_RETRIES_EXCEEDED] = HCA_CQE_RNR_RETRIES_EXCEEDED,
};

static const uint16_t hash_flags[] = {
    [HCA_HASHED_ADDRESSES] = HCA_CQE_HASH_L3,
    [HCA_HASHED_PORTS] = HCA_CQE_HASH_L4,
};

static uint32_t user_index(const HcaCompletion *completion)
{
    HcaSrq *srq = completion->srq;

    return srq && srq->xrcd
               ? hca_native_srq(&srq->object)->user_index
               : hca_native_qp(&completion->qp->object)->user_index;
}

static struct hca_cqe encode(const HcaCompletion *completion)
{
    bool immediate = completion->trailer == HCA_TRAILER_IMMEDIATE;
    const uint8_t *smac = completion->smac.raw;
    bool invalidated = completion->trailer == HCA_TRAILER_INVALIDATE;

    return (struct hca_cqe){
        .opcode = opcodes[completion->opcode],
        .status = statuses[completion->status],
        .flags = hca_le16((completion->has_grh ? HCA_CQE_GRH : 0) |
                          (immediate ? HCA_CQE_IMMEDIATE : 0) |
                          (invalidated ? HCA_CQE_INVALIDATED : 0) |
                          hash_flags[completion->hash.kind] |
                          (completion->checksum_ok ? HCA_CQE_CHECKSUM_OK : 0) |
                          (completion->has_vlan ? HCA_CQE_VLAN : 0) |
                          (completion->solicited ? HCA_CQE_SOLICITED : 0)),
        .wqe = hca_le32(completion->cookie),
        .user_index = hca_le32(user_index(completion)),
        .qpn = hca_le32(completion->qp->qpn),
        .length = hca_le32(completion->length),
        .immediate = immediate ? GUINT32_TO_BE(completion->immediate) : 0,
        .invalidated_key = invalidated ? hca_le32(completion->immediate) : 0,
        .source_qpn = hca_le32(completion->source_qpn),
        .slid = hca_le16(completion->slid),
        .pkey_index = hca_le16(completion->pkey_index),
        .sl = completion->sl,
        .hash = hca_le32(completion->hash.value),
        .dlid_path_bits = completion->dlid_path_bits,
        .smac = { smac[0], smac[1], smac[2], smac[3], smac[4], smac[5] },
        .network = completion->framing,
        .vlan = hca_le16(completion->vlan),
    };
}

void hca_cq_fail(HcaCq *cq)
{
    cq->failed = true;
    hca_raise_event(hca_native_of(&cq->object), HCA_EVENT_CQ_ERROR,
                    cq->object.handle, 0);
}

static uint32_t unconsumed(const HcaCq *cq)
{
    return cq->producer - cq->consumer;
}

/* Returns false, and fails the CQ, if the record is out of reach. */
static bool read_consumer(HcaCq *cq)
{
    HcaNative *native = hca_native_of(&cq->object);

    if (!hca_record_read(
            native, cq->record + offsetof(struct hca_doorbell_record, consumer),
            &cq->consumer)) {
        hca_cq_fail(cq);
        return false;
    }
    if ((int32_t)unconsumed(cq) < 0 && !(cq->flags & HCA_CQ_IGNORE_OVERRUN)) {
        hca_rule_broken(native, HCA_RULE_CQ_CONSUMER,
                        "CQ 0x%x has count %u of %u entries written",
                        cq->object.handle, cq->consumer, cq->producer);
    }
    return true;
}

static void raise_event(HcaCq *cq)
{
    cq->arming = HCA_NOT_ARMED;
    cq->unreported = 0;
    cq->has_solicited = false;
    cq->gathered = 0;
    hca_alarm_cancel(&cq->delay);
    hca_eq_raise_completion(cq->eq, cq->object.handle);
}

static void delay_ended(HcaAlarm *alarm)
{
    raise_event(HCA_CONTAINER(alarm, HcaCq, delay));
}

/* The CQ is armed for `count` of its entries. */
static void notify(HcaCq *cq, uint32_t count)
{
    cq->gathered = count;
    if (count >= cq->moderation_count || !cq->moderation_us) {
        raise_event(cq);
    } else if (!hca_alarm_is_set(&cq->delay)) {
        hca_alarm_set(&cq->object.function->adapter->alarms, &cq->delay,
                      cq->moderation_us * HCA_US);
    }
}

void hca_cq_arm(HcaCq *cq, HcaArming arming)
{
    uint32_t matching;

    cq->arming = MAX(cq->arming, arming);
    if (cq->failed || !cq->unreported || !read_consumer(cq)) {
        return;
    }
    if (cq->arming == HCA_ARMED_FOR_ANY) {
        matching = MIN(cq->unreported, unconsumed(cq));
    } else {
        matching = cq->has_solicited &&
                   cq->producer - cq->solicited_end < unconsumed(cq);
    }
    if (matching) {
        notify(cq, MAX(matching, cq->gathered));
    }
}

static bool has_room(const HcaCq *cq)
{
    return unconsumed(cq) < hca_ring_entries(&cq->ring) ||
           cq->flags & HCA_CQ_IGNORE_OVERRUN;
}

bool hca_native_complete(HcaObject *object, const HcaCompletion *completion)
{
    HcaNative *native = hca_native_of(object);
    HcaCq *cq = hca_cq(object);
    struct hca_cqe cqe = encode(completion);
    bool solicited =
        completion->solicited || completion->status != HCA_WC_SUCCESS;

    if (cq->failed || (!has_room(cq) && !read_consumer(cq))) {
        return false;
    }
    if (cq->flags & HCA_CQ_TIMESTAMPS) {
        cqe.timestamp = hca_le64((uint64_t)hca_native_clock(native));
    }
    if (!has_room(cq) ||
        hca_fault_strike_work(HCA_FAULT_OVERRUN_CQ, completion->qp,
                              completion->opcode, object) ||
        !hca_ring_produce(native, &cq->ring, cq->producer, &cqe)) {
        hca_cq_fail(cq);
        return false;
    }
    cq->producer++;
    cq->unreported += cq->unreported < UINT32_MAX;
    if (solicited) {
        cq->has_solicited = true;
        cq->solicited_end = cq->producer;
    }
    if (cq->arming >=
        (solicited ? HCA_ARMED_FOR_SOLICITED : HCA_ARMED_FOR_ANY)) {
        notify(cq, cq->gathered + 1);
    }
    return true;
}

static void free_cq(HcaCq *cq)
{
    hca_alarm_fini(&cq->delay);
    hca_ring_fini(&cq->ring);
    g_free(cq);
}

HcaResult hca_cq_destroy(HcaObject *object)
{
    HcaCq *cq = hca_cq(object);
    HcaResult result = hca_object_remove(object);

    if (result == HCA_OK) {
        hca_eq_forget_completion(cq->eq, object->handle);
        cq->eq->users--;
        cq->page->users--;
        free_cq(cq);
    }
    return result;
}

static void create_cq(HcaCommand *command)
{
    const struct hca_create_cq *input = command->input;
    HcaCq *cq = g_new0(HcaCq, 1);

    hca_command_input_ends(command,
                           hca_ring_input_length(&input->ring, sizeof(*input)));
    cq->flags = hca_le32(input->flags);
    hca_command_reserved(command, !(cq->flags & ~DEFINED_FLAGS));
    if (cq->flags & HCA_CQ_TIMESTAMPS) {
        hca_command_feature(command, HCA_FEATURE_TIMESTAMPS);
    }
    cq->page = hca_command_doorbell_page(command, input->doorbell_page);
    cq->eq = hca_command_eq(command, input->eq);
    cq->record = hca_command_record(command, input->record);
    cq->delay.ring = delay_ended;
    if (!hca_ring_init(&cq->ring, command, &input->ring, input->addresses,
                       &limits) ||
        !hca_command_result(
            command,
            hca_object_add(&command->native->function, &cq->object, HCA_KIND_CQ,
                           sizeof(*cq) + hca_ring_size(&cq->ring)))) {
        free_cq(cq);
        return;
    }
    cq->eq->users++;
    cq->page->users++;
    hca_command_return_handle(command, cq->object.handle);
}

static HcaCq *find_cq(HcaCommand *command, __le32 handle)
{
    return hca_cq(hca_command_object(command, HCA_KIND_CQ, handle));
}

static void destroy_cq(HcaCommand *command)
{
    HcaCq *cq = find_cq(command, hca_command_handle(command));

    if (cq && hca_command_unused(command, cq->object.users)) {
        hca_cq_destroy(&cq->object);
    }
}

static void resize_cq(HcaCommand *command)
{
    const struct hca_resize_ring *input = command->input;
    struct hca_resized_cq *output = command->output;
    HcaCq *cq = find_cq(command, input->handle);
    HcaRing ring = { 0 };

    if (cq && hca_command_feature(command, HCA_FEATURE_CQ_RESIZE) &&
        hca_ring_init_resized(&ring, command, &cq->ring, HCA_LOG_MAX_CQES) &&
        hca_command_check(command, !cq->failed && read_consumer(cq),
                          HCA_STATUS_BAD_OBJECT_STATE) &&
        hca_command_check(command, unconsumed(cq) <= hca_ring_entries(&ring),
                          HCA_STATUS_BAD_PARAMETER) &&
        hca_ring_replace(&cq->ring, &ring, command, &cq->object)) {
        output->producer = hca_le32(cq->producer);
    }
    hca_ring_fini(&ring);
}

static void moderate_cq(HcaCommand *command)
{
    const struct hca_moderate_cq *input = command->input;
    HcaCq *cq = find_cq(command, input->handle);

    if (!cq || !hca_command_feature(command, HCA_FEATURE_CQ_MODERATION)) {
        return;
    }
    cq->moderation_count = hca_le16(input->count);
    cq->moderation_us = hca_le16(input->period_us);
    if (cq->gathered) {
        notify(cq, cq->gathered);
    }
}

const HcaCommandType hca_cq_commands[] = {
    {
        .opcode = HCA_CMD_CREATE_CQ,
        .run = create_cq,
        .input = sizeof(struct hca_create_cq),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_create_cq, reserved) },
        .output = sizeof(struct hca_handle),
    },
    { .opcode = HCA_CMD_DESTROY_CQ, .run = destroy_cq, HCA_TAKES_HANDLE },
    {
        .opcode = HCA_CMD_RESIZE_CQ,
        .run = resize_cq,
        .input = sizeof(struct hca_resize_ring),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_resize_ring, reserved) },
        .output = sizeof(struct hca_resized_cq),
    },
    {
        .opcode = HCA_CMD_MODERATE_CQ,
        .run = moderate_cq,
        .input = sizeof(struct hca_moderate_cq),
    },
    { 0 },
};

static bool add_loaded(HcaLoader *loader, void *owner)
{
    HcaCq *cq = owner;

    if (!cq->page || !cq->eq || cq->flags & ~DEFINED_FLAGS ||
        !hca_ring_is_within(&cq->ring, &limits) ||
        !hca_load_handle(loader, HCA_KIND_CQ) ||
        !hca_load_result(
            loader,
            hca_object_add(hca_load_scope(loader), &cq->object, HCA_KIND_CQ,
                           sizeof(*cq) + hca_ring_size(&cq->ring)))) {
        return false;
    }
    cq->eq->users++;
    cq->page->users++;
    return true;
}

static const HcaRow cq_rows[] = {
    HCA_POINTER(HcaCq, page, &hca_doorbell_pages_by_number, 0),
    HCA_POINTER(HcaCq, eq, &hca_eqs_by_number, 0),
    HCA_NUMBER(HcaCq, flags),
    HCA_RECORD(HcaCq, ring, hca_ring_rows),
    HCA_BY_HOOK(HcaCq, object),
    HCA_THEN(add_loaded),
    HCA_NUMBER(HcaCq, failed),
    HCA_NUMBER(HcaCq, record),
    HCA_NUMBER(HcaCq, producer),
    HCA_NUMBER(HcaCq, consumer),
    HCA_UP_TO(HcaCq, arming, HCA_ARMED_FOR_ANY),
    HCA_NUMBER(HcaCq, unreported),
    HCA_NUMBER(HcaCq, has_solicited),
    HCA_NUMBER(HcaCq, solicited_end),
    HCA_NUMBER(HcaCq, moderation_count),
    HCA_NUMBER(HcaCq, moderation_us),
    HCA_NUMBER(HcaCq, gathered),
    HCA_ALARM(HcaCq, delay),
    { 0 },
};

static void save_cqs(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_CQ, cq_rows);
}

static bool load_cq(HcaLoader *loader, void *owner)
{
    HcaCq *cq = g_new0(HcaCq, 1);

    cq->delay.ring = delay_ended;
    if (!hca_load_rows(loader, cq_rows, cq) && !cq->object.handle) {
        free_cq(cq);
    }
    return true;
}

const HcaRow hca_cqs_rows[] = {
    HCA_NAMED_LIST("cqs", HCA_MAX_SAVED_OBJECTS, save_cqs, load_cq),
    { 0 },
};
