/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Two switches with two links between them, in a fabric:
 *
 *   a -1- left -7,8------7,8- right -1- c
 *   b -2-                           -2- d
 *   idle -3-
 *
 * a to d are hosts of the test's, and `idle` is the fabric's own.
 */
#ifndef HCA_TEST_RIG_H
#define HCA_TEST_RIG_H

#include "driver/script.h"
#include "fabric/fabric.h"
#include "subnet.h"

/* Each is the node's LID as well. */
typedef enum RigNode {
    A = 1,
    B,
    C,
    D,
    IDLE,
    LEFT,
    RIGHT
} RigNode;

#define GROUP_LID 0xc021

typedef struct RigHost {
    HcaNode *node;
    HcaNodePort *port;
    char *path;      /* of its cable, if it has one */
    GArray *packets; /* all that it received, without their payloads */
    uint8_t mad[HCA_MAD_BYTES]; /* the last payload of that size */
    bool takes_any_payload;
} RigHost;

/* How a STEP_FRAME begins. `where` is the length of the payload. */
typedef struct RigFrame {
    uint16_t burst_mtu;
    uint16_t header_length;
    uint8_t header[HCA_MAX_HEADER];
} RigFrame;

typedef struct Rig {
    HcaMachine *m;
    HcaTopology *topology;
    HcaFabric *fabric;
    RigHost hosts[D + 1];
    HcaTap tap;
    unsigned tapped;
    uint8_t mad[HCA_MAD_BYTES];
    uint8_t *data; /* in `mad` */
    FILE *script;
} Rig;

typedef void RigTest(Rig *r, const void *data);

/* The test starts with every link active, and routes over port 7. */
void rig_add_test(const char *path, RigTest *test);
/* The same by hand, for a zeroed rig. Unless `shared` is NULL, see
 * cable_to_switch(). */
void rig_set_up(Rig *r, const void *shared);
void rig_tear_down(Rig *r, const void *unused);

HcaNodePort *rig_port(Rig *r, RigNode node, unsigned port);
uint64_t rig_count(Rig *r, RigNode node, unsigned port, HcaPortCounter counter);

/* Starts a MAD in `mad`. */
void rig_request(Rig *r, uint8_t class, uint8_t method, uint16_t attribute,
                 uint32_t modifier);
/* These go straight to the node's agent, and leave the reply in `mad`. */
int rig_get(Rig *r, RigNode node, uint16_t attribute, uint32_t modifier);
int rig_set(Rig *r, RigNode node, uint16_t attribute, uint32_t modifier,
            const char *hex);
int rig_set_field(Rig *r, RigNode node, unsigned port, unsigned offset,
                  unsigned bits, uint64_t value);

/* Sends `mad` from a. Returns the status of the reply, now in `mad`, or
 * NO_REPLY. */
int rig_ask(Rig *r, uint16_t dlid);
/* Gives `mad` a directed route, of ports in hex, as it is when it leaves a. */
void rig_direct(Rig *r, const char *path);

/* A write, which is a burst above 4096 bytes. */
HcaPacket rig_packet(RigNode from, uint16_t to, uint32_t length);
/* Fills in a payload that follows from the PSN. False if the cable is full. */
bool rig_send(Rig *r, const HcaPacket *packet);
/* Sends and runs until idle. Returns how many frames reached that host. */
unsigned rig_deliver(Rig *r, const HcaPacket *packet, RigNode to);
/* Sends, with rising PSNs, until the fabric takes no more or `most` have gone.
 */
unsigned rig_flood(Rig *r, HcaPacket packet, unsigned most);

static inline const HcaPacket *rig_received(Rig *r, RigNode host,
                                            unsigned index)
{
    g_assert_cmpuint(index, <, r->hosts[host].packets->len);
    return &g_array_index(r->hosts[host].packets, HcaPacket, index);
}

#endif
