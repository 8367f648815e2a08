/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds a register, checks an access to it, and lists those that exist. */
#include "model/cx4/shared/register.h"

#define REGISTER_ID CX4_FIELD(0x50, 16)
#define LOCAL_PORT CX4_FIELD(0x08, 8)
#define READ 1

/* In PCAM, MCAM and QCAM. Each mask has its bit 0 at the end. */
enum {
    FEATURE_GROUP = CX4_FIELD(0x08, 8),
    REGISTER_GROUP = CX4_FIELD(0x18, 8),
    REGISTER_MASK = 0x08,
    FEATURE_MASK = 0x28,
    MASK_BITS = 128,
    MASKS_END = 0x28,
};

static void set_mask_bit(uint8_t *mask, unsigned bit)
{
    mask[(MASK_BITS - 1 - bit) / 8] |= 1U << bit % 8;
}

static void list_registers(HcaCommand *command, uint8_t *value, unsigned first)
{
    first += cx4_get(value, REGISTER_GROUP) * MASK_BITS;
    for (unsigned i = 0; i < MASK_BITS && first + i <= UINT16_MAX; i++) {
        if (hca_cx4_has_register(command->host, (uint16_t)(first + i))) {
            set_mask_bit(value + REGISTER_MASK, i);
        }
    }
}

static void list_qos_registers(HcaCommand *command, uint8_t *value)
{
    list_registers(command, value, 0x4000);
}

static void list_port_registers(HcaCommand *command, uint8_t *value)
{
    enum {
        STATISTICAL_COUNTERS = 0,
        CONNECTOR_TYPE = 3,
        EXTENDED_PROTOCOLS = 13,
        ICRC_COUNTER = 18,
    };

    list_registers(command, value, 0x5000);
    if (cx4_get(value, FEATURE_GROUP)) {
        return;
    }
    set_mask_bit(value + FEATURE_MASK, STATISTICAL_COUNTERS);
    set_mask_bit(value + FEATURE_MASK, CONNECTOR_TYPE);
    if (hca_cx4_is_ethernet(command->host)) {
        set_mask_bit(value + FEATURE_MASK, ICRC_COUNTER);
    }
    if (hca_cx4_has_extended_protocols(hca_cx4_port(command))) {
        set_mask_bit(value + FEATURE_MASK, EXTENDED_PROTOCOLS);
    }
}

static void list_management_registers(HcaCommand *command, uint8_t *value)
{
    list_registers(command, value, 0x9000);
}

static const HcaCx4Register lists[] = {
    { 0x4019, MASKS_END, 4, 0, list_qos_registers, NULL },        /* QCAM */
    { 0x507f, MASKS_END, 4, 0, list_port_registers, NULL },       /* PCAM */
    { 0x907f, MASKS_END, 4, 0, list_management_registers, NULL }, /* MCAM */
    { 0 },
};

static const HcaCx4Register *const tables[] = {
    lists,
    hca_cx4_port_registers,
    hca_cx4_counter_registers,
    hca_cx4_flow_control_registers,
    hca_cx4_module_registers,
    hca_cx4_firmware_registers,
    hca_cx4_sensor_registers,
    hca_cx4_nv_registers,
};

static const HcaCx4Register *find_register(HcaHost *host, uint16_t id)
{
    unsigned barred = (hca_is_vf(&host->function) ? CX4_HIDDEN_FROM_VFS : 0) |
                      (hca_cx4_is_ethernet(host) ? 0 : CX4_OF_ETHERNET);

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const HcaCx4Register *reg = tables[i]; reg->id; reg++) {
            if (reg->id == id) {
                return reg->flags & barred ? NULL : reg;
            }
        }
    }
    return NULL;
}

bool hca_cx4_has_register(HcaHost *host, uint16_t id)
{
    return find_register(host, id);
}

static void write_register(HcaCommand *command, const HcaCx4Register *reg,
                           const uint8_t *value)
{
    /* Not a broken rule: drivers pass on what their users ask for. */
    if (hca_cx4_supported(command,
                          reg->write && (!hca_is_vf(&command->host->function) ||
                                         reg->flags & CX4_WRITTEN_BY_VFS),
                          "writing that register") &&
        reg->write) {
        reg->write(command, value);
    }
}

void hca_cx4_access_register(HcaCommand *command, uint16_t id, bool writes)
{
    const HcaCx4Register *reg = find_register(command->host, id);
    const uint8_t *input = hca_cx4_input(command, CX4_HEADER);
    uint8_t value[CX4_LARGEST_REGISTER] = { 0 };

    if (!hca_cx4_supported(command, reg, "register_id") || !reg ||
        !hca_command_check_input_length(command, CX4_HEADER + reg->size) ||
        !hca_cx4_in_range(command,
                          !(reg->flags & CX4_OF_PORT) ||
                              cx4_get(input, LOCAL_PORT) <= 1,
                          "local_port")) {
        return;
    }
    memcpy(value, input,
           MIN(command->input_length - CX4_HEADER,
               writes ? sizeof(value) : reg->selectors));
    if (writes) {
        write_register(command, reg, value);
    } else if (hca_command_check_output_length(command,
                                               CX4_HEADER + reg->size) &&
               reg->read) {
        reg->read(command, value);
    }
    if (command->output_length > CX4_HEADER) {
        memcpy(hca_cx4_output(command, CX4_HEADER), value,
               MIN(command->output_length - CX4_HEADER, sizeof(value)));
    }
}

static void access_register(HcaCommand *command)
{
    unsigned action = cx4_get(command->input, CX4_MODIFIER);

    if (hca_cx4_in_range(command, action <= READ, "op_mod")) {
        hca_cx4_access_register(command,
                                (uint16_t)cx4_get(command->input, REGISTER_ID),
                                action != READ);
    }
}

const HcaCx4Command hca_cx4_register_commands[] = {
    { CX4_RUNS(ACCESS_REG, access_register), .states = CX4_ONCE_ENABLED,
      .input = CX4_HEADER },
    { 0 },
};
