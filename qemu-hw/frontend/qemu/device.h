/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The QOM type that the PFs of all models derive from. */
#ifndef HCA_FRONTEND_QEMU_DEVICE_H
#define HCA_FRONTEND_QEMU_DEVICE_H

#include "frontend/qemu/capture.h"
#include "frontend/qemu/function.h"
#include "frontend/qemu/machine.h"
#include "frontend/qemu/netdev.h"
#include "qom/object.h"
#include "system/runstate.h"

#define TYPE_HCA "hca-adapter"
OBJECT_DECLARE_TYPE(HcaDevice, HcaDeviceClass, HCA)

struct HcaDeviceClass {
    PCIDeviceClass parent_class;

    const HcaModel *model;
    uint16_t vf_device_id;
    /* The model's own last step of applying the properties. May be NULL. */
    bool (*fit)(HcaDevice *hca, Error **errp);
};

struct HcaDevice {
    HcaPciFunction parent_obj;

    /* Properties */
    HcaConfig config;
    uint32_t ports;
    uint32_t mtu;
    uint32_t vfs;
    bool polls;
    char *cables[HCA_MAX_PORTS];
    char *link_names[HCA_MAX_PORTS];
    HcaNetdev netdevs[HCA_MAX_PORTS];
    uint64_t port_guids[HCA_MAX_PORTS];
    HcaDeviceCapture capture;
    char *first_rules;
    char **settings; /* see hca_properties_note() */

    HcaQemuMachine machine;
    VMChangeStateEntry *run_state;
    HcaAdapter *adapter;
};

/* Those of every model, and those that only the native one has. */
void hca_properties_add(DeviceClass *dc);
void hca_native_properties_add(DeviceClass *dc);
/* Lists as NAME=VALUE, before defaults are chosen, those that a guest sees. */
void hca_properties_note(HcaDevice *hca);
/* Checks the properties, and completes `config` from them. */
bool hca_properties_apply(HcaDevice *hca, Error **errp);
/* Its last step: the type and the MAC of each port. */
bool hca_port_types_apply(HcaDevice *hca, Error **errp);

/* Adds the SR-IOV capability and realizes the VFs, if there are to be any. */
bool hca_vfs_init(HcaDevice *hca, Error **errp);
/* The PF is 0. */
PCIDevice *hca_device_function(HcaDevice *hca, unsigned index);
/* Of the PF (0) or of VF `index - 1`. NULL past them, or unless realized. */
HcaHost *hca_device_host(HcaDevice *hca, unsigned index);

#endif
