/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "native/command_queue.h"

#include "base/trace.h"
#include "core/fault.h"
#include "native/command.h"
#include "native/state.h"
#include "native/snapshot.h"

#include <string.h>

#define MAILBOX_HEADER offsetof(struct hca_mailbox, data)
#define SLOT_OUTPUT offsetof(struct hca_command_slot, output)
#define DEFINED_FLAGS (HCA_COMMAND_EVENT | HCA_COMMAND_CHECKSUM)

/* The only copy of a command that is ever used. */
struct HcaSubmission {
    HcaCommand command;
    unsigned index;
    struct hca_command_slot slot;
    uint8_t *input; /* both have room for whole mailboxes */
    uint8_t *output;
    struct hca_mailbox *output_chain; /* as the driver laid it out */
};

static uint8_t byte_sum(const void *data, size_t length)
{
    const uint8_t *bytes = data;
    uint8_t sum = 0;

    for (size_t i = 0; i < length; i++) {
        sum += bytes[i];
    }
    return sum;
}

static uint32_t mailboxes_for(uint32_t length)
{
    return (length + HCA_MAILBOX_DATA - 1 - HCA_COMMAND_INLINE) /
           HCA_MAILBOX_DATA;
}

/* Where the data of a mailbox lies in its input or output. */
static size_t data_offset(uint32_t mailbox)
{
    return HCA_COMMAND_INLINE + (size_t)mailbox * HCA_MAILBOX_DATA;
}

static uint64_t slot_address(const HcaNative *native, unsigned index)
{
    return native->commands.address + index * sizeof(struct hca_command_slot);
}

static void lose_slot(HcaNative *native, unsigned index)
{
    hca_rule_broken(native, HCA_RULE_DMA_REACH,
                    "command slot %u is out of reach", index);
    hca_native_fail(native, HCA_HEALTH_COMMAND_DMA, index);
}

static bool checksum_holds(HcaSubmission *submission, const void *data,
                           size_t length)
{
    return !(submission->slot.flags & HCA_COMMAND_CHECKSUM) ||
           hca_command_demand(&submission->command, !byte_sum(data, length),
                              HCA_STATUS_BAD_CHECKSUM,
                              HCA_RULE_COMMAND_CHECKSUM, "a checksum is wrong");
}

static bool chain_holds(HcaCommand *command, bool condition)
{
    return hca_command_demand(
        command, condition, HCA_STATUS_BAD_MAILBOX, HCA_RULE_MAILBOX_CHAIN,
        "a mailbox is misaligned, out of reach or out of order");
}

static bool read_mailbox(HcaSubmission *submission, uint64_t address,
                         uint32_t index, struct hca_mailbox *mailbox)
{
    HcaCommand *command = &submission->command;
    bool in_place =
        address % sizeof(*mailbox) == 0 &&
        hca_native_read(command->native, address, mailbox, sizeof(*mailbox)) &&
        hca_le32(mailbox->index) == index;

    return chain_holds(command, in_place) &&
           hca_command_demand(command, mailbox->token == submission->slot.token,
                              HCA_STATUS_BAD_TOKEN, HCA_RULE_MAILBOX_TOKEN,
                              "a mailbox has another token");
}

static bool read_input(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    uint32_t count = mailboxes_for(command->input_length);
    uint64_t address = hca_le64(submission->slot.input_mailbox);
    struct hca_mailbox mailbox = { 0 };

    submission->input = g_malloc(data_offset(count));
    command->input = submission->input;
    memcpy(submission->input, submission->slot.input, HCA_COMMAND_INLINE);
    for (uint32_t i = 0; i < count; i++) {
        if (!read_mailbox(submission, address, i, &mailbox) ||
            !checksum_holds(submission, &mailbox, sizeof(mailbox)) ||
            !hca_command_reserved(command, HCA_IS_ZERO(mailbox.reserved))) {
            return false;
        }
        memcpy(submission->input + data_offset(i), mailbox.data,
               HCA_MAILBOX_DATA);
        address = hca_le64(mailbox.next);
    }
    return true;
}

