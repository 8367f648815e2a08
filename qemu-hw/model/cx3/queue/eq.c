/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for event queues, and their entries. */
#include "model/cx3/queue/eq.h"

#include "model/cx3/queue/ring.h"

#define UNMAP 0x80000000
#define WITHOUT_OUTPUT 1
#define NUMBER_MASK 0x3ff
#define CQ_OVERRUN 1
#define EVENT_TYPES 64

enum {
    STATE = CX3_BITS(0x00, 8, 4),
    VECTOR = CX3_BITS(0x14, 0, 10),
    CQ_SYNDROME = CX3_BYTE(0x0f), /* in an entry */
};

enum {
    ARMED = 9,
    FIRED = 10,
};

static uint8_t type_of(const HcaEvent *event)
{
    static const uint8_t types[UINT8_MAX + 1] = {
        [HCA_EQE_QP_MIGRATED] = 0x01,      [HCA_EQE_QP_ESTABLISHED] = 0x02,
        [HCA_EQE_QP_DRAINED] = 0x03,       [HCA_EQE_CQ_ERROR] = 0x04,
        [HCA_EQE_QP_FATAL] = 0x05,         [HCA_EQE_QP_MIGRATION_ERROR] = 0x07,
        [HCA_EQE_QP_REQUEST_ERROR] = 0x10, [HCA_EQE_QP_ACCESS_ERROR] = 0x11,
        [HCA_EQE_SRQ_ERROR] = 0x12,        [HCA_EQE_QP_LAST_WQE] = 0x13,
        [HCA_EQE_SRQ_LIMIT] = 0x14,
    };

    return event->type == HCA_EQE_PREPARED
               ? (uint8_t)cx3_get(event->entry, CX3_EVENT_TYPE)
               : types[(uint8_t)event->type];
}

HcaEvent hca_cx3_event(uint8_t type, uint8_t subtype)
{
    HcaEvent event = { .type = HCA_EQE_PREPARED };

    cx3_put(event.entry, CX3_EVENT_TYPE, type);
    cx3_put(event.entry, CX3_EVENT_SUBTYPE, subtype);
    return event;
}

void hca_cx3_raise(const HcaHost *host, const HcaEvent *event)
{
    HcaEq *eq = hca_eq_of_class(hca_cx3_pf(host), HCA_EQ_CLASS_ASYNC);

    if (eq) {
        hca_eq_raise(eq, event);
    }
}

/* An EQ that MAP_EQ has not named gets only what is sent to it by number. */
bool hca_cx3_selects_event(const HcaEq *eq, const HcaEvent *event)
{
    return event->type == HCA_EQE_COMPLETION || !eq->classes ||
           eq->selection >> type_of(event) % EVENT_TYPES & 1;
}

bool hca_cx3_write_event(HcaEq *eq, const HcaEvent *event)
{
    uint8_t entry[CX3_ENTRY] = { 0 };

    if (event->type == HCA_EQE_PREPARED) {
        memcpy(entry, event->entry, sizeof(event->entry));
    } else {
        cx3_put(entry, CX3_EVENT_TYPE, type_of(event));
        cx3_put(entry, CX3_EVENT_OBJECT, event->object);
        cx3_put(entry, CQ_SYNDROME,
                event->type == HCA_EQE_CQ_ERROR ? CQ_OVERRUN : 0);
    }
    return hca_cx3_write_entry(eq->host, &eq->ring, eq->producer, entry);
}

void hca_cx3_object_event(HcaObject *object, HcaAsyncEvent event)
{
    hca_raise_event(hca_host_of(object), hca_event_type_of(event),
                    object->handle, 0);
}

