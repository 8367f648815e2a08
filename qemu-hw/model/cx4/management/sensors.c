/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers for the card's temperature and its PCI Express link. */
#include "model/cx4/shared/register.h"

#include "fault/health.h"

#define PER_DEGREE 8
#define HYSTERESIS 10
/* A passive cable has a sensor's number, and reads as 0. */
#define FIRST_MODULE_SENSOR 64

/* In MTMP. */
enum {
    SENSOR = CX4_FIELD(0x14, 12),
    TEMPERATURE = CX4_FIELD(0x30, 16),
    KEEPS_HIGHEST = CX4_FIELD(0x40, 1),
    RESETS_HIGHEST = CX4_FIELD(0x41, 1),
    HIGHEST = CX4_FIELD(0x50, 16),
    HIGH_THRESHOLD = CX4_FIELD(0x70, 16),
    LOW_THRESHOLD = CX4_FIELD(0x90, 16),
    NAME = 0x18,
};

static void list_sensors(HcaCommand *command, uint8_t *value)
{
    enum {
        COUNT = CX4_FIELD(0x19, 7),
        COUNT_IN_CHIP = CX4_FIELD(0x38, 8),
        MAP = CX4_FIELD(0x40, 64),
    };

    cx4_put(value, COUNT, 1);
    cx4_put(value, COUNT_IN_CHIP, 1);
    cx4_put64(value, MAP, 1);
}

static bool names_the_chip(HcaCommand *command, const uint8_t *value)
{
    unsigned sensor = cx4_get(value, SENSOR);

    return hca_cx4_in_range(
               command, !sensor || sensor - FIRST_MODULE_SENSOR < HCA_MAX_PORTS,
               "sensor_index") &&
           !sensor;
}

static void read_sensor(HcaCommand *command, uint8_t *value)
{
    const HcaAdapter *adapter = command->host->function.adapter;
    unsigned now = hca_temperature(adapter);

    if (names_the_chip(command, value)) {
        cx4_put(value, TEMPERATURE, now * PER_DEGREE);
        cx4_put(value, KEEPS_HIGHEST, 1);
        cx4_put(value, HIGHEST,
                MAX(MAX(now, HCA_USUAL_TEMPERATURE), adapter->hottest) *
                    PER_DEGREE);
        cx4_put(value, HIGH_THRESHOLD, HCA_CRITICAL_TEMPERATURE * PER_DEGREE);
        cx4_put(value, LOW_THRESHOLD,
                (HCA_CRITICAL_TEMPERATURE - HYSTERESIS) * PER_DEGREE);
        strcpy((char *)value + NAME, "asic");
    }
}

static void write_sensor(HcaCommand *command, const uint8_t *value)
{
    if (names_the_chip(command, value) && cx4_get(value, RESETS_HIGHEST)) {
        command->host->function.adapter->hottest = 0;
    }
}

static void read_pcie_link(HcaCommand *command, uint8_t *value)
{
    enum {
        WIDTH_ENABLED = CX4_FIELD(0x48, 8),
        SPEED_ENABLED = CX4_FIELD(0x50, 16),
        WIDTH = CX4_FIELD(0x68, 8),
        SPEED = CX4_FIELD(0x70, 16),
        PFS = CX4_FIELD(0x80, 16),
        VFS = CX4_FIELD(0x90, 16),
    };
    /* By generation. */
    static const uint8_t speeds[] = { 0, 0x01, 0x02, 0x04, 0x10, 0x20 };
    const HcaAdapter *adapter = command->host->function.adapter;
    HcaPcieLink full = hca_pcie_full_link(&adapter->config);
    HcaPcieLink link = hca_pcie_link(adapter);

    cx4_put(value, WIDTH_ENABLED, full.lanes);
    cx4_put(value, SPEED_ENABLED, speeds[full.generation]);
    cx4_put(value, WIDTH, link.lanes);
    cx4_put(value, SPEED, speeds[link.generation]);
    cx4_put(value, PFS, adapter->config.ports);
    cx4_put(value, VFS, adapter->config.ports * adapter->current_nv.vfs);
}

const HcaCx4Register hca_cx4_sensor_registers[] = {
    /* MTCAP, MTMP and MPEIN */
    { 0x9009, 0x10, 0, CX4_HIDDEN_FROM_VFS, list_sensors, NULL },
    { 0x900a, 0x20, 4, CX4_HIDDEN_FROM_VFS, read_sensor, write_sensor },
    { 0x9050, 0x20, 4, CX4_HIDDEN_FROM_VFS, read_pcie_link, NULL },
    { 0 },
};
