/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "native/eq.h"

#include "core/fault.h"
#include "native/state.h"
#include "native/snapshot.h"

#define LOG_EQE_SIZE 5
#define DEFINED_CLASSES \
    (HCA_EVENTS_COMMAND | HCA_EVENTS_PAGES | HCA_EVENTS_ASYNC)

static const HcaRingLimits limits = { LOG_EQE_SIZE, LOG_EQE_SIZE,
                                      HCA_LOG_MAX_EQES };

typedef struct Event {
    GList link;
    enum hca_event_type type;
    uint32_t object;
    uint32_t data;
} Event;

static bool merges(enum hca_event_type type)
{
    return type <= HCA_EVENT_PORT_CHANGE;
}

static void *merge_key(enum hca_event_type type, uint32_t object)
{
    return GUINT_TO_POINTER((uint32_t)type * (HCA_HANDLE_MASK + 1) + object);
}

static bool can_write(const HcaEq *eq)
{
    return eq->producer - eq->consumer < hca_ring_entries(&eq->ring) &&
           !eq->native->function.adapter->paused;
}

static void interrupt_if_due(HcaEq *eq)
{
    HcaBus *bus = eq->native->function.bus;

    /* A lost interrupt leaves the EQ armed, so that only this one is lost. */
    if (eq->armed && eq->producer != eq->consumer &&
        !hca_fault_strike_function(HCA_FAULT_LOSE_INTERRUPT,
                                   &eq->native->function, HCA_TRAIT_VECTOR,
                                   eq->vector)) {
        eq->armed = false;
        bus->interrupt(bus, eq->vector);
    }
}

static void write_event(HcaEq *eq, const Event *event)
{
    struct hca_eqe eqe = {
        .type = event->type,
        .object = hca_le32(event->object),
        .data = hca_le32(event->data),
    };

    if (!hca_ring_produce(eq->native, &eq->ring, eq->producer, &eqe)) {
        hca_native_fail(eq->native, HCA_HEALTH_EQ_DMA, eq->number);
        return;
    }
    eq->producer++;
    interrupt_if_due(eq);
}

static void drop(HcaEq *eq, Event *event)
{
    g_hash_table_remove(eq->mergeable, merge_key(event->type, event->object));
    g_queue_unlink(&eq->backlog, &event->link);
    g_free(event);
}

static void drain(HcaEq *eq)
{
    while (eq->backlog.head && can_write(eq)) {
        Event *event = eq->backlog.head->data;

        write_event(eq, event);
        drop(eq, event);
    }
}

static void hold_back(HcaEq *eq, const Event *event)
{
    void *key = merge_key(event->type, event->object);
    Event *waiting = g_hash_table_lookup(eq->mergeable, key);
    unsigned others = eq->backlog.length - g_hash_table_size(eq->mergeable);

    if (waiting) {
        /* A count of pages is replaced; all other data is a set of bits. */
        waiting->data = event->type == HCA_EVENT_PAGES
                            ? event->data
                            : waiting->data | event->data;
    } else if (!merges(event->type) && others >= HCA_EQ_BACKLOG) {
        hca_native_fail(eq->native, HCA_HEALTH_EQ_OVERRUN, eq->number);
    } else {
        waiting = g_memdup2(event, sizeof(*event));
        waiting->link.data = waiting;
        g_queue_push_tail_link(&eq->backlog, &waiting->link);
        if (merges(event->type)) {
            g_hash_table_insert(eq->mergeable, key, waiting);
        }
    }
}

static void deliver(HcaEq *eq, const Event *event)
{
    /* What a function raises while it is cut off or stopped reaches nobody. */
    if (eq->native->function.bus != eq->native->bus) {
        return;
    }
    if (!eq->backlog.head && can_write(eq)) {
        write_event(eq, event);
    } else {
        hold_back(eq, event);
    }
}

HcaEq *hca_eq_of_class(HcaNative *native, enum hca_event_class event_class)
{
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        HcaEq *eq = native->eqs[number];

        if (eq && eq->classes & event_class) {
            return eq;
        }
    }
    return NULL;
}