/* Each mailbox is tried now, because a command that fails has no effect. */
static bool prepare_output(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    uint32_t count = mailboxes_for(command->output_length);
    uint64_t address = hca_le64(submission->slot.output_mailbox);

    submission->output_chain = g_new(struct hca_mailbox, count);
    submission->output = g_malloc0(data_offset(count));
    command->output = submission->output;
    for (uint32_t i = 0; i < count; i++) {
        struct hca_mailbox *mailbox = &submission->output_chain[i];

        if (!read_mailbox(submission, address, i, mailbox) ||
            !chain_holds(command, hca_native_write(command->native, address,
                                                   mailbox, MAILBOX_HEADER))) {
            return false;
        }
        address = hca_le64(mailbox->next);
    }
    return true;
}

static bool length_is_allowed(HcaCommand *command, uint32_t length,
                              enum hca_status otherwise)
{
    return hca_command_demand(command, length <= HCA_COMMAND_MAX_LENGTH,
                              otherwise, HCA_RULE_COMMAND_LENGTH,
                              "its input or output is too long");
}

static bool load(HcaSubmission *submission)
{
    const struct hca_command_slot *slot = &submission->slot;
    HcaCommand *command = &submission->command;

    command->opcode = hca_le16(slot->opcode);
    command->input_length = hca_le32(slot->input_length);
    command->output_length = hca_le32(slot->output_length);
    return checksum_holds(submission, slot, SLOT_OUTPUT) &&
           hca_command_reserved(command, !(slot->flags & ~DEFINED_FLAGS) &&
                                             HCA_IS_ZERO(slot->reserved0)) &&
           length_is_allowed(command, command->input_length,
                             HCA_STATUS_BAD_INPUT_LENGTH) &&
           length_is_allowed(command, command->output_length,
                             HCA_STATUS_BAD_OUTPUT_LENGTH) &&
           read_input(submission) && prepare_output(submission);
}

static void write_output(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    uint32_t count = mailboxes_for(command->output_length);
    uint64_t address = hca_le64(submission->slot.output_mailbox);

    for (uint32_t i = 0; i < count && hca_command_ok(command); i++) {
        struct hca_mailbox *mailbox = &submission->output_chain[i];

        memcpy(mailbox->data, submission->output + data_offset(i),
               HCA_MAILBOX_DATA);
        if (submission->slot.flags & HCA_COMMAND_CHECKSUM) {
            mailbox->checksum -= byte_sum(mailbox, sizeof(*mailbox));
        }
        chain_holds(command, hca_native_write(command->native, address, mailbox,
                                              sizeof(*mailbox)));
        address = hca_le64(mailbox->next);
    }
}

static void submission_free(HcaSubmission *submission)
{
    g_free(submission->input);
    g_free(submission->output);
    g_free(submission->output_chain);
    g_free(submission);
}

static void end(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    HcaNative *native = command->native;
    struct hca_command_slot *slot = &submission->slot;
    uint8_t *half = (uint8_t *)slot + SLOT_OUTPUT;
    size_t length = sizeof(*slot) - SLOT_OUTPUT;

    write_output(submission);
    HCA_TRACE(native->function.adapter->machine, command_end,
              native->function.index, submission->index, command->opcode,
              command->status);
    memset(half, 0, length);
    if (hca_command_ok(command)) {
        memcpy(slot->output, submission->output, HCA_COMMAND_INLINE);
    }
    slot->output_token = slot->token;
    slot->status = command->status;
    slot->owner = HCA_OWNER_DRIVER;
    if (slot->flags & HCA_COMMAND_CHECKSUM) {
        slot->output_checksum = -byte_sum(half, length);
    }
    if (!hca_native_publish(
            native, slot_address(native, submission->index) + SLOT_OUTPUT, half,
            length)) {
        lose_slot(native, submission->index);
    } else if (slot->flags & HCA_COMMAND_EVENT) {
        hca_raise_event(native, HCA_EVENT_COMMAND, 0, 1U << submission->index);
    }
}

/* Ends the command, or leaves it waiting for pages. */
static void attempt(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    HcaNative *native = command->native;

    command->status = HCA_STATUS_OK;
    command->shortfall = 0;
    hca_command_run(command);
    if (native->state == HCA_STATE_FAILED) {
        submission_free(submission);
    } else if (command->shortfall &&
               hca_pages_await(native, command->shortfall)) {
        native->commands.waiting[submission->index] = submission;
    } else {
        end(submission);
        submission_free(submission);
    }
}

