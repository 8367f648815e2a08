/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The initialization segment. */
#include "model/native/shared/state.h"

#define FIRMWARE_REVISION (1U << 24)

#define AT(name) [offsetof(struct hca_init_segment, name) / sizeof(__le32)]

/* It is readable if it has a constant or `read`. */
typedef struct Register {
    uint64_t (*read)(const HcaHost *host);
    void (*write)(HcaHost *host, uint32_t value);
    uint32_t constant;
    bool high; /* the upper half of what `read` gives */
} Register;

static uint64_t read_state(const HcaHost *host)
{
    return host->state;
}

static uint64_t read_queue(const HcaHost *host)
{
    return hca_firmware(host)->commands.address;
}

static uint64_t read_clock(const HcaHost *host)
{
    return (uint64_t)hca_host_clock(host);
}

static uint64_t read_syndrome(const HcaHost *host)
{
    return host->health.syndrome;
}

static uint64_t read_detail(const HcaHost *host)
{
    return host->health.detail;
}

static uint64_t read_failure_time(const HcaHost *host)
{
    return (uint64_t)host->health.time;
}

static uint64_t read_health_counter(const HcaHost *host)
{
    return hca_host_health_counter(host);
}

static void set_queue(HcaHost *host, uint64_t address, bool started)
{
    if (host->state != HCA_FUNCTION_DISABLED || address % HCA_PAGE_SIZE) {
        hca_rule_broken(host, HCA_RULE_QUEUE_ADDRESS,
                        "it is misaligned, or the function is not DISABLED");
        return;
    }
    hca_firmware(host)->commands.address = address;
    hca_firmware(host)->commands.started = started;
}

static void write_queue_low(HcaHost *host, uint32_t value)
{
    set_queue(host, read_queue(host) >> 32 << 32 | value, false);
}

static void write_queue_high(HcaHost *host, uint32_t value)
{
    set_queue(host, (uint64_t)value << 32 | (uint32_t)read_queue(host), true);
}

static void ring_eq(HcaHost *host, uint32_t value, bool arm)
{
    HcaEq *eq = hca_eq_find(host, value >> HCA_EQ_DOORBELL_NUMBER_SHIFT);

    if (!eq || !hca_eq_doorbell(eq, value, HCA_EQ_DOORBELL_COUNT_MASK, arm)) {
        hca_rule_refuse_eq_doorbell(host, value);
    }
}

static void update_eq(HcaHost *host, uint32_t value)
{
    ring_eq(host, value, false);
}

static void arm_eq(HcaHost *host, uint32_t value)
{
    ring_eq(host, value, true);
}

static void halt(HcaHost *host, uint32_t value)
{
    hca_host_fail(host, HCA_FAILURE_HALTED, 0);
}

static const Register registers[] = {
    AT(magic) = { .constant = HCA_MAGIC },
    AT(interface_version) = { .constant = HCA_INTERFACE_MAJOR << 16 |
                                          HCA_INTERFACE_MINOR },
    AT(firmware_revision) = { .constant = FIRMWARE_REVISION },
    AT(state) = { .read = read_state },
    AT(command_slots) = { .constant = HCA_COMMAND_SLOTS },
    AT(command_queue_low) = { .read = read_queue, .write = write_queue_low },
    AT(command_queue_high) = { .read = read_queue,
                               .write = write_queue_high,
                               .high = true },
    AT(command_doorbell) = { .write = hca_command_queue_submit },
    AT(eq_update) = { .write = update_eq },
    AT(eq_arm) = { .write = arm_eq },
    AT(clock_low) = { .read = read_clock },
    AT(clock_high) = { .read = read_clock, .high = true },
    AT(health_counter) = { .read = read_health_counter },
    AT(health_syndrome) = { .read = read_syndrome },
    AT(health_detail) = { .read = read_detail },
    AT(halt) = { .write = halt },
    AT(health_time_low) = { .read = read_failure_time },
    AT(health_time_high) = { .read = read_failure_time, .high = true },
};

static const Register *find_register(uint64_t offset, unsigned size)
{
    static const Register undefined;
    uint64_t index = offset / sizeof(__le32);

    return size == sizeof(__le32) && offset % size == 0 &&
                   index < G_N_ELEMENTS(registers)
               ? &registers[index]
               : &undefined;
}

uint32_t hca_native_read_control(HcaHost *host, uint64_t offset, unsigned size)
{
    const Register *reg = find_register(offset, size);

    if (reg->read) {
        return (uint32_t)(reg->read(host) >> (reg->high ? 32 : 0));
    }
    if (!reg->constant) {
        hca_rule_refuse_access(host, HCA_RULE_REGISTER_ACCESS, "read", offset,
                               size);
    }
    return reg->constant;
}

void hca_native_write_control(HcaHost *host, uint64_t offset, uint32_t value,
                              unsigned size)
{
    const Register *reg = find_register(offset, size);

    if (!reg->write) {
        hca_rule_refuse_access(host, HCA_RULE_REGISTER_ACCESS, "write", offset,
                               size);
    } else if (host->state != HCA_FUNCTION_FAILED) {
        reg->write(host, value);
    }
}
