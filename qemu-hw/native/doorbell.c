/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "native/doorbell.h"

#include "native/cq.h"
#include "native/qp.h"
#include "native/state.h"
#include "native/snapshot.h"

#define AT(name) [offsetof(struct hca_doorbell_page, name) / sizeof(__le32)]

typedef struct Doorbell {
    HcaKind kind;
    const HcaDoorbellPage *(*page_of)(HcaObject *object);
    void (*ring)(HcaObject *object);
} Doorbell;

static const HcaDoorbellPage *page_of_qp(HcaObject *object)
{
    return hca_native_qp(object)->page;
}

static const HcaDoorbellPage *page_of_cq(HcaObject *object)
{
    return hca_cq(object)->page;
}

static void ring_send(HcaObject *object)
{
    hca_qp_doorbell(&hca_native_qp(object)->core);
}

static void ring_arm(HcaObject *object)
{
    hca_cq_arm(hca_cq(object), HCA_ARMED_FOR_ANY);
}

static void ring_arm_solicited(HcaObject *object)
{
    hca_cq_arm(hca_cq(object), HCA_ARMED_FOR_SOLICITED);
}

static const Doorbell doorbells[] = {
    AT(send) = { HCA_KIND_QP, page_of_qp, ring_send },
    AT(arm_cq) = { HCA_KIND_CQ, page_of_cq, ring_arm },
    AT(arm_cq_solicited) = { HCA_KIND_CQ, page_of_cq, ring_arm_solicited },
};

static HcaDoorbellPage *find_page(HcaDoorbells *all, uint64_t number)
{
    return number < G_N_ELEMENTS(all->pages) && all->pages[number].allocated
               ? &all->pages[number]
               : NULL;
}

void hca_native_write_doorbell(HcaNative *native, uint64_t offset,
                               uint32_t value, unsigned size)
{
    uint8_t shift = native->doorbells.log_page_size;
    HcaDoorbellPage *page = find_page(&native->doorbells, offset >> shift);
    uint64_t index = (offset & ((1U << shift) - 1)) / sizeof(__le32);
    HcaObject *object;

    if (native->state == HCA_STATE_FAILED) {
        return;
    }
    if (!page || size != sizeof(__le32) || offset % size ||
        index >= G_N_ELEMENTS(doorbells)) {
        hca_rule_broken(native, HCA_RULE_DOORBELL_ACCESS,
                        "write of %u bytes at 0x%" G_GINT64_MODIFIER "x", size,
                        offset);
        return;
    }
    object = hca_object_find(&native->function, doorbells[index].kind, value);
    if (!object || doorbells[index].page_of(object) != page) {
        hca_rule_broken(native, HCA_RULE_DOORBELL_OWNER,
                        "page %u does not own handle 0x%x",
                        (unsigned)(offset >> shift), value);
        return;
    }
    doorbells[index].ring(object);
}

HcaDoorbellPage *hca_command_doorbell_page(HcaCommand *command, __le32 number)
{
    HcaDoorbellPage *page =
        find_page(&command->native->doorbells, hca_le32(number));

    return hca_command_exists(command, page) ? page : NULL;
}

static void alloc_doorbell(HcaCommand *command)
{
    HcaDoorbells *all = &command->native->doorbells;
    uint32_t end = HCA_DOORBELL_BAR_SIZE >> all->log_page_size;
    uint32_t number = 1;

    while (number < end && all->pages[number].allocated) {
        number++;
    }
    if (hca_command_check(command, number < end, HCA_STATUS_LIMIT)) {
        all->pages[number].allocated = true;
        all->count++;
        hca_command_return_handle(command, number);
    }
}

static void free_doorbell(HcaCommand *command)
{
    HcaDoorbellPage *page =
        hca_command_doorbell_page(command, hca_command_handle(command));

    if (page && hca_command_unused(command, page->users)) {
        page->allocated = false;
        command->native->doorbells.count--;
    }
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

static HcaDoorbells *doorbells_of(void *function)
{
    return &HCA_CONTAINER(function, HcaNative, function)->doorbells;
}

static uint64_t number_of(void *function, void *page)
{
    return (uint64_t)((HcaDoorbellPage *)page - doorbells_of(function)->pages);
}

static void *find_by_number(void *function, uint32_t number, unsigned kind)
{
    return find_page(doorbells_of(function), number);
}

const HcaNaming hca_doorbell_pages_by_number = { number_of, find_by_number };

static void save_pages(HcaSaver *saver, void *owner)
{
    const HcaDoorbells *all = owner;

    for (size_t number = 1; number < G_N_ELEMENTS(all->pages); number++) {
        if (all->pages[number].allocated) {
            hca_save_next(saver);
            hca_save_number(saver, "number", number);
        }
    }
}

static bool check_page_size(HcaLoader *loader, void *owner)
{
    uint8_t log = ((HcaDoorbells *)owner)->log_page_size;

    return !log || log >= HCA_LOG_PAGE_SIZE;
}

static bool load_page(HcaLoader *loader, void *owner)
{
    HcaDoorbells *all = owner;
    uint32_t end =
        all->log_page_size ? HCA_DOORBELL_BAR_SIZE >> all->log_page_size : 1;
    uint64_t number = hca_load_number(loader, "number", end - 1);

    if (!number || all->pages[number].allocated) {
        return false;
    }
    all->pages[number].allocated = true;
    all->count++;
    return true;
}

const HcaRow hca_doorbells_rows[] = {
    HCA_UP_TO(HcaDoorbells, log_page_size, HCA_MAX_LOG_DOORBELL_PAGE_SIZE),
    HCA_THEN(check_page_size),
    HCA_LIST(HcaDoorbells, pages, UINT32_MAX, save_pages, load_page),
    HCA_REBUILT(HcaDoorbells, count),
    HCA_BY_HOOK(HcaDoorbellPage, allocated),
    HCA_REBUILT(HcaDoorbellPage, users),
    { 0 },
};
