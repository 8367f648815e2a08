/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A function's MAC, MTU and GID table on an Ethernet port. */
#include "function/eth_vport.h"

#include "base/bytes.h"
#include "function/function.h"
#include "wire/roce.h"

/* Locally administered. The rest of a default MAC comes from the GUID. */
#define MAC_PREFIX 0x5268
#define DEFAULT_MTU 1500
#define LOCALLY_ADMINISTERED 0x02

HcaMac hca_default_mac(uint64_t adapter_guid, unsigned port)
{
    uint64_t guid = adapter_guid + port;
    HcaMac mac;

    hca_put16(mac.raw, MAC_PREFIX);
    hca_put32(mac.raw + 2, (uint32_t)(guid >> 32 ^ guid));
    return mac;
}

static HcaMac default_mac(const HcaVport *vport)
{
    const HcaConfig *config = &vport->port->adapter->config;
    HcaMac mac = config->macs[vport->port->number - 1];

    /* Far from the bytes in which the MACs that users choose tend to differ. */
    if (hca_is_vf(vport->function)) {
        mac.raw[0] |= LOCALLY_ADMINISTERED;
        mac.raw[1] ^= vport->function->index;
    }
    return mac;
}

HcaMac hca_eth_vport_permanent_mac(const HcaVport *vport)
{
    return hca_mac_is_zero(&vport->settings.mac) ? default_mac(vport)
                                                 : vport->settings.mac;
}

bool hca_eth_vport_mac_is_taken(const HcaVport *vport, const HcaMac *mac)
{
    for (unsigned i = 0; i <= vport->port->adapter->config.vfs; i++) {
        const HcaVport *other = hca_port_vport(vport->port, i);
        HcaMac original;

        if (!other || other == vport) {
            continue;
        }
        original = default_mac(other);
        if (hca_macs_equal(mac, &other->ethernet.mac) ||
            hca_macs_equal(mac, &original)) {
            return true;
        }
    }
    return false;
}

bool hca_gid_entry_is_valid(const HcaGidEntry *entry)
{
    return entry->framing && entry->vlan <= HCA_HIGHEST_VLAN &&
           hca_mac_is_valid(&entry->mac) && !hca_gid_is_multicast(&entry->gid);
}

void hca_eth_vport_gids_changed(HcaEthVport *station)
{
    station->gids_end = HCA_ROCE_GIDS;
    while (station->gids_end && !station->gids[station->gids_end - 1].framing) {
        station->gids_end--;
    }
}

bool hca_eth_vport_has_gid_on(const HcaEthVport *station, const HcaMac *mac)
{
    for (unsigned i = 0; i < station->gids_end; i++) {
        const HcaGidEntry *entry = &station->gids[i];

        if (entry->framing && hca_macs_equal(mac, &entry->mac)) {
            return true;
        }
    }
    return false;
}

void hca_eth_vport_reset(HcaVport *vport)
{
    memset(&vport->ethernet, 0, sizeof(vport->ethernet));
    vport->ethernet.mac = hca_eth_vport_permanent_mac(vport);
    vport->ethernet.mtu = DEFAULT_MTU;
}

uint8_t hca_eth_vport_path_mtu(const HcaVport *vport)
{
    uint8_t code = vport->port->adapter->config.max_mtu;

    while (code > 1 &&
           hca_mtu_bytes(code) + HCA_ROCE_OVERHEAD > vport->ethernet.mtu) {
        code--;
    }
    return code;
}
