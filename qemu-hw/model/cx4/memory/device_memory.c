/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Allocates device memory, and carries out the CPU's atomics on it. */
#include "model/cx4/memory/device_memory.h"

#include "base/shared_memory.h"
#include "model/cx4/shared/command.h"

#include <string.h>

#define COMMAND_SIZE 0x20

/* In the commands. */
enum {
    LOG_ALIGNMENT = CX4_FIELD(0x78, 8), /* above the unit */
    OPERATION = CX4_FIELD(0x78, 8),
    ADDRESS = CX4_FIELD(0x80, 64),
    SIZE = CX4_FIELD(0xc0, 32), /* when allocating, of the range to choose in */
    WANTED_SIZE = CX4_FIELD(0xe0, 32),
    ALLOCATED_ADDRESS = CX4_FIELD(0x40, 64),
};

typedef enum Operation {
    INCREMENT,    /* a write adds its value */
    TEST_AND_SET, /* a read leaves 1 behind */
    OPERATIONS,
} Operation;

G_STATIC_ASSERT(CX4_MEMIC_SIZE / HCA_PAGE_SIZE == 32);

/* A bit for each page of the range. 0 unless all of it is device memory. */
static uint32_t pages_of(uint64_t address, uint64_t length)
{
    uint64_t start = address - CX4_MEMIC;

    if (start >= CX4_MEMIC_SIZE || !length || length > CX4_MEMIC_SIZE - start) {
        return 0;
    }
    return (uint32_t)((2ULL << (start + length - 1) / HCA_PAGE_SIZE) -
                      (1ULL << start / HCA_PAGE_SIZE));
}

bool hca_cx4_memic_is_allocated(HcaHost *host, uint64_t address,
                                uint64_t length)
{
    uint32_t pages = pages_of(address, length);

    return pages && !(pages & ~hca_cx4(host)->setup.memic_pages);
}

/* A process maps the whole range, so all of it is cleared. */
static void alloc_memic(HcaCommand *command)
{
    uint32_t *allocated = &hca_cx4(command->host)->setup.memic_pages;
    uint64_t address = cx4_get64(command->input, ADDRESS);
    uint32_t range = cx4_get(command->input, SIZE);
    uint32_t size = cx4_get(command->input, WANTED_SIZE);

    if (hca_cx4_in_range(
            command, pages_of(address, range) && address % HCA_PAGE_SIZE == 0,
            "range_start_addr or range_size") &&
        hca_cx4_in_range(command,
                         size && size <= range &&
                             size % (1U << CX4_LOG_MEMIC_UNIT) == 0,
                         "memic_size") &&
        hca_cx4_in_range(command,
                         cx4_get(command->input, LOG_ALIGNMENT) <=
                             HCA_LOG_PAGE_SIZE - CX4_LOG_MEMIC_UNIT,
                         "log_memic_addr_alignment") &&
        hca_command_check(command, !(*allocated & pages_of(address, range)),
                          HCA_CMD_STAT_BUSY)) {
        *allocated |= pages_of(address, size);
        memset(command->host->function.device_memory + (address - CX4_MEMIC), 0,
               range);
        cx4_put64(command->output, ALLOCATED_ADDRESS, address);
    }
}

static void dealloc_memic(HcaCommand *command)
{
    uint64_t address = cx4_get64(command->input, ADDRESS);
    uint32_t size = cx4_get(command->input, SIZE);

    if (hca_command_exists(command, hca_cx4_memic_is_allocated(
                                        command->host, address, size))) {
        hca_cx4(command->host)->setup.memic_pages &= ~pages_of(address, size);
    }
}

static uint64_t window_of(Operation operation)
{
    return (operation + 1ULL) * CX4_MEMIC_SIZE;
}

/* Each window is always there, so giving one back has nothing to undo. */
static void modify_memic(HcaCommand *command)
{
    uint64_t address = cx4_get64(command->input, ADDRESS);
    unsigned operation = cx4_get(command->input, OPERATION);

    if (hca_cx4_supported(command,
                          operation < OPERATIONS &&
                              cx4_get(command->input, CX4_MODIFIER) <= 1,
                          "op_mod or memic_operation_type") &&
        hca_command_exists(
            command, hca_cx4_memic_is_allocated(command->host, address, 1))) {
        cx4_put64(command->output, ADDRESS, address + window_of(operation));
    }
}

const HcaCx4Command hca_cx4_device_memory_commands[] = {
    { CX4_RUNS(ALLOC_MEMIC, alloc_memic), CX4_NEEDS(DEVICE_MEMORY),
      .input = COMMAND_SIZE, .output = CX4_HEADER },
    { CX4_RUNS(DEALLOC_MEMIC, dealloc_memic), CX4_NEEDS(DEVICE_MEMORY),
      .input = COMMAND_SIZE },
    { CX4_RUNS(MODIFY_MEMIC, modify_memic), CX4_NEEDS(DEVICE_MEMORY),
      .input = COMMAND_SIZE, .output = COMMAND_SIZE },
    { 0 },
};

/* NULL if it is no aligned access of 1, 2 or 4 bytes to allocated memory. */
static uint8_t *operand_of(HcaHost *host, Operation operation, uint64_t offset,
                           unsigned size)
{
    uint64_t address = offset - window_of(operation);

    if ((size != 1 && size != 2 && size != 4) || offset % size ||
        !hca_cx4_memic_is_allocated(host, address, size)) {
        hca_rule_refuse_access(host, HCA_RULE_REGISTER_ACCESS,
                               operation == INCREMENT ? "write" : "read",
                               offset, size);
        return NULL;
    }
    return host->function.device_memory + (address - CX4_MEMIC);
}

static uint32_t load(const uint8_t *operand, unsigned size)
{
    uint32_t value = 0;

    hca_shared_load(&value, operand, size);
    return GUINT32_FROM_LE(value);
}

static void store(uint8_t *operand, uint32_t value, unsigned size)
{
    value = GUINT32_TO_LE(value);
    hca_shared_store(operand, &value, size);
}

uint32_t hca_cx4_read_memic(HcaHost *host, uint64_t offset, unsigned size)
{
    uint8_t *operand = operand_of(host, TEST_AND_SET, offset, size);
    uint32_t old = operand ? load(operand, size) : 0;

    if (operand) {
        store(operand, 1, size);
    }
    return old;
}

void hca_cx4_write_memic(HcaHost *host, uint64_t offset, uint64_t value,
                         unsigned size)
{
    uint8_t *operand = operand_of(host, INCREMENT, offset, size);

    if (operand) {
        store(operand, load(operand, size) + (uint32_t)value, size);
    }
}
