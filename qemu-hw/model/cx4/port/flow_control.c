/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers for pause frames, PFC, and what gives a frame its priority. */
#include "model/cx4/shared/register.h"

#define DSCP_ENTRIES 4 /* their offset */
#define DSCP_ENTRY_SETS 0x8000

/* In PFCC, and in QPTS. */
enum {
    CHANGED_PRIORITIES = CX4_FIELD(0x38, 8),
    SENDS_PAUSE = CX4_FIELD(0x40, 1),
    KEEPS_SENDS_PAUSE = CX4_FIELD(0x42, 1),
    PFC_SENT = CX4_FIELD(0x48, 8),
    OBEYS_PAUSE = CX4_FIELD(0x60, 1),
    KEEPS_OBEYS_PAUSE = CX4_FIELD(0x62, 1),
    PFC_OBEYED = CX4_FIELD(0x68, 8),
    TRUST = CX4_FIELD(0x3d, 3),
};

enum {
    TRUSTS_TAG = 1,
    TRUSTS_DSCP = 2,
};

static HcaEthPort *ethernet_of(HcaCommand *command)
{
    return &hca_cx4_port(command)->ethernet;
}

static void read_pause(HcaCommand *command, uint8_t *value)
{
    const HcaEthPort *port = ethernet_of(command);

    if (hca_cx4_is_ethernet(command->host)) {
        cx4_put(value, SENDS_PAUSE, !port->withholds_pause);
        cx4_put(value, OBEYS_PAUSE, !port->ignores_pause);
        cx4_put(value, PFC_SENT, port->pfc);
        cx4_put(value, PFC_OBEYED, port->pfc);
    }
}

static void write_pause(HcaCommand *command, const uint8_t *value)
{
    HcaEthPort *port = ethernet_of(command);
    uint32_t changed = cx4_get(value, CHANGED_PRIORITIES);
    uint32_t pfc = cx4_get(value, PFC_OBEYED) & changed;

    if (!hca_cx4_supported(command,
                           hca_cx4_is_ethernet(command->host) &&
                               pfc == (cx4_get(value, PFC_SENT) & changed),
                           "pfctx or pfcrx")) {
        return;
    }
    port->pfc = (uint8_t)((port->pfc & ~changed) | pfc);
    if (!cx4_get(value, KEEPS_SENDS_PAUSE)) {
        port->withholds_pause = !cx4_get(value, SENDS_PAUSE);
    }
    if (!cx4_get(value, KEEPS_OBEYS_PAUSE)) {
        port->ignores_pause = !cx4_get(value, OBEYS_PAUSE);
    }
}

static void read_trust(HcaCommand *command, uint8_t *value)
{
    cx4_put(value, TRUST,
            ethernet_of(command)->trusts_dscp ? TRUSTS_DSCP : TRUSTS_TAG);
}

static void write_trust(HcaCommand *command, const uint8_t *value)
{
    unsigned trust = cx4_get(value, TRUST);

    if (hca_cx4_supported(command, trust == TRUSTS_TAG || trust == TRUSTS_DSCP,
                          "trust_state")) {
        ethernet_of(command)->trusts_dscp = trust == TRUSTS_DSCP;
    }
}

static void read_priorities(HcaCommand *command, uint8_t *value)
{
    for (size_t dscp = 0; dscp < HCA_DSCPS; dscp++) {
        hca_put16(value + DSCP_ENTRIES + 2 * dscp,
                  hca_dscp_priority(ethernet_of(command), (unsigned)dscp));
    }
}

static void write_priorities(HcaCommand *command, const uint8_t *value)
{
    for (size_t dscp = 0; dscp < HCA_DSCPS; dscp++) {
        uint16_t entry = hca_get16(value + DSCP_ENTRIES + 2 * dscp);

        if (entry & DSCP_ENTRY_SETS) {
            ethernet_of(command)->dscp_changes[dscp] =
                (entry ^ dscp / HCA_PRIORITIES) % HCA_PRIORITIES;
        }
    }
}

const HcaCx4Register hca_cx4_flow_control_registers[] = {
    /* QPTS, QPDPM and PFCC */
    { 0x4002, 8, 4, CX4_OF_PORT | CX4_OF_ETHERNET, read_trust, write_trust },
    { 0x4013, DSCP_ENTRIES + 2 * HCA_DSCPS, 4, CX4_OF_PORT | CX4_OF_ETHERNET,
      read_priorities, write_priorities },
    { 0x5007, 0x20, 4, CX4_OF_PORT, read_pause, write_pause },
    { 0 },
};