static enum hca_event_class class_of(enum hca_event_type type)
{
    if (type >= HCA_EVENT_PORT_CHANGE) {
        return HCA_EVENTS_ASYNC;
    }
    return type == HCA_EVENT_PAGES ? HCA_EVENTS_PAGES : HCA_EVENTS_COMMAND;
}

void hca_raise_event(HcaNative *native, enum hca_event_type type,
                     uint32_t object, uint32_t data)
{
    HcaEq *eq = hca_eq_of_class(native, class_of(type));

    if (eq) {
        deliver(eq, &(Event){ .type = type, .object = object, .data = data });
    }
}

void hca_eq_raise_completion(HcaEq *eq, uint32_t cq)
{
    deliver(eq, &(Event){ .type = HCA_EVENT_COMPLETION, .object = cq });
}

void hca_eq_forget_completion(HcaEq *eq, uint32_t cq)
{
    Event *event =
        g_hash_table_lookup(eq->mergeable, merge_key(HCA_EVENT_COMPLETION, cq));

    if (event) {
        drop(eq, event);
    }
}

void hca_native_resume(HcaNative *native)
{
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        if (native->eqs[number]) {
            drain(native->eqs[number]);
        }
    }
}

static HcaEq *find_eq(HcaNative *native, uint32_t number)
{
    return number <= HCA_MAX_EQS ? native->eqs[number] : NULL;
}

static void ring_doorbell(HcaNative *native, uint32_t value, bool arm)
{
    HcaEq *eq = find_eq(native, value >> HCA_EQ_DOORBELL_NUMBER_SHIFT);
    uint32_t consumed =
        eq ? (value - eq->consumer) & HCA_EQ_DOORBELL_COUNT_MASK : 0;

    if (!eq || consumed > eq->producer - eq->consumer) {
        hca_rule_broken(native, HCA_RULE_EQ_DOORBELL,
                        "0x%08x has a wrong EQ or count", value);
        return;
    }
    eq->consumer += consumed;
    eq->armed |= arm;
    drain(eq);
    interrupt_if_due(eq);
}

void hca_eq_update(HcaNative *native, uint32_t value)
{
    ring_doorbell(native, value, false);
}

void hca_eq_arm(HcaNative *native, uint32_t value)
{
    ring_doorbell(native, value, true);
}

HcaEq *hca_command_eq(HcaCommand *command, __le32 number)
{
    HcaEq *eq = find_eq(command->native, hca_le32(number));

    return hca_command_exists(command, eq) ? eq : NULL;
}

static size_t size_with(const HcaRing *ring)
{
    return sizeof(HcaEq) + hca_ring_size(ring);
}

static void destroy(HcaEq *eq)
{
    while (eq->backlog.head) {
        drop(eq, eq->backlog.head->data);
    }
    eq->native->eqs[eq->number] = NULL;
    hca_function_charge(&eq->native->function, size_with(&eq->ring), 0);
    g_hash_table_destroy(eq->mergeable);
    hca_ring_fini(&eq->ring);
    g_free(eq);
}

void hca_eqs_destroy_all(HcaNative *native)
{
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        if (native->eqs[number]) {
            destroy(native->eqs[number]);
        }
    }
}

static void create_eq(HcaCommand *command)
{
    const struct hca_create_eq *input = command->input;
    HcaNative *native = command->native;
    HcaEq eq = {
        .native = native,
        .number = 1,
        .classes = hca_le32(input->classes),
        .vector = hca_le16(input->vector),
    };

    while (find_eq(native, eq.number)) {
        eq.number++;
    }
    hca_command_input_ends(command,
                           hca_ring_input_length(&input->ring, sizeof(*input)));
    hca_command_reserved(command, !(eq.classes & ~DEFINED_CLASSES));
    hca_command_check(command, eq.vector < native->vectors,
                      HCA_STATUS_BAD_PARAMETER);
    hca_command_check(command, !hca_eq_of_class(native, eq.classes),
                      HCA_STATUS_BUSY);
    if (!hca_command_check(command, eq.number <= HCA_MAX_EQS,
                           HCA_STATUS_LIMIT) ||
        !hca_ring_init(&eq.ring, command, &input->ring, input->addresses,
                       &limits) ||
        !hca_command_result(
            command,
            hca_function_charge(&native->function, 0, size_with(&eq.ring)))) {
        hca_ring_fini(&eq.ring);
        return;
    }
    eq.mergeable = g_hash_table_new(NULL, NULL);
    native->eqs[eq.number] = g_memdup2(&eq, sizeof(eq));
    hca_command_return_handle(command, eq.number);
}

