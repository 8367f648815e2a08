/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Ethernet port of hca-cx4, with its queues and flow tables. */
#ifndef HCA_QTEST_CX4_NIC_H
#define HCA_QTEST_CX4_NIC_H

#include "cx4_work.h"
#include "wire.h"

#define TABLE 0xa8, 24
#define TABLE_LEVEL 0xc8, 8
#define TABLE_LOG_SIZE 0xd8, 8
#define TABLE_FORWARDS_MISSES 0xc4, 4
#define TABLE_MISS 0xe8, 24
#define DOMAIN_NUMBER 0x228, 24
#define ENTRY_INDEX 0x100, 32
#define FRAME 60
#define LAST_MAC_BYTE 0x68, 8 /* of the destination, in a match */

typedef struct Nic {
    Cx4 *cx;
    Wire *wire;
    uint32_t domain;
} Nic;

Nic nic_new(void);
/* An SQ, or with no TIS an RQ. It is ready. */
Cx4Qp *nic_queue_new(Cx4 *cx, uint32_t tis);
uint32_t nic_tir_to(const Nic *nic, const Cx4Qp *rq);
uint32_t nic_table_new(Cx4 *cx, unsigned level);
uint32_t nic_group_new(Cx4 *cx, uint32_t table, uint8_t mask);
/* Returns the status. A destination is a TIR with 2 in its top byte. */
uint8_t nic_set_entry(Cx4 *cx, uint32_t table, uint32_t group, uint8_t byte,
                      uint32_t destination);
/* Its addresses and ports are those of a published RSS vector. */
WireFrame *nic_frame_to(uint8_t last_byte);
const uint8_t *nic_expect_arrival(const Nic *nic, Cx4Qp *rq, uint8_t last_byte);

#endif
