/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The QOM type behind `-device hca`. */
#ifndef HCA_PCI_DEVICE_H
#define HCA_PCI_DEVICE_H

#include "native/native.h"
#include "pci/bus.h"
#include "pci/capture.h"
#include "pci/machine.h"
#include "qom/object.h"
#include "system/runstate.h"

#define TYPE_HCA "hca"
OBJECT_DECLARE_SIMPLE_TYPE(HcaDevice, HCA)

struct HcaDevice {
    PCIDevice parent_obj;

    /* Properties */
    HcaConfig config;
    uint32_t ports;
    uint32_t mtu;
    uint32_t vectors;
    char *cables[HCA_MAX_PORTS];
    uint64_t port_guids[HCA_MAX_PORTS];
    HcaDeviceCapture capture;

    MemoryRegion control;
    MemoryRegion doorbells;
    MemoryRegion memory;
    HcaQemuMachine machine;
    HcaPciBus bus;
    VMChangeStateEntry *run_state;
    HcaAdapter *adapter;
    HcaNative *native; /* NULL unless realized */
};

void hca_properties_add(DeviceClass *dc);
/* Checks the properties, and completes `config` from them. */
bool hca_properties_apply(HcaDevice *hca, Error **errp);

#endif
