/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The layout of command slots and their mailboxes. */
#include "model/cx4/shared/command.h"

#define SLOT_SIZE 64
#define TRANSPORT_PCI 7
#define OWNED_BY_DEVICE 1
#define MAILBOX_DATA 512
#define MAILBOX_SIZE 576
#define MAILBOX_ALIGNMENT 1024
/* Holds the page list of the largest queue, and bounds what is copied. */
#define MAX_LENGTH (1U << 20)

/* Offsets in a slot. */
enum {
    SLOT_TYPE = 0x00,
    SLOT_INPUT_LENGTH = 0x04,
    SLOT_INPUT_MAILBOX = 0x08,
    SLOT_INPUT = 0x10,
    SLOT_OUTPUT = 0x20,
    SLOT_OUTPUT_MAILBOX = 0x30,
    SLOT_OUTPUT_LENGTH = 0x38,
    SLOT_TOKEN = 0x3c,
    SLOT_DELIVERY = 0x3f, /* above the owner bit */
};

/* Offsets in a mailbox. */
enum {
    MAILBOX_NEXT = 0x230,
    MAILBOX_INDEX = 0x238,
    MAILBOX_TOKEN = 0x23d,
};

enum {
    STATUS = CX4_FIELD(0x00, 8),
    SYNDROME = CX4_FIELD(0x20, 32),
};

/* A command that was delivered has a status; any other, a delivery status. */
static const struct {
    uint8_t status;
    uint8_t delivery;
} outcomes[] = {
    [HCA_CMD_STAT_BAD_OPCODE] = { 0x02, 0 },
    [HCA_CMD_STAT_BAD_STATE] = { 0x04, 0 },
    [HCA_CMD_STAT_BAD_PARAMETER] = { 0x03, 0 },
    [HCA_CMD_STAT_BAD_HANDLE] = { 0x05, 0 },
    [HCA_CMD_STAT_BAD_OBJECT_STATE] = { 0x09, 0 },
    [HCA_CMD_STAT_BUSY] = { 0x06, 0 },
    [HCA_CMD_STAT_LIMIT] = { 0x08, 0 },
    [HCA_CMD_STAT_NO_PAGES] = { 0x0f, 0 },
    [HCA_CMD_STAT_UNSUPPORTED] = { 0x03, 0 },
    [HCA_CMD_STAT_NOT_PERMITTED] = { 0x02, 0 },
    [HCA_CMD_STAT_BAD_INPUT_LENGTH] = { 0x50, 0 },
    [HCA_CMD_STAT_BAD_OUTPUT_LENGTH] = { 0x51, 0 },
    [HCA_CMD_STAT_BAD_MAILBOX] = { 0x01, 0x03 },
    [HCA_CMD_STAT_BAD_TOKEN] = { 0x01, 0x02 },
    [HCA_CMD_STAT_BAD_CHECKSUM] = { 0x01, 0x01 },
};

static bool open_slot(HcaSubmission *submission)
{
    const uint8_t *slot = submission->slot;
    HcaCommand *command = &submission->command;

    command->opcode = (uint16_t)cx4_get(slot + SLOT_INPUT, CX4_OPCODE);
    command->input_length = hca_get32(slot + SLOT_INPUT_LENGTH);
    command->output_length = hca_get32(slot + SLOT_OUTPUT_LENGTH);
    /*
     * Here iPXE gives the input length of the other transitions, but no
     * mailbox.
     */
    if (command->opcode == CX4_2RST_QP &&
        !hca_get64(slot + SLOT_INPUT_MAILBOX)) {
        command->input_length = MIN(command->input_length, CX4_HEADER);
    }
    return slot[SLOT_DELIVERY] & OWNED_BY_DEVICE;
}

static bool read_mailbox(HcaSubmission *submission, uint64_t address,
                         uint32_t index, uint8_t mailbox[MAILBOX_SIZE])
{
    HcaCommand *command = &submission->command;
    bool in_place =
        address % MAILBOX_ALIGNMENT == 0 &&
        hca_host_read(command->host, address, mailbox, MAILBOX_SIZE) &&
        hca_get32(mailbox + MAILBOX_INDEX) == index;

    return hca_mailbox_check_chain(command, in_place) &&
           hca_mailbox_check_token(command, mailbox[MAILBOX_TOKEN] ==
                                                submission->slot[SLOT_TOKEN]);
}

