/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `-device hca-cx4`. */
#include "qemu/osdep.h"

#include "model/cx4/cx4.h"

#include "frontend/qemu/device.h"
#include "frontend/qemu/migration.h"
#include "model/cx4/gateway.h"
#include "qapi/error.h"
#include "qemu/module.h"

#define TYPE_HCA_CX4 "hca-cx4"

/* Stock drivers bind by these. */
#define CX4_VENDOR_ID 0x15b3
#define CX4_DEVICE_ID 0x1013
#define CX4_VF_DEVICE_ID 0x1014

/* One for events, and one for completions. */
#define MIN_VECTORS 2

/* The vendor's capability, in configuration space. */
enum {
    GATEWAY = 0xc0,
    GATEWAY_LENGTH = GATEWAY + 0x02,
    GATEWAY_SPACE = GATEWAY + 0x04,
    GATEWAY_STATUS = GATEWAY + 0x07,
    GATEWAY_TICKET = GATEWAY + 0x08,
    GATEWAY_LOCK = GATEWAY + 0x0c,
    GATEWAY_ADDRESS = GATEWAY + 0x10,
    GATEWAY_DATA = GATEWAY + 0x14,
    GATEWAY_SIZE = 0x18,
};

#define GATEWAY_HAS_SPACE 0x20
/* In the address: it asks for a write, and changes when an access is done. */
#define GATEWAY_FLAG 0x80000000

static const VMStateDescription vmstate = HCA_VMSTATE(TYPE_HCA_CX4);

static bool check_limit(const char *name, uint32_t limit, Error **errp)
{
    if (!is_power_of_2(limit)) {
        error_setg(errp,
                   "%s=%u cannot be told to this card's driver: use a power "
                   "of two",
                   name, limit);
    }
    return is_power_of_2(limit);
}

static void add_gateway(PCIDevice *pci)
{
    pci_add_capability(pci, PCI_CAP_ID_VNDR, GATEWAY, GATEWAY_SIZE,
                       &error_abort);
    pci->config[GATEWAY_LENGTH] = GATEWAY_SIZE;
    pci_set_long(pci->config + GATEWAY_TICKET, 1);
    pci_set_word(pci->wmask + GATEWAY_SPACE, UINT16_MAX);
    memset(pci->wmask + GATEWAY_LOCK, UINT8_MAX, 3 * sizeof(uint32_t));
    pci->cmask[GATEWAY_STATUS] = 0;
}

static void pass_gateway(PCIDevice *pci, uint16_t space)
{
    HcaHost *host = HCA_FUNCTION(pci)->host;
    uint32_t address = pci_get_long(pci->config + GATEWAY_ADDRESS);
    uint8_t *data = pci->config + GATEWAY_DATA;

    if (address & GATEWAY_FLAG) {
        hca_cx4_gateway_write(host, space, address ^ GATEWAY_FLAG,
                              pci_get_long(data));
    } else {
        pci_set_long(data, hca_cx4_gateway_read(host, space, address));
    }
    pci_set_long(pci->config + GATEWAY_ADDRESS, address ^ GATEWAY_FLAG);
    hca_pci_deliver(&HCA(pci)->machine.raising);
}

static void write_config(PCIDevice *pci, uint32_t address, uint32_t value,
                         int length)
{
    uint16_t space;

    PCI_DEVICE_CLASS(object_class_by_name(TYPE_HCA))
        ->config_write(pci, address, value, length);
    space = pci_get_word(pci->config + GATEWAY_SPACE);
    pci->config[GATEWAY_STATUS] =
        hca_cx4_gateway_has_space(space) ? GATEWAY_HAS_SPACE : 0;
    if (address == GATEWAY_ADDRESS && length == sizeof(uint32_t) &&
        HCA_FUNCTION(pci)->host) {
        pass_gateway(pci, space);
    }
}

static void reset_gateway(Object *object, ResetType type)
{
    pci_set_long(PCI_DEVICE(object)->config + GATEWAY_LOCK, 0);
    hca_cx4_gateway_reset(HCA_FUNCTION(object)->host);
}

static bool fit(HcaDevice *hca, Error **errp)
{
    const uint32_t *limits = hca->config.max_objects;
    HcaPortType type = hca->config.port_types[0];

    if (type == HCA_PORT_IWARP) {
        error_setg(errp,
                   "a ConnectX-4 has no iWARP: use link1=roce, or -device hca");
        return false;
    }
    if (type == HCA_PORT_ROCE && hca->vfs) {
        error_setg(errp, "hca-cx4 has VFs only on InfiniBand: leave out vfs, "
                         "or use -device hca");
        return false;
    }
    if (HCA_FUNCTION(hca)->vectors < MIN_VECTORS) {
        error_setg(errp, "this card's driver needs vectors=%u or more",
                   MIN_VECTORS);
        return false;
    }
    if (type == HCA_PORT_ROCE) {
        pci_config_set_class(PCI_DEVICE(hca)->config,
                             PCI_CLASS_NETWORK_ETHERNET);
    }
    add_gateway(PCI_DEVICE(hca));
    return check_limit("max-qps", limits[HCA_KIND_QP], errp) &&
           check_limit("max-cqs", limits[HCA_KIND_CQ], errp) &&
           check_limit("max-mrs", limits[HCA_KIND_REGION], errp);
}

static void cx4_class_init(ObjectClass *klass, HcaClassData *data)
{
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);
    HcaDeviceClass *hc = HCA_CLASS(klass);
    DeviceClass *dc = DEVICE_CLASS(klass);

    hc->model = &hca_cx4_model;
    hc->vf_device_id = CX4_VF_DEVICE_ID;
    hc->fit = fit;
    pc->vendor_id = CX4_VENDOR_ID;
    pc->device_id = CX4_DEVICE_ID;
    pc->revision = 0;
    pc->config_write = write_config;
    dc->desc = "RDMA adapter for the stock drivers of a ConnectX-4";
    dc->vmsd = &vmstate;
    RESETTABLE_CLASS(klass)->phases.exit = reset_gateway;
}

static const TypeInfo cx4_types[] = {
    {
        .name = TYPE_HCA_CX4,
        .parent = TYPE_HCA,
        .class_init = cx4_class_init,
    },
};

DEFINE_TYPES(cx4_types)
