/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Event queues: delivery, the backlog of a full EQ, and interrupts. */
#include "model/common/eq.h"

#include "fault/fault.h"
#include "model/common/host.h"
#include "model/common/snapshot.h"

HcaEventType hca_event_type_of(HcaAsyncEvent event)
{
    static const HcaEventType types[] = {
        [HCA_ASYNC_QP_FATAL] = HCA_EQE_QP_FATAL,
        [HCA_ASYNC_QP_REQUEST_ERROR] = HCA_EQE_QP_REQUEST_ERROR,
        [HCA_ASYNC_QP_ACCESS_ERROR] = HCA_EQE_QP_ACCESS_ERROR,
        [HCA_ASYNC_QP_ESTABLISHED] = HCA_EQE_QP_ESTABLISHED,
        [HCA_ASYNC_QP_DRAINED] = HCA_EQE_QP_DRAINED,
        [HCA_ASYNC_QP_MIGRATED] = HCA_EQE_QP_MIGRATED,
        [HCA_ASYNC_QP_MIGRATION_ERROR] = HCA_EQE_QP_MIGRATION_ERROR,
        [HCA_ASYNC_QP_LAST_WQE] = HCA_EQE_QP_LAST_WQE,
        [HCA_ASYNC_SRQ_LIMIT] = HCA_EQE_SRQ_LIMIT,
        [HCA_ASYNC_SRQ_ERROR] = HCA_EQE_SRQ_ERROR,
    };

    return types[event];
}

static bool is_mergeable(HcaEventType type)
{
    return type <= HCA_EQE_PORT_CHANGE;
}

static void *merge_key(HcaEventType type, uint32_t object)
{
    return GUINT_TO_POINTER((uint32_t)type * (HCA_HANDLE_MASK + 1) + object);
}

static bool can_write(const HcaEq *eq)
{
    return eq->producer - eq->consumer < hca_ring_entries(&eq->ring) &&
           !eq->host->function.adapter->paused;
}

static void interrupt_if_due(HcaEq *eq)
{
    HcaBus *bus = eq->host->function.bus;

    /* A lost interrupt leaves the EQ armed, so that only this one is lost. */
    if (eq->armed && eq->producer != eq->consumer &&
        !hca_fault_strike_function(HCA_FAULT_LOSE_INTERRUPT,
                                   &eq->host->function, HCA_TRAIT_VECTOR,
                                   eq->vector)) {
        eq->armed = false;
        bus->interrupt(bus, eq->vector);
    }
}

static void write_event(HcaEq *eq, const HcaEvent *event)
{
    if (!hca_host_model(eq->host)->write_event(eq, event)) {
        hca_host_fail(eq->host, HCA_FAILURE_EQ_DMA, eq->number);
        return;
    }
    eq->producer++;
    interrupt_if_due(eq);
}

static void drop_from_backlog(HcaEq *eq, HcaEvent *event)
{
    g_hash_table_remove(eq->mergeable, merge_key(event->type, event->object));
    g_queue_unlink(&eq->backlog, &event->link);
    g_free(event);
}

static void drain_backlog(HcaEq *eq)
{
    while (eq->backlog.head && can_write(eq)) {
        HcaEvent *event = eq->backlog.head->data;

        write_event(eq, event);
        drop_from_backlog(eq, event);
    }
}

static unsigned count_unmergeable(const HcaEq *eq)
{
    return eq ? eq->backlog.length - g_hash_table_size(eq->mergeable) : 0;
}

/* A driver can send prepared events to any EQ, so all share one limit. */
static bool backlog_is_full(const HcaEq *eq, const HcaEvent *event)
{
    unsigned count = 0;

    if (event->type != HCA_EQE_PREPARED) {
        return count_unmergeable(eq) >= HCA_EQ_BACKLOG;
    }
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        count += count_unmergeable(eq->host->eqs[number]);
    }
    return count >= HCA_EQ_BACKLOG;
}

static void add_to_backlog(HcaEq *eq, const HcaEvent *event)
{
    void *key = merge_key(event->type, event->object);
    HcaEvent *waiting = g_hash_table_lookup(eq->mergeable, key);

    if (waiting) {
        /* A count of pages is replaced; all other data is a set of bits. */
        waiting->data = event->type == HCA_EQE_PAGES
                            ? event->data
                            : waiting->data | event->data;
        /* Where each change has an event, the last must tell the state. */
        if (event->type == HCA_EQE_PORT_CHANGE && !event->data) {
            g_queue_unlink(&eq->backlog, &waiting->link);
            g_queue_push_tail_link(&eq->backlog, &waiting->link);
        }
    } else if (!is_mergeable(event->type) && backlog_is_full(eq, event)) {
        hca_host_fail(eq->host, HCA_FAILURE_EQ_OVERRUN, eq->number);
    } else {
        waiting = g_memdup2(event, sizeof(*event));
        waiting->link.data = waiting;
        g_queue_push_tail_link(&eq->backlog, &waiting->link);
        if (is_mergeable(event->type)) {
            g_hash_table_insert(eq->mergeable, key, waiting);
        }
    }
}

