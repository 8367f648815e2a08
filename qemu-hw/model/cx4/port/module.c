/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers that describe a port's cable, a passive copper one, and its
 * link. */
#include "model/cx4/shared/register.h"

#include "model/common/vpd.h"

#define EEPROM_SIZE 256
#define EEPROM_ADDRESS 0x50
#define TEXT_SIZE 16
#define VENDOR "hca"
#define PART_NUMBER "HCA-CABLE"
#define CABLE_METRES 1
#define WIDTH_4X 2

/* In the EEPROM, by SFF-8636. */
enum {
    IDENTIFIER = 0,
    REVISION = 1,
    STATUS = 2,
    UPPER_IDENTIFIER = 128,
    CONNECTOR = 130,
    COMPLIANCE = 131,
    LENGTH = 146,
    TECHNOLOGY = 147,
    VENDOR_NAME = 148,
    VENDOR_PART = 168,
    VENDOR_REVISION = 184,
    BASE_CHECKSUM = 191,
    EXTENDED_COMPLIANCE = 192,
    VENDOR_SERIAL = 196,
    DATE = 212,
    EXTENDED_CHECKSUM = 223,
};

enum {
    QSFP28 = 0x11,
    REVISION_2_5 = 0x07,
    HAS_ONE_PAGE = 0x04,
    NO_CONNECTOR = 0x23,
    SEE_EXTENDED = 0x80,
    PASSIVE_COPPER = 0xa0,
    CR4_100G = 0x0b,
};

static void put_text(uint8_t *field, const char *text)
{
    size_t length = strlen(text);

    for (size_t i = 0; i < TEXT_SIZE; i++) {
        field[i] = i < length ? (uint8_t)text[i] : ' ';
    }
}

static void put_serial_number(uint8_t *field, const HcaPort *port)
{
    g_autofree char *of_card = hca_serial_number(&port->adapter->config);
    g_autofree char *text = g_strdup_printf("%s-%u", of_card, port->number);

    put_text(field, text);
}

static void add_checksum(uint8_t *eeprom, size_t first, size_t checksum)
{
    for (size_t i = first; i < checksum; i++) {
        eeprom[checksum] += eeprom[i];
    }
}

static void read_eeprom(HcaCommand *command, uint8_t *value)
{
    enum {
        RESULT = CX4_FIELD(0x18, 8),
        DEVICE = CX4_FIELD(0x20, 8),
        PAGE = CX4_FIELD(0x28, 8),
        OFFSET = CX4_FIELD(0x30, 16),
        SIZE = CX4_FIELD(0x50, 16),
        DATA = 0x10,
        MAX_SIZE = 128,
        NO_MODULE = 3,
        I2C_ERROR = 9,
    };
    static const char date[8] = "270101  ";
    uint32_t offset = cx4_get(value, OFFSET);
    uint32_t size = cx4_get(value, SIZE);
    uint8_t eeprom[EEPROM_SIZE] = {
        [IDENTIFIER] = QSFP28,
        [REVISION] = REVISION_2_5,
        [STATUS] = HAS_ONE_PAGE,
        [UPPER_IDENTIFIER] = QSFP28,
        [CONNECTOR] = NO_CONNECTOR,
        [COMPLIANCE] = SEE_EXTENDED,
        [LENGTH] = CABLE_METRES,
        [TECHNOLOGY] = PASSIVE_COPPER,
        [VENDOR_REVISION] = 'A',
        [VENDOR_REVISION + 1] = '1',
        [EXTENDED_COMPLIANCE] = CR4_100G,
    };

    put_text(eeprom + VENDOR_NAME, VENDOR);
    put_text(eeprom + VENDOR_PART, PART_NUMBER);
    memcpy(eeprom + DATE, date, sizeof(date));
    put_serial_number(eeprom + VENDOR_SERIAL, hca_cx4_port(command));
    add_checksum(eeprom, UPPER_IDENTIFIER, BASE_CHECKSUM);
    add_checksum(eeprom, EXTENDED_COMPLIANCE, EXTENDED_CHECKSUM);
    if (hca_cx4_port(command)->has_no_cable) {
        cx4_replace(value, RESULT, NO_MODULE);
    } else if (cx4_get(value, DEVICE) != EEPROM_ADDRESS || size > MAX_SIZE ||
               offset + size > EEPROM_SIZE) {
        cx4_replace(value, RESULT, I2C_ERROR);
    } else if (!cx4_get(value, PAGE)) {
        memcpy(value + DATA, eeprom + offset, size);
    }
}

static void read_lane_mapping(HcaCommand *command, uint8_t *value)
{
    enum {
        WIDTH = CX4_FIELD(0x18, 8),
        LANE = CX4_FIELD(0x04, 4),
        MODULE = CX4_FIELD(0x18, 8),
    };
    const HcaPort *port = hca_cx4_port(command);
    uint32_t lanes = port->ib->make.widths & WIDTH_4X ? 4 : 1;

    cx4_replace(value, WIDTH, lanes);
    for (size_t lane = 0; lane < lanes; lane++) {
        uint8_t *mapping = value + (lane + 1) * sizeof(uint32_t);

        cx4_put(mapping, LANE, (uint32_t)lane);
        cx4_put(mapping, MODULE, port->pf);
    }
}

