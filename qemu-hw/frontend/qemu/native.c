/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `-device hca`. */
#include "qemu/osdep.h"

#include "model/native/native.h"

#include "frontend/qemu/device.h"
#include "frontend/qemu/migration.h"
#include "qemu/module.h"

#define TYPE_HCA_NATIVE "hca"

static const VMStateDescription vmstate = HCA_VMSTATE(TYPE_HCA_NATIVE);

static void native_class_init(ObjectClass *klass, HcaClassData *data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);

    HCA_CLASS(klass)->model = &hca_native_model;
    HCA_CLASS(klass)->vf_device_id = HCA_PCI_VF_DEVICE_ID;
    PCI_DEVICE_CLASS(klass)->device_id = HCA_PCI_DEVICE_ID;
    dc->desc = "RDMA adapter for InfiniBand and Ethernet";
    dc->vmsd = &vmstate;
    hca_native_properties_add(dc);
}

static const TypeInfo native_types[] = {
    {
        .name = TYPE_HCA_NATIVE,
        .parent = TYPE_HCA,
        .class_init = native_class_init,
    },
};

DEFINE_TYPES(native_types)