void hca_eq_raise(HcaEq *eq, const HcaEvent *event)
{
    const HcaModel *model = hca_host_model(eq->host);

    /* What a function raises while it is cut off or stopped reaches nobody. */
    if (eq->host->function.bus != eq->host->bus ||
        (model->selects && !model->selects(eq, event))) {
        return;
    }
    if (!eq->backlog.head && can_write(eq)) {
        write_event(eq, event);
    } else {
        add_to_backlog(eq, event);
    }
}

HcaEq *hca_eq_of_class(HcaHost *host, HcaEventClass event_class)
{
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        HcaEq *eq = host->eqs[number];

        if (eq && eq->classes & event_class) {
            return eq;
        }
    }
    return NULL;
}

static HcaEventClass class_of(HcaEventType type)
{
    if (type >= HCA_EQE_PORT_CHANGE) {
        return HCA_EQ_CLASS_ASYNC;
    }
    return type == HCA_EQE_PAGES ? HCA_EQ_CLASS_PAGES : HCA_EQ_CLASS_COMMAND;
}

void hca_raise_event(HcaHost *host, HcaEventType type, uint32_t object,
                     uint32_t data)
{
    const HcaAdapter *adapter = host->function.adapter;
    /* A driver that shares the ports out also passes its VFs' events on. */
    HcaEq *eq = hca_eq_of_class(adapter->config.driver_shares_ports
                                    ? hca_function_host(adapter->functions[0])
                                    : host,
                                class_of(type));

    if (eq) {
        hca_eq_raise(
            eq, &(HcaEvent){ .type = type, .object = object, .data = data });
    }
}

void hca_eq_raise_completion(HcaEq *eq, uint32_t cq)
{
    hca_eq_raise(eq, &(HcaEvent){ .type = HCA_EQE_COMPLETION, .object = cq });
}

void hca_eq_forget_completion(HcaEq *eq, uint32_t cq)
{
    HcaEvent *event =
        g_hash_table_lookup(eq->mergeable, merge_key(HCA_EQE_COMPLETION, cq));

    if (event) {
        drop_from_backlog(eq, event);
    }
}

void hca_host_resume(HcaHost *host)
{
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        if (host->eqs[number]) {
            drain_backlog(host->eqs[number]);
        }
    }
}

HcaEq *hca_eq_find(HcaHost *host, uint32_t number)
{
    return number <= HCA_MAX_EQS ? host->eqs[number] : NULL;
}

bool hca_eq_doorbell(HcaEq *eq, uint32_t consumer, uint32_t mask, bool arm)
{
    uint32_t consumed = (consumer - eq->consumer) & mask;

    if (consumed > eq->producer - eq->consumer) {
        return false;
    }
    eq->consumer += consumed;
    eq->armed |= arm;
    drain_backlog(eq);
    interrupt_if_due(eq);
    return true;
}

HcaEq *hca_command_eq(HcaCommand *command, uint32_t number)
{
    HcaEq *eq = hca_eq_find(command->host, number);

    return hca_command_exists(command, eq) ? eq : NULL;
}

static size_t eq_charge(const HcaRing *ring)
{
    return sizeof(HcaEq) + hca_ring_size(ring);
}

static void add_eq(HcaEq *eq)
{
    if (eq->page) {
        eq->page->users++;
    }
    eq->mergeable = g_hash_table_new(NULL, NULL);
    eq->host->eqs[eq->number] = eq;
}

static void destroy_eq(HcaEq *eq)
{
    while (eq->backlog.head) {
        drop_from_backlog(eq, eq->backlog.head->data);
    }
    if (eq->page) {
        eq->page->users--;
    }
    eq->host->eqs[eq->number] = NULL;
    hca_function_charge(&eq->host->function, eq_charge(&eq->ring), 0);
    g_hash_table_destroy(eq->mergeable);
    hca_ring_fini(&eq->ring);
    g_free(eq);
}

void hca_eqs_destroy_all(HcaHost *host)
{
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        if (host->eqs[number]) {
            destroy_eq(host->eqs[number]);
        }
    }
}

