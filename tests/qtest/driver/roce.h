/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ethernet ports, their GIDs, and QPs that reach each other by RoCE. */
#ifndef HCA_QTEST_ROCE_H
#define HCA_QTEST_ROCE_H

#include "wire.h"
#include "work.h"

#include <hca/ethernet.h>

#define JUMBO_MTU 9000

/* All of these are about port 1. */
struct hca_reg_ethernet ethernet_query(Card *card);
struct hca_reg_ethernet_counters ethernet_counters(Card *card);
HcaMac ethernet_mac(Card *card);
uint8_t ethernet_set_mac(Card *card, HcaMac mac);
uint8_t ethernet_set_mtu(Card *card, uint16_t mtu);
/* Brings it up, waits for carrier, and sets JUMBO_MTU. It returns the card. */
Card *ethernet_bring_up(Card *card);

/* Waits until a counter is as high as it must get. */
#define expect_counted(card, counter, value)                            \
    do {                                                                \
        WAIT_UNTIL(ethernet_counters(card).counter >= (value));         \
        g_assert_cmpuint(ethernet_counters(card).counter, ==, (value)); \
    } while (0)

/* From an IPv4 or IPv6 address. */
HcaGid gid_of(const char *address);
/* Entry 0, with the function's MAC and no VLAN. */
struct hca_set_gid gid_entry(Card *card, uint8_t type, const char *address);
uint8_t gid_set(Card *card, struct hca_set_gid entry);
/* The same entry. VLAN 0 stands for none. */
void gid_add(Card *card, uint8_t type, const char *address, uint16_t vlan);

/* From entry 0 to that of the other function. */
struct hca_address_vector roce_path_to(Card *card);
struct hca_wqe_datagram roce_datagram_to(const Qp *peer);
/* In RTS. */
Pair roce_pair(Card *a, Card *b, enum hca_qp_type type);
/* Sends `length` new bytes from a to b, and returns b's completion. */
struct hca_cqe roce_exchange(Pair *pair, uint32_t length);

/* An adapter and a QP in RTS, facing a station that the test plays. */
typedef struct Facing {
    Card *card;
    Wire *wire;
    Qp *qp;
    Region *region;
    HcaPacket from_station; /* a send of "hello", in sequence */
} Facing;

#define STATION_QPN 0x123
#define STATION_MAC ((HcaMac){ { 0x02, 0, 0, 0, 0, 0x99 } })

/* `properties` is empty or ends with a comma. */
Facing *facing_new(const char *properties, enum hca_qp_type type,
                   HcaFraming framing);
/* For a function that is up already. */
Facing *facing_of(Card *card, Wire *wire, enum hca_qp_type type,
                  HcaFraming framing);
void facing_post_send(Facing *facing, uint32_t length);
/* Sends `from_station`, which must be received; returns the completion. */
struct hca_cqe facing_hears_hello(Facing *facing);

#endif