static const HcaFault *strike(HcaNative *native, HcaFaultKind kind,
                              uint16_t opcode)
{
    return hca_fault_strike_function(kind, &native->function, HCA_TRAIT_OPCODE,
                                     opcode);
}

static bool is_spared(HcaCommand *command)
{
    const HcaFault *fault =
        strike(command->native, HCA_FAULT_FAIL_COMMAND, command->opcode);

    return !fault || hca_command_check(command, false, fault->argument);
}

/* Returns whether a fault holds the command up. */
static bool announce(HcaNative *native, unsigned index, uint16_t opcode)
{
    int64_t *until = &native->commands.held_until[index];
    const HcaFault *delay;

    HCA_TRACE(native->function.adapter->machine, command,
              native->function.index, index, opcode);
    if (strike(native, HCA_FAULT_HANG_COMMAND, opcode)) {
        *until = INT64_MAX;
        return true;
    }
    delay = strike(native, HCA_FAULT_DELAY_COMMAND, opcode);
    *until = delay ? hca_native_clock(native) + delay->time : 0;
    return delay;
}

static void submit_slot(HcaNative *native, unsigned index, bool is_new)
{
    struct hca_command_slot slot;
    HcaSubmission *submission;

    if (!hca_native_read(native, slot_address(native, index), &slot,
                         sizeof(slot))) {
        lose_slot(native, index);
        return;
    }
    if (native->commands.waiting[index] || native->commands.held_until[index] ||
        slot.owner != HCA_OWNER_DEVICE) {
        hca_rule_broken(native, HCA_RULE_SLOT_OWNER,
                        "slot %u is in flight, or not the device's", index);
        return;
    }
    if (is_new && announce(native, index, hca_le16(slot.opcode))) {
        return;
    }
    submission = g_new0(HcaSubmission, 1);
    submission->command.native = native;
    submission->index = index;
    submission->slot = slot;
    if (load(submission) && is_spared(&submission->command)) {
        attempt(submission);
    } else {
        end(submission);
        submission_free(submission);
    }
}

/* Any command may have given pages, freed them, or removed who asks for them.
 */
static void retry_waiting(HcaNative *native)
{
    HcaSubmission **waiting = native->commands.waiting;

    hca_pages_begin_retry(native);
    for (unsigned i = 0; i < HCA_COMMAND_SLOTS; i++) {
        if (waiting[i] && native->state != HCA_STATE_FAILED) {
            attempt(g_steal_pointer(&waiting[i]));
        }
    }
    hca_pages_end_retry(native);
}

static void run_held(HcaAlarm *alarm)
{
    HcaNative *native = HCA_CONTAINER(alarm, HcaNative, commands.hold_alarm);

    for (unsigned i = 0; i < HCA_COMMAND_SLOTS; i++) {
        int64_t *until = &native->commands.held_until[i];

        if (*until && *until <= hca_native_clock(native)) {
            *until = 0;
            if (native->state != HCA_STATE_FAILED) {
                submit_slot(native, i, false);
            }
        }
    }
    retry_waiting(native);
    hca_command_queue_watch_held(native);
}

void hca_command_queue_watch_held(HcaNative *native)
{
    HcaCommandQueue *queue = &native->commands;
    int64_t soonest = INT64_MAX;

    for (unsigned i = 0; i < HCA_COMMAND_SLOTS; i++) {
        if (queue->held_until[i]) {
            soonest = MIN(soonest, queue->held_until[i]);
        }
    }
    if (soonest != INT64_MAX) {
        queue->hold_alarm.ring = run_held;
        hca_alarm_set(&native->function.adapter->alarms, &queue->hold_alarm,
                      soonest - hca_native_clock(native));
    }
}

