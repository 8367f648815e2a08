/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The layout of command slots and their mailboxes. */
#include "model/native/shared/state.h"

#define SLOT_OUTPUT offsetof(struct hca_command_slot, output)
#define DEFINED_FLAGS (HCA_COMMAND_EVENT | HCA_COMMAND_CHECKSUM)

G_STATIC_ASSERT(sizeof(struct hca_command_slot) <= HCA_MAX_SLOT_SIZE);

static struct hca_command_slot *slot_of(HcaSubmission *submission)
{
    return (void *)submission->slot;
}

/* As the driver laid it out. */
static struct hca_mailbox *chain_of(HcaSubmission *submission)
{
    return submission->output_chain;
}

static uint8_t byte_sum(const void *data, size_t length)
{
    const uint8_t *bytes = data;
    uint8_t sum = 0;

    for (size_t i = 0; i < length; i++) {
        sum += bytes[i];
    }
    return sum;
}

static bool checksum_is_valid(HcaSubmission *submission, const void *data,
                              size_t length)
{
    return !(slot_of(submission)->flags & HCA_COMMAND_CHECKSUM) ||
           hca_command_require(&submission->command, !byte_sum(data, length),
                               HCA_CMD_STAT_BAD_CHECKSUM,
                               HCA_RULE_COMMAND_CHECKSUM,
                               "a checksum is wrong");
}

static bool read_mailbox(HcaSubmission *submission, uint64_t address,
                         uint32_t index, struct hca_mailbox *mailbox)
{
    HcaCommand *command = &submission->command;
    bool in_place =
        address % sizeof(*mailbox) == 0 &&
        hca_host_read(command->host, address, mailbox, sizeof(*mailbox)) &&
        hca_le32(mailbox->index) == index;

    return hca_mailbox_check_chain(command, in_place) &&
           hca_mailbox_check_token(command, mailbox->token ==
                                                slot_of(submission)->token);
}

static bool read_input(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    uint32_t count = hca_mailboxes_for(submission, command->input_length);
    uint64_t address = hca_le64(slot_of(submission)->input_mailbox);
    struct hca_mailbox mailbox = { 0 };

    memcpy(submission->input, slot_of(submission)->input, HCA_COMMAND_INLINE);
    for (uint32_t i = 0; i < count; i++) {
        if (!read_mailbox(submission, address, i, &mailbox) ||
            !checksum_is_valid(submission, &mailbox, sizeof(mailbox)) ||
            !hca_command_reserved(command, HCA_IS_ZERO(mailbox.reserved))) {
            return false;
        }
        memcpy(submission->input + hca_mailbox_offset(submission, i),
               mailbox.data, HCA_MAILBOX_DATA);
        address = hca_le64(mailbox.next);
    }
    return true;
}

/* Each mailbox is tried now, because a command that fails has no effect. */
static bool prepare_output(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    uint32_t count = hca_mailboxes_for(submission, command->output_length);
    uint64_t address = hca_le64(slot_of(submission)->output_mailbox);

    for (uint32_t i = 0; i < count; i++) {
        struct hca_mailbox *mailbox = chain_of(submission) + i;

        if (!read_mailbox(submission, address, i, mailbox) ||
            !hca_mailbox_check_chain(
                command,
                hca_host_can_write(command->host, address, sizeof(*mailbox)))) {
            return false;
        }
        address = hca_le64(mailbox->next);
    }
    return true;
}

static bool open_slot(HcaSubmission *submission)
{
    const struct hca_command_slot *slot = slot_of(submission);
    HcaCommand *command = &submission->command;

    command->opcode = hca_le16(slot->opcode);
    command->input_length = hca_le32(slot->input_length);
    command->output_length = hca_le32(slot->output_length);
    return slot->owner == HCA_OWNER_DEVICE;
}

static bool read_command(HcaSubmission *submission)
{
    const struct hca_command_slot *slot = slot_of(submission);

    return checksum_is_valid(submission, slot, SLOT_OUTPUT) &&
           hca_command_reserved(&submission->command,
                                !(slot->flags & ~DEFINED_FLAGS) &&
                                    HCA_IS_ZERO(slot->reserved0)) &&
           read_input(submission) && prepare_output(submission);
}

static void write_output(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    uint32_t count = hca_mailboxes_for(submission, command->output_length);
    uint64_t address = hca_le64(slot_of(submission)->output_mailbox);

    for (uint32_t i = 0; i < count && hca_command_ok(command); i++) {
        struct hca_mailbox *mailbox = chain_of(submission) + i;

        memcpy(mailbox->data,
               submission->output + hca_mailbox_offset(submission, i),
               HCA_MAILBOX_DATA);
        if (slot_of(submission)->flags & HCA_COMMAND_CHECKSUM) {
            mailbox->checksum -= byte_sum(mailbox, sizeof(*mailbox));
        }
        hca_mailbox_check_chain(
            command,
            hca_host_write(command->host, address, mailbox, sizeof(*mailbox)));
        address = hca_le64(mailbox->next);
    }
}

static void complete_command(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    HcaHost *host = command->host;
    struct hca_command_slot *slot = slot_of(submission);
    uint8_t *half = (uint8_t *)slot + SLOT_OUTPUT;
    size_t length = sizeof(*slot) - SLOT_OUTPUT;

    write_output(submission);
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
    if (hca_submission_return(submission, SLOT_OUTPUT) &&
        slot->flags & HCA_COMMAND_EVENT) {
        hca_raise_event(host, HCA_EQE_COMMAND, 0, 1U << submission->index);
    }
}

const HcaCommandFormat hca_native_command_format = {
    .slot_size = sizeof(struct hca_command_slot),
    .inline_bytes = HCA_COMMAND_INLINE,
    .mailbox_bytes = HCA_MAILBOX_DATA,
    .chain_entry_size = sizeof(struct hca_mailbox),
    .max_length = HCA_COMMAND_MAX_LENGTH,
    .open = open_slot,
    .load = read_command,
    .run = hca_native_run,
    .end = complete_command,
};