static void sw2hw_eq(HcaCx3Command *command)
{
    HcaHost *host = command->base.host;
    HcaEq eq = {
        .number = command->modifier,
        .vector = (uint16_t)cx3_get(command->input, VECTOR),
        .armed = cx3_get(command->input, STATE) == ARMED,
    };

    if (hca_cx3_valid(command, eq.number && eq.number < HCA_MAX_EQS) &&
        hca_command_check(&command->base, !hca_eq_find(host, eq.number),
                          HCA_CMD_STAT_BAD_OBJECT_STATE) &&
        hca_cx3_entry_ring_init(&eq.ring, command,
                                &hca_host_model(host)->eq_limits) &&
        hca_eq_create(&command->base, &eq) &&
        !hca_cx3_ring_clear(host, &eq.ring, 0)) {
        hca_eq_destroy(&command->base, eq.number);
        hca_cx3_valid(command, false);
    }
}

static void describe(const HcaEq *eq, uint8_t *context)
{
    cx3_put(context, STATE, eq->armed ? ARMED : FIRED);
    cx3_put(context, CX3_QUEUE_LOG_ENTRIES, eq->ring.log_entries);
    cx3_put(context, VECTOR, eq->vector);
    cx3_put(context, CX3_QUEUE_CONSUMER, eq->consumer);
    cx3_put(context, CX3_QUEUE_PRODUCER, eq->producer);
}

/* Each function numbers its own EQs. NULL if there is none. */
static HcaEq *find_eq(HcaCx3Command *command, uint8_t function, uint32_t number)
{
    HcaHost *owner = hca_cx3_function(command->base.host, function);

    if (owner) {
        command->base.host = owner;
    }
    return owner ? hca_eq_find(owner, number) : NULL;
}

static void query_eq(HcaCx3Command *command)
{
    const HcaEq *eq =
        find_eq(command, (uint8_t)command->parameter, command->modifier);

    if (hca_command_exists(&command->base, eq) && eq) {
        describe(eq, command->output);
    }
}

static bool exists_or_was_lost(HcaCx3Command *command, const HcaEq *eq)
{
    return hca_command_exists(
        &command->base, eq || hca_cx3_has_lost_objects(command->base.host));
}

static void hw2sw_eq(HcaCx3Command *command)
{
    const HcaEq *eq = find_eq(command, (uint8_t)command->parameter,
                              command->modifier & NUMBER_MASK);

    if (exists_or_was_lost(command, eq) && eq) {
        describe(eq, command->output);
        hca_eq_destroy(&command->base, eq->number);
    }
}

/* One EQ has all types: naming another one moves them there. */
static void map_eq(HcaCx3Command *command)
{
    HcaEq *eq = hca_command_eq(&command->base, command->modifier & NUMBER_MASK);
    HcaEq *old = hca_eq_of_class(command->base.host, HCA_EQ_CLASS_ASYNC);

    if (!eq) {
        return;
    }
    if (command->modifier & UNMAP) {
        eq->selection &= ~command->parameter;
    } else {
        uint64_t selection = command->parameter | (old ? old->selection : 0);

        if (old) {
            old->selection = old->classes = 0;
        }
        eq->selection = selection;
    }
    eq->classes = eq->selection ? HCA_EQ_CLASS_ASYNC : 0;
}

static void gen_eqe(HcaCx3Command *command)
{
    HcaEq *eq = find_eq(command, (uint8_t)command->modifier,
                        command->modifier >> 16 & NUMBER_MASK);
    HcaEvent event = { .type = HCA_EQE_PREPARED };

    if (exists_or_was_lost(command, eq) && eq) {
        memcpy(event.entry, command->input, sizeof(event.entry));
        hca_eq_raise(eq, &event);
    }
}

const HcaCx3CommandType hca_cx3_eq_commands[] = {
    { CX3_RUNS(SW2HW_EQ, sw2hw_eq), .input = CX3_QUEUE_CONTEXT,
      .names_owner = true },
    { CX3_RUNS(HW2SW_EQ, hw2sw_eq), .destroys = true,
      .output = CX3_QUEUE_CONTEXT,
      .variants_without_output = 1 << WITHOUT_OUTPUT },
    { CX3_RUNS(QUERY_EQ, query_eq), .output = CX3_QUEUE_CONTEXT },
    { CX3_RUNS(MAP_EQ, map_eq) },
    { CX3_RUNS(GEN_EQE, gen_eqe), .input = HCA_PREPARED_EVENT },
    { 0 },
};
