/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The doorbells, and the commands for their pages. */
#include "model/native/queue/qp.h"
#include "model/native/queue/strict.h"
#include "model/native/shared/state.h"
#include "sched/busy_poll.h"

#define AT(name) [offsetof(struct hca_doorbell_page, name) / sizeof(__le32)]

typedef struct Doorbell {
    HcaKind kind;
    const HcaDoorbellPage *(*page_of)(HcaObject *object);
    void (*ring)(HcaObject *object);
} Doorbell;

static const HcaDoorbellPage *page_of_qp(HcaObject *object)
{
    return hca_native_qp(object)->base.page;
}

static const HcaDoorbellPage *page_of_cq(HcaObject *object)
{
    return hca_cq(object)->page;
}

static void ring_send(HcaObject *object)
{
    hca_qp_doorbell(&hca_native_qp(object)->base.core);
}

static void ring_arm(HcaObject *object)
{
    hca_native_prepare_arming(hca_cq(object));
    hca_cq_arm(hca_cq(object), HCA_ARMED_FOR_ANY);
}

static void ring_arm_solicited(HcaObject *object)
{
    hca_native_prepare_arming(hca_cq(object));
    hca_cq_arm(hca_cq(object), HCA_ARMED_FOR_SOLICITED);
}

static const Doorbell doorbells[] = {
    AT(send) = { HCA_KIND_QP, page_of_qp, ring_send },
    AT(arm_cq) = { HCA_KIND_CQ, page_of_cq, ring_arm },
    AT(arm_cq_solicited) = { HCA_KIND_CQ, page_of_cq, ring_arm_solicited },
};

void hca_native_write_doorbell(HcaHost *host, uint64_t offset, uint32_t value,
                               unsigned size)
{
    uint8_t shift = host->doorbells.log_page_size;
    HcaDoorbellPage *page =
        hca_doorbell_page_at(&host->doorbells, offset >> shift);
    uint64_t index = (offset & ((1U << shift) - 1)) / sizeof(__le32);
    HcaObject *object;

    if (host->state == HCA_FUNCTION_FAILED) {
        return;
    }
    if (!page || size != sizeof(__le32) || offset % size ||
        index >= G_N_ELEMENTS(doorbells)) {
        hca_rule_refuse_access(host, HCA_RULE_DOORBELL_ACCESS, "write", offset,
                               size);
        return;
    }
    object = hca_object_find(&host->function, doorbells[index].kind, value);
    if (!object || doorbells[index].page_of(object) != page) {
        hca_rule_broken(host, HCA_RULE_DOORBELL_OWNER,
                        "page %u does not own handle 0x%x",
                        (unsigned)(offset >> shift), value);
        return;
    }
    doorbells[index].ring(object);
}

uint32_t hca_native_read_doorbell(HcaHost *host, uint64_t offset)
{
    HcaAdapter *adapter = host->function.adapter;

    switch (offset & ((1U << host->doorbells.log_page_size) - 1)) {
    case offsetof(struct hca_doorbell_page, mode):
        return adapter->strict ? HCA_MODE_STRICT : 0;
    case offsetof(struct hca_doorbell_page, idle):
        return hca_busy_poll_for_waiter(adapter->busy_poll);
    default:
        return 0;
    }
}

static void alloc_doorbell(HcaCommand *command)
{
    hca_command_return_handle(command, hca_doorbell_page_alloc(command, 1));
}

static void free_doorbell(HcaCommand *command)
{
    hca_doorbell_page_free(command, hca_le32(hca_command_handle(command)));
}

const HcaCommandType hca_doorbell_commands[] = {
    {
        .opcode = HCA_CMD_ALLOC_DOORBELL,
        .run = alloc_doorbell,
        .output = sizeof(struct hca_handle),
    },
    { .opcode = HCA_CMD_FREE_DOORBELL, .run = free_doorbell, HCA_TAKES_HANDLE },
    { 0 },
};