uint32_t hca_eq_create(HcaCommand *command, HcaEq *wanted)
{
    HcaHost *host = command->host;

    wanted->host = host;
    wanted->number = MAX(wanted->number, 1);
    while (hca_eq_find(host, wanted->number)) {
        wanted->number++;
    }
    if (!hca_command_check(command, wanted->vector < host->vectors,
                           HCA_CMD_STAT_BAD_PARAMETER) ||
        !hca_command_check(command, !hca_eq_of_class(host, wanted->classes),
                           HCA_CMD_STAT_BUSY) ||
        !hca_command_check(command, wanted->number <= HCA_MAX_EQS,
                           HCA_CMD_STAT_LIMIT) ||
        !hca_command_result(command,
                            hca_function_charge(&host->function, 0,
                                                eq_charge(&wanted->ring)))) {
        hca_ring_fini(&wanted->ring);
        return 0;
    }
    add_eq(g_memdup2(wanted, sizeof(*wanted)));
    return wanted->number;
}

void hca_eq_destroy(HcaCommand *command, uint32_t number)
{
    HcaEq *eq = hca_command_eq(command, number);

    if (eq && hca_command_unused(command, eq->users)) {
        destroy_eq(eq);
    }
}

static uint64_t number_of(void *function, void *eq)
{
    return ((HcaEq *)eq)->number;
}

static void *find_by_number(void *function, uint32_t number, unsigned kind)
{
    return hca_eq_find(hca_function_host(function), number);
}

const HcaPointerCodec hca_eqs_by_number = { number_of, find_by_number };

static const HcaStateField event_fields[] = {
    HCA_UP_TO("type", HcaEvent, type, UINT8_MAX),
    HCA_UP_TO("object", HcaEvent, object, HCA_HANDLE_MASK),
    HCA_NUMBER("data", HcaEvent, data),
    HCA_BYTES("entry", HcaEvent, entry),
    HCA_REBUILT(HcaEvent, link),
    { 0 },
};

static void save_backlog(HcaSaver *saver, void *owner)
{
    for (GList *link = ((HcaEq *)owner)->backlog.head; link;
         link = link->next) {
        hca_save_next(saver);
        hca_save_fields(saver, event_fields, link->data);
    }
}

static bool load_event(HcaLoader *loader, void *owner)
{
    HcaEq *eq = owner;
    HcaEvent event = { 0 };

    if (hca_load_fields(loader, event_fields, &event)) {
        add_to_backlog(eq, &event);
    }
    return eq->backlog.length == hca_load_index(loader) + 1;
}

static bool add_loaded(HcaLoader *loader, void *owner)
{
    HcaEq *eq = owner;
    HcaHost *host = eq->host;

    if (hca_eq_find(host, eq->number) || eq->classes & ~HCA_ALL_EVENT_CLASSES ||
        hca_eq_of_class(host, eq->classes) || eq->vector >= host->vectors ||
        !hca_ring_fits_limits(&eq->ring, &hca_host_model(host)->eq_limits) ||
        !hca_load_result(loader, hca_function_charge(&host->function, 0,
                                                     eq_charge(&eq->ring)))) {
        return false;
    }
    add_eq(eq);
    return true;
}

static const HcaStateField eq_fields[] = {
    HCA_BETWEEN("number", HcaEq, number, 1, HCA_MAX_EQS),
    HCA_NUMBER("classes", HcaEq, classes),
    HCA_NUMBER("selection", HcaEq, selection),
    HCA_NUMBER("vector", HcaEq, vector),
    HCA_POINTER("page", HcaEq, page, &hca_doorbell_pages_by_number, 0),
    HCA_RECORD("ring", HcaEq, ring, hca_ring_fields),
    HCA_POST_LOAD(add_loaded),
    HCA_NUMBER("producer", HcaEq, producer),
    HCA_NUMBER("consumer", HcaEq, consumer),
    HCA_NUMBER("armed", HcaEq, armed),
    HCA_LIST("backlog", HcaEq, backlog, HCA_MAX_SAVED_OBJECTS, save_backlog,
             load_event),
    HCA_REBUILT(HcaEq, host, users, mergeable),
    { 0 },
};

static void save_eqs(HcaSaver *saver, void *owner)
{
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        if (hca_eq_find(owner, number)) {
            hca_save_next(saver);
            hca_save_fields(saver, eq_fields, hca_eq_find(owner, number));
        }
    }
}

static bool load_eq(HcaLoader *loader, void *owner)
{
    HcaEq *eq = g_new0(HcaEq, 1);

    eq->host = owner;
    if (!hca_load_fields(loader, eq_fields, eq) && !eq->mergeable) {
        hca_ring_fini(&eq->ring);
        g_free(eq);
    }
    return true;
}

const HcaStateField hca_eqs_fields[] = {
    HCA_LIST("eqs", HcaHost, eqs, HCA_MAX_EQS, save_eqs, load_eq),
    { 0 },
};
