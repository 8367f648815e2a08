/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers that say which card and firmware this is, and refuse another.
 */
#include "model/cx4/shared/register.h"

#define BOOT_IMAGE 1

static const HcaConfig *config_of(const HcaCommand *command)
{
    return &command->host->function.adapter->config;
}

static void read_general(HcaCommand *command, uint8_t *value)
{
    enum {
        DEVICE_ID = CX4_FIELD(0x010, 16),
        PORTS = CX4_FIELD(0x028, 8),
        HARDWARE_ID = CX4_FIELD(0x050, 16),
        BASE_MAC = 0x12,
        UPTIME = CX4_FIELD(0x0e0, 32),
        MAJOR = CX4_FIELD(0x108, 8),
        MINOR = CX4_FIELD(0x110, 8),
        BOARD_ID = 0x30,
        LONG_MAJOR = CX4_FIELD(0x220, 32),
        LONG_MINOR = CX4_FIELD(0x240, 32),
    };
    const HcaConfig *config = config_of(command);
    const HcaCx4Generation *generation = hca_cx4_generation(config);

    cx4_put(value, DEVICE_ID, generation->device_id);
    cx4_put(value, PORTS, config->ports);
    cx4_put(value, HARDWARE_ID, generation->hardware_id);
    memcpy(value + BASE_MAC, config->macs, sizeof(HcaMac));
    cx4_put(value, UPTIME,
            (uint32_t)(hca_host_clock(command->host) / (1000 * HCA_MS)));
    cx4_put(value, MAJOR, generation->firmware_major);
    cx4_put(value, MINOR, CX4_FIRMWARE_MINOR);
    cx4_put(value, LONG_MAJOR, generation->firmware_major);
    cx4_put(value, LONG_MINOR, CX4_FIRMWARE_MINOR);
    strcpy((char *)value + BOARD_ID, CX4_BOARD_ID);
}

static void read_text(HcaCommand *command, uint8_t *value)
{
    enum {
        WHICH = CX4_FIELD(0x18, 8),
        LENGTH = CX4_FIELD(0x30, 16),
        OFFSET = CX4_FIELD(0x40, 16),
        SIZE = CX4_FIELD(0x50, 16),
        TEXT = 0x10,
        NAME = 1,
        DESCRIPTION = 2,
    };
    const HcaPciDescription *pci = config_of(command)->model->pci;
    unsigned which = cx4_get(value, WHICH);
    const char *text = which == NAME          ? pci->part_number
                       : which == DESCRIPTION ? pci->product
                                              : "";
    uint32_t length = (uint32_t)strlen(text);
    uint32_t offset = MIN(cx4_get(value, OFFSET), length);
    uint32_t size = MIN(cx4_get(value, SIZE), length - offset);

    cx4_replace(value, LENGTH, length);
    cx4_replace(value, SIZE, size);
    memcpy(value + TEXT, text + offset, size);
}

static bool names_the_component(HcaCommand *command, const uint8_t *value)
{
    return hca_cx4_in_range(command, !cx4_get(value, CX4_FIELD(0x10, 16)),
                            "component_index");
}

static void read_component_status(HcaCommand *command, uint8_t *value)
{
    enum {
        IS_LAST = CX4_FIELD(0x00, 1),
        IDENTIFIER = CX4_FIELD(0x30, 16),
        STATUS = CX4_FIELD(0x57, 5),
        IN_USE = 2,
    };

    if (names_the_component(command, value)) {
        cx4_put(value, IS_LAST, 1);
        cx4_put(value, IDENTIFIER, BOOT_IMAGE);
        cx4_put(value, STATUS, IN_USE);
    }
}

static void read_component(HcaCommand *command, uint8_t *value)
{
    enum {
        WHICH = CX4_FIELD(0x05b, 5),
        SIZE = CX4_FIELD(0x060, 32),
        KINDS = CX4_FIELD(0x0c0, 32),
        LOG_WORD_SIZE = CX4_FIELD(0x120, 4),
        VERSION = CX4_FIELD(0x0e0, 32),
        CAPABILITIES = 0,
        OF_VERSION = 1,
        INFO_SIZE = 0x7c,
    };
    unsigned which = cx4_get(value, WHICH);
    uint32_t major = hca_cx4_generation(config_of(command))->firmware_major;

    if (!names_the_component(command, value) ||
        !hca_cx4_supported(command, which <= OF_VERSION, "info_type")) {
        return;
    }
    cx4_replace(value, SIZE, INFO_SIZE);
    if (which == CAPABILITIES) {
        cx4_put(value, KINDS, 1 << CAPABILITIES | 1 << OF_VERSION);
        cx4_put(value, LOG_WORD_SIZE, 2);
    } else {
        cx4_put(value, VERSION, major << 24 | CX4_FIRMWARE_MINOR << 16);
    }
}

static void refuse_update(HcaCommand *command, const uint8_t *value)
{
    hca_cx4_supported(command, false, "a firmware update");
}

enum {
    RESET_LEVELS = CX4_FIELD(0x38, 8),
    AT_REBOOT = 1 << 6,
};

static void read_reset_levels(HcaCommand *command, uint8_t *value)
{
    cx4_put(value, RESET_LEVELS, AT_REBOOT);
}

/* Each reboot takes up the stored settings, asked for or not. */
static void write_reset_level(HcaCommand *command, const uint8_t *value)
{
    hca_cx4_supported(command, cx4_get(value, RESET_LEVELS) == AT_REBOOT,
                      "reset_level");
}

const HcaCx4Register hca_cx4_firmware_registers[] = {
    { 0x9020, 0x50, 0, 0, read_general, NULL },          /* MGIR */
    { 0x9060, 0x10, 4, 0, read_component_status, NULL }, /* MCQS */
    { 0x9061, 0x18, 0x18, 0, read_component, NULL },     /* MCQI */
    { 0x9064, 0x10, 12, 0, read_text, NULL },            /* MQIS */
    /* MFRL, MCC and MCDA. Without the last two, tools go for the flash chip. */
    { 0x9028, 8, 0, CX4_HIDDEN_FROM_VFS, read_reset_levels, write_reset_level },
    { 0x9062, 0x10, 0, CX4_HIDDEN_FROM_VFS, NULL, refuse_update },
    { 0x9063, 0x10, 0, CX4_HIDDEN_FROM_VFS, NULL, refuse_update },
    { 0 },
};