static void read_module_status(HcaCommand *command, uint8_t *value)
{
    enum {
        ADMIN_STATUS = CX4_FIELD(0x14, 4),
        MODULE_STATUS = CX4_FIELD(0x1c, 4),
        ENABLED = 1,
        UNPLUGGED = 2,
    };

    cx4_put(value, ADMIN_STATUS, ENABLED);
    cx4_put(value, MODULE_STATUS,
            hca_cx4_port(command)->has_no_cable ? UNPLUGGED : ENABLED);
}

static bool is_up(const HcaPort *port)
{
    return port->ib->physical_state == HCA_PHYSICAL_LINK_UP;
}

static void describe_operation(const HcaPort *port, uint8_t *page)
{
    enum {
        PROTOCOL = CX4_FIELD(0x08, 4),
        NEGOTIATION = CX4_FIELD(0x0c, 4),
        STATE = CX4_FIELD(0x20, 8),
        ETHERNET_STATE = CX4_FIELD(0x28, 8),
        INFINIBAND_STATE = CX4_FIELD(0x30, 8),
        ENABLED = CX4_FIELD(0x40, 32),
        ENABLED_BY_CORE = CX4_FIELD(0x60, 32),
        OF_CABLE = CX4_FIELD(0x80, 32),
        ACTIVE = CX4_FIELD(0xa0, 32),
        INFINIBAND = 1,
        ETHERNET = 4,
        BY_STANDARD = 3,
        POLLING = 2,
        LINK_UP = 3,
        NEGOTIATED = 6,
        TRAINED = 9,
    };
    bool ethernet = hca_port_is_ethernet(port);
    uint32_t capable = hca_cx4_capable_protocols(port);

    cx4_put(page, PROTOCOL, ethernet ? ETHERNET : INFINIBAND);
    cx4_put(page, ENABLED, capable);
    cx4_put(page, ENABLED_BY_CORE, capable);
    cx4_put(page, OF_CABLE, port->has_no_cable ? 0 : capable);
    if (!is_up(port)) {
        cx4_put(page, STATE, hca_port_is_enabled(port->ib) ? POLLING : 0);
        return;
    }
    cx4_put(page, STATE, LINK_UP);
    cx4_put(page, NEGOTIATION, BY_STANDARD);
    cx4_put(page, ethernet ? ETHERNET_STATE : INFINIBAND_STATE,
            ethernet ? NEGOTIATED : TRAINED);
    cx4_put(page, ACTIVE, hca_cx4_active_protocol(port));
}

static void describe_trouble(const HcaPort *port, uint8_t *page)
{
    enum {
        CODE = CX4_FIELD(0x30, 16),
        MESSAGE = 0x0c,
    };
    HcaName trouble = { "The link partner does not answer", 2 };

    if (is_up(port)) {
        trouble = (HcaName){ "No issue was observed", 0 };
    } else if (!hca_port_is_enabled(port->ib)) {
        trouble = (HcaName){ "The port is closed by a command", 1 };
    } else if (port->has_no_cable) {
        trouble = (HcaName){ "The cable is unplugged", 1024 };
    }
    cx4_put(page, CODE, trouble.value);
    strcpy((char *)page + MESSAGE, trouble.name);
}

static void describe_cable(const HcaPort *port, uint8_t *page)
{
    enum {
        CABLE_TECHNOLOGY = CX4_FIELD(0x00, 8),
        CABLE_COMPLIANCE = CX4_FIELD(0x10, 8),
        CABLE_TYPE = CX4_FIELD(0x20, 4),
        CABLE_LENGTH = CX4_FIELD(0x28, 8),
        NAME = 0x14,
        PART = 0x24,
        SERIAL = 0x3c,
        PASSIVE = 3,
        UNPLUGGED = 4,
    };

    cx4_put(page, CABLE_TYPE, port->has_no_cable ? UNPLUGGED : PASSIVE);
    if (!port->has_no_cable) {
        cx4_put(page, CABLE_TECHNOLOGY, PASSIVE_COPPER);
        cx4_put(page, CABLE_COMPLIANCE, CR4_100G);
        cx4_put(page, CABLE_LENGTH, CABLE_METRES);
        put_text(page + NAME, VENDOR);
        put_text(page + PART, PART_NUMBER);
        put_serial_number(page + SERIAL, port);
    }
}

/* The other pages are about signals, which an emulated link has none of. */
static void read_diagnostics(HcaCommand *command, uint8_t *value)
{
    enum {
        PAGE = CX4_FIELD(0x38, 8),
        PAGE_DATA = 8,
    };
    static void (*const pages[])(const HcaPort *port, uint8_t *page) = {
        [0] = describe_operation,
        [1] = describe_trouble,
        [3] = describe_cable,
    };
    unsigned page = cx4_get(value, PAGE);

    if (page < G_N_ELEMENTS(pages) && pages[page]) {
        pages[page](hca_cx4_port(command), value + PAGE_DATA);
    }
}

const HcaCx4Register hca_cx4_module_registers[] = {
    { 0x5002, 0x14, 4, CX4_OF_PORT, read_lane_mapping, NULL }, /* PMLP */
    { 0x5012, 0x10, 2, 0, read_module_status, NULL },          /* PMAOS */
    { 0x5031, 0x10, 8, CX4_OF_PORT, read_diagnostics, NULL },  /* PDDR */
    /* SLTP and PPLM: mstlink needs them. There is no signal, and no FEC. */
    { 0x5027, 0x10, 4, CX4_OF_PORT, NULL, NULL },
    { 0x5023, 0x10, 4, CX4_OF_PORT, NULL, NULL },
    { 0x9014, 0x40, 12, 0, read_eeprom, NULL }, /* MCIA */
    { 0 },
};
