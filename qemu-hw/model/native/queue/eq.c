/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for event queues, and their entries. */
#include "model/native/shared/state.h"

bool hca_native_write_event(HcaEq *eq, const HcaEvent *event)
{
    struct hca_eqe eqe = {
        .type = event->type,
        .object = hca_le32(event->object),
        .data = hca_le32(event->data),
    };

    return hca_native_ring_produce(eq->host, &eq->ring, eq->producer, &eqe);
}

static void create_eq(HcaCommand *command)
{
    const struct hca_create_eq *input = command->input;
    HcaEq eq = {
        .classes = hca_le32(input->classes),
        .vector = hca_le16(input->vector),
    };

    hca_command_input_ends(
        command, hca_native_ring_input_length(&input->ring, sizeof(*input)));
    hca_command_reserved(command, !(eq.classes & ~HCA_ALL_EVENT_CLASSES));
    if (hca_native_ring_init(&eq.ring, command, &input->ring, input->addresses,
                             &hca_host_model(command->host)->eq_limits)) {
        hca_command_return_handle(command, hca_eq_create(command, &eq));
    }
}

static void destroy_eq(HcaCommand *command)
{
    hca_eq_destroy(command, hca_le32(hca_command_handle(command)));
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
