/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues: overrun, arming, moderation and saved state. */
#include "model/common/cq.h"

#include "fault/fault.h"
#include "model/common/host.h"
#include "model/common/snapshot.h"
#include "queue/qp_faults.h"

void hca_cq_fail(HcaCq *cq)
{
    cq->failed = true;
    hca_raise_event(hca_host_of(&cq->object), HCA_EQE_CQ_ERROR,
                    cq->object.handle, 0);
}

bool hca_cq_read_consumer(HcaCq *cq)
{
    HcaHost *host = hca_host_of(&cq->object);
    const HcaModel *model = hca_host_model(host);
    uint8_t word[4];

    if (!hca_doorbell_record_read(host, cq->record + model->consumer_offset,
                                  word)) {
        hca_cq_fail(cq);
        return false;
    }
    cq->consumer = model->decode_consumer(word, cq->producer);
    if ((int32_t)hca_cq_unconsumed(cq) < 0 &&
        !(cq->flags & HCA_CQ_FLAG_IGNORE_OVERRUN)) {
        hca_rule_broken(host, HCA_RULE_CQ_CONSUMER,
                        "CQ 0x%x has count %u of %u entries written",
                        cq->object.handle, cq->consumer, cq->producer);
    }
    return true;
}

static void raise_event(HcaCq *cq)
{
    cq->arming = HCA_NOT_ARMED;
    hca_cq_forget_unreported(cq);
    cq->gathered = 0;
    hca_soft_timer_cancel(&cq->delay);
    hca_eq_raise_completion(cq->eq, cq->object.handle);
}

static void moderation_expired(HcaSoftTimer *timer)
{
    raise_event(HCA_CONTAINER(timer, HcaCq, delay));
}

/* The CQ is armed for `count` of its entries. */
static void notify_or_moderate(HcaCq *cq, uint32_t count)
{
    cq->gathered = count;
    if (count >= cq->moderation_count || !cq->moderation_us) {
        raise_event(cq);
    } else if (!hca_soft_timer_is_set(&cq->delay)) {
        hca_soft_timer_set(&cq->object.function->adapter->timers, &cq->delay,
                           cq->moderation_us * HCA_US);
    }
}

void hca_cq_arm_at(HcaCq *cq, HcaArming arming, uint32_t consumer)
{
    uint32_t unseen = cq->producer - consumer;
    uint32_t matching;

    cq->arming = MAX(cq->arming, arming);
    if (cq->arming == HCA_ARMED_FOR_ANY) {
        matching = MIN(cq->unreported, unseen);
    } else {
        matching =
            cq->has_solicited && cq->producer - cq->solicited_end < unseen;
    }
    if (matching && !cq->failed) {
        notify_or_moderate(cq, MAX(matching, cq->gathered));
    }
}

void hca_cq_arm(HcaCq *cq, HcaArming arming)
{
    if (!cq->failed && cq->unreported) {
        hca_cq_read_consumer(cq);
    }
    hca_cq_arm_at(cq, arming, cq->consumer);
}

void hca_cq_forget_unreported(HcaCq *cq)
{
    cq->unreported = 0;
    cq->has_solicited = false;
}

bool hca_cq_has_overrun(HcaObject *object)
{
    return hca_cq(object)->overran;
}

uint32_t hca_cq_depth(HcaObject *object)
{
    const HcaCq *cq = hca_cq(object);

    return cq->failed || cq->flags & HCA_CQ_FLAG_IGNORE_OVERRUN
               ? 0
               : hca_ring_entries(&cq->ring);
}

bool hca_cq_is_full(HcaObject *object)
{
    HcaCq *cq = hca_cq(object);
    uint32_t depth = object->function->ops->cq_depth(object);
    /* ibv_next_poll() gives an entry back only when it moves on from it. */
    uint32_t room = MIN(depth + 1, hca_ring_entries(&cq->ring));

    return depth && hca_cq_unconsumed(cq) >= room && hca_cq_read_consumer(cq) &&
           (int32_t)hca_cq_unconsumed(cq) >= (int32_t)room;
}

static bool has_room(const HcaCq *cq)
{
    return hca_cq_unconsumed(cq) < hca_ring_entries(&cq->ring) ||
           cq->flags & HCA_CQ_FLAG_IGNORE_OVERRUN;
}

