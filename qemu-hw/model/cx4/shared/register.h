/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers that ACCESS_REG and the gateway reach, as rows of tables. */
#ifndef HCA_CX4_REGISTER_H
#define HCA_CX4_REGISTER_H

#include "model/cx4/shared/command.h"

#define CX4_LARGEST_REGISTER 0x110

enum {
    CX4_OF_PORT = 1 << 0, /* its first word names one */
    CX4_OF_ETHERNET = 1 << 1,
    CX4_HIDDEN_FROM_VFS = 1 << 2,
    CX4_WRITTEN_BY_VFS = 1 << 3,
};

/*
 * A table of these ends with a row that has no ID. Values have room for the
 * largest register, as drivers and tools differ on the sizes.
 */
typedef struct HcaCx4Register {
    uint16_t id;
    uint16_t size;     /* at least */
    uint8_t selectors; /* the bytes of the input that a read starts with */
    uint8_t flags;
    /* Either may be NULL. */
    void (*read)(HcaCommand *command, uint8_t *value);
    void (*write)(HcaCommand *command, const uint8_t *value);
} HcaCx4Register;

extern const HcaCx4Register hca_cx4_port_registers[];
extern const HcaCx4Register hca_cx4_counter_registers[];
extern const HcaCx4Register hca_cx4_flow_control_registers[];
extern const HcaCx4Register hca_cx4_module_registers[];
extern const HcaCx4Register hca_cx4_firmware_registers[];
extern const HcaCx4Register hca_cx4_sensor_registers[];
extern const HcaCx4Register hca_cx4_nv_registers[];

bool hca_cx4_has_register(HcaHost *host, uint16_t id);
/* The value follows the header, in the input and in the output. */
void hca_cx4_access_register(HcaCommand *command, uint16_t id, bool writes);

/* The port's speed as PTYS and PDDR give it, with its width on InfiniBand. */
uint32_t hca_cx4_active_protocol(const HcaPort *port);
uint32_t hca_cx4_capable_protocols(const HcaPort *port);
/* Whether those are Ethernet's later codes, for 50 Gb/s in a lane and more. */
bool hca_cx4_has_extended_protocols(const HcaPort *port);

static inline HcaPort *hca_cx4_port(const HcaCommand *command)
{
    return hca_cx4_vport(command->host)->port;
}

#endif
