/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties that make a port an Ethernet port. */
#include "qemu/osdep.h"

#include "frontend/qemu/device.h"

#include "base/bytes.h"
#include "qapi/error.h"
#include "wire/ethernet.h"

/* Locally administered. The rest of a default MAC comes from the GUID. */
#define MAC_PREFIX 0x5268

static const char *const type_names[] = {
    [HCA_PORT_INFINIBAND] = "infiniband",
    [HCA_PORT_ROCE] = "roce",
    [HCA_PORT_IWARP] = "iwarp",
};

static const char *const netdev_names[HCA_MAX_PORTS] = { "netdev", "netdev2" };

static HcaMac given_mac(const HcaDevice *hca, unsigned index)
{
    HcaMac mac;

    memcpy(&mac, hca->netdevs[index].conf.macaddr.a, sizeof(mac));
    return mac;
}

static bool check_absent(const HcaDevice *hca, unsigned index, Error **errp)
{
    HcaMac mac = given_mac(hca, index);
    unsigned port = index + 1;

    if (hca->cables[index]) {
        error_setg(errp, "cable%u has no port to plug into: add ports=%u", port,
                   port);
        return false;
    }
    if (hca->port_guids[index]) {
        error_setg(errp, "port-guid%u names no port: add ports=%u", port, port);
        return false;
    }
    if (hca_netdev_is_set(&hca->netdevs[index]) || hca->link_names[index] ||
        !hca_mac_is_zero(&mac)) {
        error_setg(errp, "%s, link%u and mac%u name no port: add ports=%u",
                   netdev_names[index], port, port, port);
        return false;
    }
    return true;
}

static bool apply_type(HcaDevice *hca, unsigned index, Error **errp)
{
    bool has_netdev = hca_netdev_is_set(&hca->netdevs[index]);
    HcaPortType type = has_netdev ? HCA_PORT_ROCE : HCA_PORT_INFINIBAND;
    const char *name = hca->link_names[index];
    unsigned port = index + 1;

    if (name) {
        type = 0;
        while (type < ARRAY_SIZE(type_names) &&
               strcmp(name, type_names[type]) != 0) {
            type++;
        }
    }
    if (type == ARRAY_SIZE(type_names)) {
        error_setg(errp, "link%u=%s is unknown: use infiniband, roce or iwarp",
                   port, name);
    } else if (has_netdev && type == HCA_PORT_INFINIBAND) {
        error_setg(errp,
                   "%s carries only Ethernet: use link%u=roce or link%u=iwarp",
                   netdev_names[index], port, port);
    } else if (has_netdev && hca->cables[index]) {
        error_setg(errp, "port %u has both %s and cable%u: remove one", port,
                   netdev_names[index], port);
    } else {
        hca->config.port_types[index] = type;
        return true;
    }
    return false;
}

static bool apply_mac(HcaDevice *hca, unsigned index, Error **errp)
{
    uint64_t guid = hca->config.guid + index + 1;
    HcaMac mac = given_mac(hca, index);
    unsigned port = index + 1;

    if (hca->config.port_types[index] == HCA_PORT_INFINIBAND) {
        if (!hca_mac_is_zero(&mac)) {
            error_setg(errp,
                       "mac%u needs an Ethernet port: add %s= or link%u=roce",
                       port, netdev_names[index], port);
        }
        return hca_mac_is_zero(&mac);
    }
    if (hca_mac_is_multicast(&mac)) {
        error_setg(errp,
                   "mac%u is a multicast address: make its first byte even",
                   port);
        return false;
    }
    if (hca_mac_is_zero(&mac)) {
        hca_put16(mac.raw, MAC_PREFIX);
        hca_put32(mac.raw + 2, (uint32_t)(guid >> 32 ^ guid));
    }
    hca->config.macs[index] = mac;
    memcpy(hca->netdevs[index].conf.macaddr.a, &mac, sizeof(mac));
    return true;
}

bool hca_port_types_apply(HcaDevice *hca, Error **errp)
{
    for (unsigned i = 0; i < HCA_MAX_PORTS; i++) {
        if (i < hca->ports
                ? !apply_type(hca, i, errp) || !apply_mac(hca, i, errp)
                : !check_absent(hca, i, errp)) {
            return false;
        }
    }
    /* To Linux, a device is either an RNIC or a channel adapter. */
    if (hca->ports > 1 && (hca->config.port_types[0] == HCA_PORT_IWARP) !=
                              (hca->config.port_types[1] == HCA_PORT_IWARP)) {
        error_setg(errp, "iWARP cannot share an adapter with another link: "
                         "use link1=iwarp,link2=iwarp, or a second adapter");
        return false;
    }
    return true;
}
