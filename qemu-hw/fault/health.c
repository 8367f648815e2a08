/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's temperature, and the speed and width of its PCI Express link. */
#include "fault/health.h"

#include "fault/fault.h"

enum {
    HDR = 4,
    NDR = 8,
};

unsigned hca_temperature(const HcaAdapter *adapter)
{
    const HcaFault *fault = hca_fault_latest(adapter, HCA_FAULT_OVERHEAT);

    return fault ? fault->argument : HCA_USUAL_TEMPERATURE;
}

HcaPcieLink hca_pcie_full_link(const HcaConfig *config)
{
    uint8_t speeds = config->rate.extended_speeds;
    uint8_t generation = speeds & NDR ? 5 : speeds & HDR ? 4 : 3;

    /* The native card's specification promises the fourth. */
    return (HcaPcieLink){ config->pf_per_port ? generation : MAX(generation, 4),
                          HCA_PCIE_LANES };
}

static uint8_t at_most(uint8_t full, uint8_t wanted)
{
    return wanted ? MIN(full, wanted) : full;
}

HcaPcieLink hca_pcie_link(const HcaAdapter *adapter)
{
    const HcaFault *fault = hca_fault_latest(adapter, HCA_FAULT_PCIE_SLOW);
    HcaPcieLink full = hca_pcie_full_link(&adapter->config);
    uint32_t wanted = fault ? fault->argument : 0;

    return (HcaPcieLink){
        at_most(full.generation, (uint8_t)wanted),
        at_most(full.lanes, (uint8_t)(wanted >> HCA_PCIE_LANES_SHIFT)),
    };
}

uint32_t hca_pcie_limit(const HcaAdapter *adapter)
{
    /* Of one lane, after its line code. */
    static const uint32_t rates[] = { 0, 2000, 4000, 7877, 15754, 31508 };
    HcaPcieLink link;

    if (!hca_faults_active(adapter, 1U << HCA_FAULT_PCIE_SLOW)) {
        return 0;
    }
    link = hca_pcie_link(adapter);
    return rates[link.generation] * link.lanes;
}