void hca_command_queue_submit(HcaNative *native, uint32_t slots)
{
    if (!native->commands.started) {
        hca_rule_broken(native, HCA_RULE_QUEUE_ADDRESS,
                        "a command came before the queue's address");
        return;
    }
    for (unsigned i = 0; i < HCA_COMMAND_SLOTS; i++) {
        if (slots & 1U << i && native->state != HCA_STATE_FAILED) {
            submit_slot(native, i, true);
        }
    }
    retry_waiting(native);
    hca_command_queue_watch_held(native);
}

void hca_command_queue_reset(HcaNative *native)
{
    for (unsigned i = 0; i < HCA_COMMAND_SLOTS; i++) {
        g_clear_pointer(&native->commands.waiting[i], submission_free);
    }
    hca_alarm_fini(&native->commands.hold_alarm);
    native->commands = (HcaCommandQueue){ 0 };
}

static const HcaRow submission_rows[] = {
    HCA_UP_TO(HcaSubmission, index, HCA_COMMAND_SLOTS - 1),
    HCA_BYTES(HcaSubmission, slot),
    HCA_BY_HOOK(HcaSubmission, input, output_chain),
    HCA_REBUILT(HcaSubmission, command, output),
    { 0 },
};

static size_t chain_bytes(const HcaCommand *command)
{
    return mailboxes_for(command->output_length) * sizeof(struct hca_mailbox);
}

static void save_waiting(HcaSaver *saver, void *owner)
{
    for (unsigned i = 0; i < HCA_COMMAND_SLOTS; i++) {
        HcaSubmission *submission = ((HcaCommandQueue *)owner)->waiting[i];

        if (submission) {
            hca_save_next(saver);
            hca_save_rows(saver, submission_rows, submission);
            hca_save_array(saver, "input", submission->input,
                           submission->command.input_length, 1);
            hca_save_array(saver, "output_chain", submission->output_chain,
                           chain_bytes(&submission->command), 1);
        }
    }
}

static bool load_buffers(HcaLoader *loader, HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;

    command->opcode = hca_le16(submission->slot.opcode);
    command->input_length = hca_le32(submission->slot.input_length);
    command->output_length = hca_le32(submission->slot.output_length);
    if (MAX(command->input_length, command->output_length) >
        HCA_COMMAND_MAX_LENGTH) {
        return false;
    }
    command->input = submission->input =
        g_malloc0(data_offset(mailboxes_for(command->input_length)));
    command->output = submission->output =
        g_malloc0(data_offset(mailboxes_for(command->output_length)));
    submission->output_chain = g_malloc0(chain_bytes(command));
    return hca_load_array(loader, "input", submission->input,
                          command->input_length, 1) &&
           hca_load_array(loader, "output_chain", submission->output_chain,
                          chain_bytes(command), 1);
}

static bool load_waiting(HcaLoader *loader, void *owner)
{
    HcaSubmission **waiting = ((HcaCommandQueue *)owner)->waiting;
    HcaSubmission *submission = g_new0(HcaSubmission, 1);

    submission->command.native = HCA_CONTAINER(owner, HcaNative, commands);
    if (!hca_load_rows(loader, submission_rows, submission) ||
        waiting[submission->index] || !load_buffers(loader, submission)) {
        submission_free(submission);
        return false;
    }
    waiting[submission->index] = submission;
    return true;
}

static bool watch_loaded(HcaLoader *loader, void *owner)
{
    const HcaCommandQueue *queue = owner;

    for (unsigned i = 0; i < HCA_COMMAND_SLOTS; i++) {
        if (queue->held_until[i] != INT64_MAX &&
            (uint64_t)queue->held_until[i] > HCA_MAX_TIME) {
            return false;
        }
    }
    hca_command_queue_watch_held(HCA_CONTAINER(owner, HcaNative, commands));
    return queue->address % HCA_PAGE_SIZE == 0;
}

const HcaRow hca_command_queue_rows[] = {
    HCA_NUMBER(HcaCommandQueue, address),
    HCA_NUMBER(HcaCommandQueue, started),
    HCA_LIST(HcaCommandQueue, waiting, HCA_COMMAND_SLOTS, save_waiting,
             load_waiting),
    HCA_ARRAY(HcaCommandQueue, held_until),
    HCA_THEN(watch_loaded),
    HCA_REBUILT(HcaCommandQueue, hold_alarm),
    { 0 },
};
