/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for event queues, and their entries. */
#include "model/cx4/memory/page_fault.h"
#include "model/cx4/queue/qp.h"

enum {
    TYPE_COMPLETION = 0x00,
    TYPE_PORT_CHANGE = 0x09,
    TYPE_COMMAND = 0x0a,
    TYPE_PAGES = 0x0b,
    TYPE_DCT_DRAINED = 0x1c,
};

/* In an entry. */
enum {
    TYPE = CX4_FIELD(0x008, 8),
    SUBTYPE = CX4_FIELD(0x018, 8),
    SLOTS = CX4_FIELD(0x100, 32),
    FAILED_CQ = CX4_FIELD(0x108, 24),
    CHANGED_VPORT = CX4_FIELD(0x110, 16),
    PAGES = CX4_FIELD(0x120, 32),
    PORT = CX4_FIELD(0x140, 4),
    CQ_SYNDROME = CX4_FIELD(0x158, 8),
    FIRST_SENSOR = CX4_FIELD(0x17f, 1),
    ROLE = CX4_FIELD(0x1a0, 8),
    QUEUE = CX4_FIELD(0x1c8, 24),
};

/* In the commands. */
enum {
    PAGE_OFFSET = CX4_FIELD(0x0d4, 6),
    LOG_ENTRIES = CX4_FIELD(0x0e3, 5),
    DOORBELL_PAGE = CX4_FIELD(0x0e8, 24),
    VECTOR = CX4_FIELD(0x134, 12),
    LOG_PAGE_SIZE = CX4_FIELD(0x143, 5),
    SELECTION = CX4_FIELD(0x2c0, 64),
};

#define CQ_OVERRUN 1

static uint8_t type_of(const HcaEvent *event)
{
    static const uint8_t types[UINT8_MAX + 1] = {
        [HCA_EQE_COMPLETION] = TYPE_COMPLETION,
        [HCA_EQE_COMMAND] = TYPE_COMMAND,
        [HCA_EQE_PAGES] = TYPE_PAGES,
        [HCA_EQE_PORT_CHANGE] = TYPE_PORT_CHANGE,
        [HCA_EQE_CQ_ERROR] = 0x04,
        [HCA_EQE_QP_FATAL] = 0x05,
        [HCA_EQE_QP_REQUEST_ERROR] = 0x10,
        [HCA_EQE_QP_ACCESS_ERROR] = 0x11,
        [HCA_EQE_QP_ESTABLISHED] = 0x02,
        [HCA_EQE_QP_DRAINED] = 0x03,
        [HCA_EQE_QP_MIGRATED] = 0x01,
        [HCA_EQE_QP_MIGRATION_ERROR] = 0x07,
        [HCA_EQE_QP_LAST_WQE] = 0x13,
        [HCA_EQE_SRQ_LIMIT] = 0x14,
        [HCA_EQE_SRQ_ERROR] = 0x12,
        [HCA_EQE_PAGE_FAULT] = CX4_EVENT_PAGE_FAULT,
        [HCA_EQE_VPORT_CHANGE] = 0x0d,
        [HCA_EQE_OVERHEATED] = 0x17,
    };

    return event->type == HCA_EQE_QP_DRAINED && event->data == CX4_ROLE_DCT
               ? TYPE_DCT_DRAINED
               : types[(uint8_t)event->type];
}

bool hca_cx4_selects_event(const HcaEq *eq, const HcaEvent *event)
{
    return event->type == HCA_EQE_COMPLETION ||
           eq->selection >> type_of(event) & 1;
}

