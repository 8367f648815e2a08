/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Runs the command in the HCR: finds its handler, copies its mailboxes, and
 * reports its end.
 */
#include "model/cx3/hcr.h"

#include "base/trace.h"
#include "model/cx3/memory/icm.h"
#include "model/cx3/queue/eq.h"

#define QUERY_PORT_TIME (2 * HCA_MS)

enum {
    PARAMETER = 0, /* two words, as the result has */
    MODIFIER = 2,
    RESULT = 3,
    TOKEN = 5,
    CONTROL = 6,
};

enum {
    STATUS_SHIFT = 24,
    GO = 1 << 23,
    WANTS_EVENT = 1 << 22,
    VARIANT_SHIFT = 12,
    VARIANT_MASK = 0xf,
    OPCODE_MASK = 0xfff,
};

enum {
    EVENT_TOKEN = CX3_HALF(0x06),
    EVENT_STATUS = CX3_BYTE(0x0f),
    EVENT_RESULT = 0x10,
};

static const HcaCx3CommandType *const tables[] = {
    hca_cx3_port_commands,       hca_cx3_qp_commands,
    hca_cx3_key_commands,        hca_cx3_channel_commands,
    hca_cx3_eq_commands,         hca_cx3_cq_commands,
    hca_cx3_srq_commands,        hca_cx3_icm_commands,
    hca_cx3_group_commands,      hca_cx3_counter_commands,
    hca_cx3_capability_commands, hca_cx3_lifecycle_commands,
    hca_cx3_ethernet_commands,   hca_cx3_rule_commands,
    hca_cx3_filter_commands,
};

static const HcaCx3CommandType *find_type(uint16_t opcode)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        const HcaCx3CommandType *type = tables[i];

        while (type->run && type->opcode != opcode) {
            type++;
        }
        if (type->run) {
            return type;
        }
    }
    return NULL;
}

static uint8_t status_of(const HcaCx3Command *command)
{
    switch (command->base.status) {
    case HCA_CMD_STAT_OK:
        return 0x00;
    case HCA_CMD_STAT_BAD_OPCODE:
    case HCA_CMD_STAT_NOT_PERMITTED:
        return 0x02;
    case HCA_CMD_STAT_BAD_STATE:
        return 0x04;
    case HCA_CMD_STAT_BAD_HANDLE:
        return 0x05;
    case HCA_CMD_STAT_BUSY:
        return 0x06;
    case HCA_CMD_STAT_LIMIT:
        return 0x08;
    case HCA_CMD_STAT_BAD_OBJECT_STATE:
        return 0x09;
    case HCA_CMD_STAT_NO_PAGES:
        return 0x0c;
    default:
        return command->status ? command->status : 0x03;
    }
}

/*
 * Any function may use what the others have left of the card's budget, but the
 * last quarter is the PF's: it serves the VFs.
 */
static void share_budget(HcaHost *pf)
{
    uint64_t left = hca_cx3_icm_budget(pf);
    uint64_t reserve = left / 4;

    for (unsigned i = 0; hca_cx3_function(pf, i); i++) {
        left -= MIN(left, hca_cx3_function(pf, i)->function.charged);
    }
    for (unsigned i = 0; hca_cx3_function(pf, i); i++) {
        HcaFunction *function = &hca_cx3_function(pf, i)->function;

        function->budget =
            function->charged + left - (i ? MIN(left, reserve) : 0);
    }
}

static bool require_mailbox(HcaCx3Command *command, bool reached)
{
    return hca_command_require(&command->base, reached,
                               HCA_CMD_STAT_BAD_MAILBOX, HCA_RULE_DMA_REACH,
                               "a mailbox is out of reach");
}

/* The PF's driver passes such a command of a VF on with few checks. */
static bool may_be_from_vf(const HcaHost *pf, const HcaCx3CommandType *type)
{
    return type->destroys && hca_cx3_card(pf)->channel.is_open;
}

/* Or a VF could have the card reset. One whose object has to stay fails. */
static void hide_failure(HcaCx3Command *command)
{
    HcaHost *owner = command->base.host;

    if (hca_cx3_ok(command) || command->status == CX3_REGION_IS_BOUND) {
        return;
    }
    if (command->base.status == HCA_CMD_STAT_BUSY) {
        if (!hca_is_vf(&owner->function)) {
            return;
        }
        hca_host_fail(owner, HCA_FAILURE_HALTED, 0);
    }
    command->base.status = HCA_CMD_STAT_OK;
}

/* iPXE does not ask for such a variant, but gives address 0. */
static bool wants_output(const HcaCx3Command *command,
                         const HcaCx3CommandType *type)
{
    return !type->variants_without_output ||
           (command->result &&
            !(type->variants_without_output >> command->variant & 1));
}

