/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers for the settings in flash memory, which mstconfig changes. */
#include "model/cx4/shared/register.h"

#define HEADER_SIZE 12
#define PORT_CLASS 1

/* In an item's header. */
enum {
    WANTS_DEFAULT = CX4_FIELD(0x08, 1),
    WANTS_CURRENT = CX4_FIELD(0x09, 1),
    TYPE = 4,
};

/* In its type. */
enum {
    CLASS = CX4_FIELD(0x00, 8),
    PORT = CX4_FIELD(0x08, 8),
    INDEX = CX4_FIELD(0x10, 16),
};

/* In the items. */
enum {
    HAS_SRIOV_FIELDS = CX4_FIELD(0x00, 1),
    HAS_PF_COUNT = CX4_FIELD(0x03, 1),
    SRIOV = CX4_FIELD(0x20, 1),
    PFS = CX4_FIELD(0x28, 8),
    VFS = CX4_FIELD(0x30, 16),
    LINK_TYPE = CX4_FIELD(0x1c, 2),
    INFINIBAND = 1,
    ETHERNET = 2,
};

/* An item, and for a port's the index of that. */
typedef struct Place {
    const HcaAdapter *adapter;
    unsigned port;
    HcaNvConfig nv;
} Place;

static void read_addresses(const Place *place, uint8_t *data)
{
    const HcaConfig *config = &place->adapter->config;

    memcpy(data + 2, config->macs, sizeof(HcaMac));
    hca_put64(data + sizeof(uint64_t), config->guid);
}

static void read_address_counts(const Place *place, uint8_t *data)
{
    enum {
        GUIDS = CX4_FIELD(0x20, 16),
        MACS = CX4_FIELD(0x30, 16),
    };

    cx4_put(data, GUIDS, place->adapter->config.ports);
    cx4_put(data, MACS, place->adapter->config.ports);
}

static void read_sriov_limits(const Place *place, uint8_t *data)
{
    cx4_put(data, HAS_SRIOV_FIELDS, 1);
    cx4_put(data, SRIOV, 1);
    cx4_put(data, VFS, place->adapter->config.vfs);
    cx4_put(data, PFS, place->adapter->config.ports);
}

static void read_sriov(const Place *place, uint8_t *data)
{
    cx4_put(data, HAS_SRIOV_FIELDS, 1);
    cx4_put(data, HAS_PF_COUNT, 1);
    cx4_put(data, PFS, place->adapter->config.ports);
    cx4_put(data, SRIOV, place->nv.sriov);
    cx4_put(data, VFS, place->nv.vfs);
}

static void write_sriov(HcaCommand *command, Place *place, const uint8_t *data)
{
    if (hca_cx4_in_range(command,
                         cx4_get(data, VFS) <= place->adapter->config.vfs,
                         "NUM_OF_VFS, which the property vfs bounds,") &&
        hca_cx4_in_range(command,
                         !cx4_get(data, HAS_PF_COUNT) ||
                             cx4_get(data, PFS) == place->adapter->config.ports,
                         "NUM_OF_PF")) {
        place->nv.sriov = cx4_get(data, SRIOV);
        place->nv.vfs = (uint8_t)cx4_get(data, VFS);
    }
}

static void read_link_type(const Place *place, uint8_t *data)
{
    cx4_put(data, LINK_TYPE,
            place->nv.port_types[place->port] == HCA_PORT_ROCE ? ETHERNET
                                                               : INFINIBAND);
}

static void write_link_type(HcaCommand *command, Place *place,
                            const uint8_t *data)
{
    unsigned type = cx4_get(data, LINK_TYPE);

    if (hca_cx4_in_range(command, type == INFINIBAND || type == ETHERNET,
                         "LINK_TYPE")) {
        place->nv.port_types[place->port] =
            type == ETHERNET ? HCA_PORT_ROCE : HCA_PORT_INFINIBAND;
    }
}

typedef struct Item {
    uint8_t class;
    uint16_t index;
    void (*read)(const Place *place, uint8_t *data);
    void (*write)(HcaCommand *command, Place *place, const uint8_t *data);
} Item;