bool hca_cx4_write_event(HcaEq *eq, const HcaEvent *event)
{
    uint8_t entry[CX4_BLOCK] = { 0 };

    cx4_put(entry, TYPE, type_of(event));
    switch (event->type) {
    case HCA_EQE_COMMAND:
        cx4_put(entry, SLOTS, event->data);
        break;
    case HCA_EQE_PAGES:
        cx4_put(entry, PAGES, event->data);
        break;
    case HCA_EQE_PORT_CHANGE:
        cx4_put(entry, SUBTYPE, event->object);
        cx4_put(entry, PORT, 1);
        break;
    case HCA_EQE_CQ_ERROR:
        cx4_put(entry, FAILED_CQ, event->object);
        cx4_put(entry, CQ_SYNDROME, CQ_OVERRUN);
        break;
    case HCA_EQE_VPORT_CHANGE:
        cx4_put(entry, CHANGED_VPORT, event->object);
        break;
    case HCA_EQE_OVERHEATED:
        cx4_put(entry, FIRST_SENSOR, 1);
        break;
    case HCA_EQE_PAGE_FAULT:
        hca_cx4_describe_page_fault(eq->host, event, entry);
        break;
    default:
        cx4_put(entry, ROLE, event->data);
        cx4_put(entry, QUEUE, event->object);
    }
    return hca_cx4_write_entry(eq->host, &eq->ring, eq->producer, entry);
}

void hca_cx4_object_event(HcaObject *object, HcaAsyncEvent event)
{
    const HcaCx4Qp *qp = hca_cx4_qp(object);
    HcaHost *host = hca_host_of(object);

    if (object->kind == HCA_KIND_SRQ) {
        /* Linux passes those of an RMP on to a process as an RQ's. */
        hca_raise_event(host, hca_event_type_of(event), object->handle,
                        ((HcaSrq *)object)->cq ? 0 : CX4_ROLE_RQ);
    } else if (qp->role == CX4_ROLE_QP ||
               (qp->role != CX4_ROLE_DCT && event == HCA_ASYNC_QP_FATAL)) {
        hca_raise_event(host, hca_event_type_of(event), qp->base.core.qpn,
                        qp->role);
    }
}

void hca_cx4_overheated(HcaFunction *pf)
{
    hca_raise_event(hca_function_host(pf), HCA_EQE_OVERHEATED, 0, 0);
}

static uint32_t classes_of(uint64_t selection)
{
    uint64_t others = ~(1ULL << TYPE_COMPLETION | 1ULL << TYPE_COMMAND |
                        1ULL << TYPE_PAGES | 1ULL << CX4_EVENT_PAGE_FAULT);

    return (selection >> TYPE_COMMAND & 1 ? HCA_EQ_CLASS_COMMAND : 0) |
           (selection >> TYPE_PAGES & 1 ? HCA_EQ_CLASS_PAGES : 0) |
           (selection & others ? HCA_EQ_CLASS_ASYNC : 0);
}

static void create_eq(HcaCommand *command)
{
    const HcaRingLimits *limits = &hca_host_model(command->host)->eq_limits;
    const uint8_t *input = command->input;
    HcaCx4Buffer buffer = {
        .log_page_size = cx4_get(input, LOG_PAGE_SIZE),
        .page_offset = cx4_get(input, PAGE_OFFSET),
    };
    HcaEq eq = {
        .classes = classes_of(cx4_get64(input, SELECTION)),
        .selection = cx4_get64(input, SELECTION),
        .vector = (uint16_t)cx4_get(input, VECTOR),
        .page =
            hca_command_doorbell_page(command, cx4_get(input, DOORBELL_PAGE)),
    };

    if (eq.page && hca_cx4_ring_init(&eq.ring, command, &buffer, 0,
                                     cx4_get(input, LOG_ENTRIES),
                                     limits->min_log_stride, limits)) {
        cx4_put(command->output, CX4_EQ_NUMBER, hca_eq_create(command, &eq));
    }
}

static void destroy_eq(HcaCommand *command)
{
    hca_eq_destroy(command, cx4_get(command->input, CX4_EQ_NUMBER));
}

const HcaCx4Command hca_cx4_eq_commands[] = {
    { CX4_RUNS(CREATE_EQ, create_eq), .callers = CX4_BY_SHARED,
      .input = CX4_PAGE_LIST, CX4_GIVES_NUMBER },
    { CX4_RUNS(DESTROY_EQ, destroy_eq), CX4_TAKES_NUMBER },
    { 0 },
};