static bool read_input(HcaSubmission *submission)
{
    uint32_t count =
        hca_mailboxes_for(submission, submission->command.input_length);
    uint64_t address = hca_get64(submission->slot + SLOT_INPUT_MAILBOX);
    uint8_t mailbox[MAILBOX_SIZE] = { 0 };

    memcpy(submission->input, submission->slot + SLOT_INPUT, CX4_HEADER);
    for (uint32_t i = 0; i < count; i++) {
        if (!read_mailbox(submission, address, i, mailbox)) {
            return false;
        }
        memcpy(submission->input + hca_mailbox_offset(submission, i), mailbox,
               MAILBOX_DATA);
        address = hca_get64(mailbox + MAILBOX_NEXT);
    }
    return true;
}

static uint8_t *chain_entry(HcaSubmission *submission, uint32_t index)
{
    return (uint8_t *)submission->output_chain + index * sizeof(uint64_t);
}

/* Each mailbox is tried now, because a command that fails has no effect. */
static bool prepare_output(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    uint32_t count = hca_mailboxes_for(submission, command->output_length);
    uint64_t address = hca_get64(submission->slot + SLOT_OUTPUT_MAILBOX);
    uint8_t mailbox[MAILBOX_SIZE] = { 0 };

    for (uint32_t i = 0; i < count; i++) {
        if (!read_mailbox(submission, address, i, mailbox) ||
            !hca_mailbox_check_chain(
                command,
                hca_host_can_write(command->host, address, MAILBOX_DATA))) {
            return false;
        }
        hca_put64(chain_entry(submission, i), address);
        address = hca_get64(mailbox + MAILBOX_NEXT);
    }
    return true;
}

static bool read_command(HcaSubmission *submission)
{
    return hca_command_reserved(&submission->command,
                                submission->slot[SLOT_TYPE] == TRANSPORT_PCI) &&
           read_input(submission) && prepare_output(submission);
}

static void write_output(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    uint32_t count = hca_mailboxes_for(submission, command->output_length);

    for (uint32_t i = 0; i < count && hca_command_ok(command); i++) {
        hca_mailbox_check_chain(
            command, hca_host_write(
                         command->host, hca_get64(chain_entry(submission, i)),
                         submission->output + hca_mailbox_offset(submission, i),
                         MAILBOX_DATA));
    }
}

/* The driver polls for the command that makes the commands' EQ. */
static bool ends_by_event(const HcaCommand *command)
{
    const HcaEq *eq = hca_eq_of_class(command->host, HCA_EQ_CLASS_COMMAND);

    return eq &&
           !(command->opcode == CX4_CREATE_EQ && hca_command_ok(command) &&
             cx4_get(command->output, CX4_EQ_NUMBER) == eq->number);
}

static void complete_command(HcaSubmission *submission)
{
    HcaCommand *command = &submission->command;
    uint8_t *output = submission->slot + SLOT_OUTPUT;

    write_output(submission);
    memset(output, 0, CX4_HEADER);
    if (hca_command_ok(command)) {
        memcpy(output, submission->output, CX4_HEADER);
    } else {
        cx4_put(output, STATUS, outcomes[command->status].status);
        cx4_put(output, SYNDROME, command->status);
    }
    submission->slot[SLOT_DELIVERY] =
        (uint8_t)(outcomes[command->status].delivery << 1);
    if (hca_submission_return(submission, SLOT_OUTPUT) &&
        ends_by_event(command)) {
        hca_raise_event(command->host, HCA_EQE_COMMAND, 0,
                        1U << submission->index);
    }
}

const HcaCommandFormat hca_cx4_command_format = {
    .slot_size = SLOT_SIZE,
    .inline_bytes = CX4_HEADER,
    .mailbox_bytes = MAILBOX_DATA,
    .chain_entry_size = sizeof(uint64_t),
    .max_length = MAX_LENGTH,
    .open = open_slot,
    .load = read_command,
    .run = hca_cx4_run,
    .end = complete_command,
};
