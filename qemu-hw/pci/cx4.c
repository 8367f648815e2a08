/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `-device hca-cx4`. */
#include "qemu/osdep.h"

#include "cx4/cx4.h"

#include "pci/device.h"
#include "pci/migration.h"
#include "qapi/error.h"
#include "qemu/module.h"

#define TYPE_HCA_CX4 "hca-cx4"

/* Stock drivers bind by these. */
#define CX4_VENDOR_ID 0x15b3
#define CX4_DEVICE_ID 0x1013
#define CX4_VF_DEVICE_ID 0x1014

/* One for events, and one for completions. */
#define MIN_VECTORS 2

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
    return check_limit("max-qps", limits[HCA_KIND_QP], errp) &&
           check_limit("max-cqs", limits[HCA_KIND_CQ], errp) &&
           check_limit("max-mrs", limits[HCA_KIND_REGION], errp);
}

static void cx4_class_init(ObjectClass *klass, void *data)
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
    dc->desc = "RDMA adapter for the stock drivers of a ConnectX-4";
    dc->vmsd = &vmstate;
}

static const TypeInfo cx4_types[] = {
    {
        .name = TYPE_HCA_CX4,
        .parent = TYPE_HCA,
        .class_init = cx4_class_init,
    },
};

DEFINE_TYPES(cx4_types)
