/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An RNIC, and at the other end of its cable a bare TCP that a test drives. */
#ifndef HCA_TEST_IWARP_PEER_H
#define HCA_TEST_IWARP_PEER_H

#include "connection.h"
#include "transport/iwarp/rnic.h"
#include "driver/script.h"

#define SERVICE 7174
#define MPA_REQUEST "4d504120494420526571204672616d65 "
#define MPA_REPLY "4d504120494420526570204672616d65 "

typedef struct Peer {
    HcaMachine *m;
    Side side;
    HcaListener *listener;
    HcaConnection *connection; /* the RNIC's, once the test has it */

    HcaLink *link;
    HcaTimerList timers;
    HcaTcpPool pool;
    HcaRoute route;
    HcaTcp tcp;
    /* If set, it may change each segment that leaves. */
    void (*tamper)(uint8_t *segment, uint32_t length);
    FILE *script;
} Peer;

/* From host `from` to the SERVICE of host `to`, at 10.0.0.N or fd00::N. */
HcaRoute route_between(unsigned from, unsigned to, bool ipv6);
HcaListener *side_listen(Side *side, uint32_t backlog);
/* The request that must be waiting. */
HcaConnection *take_request(HcaListener *listener);
HcaConnection *side_dial(Side *side, HcaRoute route, HcaOffer offer);

/* The RNIC is host 1, and listens. */
Peer *peer_new(void);
void peer_free(Peer *peer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Peer, peer_free)

/* These open the TCP connection: to the RNIC, or by the RNIC. */
void peer_call(Peer *peer);
void peer_be_called(Peer *peer, HcaOffer offer);
/* Calls, and has the request accepted with a depth of 2 each way. */
void peer_establish(Peer *peer, const char *request);

/* In one segment. Each runs the machine afterwards. */
void peer_write(Peer *peer, const uint8_t *bytes, size_t length);
void peer_say(Peer *peer, const char *hex);
/* Consumes what has come, which must be this. */
void peer_expect(Peer *peer, const char *hex);

/* Both go by its length field. The size is with padding and CRC. */
size_t fpdu_size(const uint8_t *fpdu);
void fpdu_seal(uint8_t *fpdu);
/* Appends an FPDU, given in hex without its length, padding and CRC. */
void fpdu_append(GByteArray *stream, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

#endif
