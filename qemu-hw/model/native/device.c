/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The native model's PCI description, and the properties that only it has. */
#include "model/common/pci.h"
#include "model/common/properties.h"
#include "model/native/shared/state.h"

const HcaPciDescription hca_native_pci = {
    .vendor_id = HCA_PCI_VENDOR_ID,
    .device_id = HCA_PCI_DEVICE_ID,
    .vf_device_id = HCA_PCI_VF_DEVICE_ID,
    .product = "hca RDMA adapter",
    .part_number = "HCA-NATIVE",
    .revision = HCA_PCI_REVISION,
    .vf_revision = HCA_PCI_REVISION,
    .class_id = HCA_PCI_CLASS,
    .ethernet_class_id = HCA_PCI_CLASS,
    .bars[HCA_BAR_CONTROL] = { "hca-control", .size = HCA_CONTROL_BAR_SIZE },
    .bars[HCA_BAR_DOORBELLS] = { "hca-doorbells", HCA_DOORBELL_BAR_SIZE, .prefetchable = true },
    .bars[HCA_BAR_MEMORY] = { "hca-memory", HCA_DEVICE_MEMORY_SIZE, .prefetchable = true, .is_device_memory = true },
    .doorbells.bar = HCA_BAR_DOORBELLS,
    .msix = {
        .bar = HCA_BAR_CONTROL,
        .table_offset = HCA_MSIX_TABLE_OFFSET,
        .pba_offset = HCA_MSIX_PBA_OFFSET,
        .max_vectors = HCA_MAX_VECTORS,
        .max_vf_vectors = HCA_MAX_VF_VECTORS,
    },
};

const HcaProperty hca_native_properties[] = {
    HCA_LIMIT_PROPERTY("max-sges", max_sges),
    HCA_LIMIT_PROPERTY("max-inline", max_inline),
    HCA_FEATURE_PROPERTY("uc", UC),
    HCA_FEATURE_PROPERTY("srq", SRQ),
    HCA_FEATURE_PROPERTY("srq-resize", SRQ_RESIZE),
    HCA_FEATURE_PROPERTY("xrc", XRC),
    HCA_FEATURE_PROPERTY("atomics", ATOMICS),
    HCA_FEATURE_PROPERTY("atomic-write", ATOMIC_WRITE),
    HCA_FEATURE_PROPERTY("flush", FLUSH),
    HCA_FEATURE_PROPERTY("fast-registration", FAST_REGISTRATION),
    HCA_FEATURE_PROPERTY("windows", WINDOWS),
    HCA_FEATURE_PROPERTY("reregistration", REREGISTRATION),
    HCA_FEATURE_PROPERTY("device-memory", DEVICE_MEMORY),
    HCA_FEATURE_PROPERTY("path-migration", PATH_MIGRATION),
    HCA_FEATURE_PROPERTY("multicast", MULTICAST),
    HCA_FEATURE_PROPERTY("block-loopback", BLOCK_LOOPBACK),
    HCA_FEATURE_PROPERTY("cq-resize", CQ_RESIZE),
    HCA_FEATURE_PROPERTY("cq-moderation", CQ_MODERATION),
    HCA_FEATURE_PROPERTY("timestamps", TIMESTAMPS),
    HCA_FEATURE_PROPERTY("checksum", CHECKSUM),
    HCA_FEATURE_PROPERTY("lso", LSO),
    HCA_FEATURE_PROPERTY("rss", RSS),
    HCA_FEATURE_PROPERTY("vlan-offload", VLAN),
    HCA_FEATURE_PROPERTY("counters", COUNTERS),
    HCA_FEATURE_PROPERTY("on-demand-paging", PAGING),
    HCA_FEATURE_PROPERTY("integrity", INTEGRITY),
    HCA_FEATURE_PROPERTY("tag-matching", TAG_MATCHING),
    HCA_FEATURE_PROPERTY("roce-v1", ROCE_V1),
    HCA_FEATURE_PROPERTY("cnp", CNP),
    { 0 },
};