static void run(HcaCx3Command *command, const HcaCx3CommandType *type)
{
    HcaHost *pf = command->base.host;
    bool untrusted = may_be_from_vf(pf, type);
    size_t output =
        !untrusted && wants_output(command, type) ? type->output : 0;
    uint8_t owner = type->names_owner ? (uint8_t)command->parameter : 0;

    if (!hca_command_in_states(&command->base, type->states) ||
        !require_mailbox(command,
                         !type->input ||
                             hca_host_read(pf, command->parameter - owner,
                                           command->input, type->input)) ||
        !require_mailbox(command,
                         !output ||
                             hca_host_can_write(pf, command->result, output)) ||
        (owner && !hca_cx3_act_for(command, owner))) {
        return;
    }
    share_budget(pf);
    type->run(command);
    if (untrusted) {
        hide_failure(command);
    }
    if (output && hca_cx3_ok(command)) {
        hca_host_write(pf, command->result, command->output, output);
    }
}

static uint64_t pair_at(const uint32_t *words)
{
    return (uint64_t)words[0] << 32 | words[1];
}

static void report_end(HcaHost *pf, const HcaCx3Command *command)
{
    uint32_t *words = hca_cx3_card(pf)->hcr.words;
    HcaEvent event = hca_cx3_event(CX3_EVENT_COMMAND, 0);
    uint16_t opcode = command->base.opcode;

    HCA_TRACE(pf->function.adapter->machine, command_end, 0, 0,
              hca_command_name(pf, opcode), command->base.status);
    words[RESULT] = (uint32_t)(command->result >> 32);
    words[RESULT + 1] = (uint32_t)command->result;
    words[CONTROL] = (uint32_t)status_of(command) << STATUS_SHIFT |
                     (words[CONTROL] & (GO - 1));
    if (words[CONTROL] & WANTS_EVENT) {
        cx3_put(event.entry, EVENT_TOKEN, words[TOKEN] >> 16);
        cx3_put(event.entry, EVENT_STATUS, status_of(command));
        hca_put64(event.entry + EVENT_RESULT, command->result);
        hca_cx3_raise(pf, &event);
    }
}

/* A card that has failed leaves the command as it is. */
static void execute(HcaHost *pf)
{
    const uint32_t *words = hca_cx3_card(pf)->hcr.words;
    const HcaCx3CommandType *type = find_type(words[CONTROL] & OPCODE_MASK);
    g_autofree HcaCx3Command *command = NULL;

    if (pf->state == HCA_FUNCTION_FAILED) {
        return;
    }
    command = g_new0(HcaCx3Command, 1);
    command->base.host = pf;
    command->base.opcode = words[CONTROL] & OPCODE_MASK;
    command->parameter = pair_at(words + PARAMETER);
    command->modifier = words[MODIFIER];
    command->variant = words[CONTROL] >> VARIANT_SHIFT & VARIANT_MASK;
    command->result = pair_at(words + RESULT);
    if (!type) {
        hca_command_refuse_opcode(&command->base);
    } else if (hca_command_passes_faults(&command->base)) {
        run(command, type);
    }
    report_end(pf, command);
}

static void delay_expired(HcaSoftTimer *timer)
{
    execute(HCA_CONTAINER(timer, HcaCx3Hcr, delay)->pf);
}

/*
 * The PF's driver tells a VF of a forced link state before it has noted that.
 * It catches up only if it can run while the VF's query waits for the card.
 */
static bool takes_time(const HcaHost *pf, uint32_t control)
{
    return (control & OPCODE_MASK) == CX3_QUERY_PORT && control & WANTS_EVENT &&
           hca_cx3_card(pf)->channel.is_open;
}

void hca_cx3_hcr_write(HcaHost *pf, unsigned word, uint32_t value)
{
    HcaCx3Hcr *hcr = &hca_cx3_card(pf)->hcr;
    int64_t held_until;

    if (hcr->words[CONTROL] & GO) {
        hca_rule_broken(pf, HCA_RULE_SLOT_OWNER,
                        "the HCR was written while its go bit was set");
        return;
    }
    hcr->words[word] = value;
    if (word != CONTROL || !(value & GO)) {
        return;
    }
    held_until = hca_command_begin(pf, 0, value & OPCODE_MASK);
    if (!held_until && takes_time(pf, value)) {
        held_until = hca_host_clock(pf) + QUERY_PORT_TIME;
    }
    if (!held_until) {
        execute(pf);
    } else if (held_until != INT64_MAX) {
        hca_soft_timer_set_at(&pf->function.adapter->timers, &hcr->delay,
                              held_until);
    }
}

void hca_cx3_hcr_reset(HcaHost *pf)
{
    HcaCx3Hcr *hcr = &hca_cx3_card(pf)->hcr;

    hca_soft_timer_fini(&hcr->delay);
    *hcr = (HcaCx3Hcr){ .pf = pf, .delay.expired = delay_expired };
}

const HcaStateField hca_cx3_hcr_fields[] = {
    HCA_ARRAY("words", HcaCx3Hcr, words),
    HCA_TIMER("delay", HcaCx3Hcr, delay),
    HCA_REBUILT(HcaCx3Hcr, pf),
    { 0 },
};
