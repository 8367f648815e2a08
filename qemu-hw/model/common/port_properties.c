/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks the properties of each port, and chooses its link type and MAC. */
#include "model/common/properties.h"

#include "base/text.h"
#include "wire/ethernet.h"

#include <string.h>

static const char *const type_names[] = {
    [HCA_PORT_INFINIBAND] = "infiniband",
    [HCA_PORT_ROCE] = "roce",
    [HCA_PORT_IWARP] = "iwarp",
};

static const char *const netdev_names[HCA_MAX_PORTS] = { "netdev", "netdev2" };

static bool check_absent(const HcaOptions *options, unsigned index,
                         GError **error)
{
    HcaMac mac = options->port[index].mac;
    unsigned port = index + 1;

    if (options->port[index].cable) {
        return hca_refuse(error,
                          "cable%u has no port to plug into: add ports=%u",
                          port, port);
    }
    if (options->port[index].guid) {
        return hca_refuse(error, "port-guid%u names no port: add ports=%u",
                          port, port);
    }
    if (options->port[index].has_netdev || options->port[index].link ||
        !hca_mac_is_zero(&mac)) {
        return hca_refuse(error,
                          "%s, link%u and mac%u name no port: add ports=%u",
                          netdev_names[index], port, port, port);
    }
    return true;
}

static bool apply_type(HcaOptions *options, unsigned index, GError **error)
{
    bool has_netdev = options->port[index].has_netdev;
    HcaPortType type = has_netdev ? HCA_PORT_ROCE : HCA_PORT_INFINIBAND;
    const char *name = options->port[index].link;
    unsigned port = index + 1;

    if (name) {
        type = 0;
        while (type < G_N_ELEMENTS(type_names) &&
               strcmp(name, type_names[type]) != 0) {
            type++;
        }
    }
    if (type == G_N_ELEMENTS(type_names)) {
        hca_refuse(error, "link%u=%s is unknown: use infiniband, roce or iwarp",
                   port, name);
    } else if (has_netdev && type == HCA_PORT_INFINIBAND) {
        hca_refuse(error,
                   "%s carries only Ethernet: use link%u=roce or link%u=iwarp",
                   netdev_names[index], port, port);
    } else if (has_netdev && options->port[index].cable) {
        hca_refuse(error, "port %u has both %s and cable%u: remove one", port,
                   netdev_names[index], port);
    } else {
        options->config.port_types[index] = type;
        return true;
    }
    return false;
}

static bool apply_mac(HcaOptions *options, unsigned index, GError **error)
{
    HcaMac mac = options->port[index].mac;
    unsigned port = index + 1;

    if (options->config.port_types[index] == HCA_PORT_INFINIBAND) {
        if (!hca_mac_is_zero(&mac)) {
            hca_refuse(error,
                       "mac%u needs an Ethernet port: add %s= or link%u=roce",
                       port, netdev_names[index], port);
        }
        return hca_mac_is_zero(&mac);
    }
    if (hca_mac_is_multicast(&mac)) {
        return hca_refuse(
            error, "mac%u is a multicast address: make its first byte even",
            port);
    }
    if (hca_mac_is_zero(&mac)) {
        mac = hca_default_mac(options->config.guid, port);
    }
    options->config.macs[index] = mac;
    return true;
}

/* In PortInfo's codes for all that a port can train to. */
#define RATE(widths, speeds, extended)      \
    ((widths) << HCA_ABILITY_WIDTHS_SHIFT | \
     (speeds) << HCA_ABILITY_SPEEDS_SHIFT | \
     (extended) << HCA_ABILITY_EXTENDED_SPEEDS_SHIFT)

static bool apply_speed(HcaOptions *options, GError **error)
{
    static const HcaName rates[] = {
        { "sdr", RATE(3, 1, 0) },
        { "ddr", RATE(3, 3, 0) },
        { "qdr", RATE(3, 7, 0) },
        { "fdr", RATE(3, 7, 1) },
        { "edr", RATE(3, 7, 3) },
        { "hdr", RATE(3, 7, 7) },
        { "ndr", RATE(3, 7, 15) },
        { "10g", RATE(1, 7, 0) },
        { "25g", RATE(1, 7, 3) },
        { "40g", RATE(3, 7, 0) },
        { "50g", RATE(1, 7, 7) },
        { "100g", RATE(3, 7, 3) },
        { "200g", RATE(3, 7, 7) },
        { "400g", RATE(3, 7, 15) },
        { 0 },
    };
    const HcaName *rate = hca_name_find(rates, options->speed);
    g_autofree char *list = hca_names_list(rates);

    if (!rate) {
        return hca_refuse(error, "speed=%s is unknown: use %s", options->speed,
                          list);
    }
    options->config.rate = (HcaPortHardware){
        .widths = (uint8_t)(rate->value >> HCA_ABILITY_WIDTHS_SHIFT),
        .speeds = (uint8_t)(rate->value >> HCA_ABILITY_SPEEDS_SHIFT),
        .extended_speeds =
            (uint8_t)(rate->value >> HCA_ABILITY_EXTENDED_SPEEDS_SHIFT),
    };
    return true;
}

bool hca_port_options_apply(HcaOptions *options, GError **error)
{
    if (options->speed && !apply_speed(options, error)) {
        return false;
    }
    for (unsigned i = 0; i < HCA_MAX_PORTS; i++) {
        if (i < options->ports ? !apply_type(options, i, error) ||
                                     !apply_mac(options, i, error)
                               : !check_absent(options, i, error)) {
            return false;
        }
    }
    /* To Linux, a device is either an RNIC or a channel adapter. */
    if (options->ports > 1 &&
        (options->config.port_types[0] == HCA_PORT_IWARP) !=
            (options->config.port_types[1] == HCA_PORT_IWARP)) {
        return hca_refuse(error,
                          "iWARP cannot share an adapter with another link: "
                          "use link1=iwarp,link2=iwarp, or a second adapter");
    }
    return true;
}