static const Item items[] = {
    { 0, 0x02, read_addresses, NULL },
    { 0, 0x03, read_address_counts, NULL },
    { 0, 0x80, read_sriov, write_sriov },
    { 0, 0x81, read_sriov_limits, NULL },
    { PORT_CLASS, 0x12, read_link_type, write_link_type },
};

/* NULL if there is none. Leaves the next boot's settings in `place`. */
static const Item *find_item(HcaCommand *command, const uint8_t *type,
                             Place *place)
{
    const HcaAdapter *adapter = command->host->function.adapter;
    unsigned port = cx4_get(type, PORT);

    *place = (Place){ adapter, port - 1, adapter->next_nv };
    for (const Item *item = items; item < items + G_N_ELEMENTS(items); item++) {
        if (item->class == cx4_get(type, CLASS) &&
            item->index == cx4_get(type, INDEX) &&
            (item->class == PORT_CLASS ? place->port < adapter->config.ports
                                       : !port)) {
            return item;
        }
    }
    return NULL;
}

static void read_support(HcaCommand *command, uint8_t *value)
{
    enum {
        WRITABLE = CX4_FIELD(0x3e, 1),
        READABLE = CX4_FIELD(0x3f, 1),
    };
    Place place;
    const Item *item = find_item(command, value, &place);

    cx4_put(value, READABLE, !!item);
    cx4_put(value, WRITABLE, item && item->write);
}

static void read_abilities(HcaCommand *command, uint8_t *value)
{
    enum {
        GIVES_CURRENT = CX4_FIELD(0x1e, 1),
        GIVES_DEFAULT = CX4_FIELD(0x1f, 1),
    };

    cx4_put(value, GIVES_CURRENT, 1);
    cx4_put(value, GIVES_DEFAULT, 1);
}

static void read_item(HcaCommand *command, uint8_t *value)
{
    Place place;
    const Item *item = find_item(command, value + TYPE, &place);

    if (cx4_get(value, WANTS_DEFAULT)) {
        place.nv = place.adapter->factory_nv;
    } else if (cx4_get(value, WANTS_CURRENT)) {
        place.nv = place.adapter->current_nv;
    }
    /* Not logged: tools ask for all that they know. */
    if (hca_command_check(command, item, HCA_CMD_STAT_BAD_HANDLE) && item) {
        item->read(&place, value + HEADER_SIZE);
    }
}

/* Without `data`, the item returns to its default. */
static void change_item(HcaCommand *command, const uint8_t *type,
                        const uint8_t *data)
{
    uint8_t original[CX4_LARGEST_REGISTER] = { 0 };
    Place place;
    const Item *item = find_item(command, type, &place);

    if (!hca_cx4_in_range(command, item && item->write, "the item's type") ||
        !item || !item->write) {
        return;
    }
    item->read(&(Place){ place.adapter, place.port, place.adapter->factory_nv },
               original);
    item->write(command, &place, data ? data : original);
    command->host->function.adapter->next_nv = place.nv;
}

static void write_item(HcaCommand *command, const uint8_t *value)
{
    change_item(command, value + TYPE, value + HEADER_SIZE);
}

static void delete_item(HcaCommand *command, const uint8_t *value)
{
    change_item(command, value + TYPE, NULL);
}

static void delete_all(HcaCommand *command, const uint8_t *value)
{
    HcaAdapter *adapter = command->host->function.adapter;

    adapter->next_nv = adapter->factory_nv;
}

const HcaCx4Register hca_cx4_nv_registers[] = {
    /* MNVDA, MNVDI, MNVQC, MNVIA and MNVGC */
    { 0x9024, HEADER_SIZE, HEADER_SIZE, CX4_HIDDEN_FROM_VFS, read_item,
      write_item },
    { 0x9025, HEADER_SIZE, 0, CX4_HIDDEN_FROM_VFS, NULL, delete_item },
    { 0x9030, 8, 4, CX4_HIDDEN_FROM_VFS, read_support, NULL },
    { 0x9033, 8, 0, CX4_HIDDEN_FROM_VFS, NULL, delete_all },
    { 0x9034, 8, 0, CX4_HIDDEN_FROM_VFS, read_abilities, NULL },
    { 0 },
};
