/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds an adapter's ports. */
#include "function/device.h"

bool hca_has_port_of(const HcaAdapter *adapter, HcaPortType type)
{
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        if (adapter->ports[i].type == type) {
            return true;
        }
    }
    return false;
}

HcaPort *hca_adapter_port(HcaAdapter *adapter, unsigned number)
{
    return number >= 1 && number <= adapter->config.ports
               ? &adapter->ports[number - 1]
               : NULL;
}
