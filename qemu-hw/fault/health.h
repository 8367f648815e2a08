/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the card's sensors and its PCI Express link show, as faults leave them.
 */
#ifndef HCA_FAULT_HEALTH_H
#define HCA_FAULT_HEALTH_H

#include "function/device.h"

/* In degrees Celsius. The card warns from the second on. */
#define HCA_USUAL_TEMPERATURE 52
#define HCA_CRITICAL_TEMPERATURE 105

/* In a fault's argument. 0 stands for the full link's. */
#define HCA_PCIE_LANES_SHIFT 8
#define HCA_PCIE_LANES 16

typedef struct HcaPcieLink {
    uint8_t generation;
    uint8_t lanes;
} HcaPcieLink;

unsigned hca_temperature(const HcaAdapter *adapter);
/* The slowest generation of PCI Express that cards of its rate have. */
HcaPcieLink hca_pcie_full_link(const HcaConfig *config);
HcaPcieLink hca_pcie_link(const HcaAdapter *adapter);
/* In Mb/s; 0 unless a fault has degraded the link. */
uint32_t hca_pcie_limit(const HcaAdapter *adapter);

#endif
