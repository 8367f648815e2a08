/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The initialization segment. */
#include "model/cx4/shared/state.h"

#define COMMAND_INTERFACE 5
#define LOG_SLOTS 5
#define LOG_SLOT_SIZE 6
#define INTERFACE_SHIFT 8
#define INTERFACE_MASK 7
#define INTERFACE_DISABLED 1

enum {
    REVISION = 0x0000,
    INTERFACE_REVISION = 0x0004,
    QUEUE_HIGH = 0x0010,
    QUEUE_LOW = 0x0014,
    COMMAND_DOORBELL = 0x0018,
    INITIALIZING = 0x01fc,
    HEALTH_DETAIL = 0x0200,
    HEALTH_REVISION = 0x0230,
    HEALTH_SYNDROME = 0x023c,
    CLOCK_HIGH = 0x1000,
    CLOCK_LOW = 0x1004,
    HEALTH_COUNTER = 0x1010,
};

/* The card's syndrome in bits 16 to 23, and the HcaFailure below it. */
static uint32_t read_syndrome(const HcaHost *host)
{
    static const uint8_t codes[] = {
        [HCA_FAILURE_COMMAND_DMA] = 0x08, /* hardware fatal */
        [HCA_FAILURE_EQ_DMA] = 0x0d,      /* EQ error */
        [HCA_FAILURE_EQ_OVERRUN] = 0x0d,
        [HCA_FAILURE_INTERNAL] = 0x01, /* firmware internal */
    };
    uint32_t own = host->health.syndrome;

    return (own < sizeof(codes) ? (uint32_t)codes[own] << 16 : 0) | own;
}

static uint32_t read_word(HcaHost *host, uint64_t offset)
{
    bool failed = host->state == HCA_FUNCTION_FAILED;
    uint32_t major =
        hca_cx4_generation(&host->function.adapter->config)->firmware_major;

    switch (offset) {
    case REVISION:
        return CX4_FIRMWARE_MINOR << 16 | major;
    case INTERFACE_REVISION:
        return COMMAND_INTERFACE << 16;
    case QUEUE_HIGH:
        return hca_cx4(host)->queue_high;
    case QUEUE_LOW:
        return (uint32_t)hca_firmware(host)->commands.address | LOG_SLOTS << 4 |
               LOG_SLOT_SIZE |
               (failed || !hca_firmware(host)->commands.started
                    ? INTERFACE_DISABLED << INTERFACE_SHIFT
                    : 0);
    case INITIALIZING:
        /* The driver of a VF then waits for its PF to recover. */
        return (uint32_t)!hca_cx4_is_admitted(host) << 31;
    case HEALTH_DETAIL:
        return host->health.detail;
    case HEALTH_REVISION:
        return major << 28 | CX4_FIRMWARE_MINOR << 16;
    case HEALTH_SYNDROME:
        return read_syndrome(host);
    case CLOCK_HIGH:
        return (uint32_t)(hca_host_clock(host) >> 32);
    case CLOCK_LOW:
        return (uint32_t)hca_host_clock(host);
    case HEALTH_COUNTER:
        /* A driver resets a failed card only if its firmware seems alive. */
        return (failed ? (uint32_t)(hca_host_clock(host) / HCA_MS)
                       : hca_host_health_counter(host)) &
               0xffffff;
    default:
        return 0;
    }
}

uint32_t hca_cx4_read_register(HcaHost *host, uint64_t offset, unsigned size)
{
    unsigned skipped = offset % sizeof(uint32_t);

    if (skipped + size > sizeof(uint32_t)) {
        hca_rule_refuse_access(host, HCA_RULE_REGISTER_ACCESS, "read", offset,
                               size);
        return 0;
    }
    return GUINT32_SWAP_LE_BE(read_word(host, offset - skipped)) >> 8 * skipped;
}

/*
 * A driver that finds the card failed, or left running, resets it by this
 * write.
 */
static void write_queue_low(HcaHost *host, uint32_t value)
{
    if (value >> INTERFACE_SHIFT & INTERFACE_MASK) {
        hca_host_fail(host, HCA_FAILURE_HALTED, 0);
        return;
    }
    hca_host_reset(host);
    hca_firmware(host)->commands.address = (uint64_t)hca_cx4(host)->queue_high
                                               << 32 |
                                           (value & ~(HCA_PAGE_SIZE - 1U));
    hca_firmware(host)->commands.started = true;
}

/* Returns whether there is such a register to write. */
static bool write_word(HcaHost *host, uint64_t offset, uint32_t value)
{
    switch (offset) {
    case QUEUE_HIGH:
        hca_cx4(host)->queue_high = value;
        return true;
    case QUEUE_LOW:
        write_queue_low(host, value);
        return true;
    case COMMAND_DOORBELL:
        if (host->state != HCA_FUNCTION_FAILED) {
            hca_command_queue_submit(host, value);
        }
        return true;
    default:
        return false;
    }
}

void hca_cx4_write_register(HcaHost *host, uint64_t offset, uint32_t value,
                            unsigned size)
{
    if (size != sizeof(uint32_t) ||
        !write_word(host, offset, GUINT32_SWAP_LE_BE(value))) {
        hca_rule_refuse_access(host, HCA_RULE_REGISTER_ACCESS, "write", offset,
                               size);
    }
}
