/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/cx4/gateway.h"

#include "model/cx4/shared/command.h"

enum {
    SPACE_COMMANDS = 0x3,
    SPACE_SEMAPHORES = 0xa,
};

/* In the space of commands. */
enum {
    CONTROL = 0x0,
    MAILBOX_SIZE = 0x1000,
    MAILBOX = 0x100000,
};

/* In the control word. */
enum {
    BUSY = 1,
    STATUS_SHIFT = 8,
    OPCODE_SHIFT = 16,
    ACCESS_REGISTER = 0x9001,
    STATUS_BAD_OPCODE = 1,
};

/* In the mailbox of that command. */
enum {
    ACCESS_STATUS = 2, /* a byte */
    REGISTER_ID = CX4_FIELD(0x20, 16),
    METHOD = CX4_FIELD(0x31, 7),
    REGISTER_VALUE = 0x14,
    METHOD_WRITE = 2,
    ACCESS_REFUSED = 7,
};

#define VALUE_SIZE (CX4_GATEWAY_MAILBOX - REGISTER_VALUE)

bool hca_cx4_gateway_has_space(uint16_t space)
{
    return space == SPACE_COMMANDS || space == SPACE_SEMAPHORES;
}

static void access_register(HcaHost *host, uint8_t *mailbox)
{
    uint8_t input[CX4_HEADER + VALUE_SIZE] = { 0 };
    uint8_t output[sizeof(input)] = { 0 };
    bool writes = cx4_get(mailbox, METHOD) == METHOD_WRITE;
    HcaCommand command = {
        .host = host,
        .opcode = CX4_ACCESS_REG,
        .input = input,
        .input_length = sizeof(input),
        .output = output,
        .output_length = sizeof(output),
    };

    memcpy(input + CX4_HEADER, mailbox + REGISTER_VALUE, VALUE_SIZE);
    hca_cx4_access_register(&command, (uint16_t)cx4_get(mailbox, REGISTER_ID),
                            writes);
    mailbox[ACCESS_STATUS] = hca_command_ok(&command) ? 0 : ACCESS_REFUSED;
    if (!writes) {
        memcpy(mailbox + REGISTER_VALUE, output + CX4_HEADER, VALUE_SIZE);
    }
}

/* A command has ended before its writer can look. */
static void write_control(HcaHost *host, uint32_t value)
{
    HcaCx4Gateway *gateway = &hca_cx4(host)->gateway;

    gateway->control = value >> OPCODE_SHIFT << OPCODE_SHIFT;
    if (value & BUSY && value >> OPCODE_SHIFT == ACCESS_REGISTER) {
        access_register(host, gateway->mailbox);
    } else if (value & BUSY) {
        gateway->control |= STATUS_BAD_OPCODE << STATUS_SHIFT;
    }
}

static uint8_t *mailbox_word(HcaHost *host, uint32_t address)
{
    uint32_t offset = (address & ~3U) - MAILBOX;

    return offset < CX4_GATEWAY_MAILBOX
               ? hca_cx4(host)->gateway.mailbox + offset
               : NULL;
}

uint32_t hca_cx4_gateway_read(HcaHost *host, uint16_t space, uint32_t address)
{
    const HcaCx4Gateway *gateway = &hca_cx4(host)->gateway;
    const uint8_t *word = mailbox_word(host, address);

    if (space != SPACE_COMMANDS) {
        return space == SPACE_SEMAPHORES && !address ? gateway->semaphore : 0;
    }
    if (address == CONTROL) {
        return gateway->control;
    }
    if (address == MAILBOX_SIZE) {
        return CX4_GATEWAY_MAILBOX;
    }
    return word ? hca_get32(word) : 0;
}

void hca_cx4_gateway_write(HcaHost *host, uint16_t space, uint32_t address,
                           uint32_t value)
{
    HcaCx4Gateway *gateway = &hca_cx4(host)->gateway;
    uint8_t *word = mailbox_word(host, address);

    if (space == SPACE_SEMAPHORES && !address) {
        gateway->semaphore =
            value && gateway->semaphore ? gateway->semaphore : value;
    } else if (space == SPACE_COMMANDS && address == CONTROL) {
        write_control(host, value);
    } else if (space == SPACE_COMMANDS && word) {
        hca_put32(word, value);
    }
}

void hca_cx4_gateway_reset(HcaHost *host)
{
    hca_cx4(host)->gateway = (HcaCx4Gateway){ 0 };
}

const HcaStateField hca_cx4_gateway_fields[] = {
    HCA_NUMBER("semaphore", HcaCx4Gateway, semaphore),
    HCA_NUMBER("control", HcaCx4Gateway, control),
    HCA_ARRAY("mailbox", HcaCx4Gateway, mailbox),
    { 0 },
};