bool hca_cq_complete(HcaCq *cq, const HcaCompletion *completion,
                     bool (*write)(HcaCq *cq, const HcaCompletion *completion))
{
    bool solicited =
        completion->solicited || completion->status != HCA_WC_SUCCESS;

    if (cq->failed || (!has_room(cq) && !hca_cq_read_consumer(cq))) {
        return false;
    }
    cq->overran = !has_room(cq) ||
                  hca_fault_strike_work(HCA_FAULT_OVERRUN_CQ, completion->qp,
                                        completion->opcode, &cq->object);
    if (cq->overran || !write(cq, completion)) {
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
        notify_or_moderate(cq, cq->gathered + 1);
    }
    return true;
}

/* The driver moves the entries before the mark, each to one count later. */
void hca_cq_count_resize_mark(HcaCq *cq, bool written)
{
    if (!written) {
        hca_cq_fail(cq);
    }
    cq->producer++;
    cq->solicited_end++;
}

static void free_cq(HcaCq *cq)
{
    hca_soft_timer_fini(&cq->delay);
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

uint32_t hca_cq_create(HcaCommand *command, HcaCq *wanted)
{
    HcaCq *cq = g_memdup2(wanted, sizeof(*wanted));

    cq->delay.expired = moderation_expired;
    if (!hca_command_ok(command) ||
        !hca_command_result(
            command,
            hca_object_add(&command->host->function, &cq->object, HCA_KIND_CQ,
                           sizeof(*cq) + hca_ring_size(&cq->ring)))) {
        free_cq(cq);
        return 0;
    }
    cq->eq->users++;
    cq->page->users++;
    return cq->object.handle;
}

void hca_cq_destroy_unused(HcaCommand *command, uint32_t handle)
{
    HcaObject *object = hca_command_find(command, HCA_KIND_CQ, handle);

    if (object && hca_command_unused(command, object->users)) {
        hca_cq_destroy(object);
    }
}

void hca_cq_moderate(HcaCq *cq, uint16_t count, uint16_t period_us)
{
    cq->moderation_count = count;
    cq->moderation_us = period_us;
    if (cq->gathered) {
        notify_or_moderate(cq, cq->gathered);
    }
}

static bool add_loaded(HcaLoader *loader, void *owner)
{
    const HcaFunction *function = hca_load_scope(loader);
    const HcaRingLimits *limits = &function->adapter->config.model->cq_limits;
    HcaCq *cq = owner;

    if (!cq->page || !cq->eq || cq->flags & ~HCA_ALL_CQ_FLAGS ||
        !hca_ring_fits_limits(&cq->ring, limits) ||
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

static const HcaStateField cq_fields[] = {
    HCA_POINTER("page", HcaCq, page, &hca_doorbell_pages_by_number, 0),
    HCA_POINTER("eq", HcaCq, eq, &hca_eqs_by_number, 0),
    HCA_NUMBER("flags", HcaCq, flags),
    HCA_RECORD("ring", HcaCq, ring, hca_ring_fields),
    HCA_BY_HOOK(HcaCq, object),
    HCA_POST_LOAD(add_loaded),
    HCA_NUMBER("compression", HcaCq, compression),
    HCA_NUMBER("failed", HcaCq, failed),
    HCA_NUMBER("record", HcaCq, record),
    HCA_NUMBER("producer", HcaCq, producer),
    HCA_NUMBER("consumer", HcaCq, consumer),
    HCA_UP_TO("arming", HcaCq, arming, HCA_ARMED_FOR_ANY),
    HCA_NUMBER("unreported", HcaCq, unreported),
    HCA_NUMBER("has_solicited", HcaCq, has_solicited),
    HCA_NUMBER("solicited_end", HcaCq, solicited_end),
    HCA_NUMBER("moderation_count", HcaCq, moderation_count),
    HCA_NUMBER("moderation_us", HcaCq, moderation_us),
    HCA_NUMBER("gathered", HcaCq, gathered),
    HCA_TIMER("delay", HcaCq, delay),
    HCA_REBUILT(HcaCq, overran),
    { 0 },
};

static void save_cqs(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_CQ, cq_fields);
}

static bool load_cq(HcaLoader *loader, void *owner)
{
    HcaCq *cq = g_new0(HcaCq, 1);

    cq->delay.expired = moderation_expired;
    if (!hca_load_fields(loader, cq_fields, cq) && !cq->object.handle) {
        free_cq(cq);
    }
    return true;
}

const HcaStateField hca_cqs_fields[] = {
    HCA_COMPUTED_LIST("cqs", HCA_MAX_SAVED_OBJECTS, save_cqs, load_cq),
    { 0 },
};
