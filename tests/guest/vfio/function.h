/* SPDX-License-Identifier: GPL-2.0-or-later */
/* As much of a driver as RDMA writes in loopback need. x86 only. */
#ifndef VFIO_FUNCTION_H
#define VFIO_FUNCTION_H

#include <hca/command_queue.h>
#include <hca/commands.h>
#include <hca/registers.h>

#include "../common/util.h"
#include "vfio.h"

#define PATIENCE_SECONDS 120

#define AWAIT(condition)                                        \
    for (double start = now_seconds(); !(condition);) {         \
        pause_or_give_up(start, "waited in vain: " #condition); \
    }

typedef struct Function {
    Vfio vfio;
    volatile struct hca_init_segment *registers;
    volatile uint8_t *doorbells;
    Dma slots;
    Dma mailboxes; /* one for input, then one for output */
    uint16_t lid;
} Function;

void pause_or_give_up(double start, const char *complaint);

/* Brings a VF up, and waits until its first port is ACTIVE. */
void function_start(Function *function, const char *name);

/* Does not wait for the command's end. */
void function_submit(Function *function, uint16_t opcode, const void *input,
                     size_t input_length, size_t output_length);
/* The command must succeed. */
void function_command(Function *function, uint16_t opcode, const void *input,
                      size_t input_length, void *output, size_t output_length);
/* The same, for one whose output begins with a handle. */
uint32_t function_create(Function *function, uint16_t opcode, const void *input,
                         size_t input_length);

#endif