static void destroy_eq(HcaCommand *command)
{
    HcaEq *eq = hca_command_eq(command, hca_command_handle(command));

    if (eq && hca_command_unused(command, eq->users)) {
        destroy(eq);
    }
}

const HcaCommandType hca_eq_commands[] = {
    {
        .opcode = HCA_CMD_CREATE_EQ,
        .run = create_eq,
        .input = sizeof(struct hca_create_eq),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_create_eq, reserved) },
        .output = sizeof(struct hca_handle),
    },
    { .opcode = HCA_CMD_DESTROY_EQ, .run = destroy_eq, HCA_TAKES_HANDLE },
    { 0 },
};

static uint64_t number_of(void *function, void *eq)
{
    return ((HcaEq *)eq)->number;
}

static void *find_by_number(void *function, uint32_t number, unsigned kind)
{
    return find_eq(HCA_CONTAINER(function, HcaNative, function), number);
}

const HcaNaming hca_eqs_by_number = { number_of, find_by_number };

static const HcaRow event_rows[] = {
    HCA_UP_TO(Event, type, UINT8_MAX),
    HCA_UP_TO(Event, object, HCA_HANDLE_MASK),
    HCA_NUMBER(Event, data),
    HCA_REBUILT(Event, link),
    { 0 },
};

static void save_backlog(HcaSaver *saver, void *owner)
{
    for (GList *link = ((HcaEq *)owner)->backlog.head; link;
         link = link->next) {
        hca_save_next(saver);
        hca_save_rows(saver, event_rows, link->data);
    }
}

static bool load_event(HcaLoader *loader, void *owner)
{
    HcaEq *eq = owner;
    Event event = { 0 };

    if (hca_load_rows(loader, event_rows, &event)) {
        hold_back(eq, &event);
    }
    return eq->backlog.length == hca_load_index(loader) + 1;
}

static bool add_loaded(HcaLoader *loader, void *owner)
{
    HcaEq *eq = owner;
    HcaNative *native = eq->native;

    if (find_eq(native, eq->number) || eq->classes & ~DEFINED_CLASSES ||
        hca_eq_of_class(native, eq->classes) || eq->vector >= native->vectors ||
        !hca_ring_is_within(&eq->ring, &limits) ||
        !hca_load_result(loader, hca_function_charge(&native->function, 0,
                                                     size_with(&eq->ring)))) {
        return false;
    }
    eq->mergeable = g_hash_table_new(NULL, NULL);
    native->eqs[eq->number] = eq;
    return true;
}

static const HcaRow eq_rows[] = {
    HCA_BETWEEN(HcaEq, number, 1, HCA_MAX_EQS),
    HCA_NUMBER(HcaEq, classes),
    HCA_NUMBER(HcaEq, vector),
    HCA_RECORD(HcaEq, ring, hca_ring_rows),
    HCA_THEN(add_loaded),
    HCA_NUMBER(HcaEq, producer),
    HCA_NUMBER(HcaEq, consumer),
    HCA_NUMBER(HcaEq, armed),
    HCA_LIST(HcaEq, backlog, HCA_MAX_SAVED_OBJECTS, save_backlog, load_event),
    HCA_REBUILT(HcaEq, native, users, mergeable),
    { 0 },
};

static void save_eqs(HcaSaver *saver, void *owner)
{
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        if (find_eq(owner, number)) {
            hca_save_next(saver);
            hca_save_rows(saver, eq_rows, find_eq(owner, number));
        }
    }
}

static bool load_eq(HcaLoader *loader, void *owner)
{
    HcaEq *eq = g_new0(HcaEq, 1);

    eq->native = owner;
    if (!hca_load_rows(loader, eq_rows, eq) && !eq->mergeable) {
        hca_ring_fini(&eq->ring);
        g_free(eq);
    }
    return true;
}

const HcaRow hca_eqs_rows[] = {
    HCA_LIST(HcaNative, eqs, HCA_MAX_EQS, save_eqs, load_eq),
    { 0 },
};
