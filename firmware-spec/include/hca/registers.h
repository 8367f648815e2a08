/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* PCI identity, the initialization segment and doorbell pages. */
#ifndef HCA_SPEC_REGISTERS_H
#define HCA_SPEC_REGISTERS_H

#include <hca/types.h>

#define HCA_PCI_VENDOR_ID 0x1af4
#define HCA_PCI_DEVICE_ID 0x10f0
#define HCA_PCI_VF_DEVICE_ID 0x10f1
#define HCA_PCI_CLASS 0x0207
#define HCA_PCI_REVISION 1

/* All are 64-bit memory BARs; all but a PF's first are prefetchable. */
enum hca_bar {
	HCA_BAR_CONTROL = 0, /* initialization segment, MSI-X table and PBA */
	HCA_BAR_DOORBELLS = 2, /* doorbell pages */
	HCA_BAR_MEMORY = 4, /* device memory; absent without the feature */
};

#define HCA_CONTROL_BAR_SIZE 0x4000
#define HCA_MSIX_TABLE_OFFSET 0x2000
#define HCA_MSIX_PBA_OFFSET 0x3000

#define HCA_MAGIC 0x31616368 /* "hca1" */

/* A driver needs an equal major version. Minor versions only add. */
#define HCA_INTERFACE_MAJOR 1
#define HCA_INTERFACE_MINOR 0

enum hca_function_state {
	HCA_STATE_DISABLED = 0, /* after reset and DISABLE_HCA */
	HCA_STATE_ENABLED = 1, /* after ENABLE_HCA and TEARDOWN_HCA */
	HCA_STATE_RUNNING = 2, /* after INIT_HCA */
	HCA_STATE_FAILED = 3, /* no DMA or commands until reset; see health */
};

enum hca_health_syndrome {
	HCA_HEALTH_OK = 0,
	HCA_HEALTH_COMMAND_DMA = 1, /* slot `detail` was out of reach */
	HCA_HEALTH_EQ_DMA = 2, /* the ring of EQ `detail` was out of reach */
	HCA_HEALTH_EQ_OVERRUN = 3, /* too many events waited for EQ `detail` */
	HCA_HEALTH_INTERNAL = 4, /* no fault of the driver's; `detail` is opaque */
	HCA_HEALTH_HALTED = 8, /* the driver wrote to `halt` */
};

/* The health counter advances at least this often, unless FAILED. */
#define HCA_HEALTH_PERIOD_MS 100

/* EQ doorbells: the EQ's number above the low bits of its consumer count. */
#define HCA_EQ_DOORBELL_NUMBER_SHIFT 24
#define HCA_EQ_DOORBELL_COUNT_MASK 0xffffff

/* At offset 0 of HCA_BAR_CONTROL. Accesses are aligned and 32 bits wide. */
struct hca_init_segment {
	__le32 magic; /* RO: HCA_MAGIC */
	__le32 interface_version; /* RO: major << 16 | minor */
	__le32 firmware_revision; /* RO: major << 24 | minor << 16 | patch */
	__le32 state; /* RO: enum hca_function_state */
	__le32 command_slots; /* RO: slots in the command queue, at most 32 */
	__le32 reserved0;
	__le32 command_queue_low; /* RW while DISABLED; page-aligned */
	__le32 command_queue_high; /* RW while DISABLED; starts the queue */
	__le32 command_doorbell; /* WO: bit N submits slot N */
	__le32 reserved1;
	__le32 eq_update; /* WO: reports an EQ's consumer count */
	__le32 eq_arm; /* WO: the same, and asks for one interrupt */
	__le32 clock_low; /* RO: the device clock, in nanoseconds */
	__le32 clock_high; /* RO: read high, low and high again */
	__le32 reserved2[2];
	__le32 health_counter; /* RO: advances while the function is well */
	__le32 health_syndrome; /* RO: enum hca_health_syndrome */
	__le32 health_detail; /* RO: depends on the syndrome */
	__le32 halt; /* WO: any value makes the function FAILED */
	__le32 health_time_low; /* RO: the device clock at the failure */
	__le32 health_time_high; /* RO */
	__le32 reserved4[10];
};
HCA_ASSERT_SIZE(hca_init_segment, 128);

/*
 * Doorbell page N starts at N << log_doorbell_page_size (see INIT_HCA) in
 * HCA_BAR_DOORBELLS. Accesses are aligned and 32 bits wide.
 */
struct hca_doorbell_page {
	__le32 send; /* WO: a QP's handle; its send queue has new requests */
	__le32 arm_cq; /* WO: a CQ's handle; one event for any completion */
	__le32 arm_cq_solicited; /* WO: the same, for solicited or failed ones */
	__le32 mode; /* RO: HCA_MODE_STRICT, or 0 */
	__le32 idle; /* RO: empty polls of a CQ until the next read; 0 for never */
};
HCA_ASSERT_SIZE(hca_doorbell_page, 20);

#define HCA_MODE_STRICT 1

#endif
