/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fields of the ConnectX-4's layouts: the first bit, and the width. Those with
 * an argument are in a context, or in segment `n` of a work request.
 */
#ifndef HCA_QTEST_CX4_FIELDS_H
#define HCA_QTEST_CX4_FIELDS_H

#define CONTEXT_ID 0x10, 16
#define MODIFIER 0x30, 16
#define NUMBER 0x48, 24
#define OTHER_VPORT 0x40, 1
#define FUNCTION_ID 0x50, 16
#define PAGE_COUNT 0x60, 32
#define REGISTER_ID 0x50, 16
#define CHANGES 0x80, 64
#define PAGE_LIST 0x880, 64
/* In what follows the header: capabilities, a register, a key or a vport. */
#define BODY(bit, width) 0x80 + (bit), width

#define UCTX_RIGHTS 0x80, 32
#define UMEM_LOG_PAGE 0x11b, 5
#define UMEM_FIRST_BYTE 0x120, 32
#define UMEM_PAGE_COUNT 0x140, 64
#define UMEM_PAGE(n) 0x180 + (n) * 64, 64

#define EQ_NUMBER 0x58, 8
#define RING_LOG_ENTRIES 0xe3, 5
#define RING_UAR 0xe8, 24
#define RING_LOG_PAGE 0x143, 5
#define EQ_VECTOR 0x134, 12
#define EQ_EVENTS 0x2c0, 64
#define CQ_EQ 0x120, 32
#define CQ_RECORD 0x240, 64
#define CQ_PERIOD 0x104, 12
#define CQ_WIDE 0x88, 3
#define CQ_COMPRESSION 0x91, 3
#define CQ_RECORD_IN_UMEM 0x86, 1
#define CQ_RECORD_UMEM 0xa0, 32
#define CQ_UMEM_OFFSET 0x280, 64
#define CQ_UMEM 0x2c0, 32
#define CQ_IN_UMEM 0x2e0, 1

#define KEY_FREE(base) (base) + 0x01, 1
#define KEY_UPDATABLE(base) (base) + 0x10, 1
#define KEY_RIGHTS(base) (base) + 0x11, 4
#define KEY_MODE(base) (base) + 0x16, 2
#define KEY_QPN(base) (base) + 0x20, 24
#define KEY_BYTE(base) (base) + 0x38, 8
#define KEY_ENDLESS(base) (base) + 0x60, 1
#define KEY_SIGNED(base) (base) + 0x61, 1
#define KEY_INVALIDABLE(base) (base) + 0x67, 1
#define KEY_PD(base) (base) + 0x68, 24
#define KEY_IOVA(base) (base) + 0x80, 64
#define KEY_LENGTH(base) (base) + 0xc0, 64
#define KEY_CAPACITY(base) (base) + 0x1a0, 32
#define KEY_LOG_PAGE(base) (base) + 0x1da, 6
#define KEY_IN_UMEM 0x61, 1
#define KEY_GIVEN 0x300, 32
#define KEY_UMEM 0x320, 32
#define KEY_UMEM_OFFSET 0x340, 64
/* Bases for those. */
#define IN_COMMAND 0x80
#define IN_UMR 0x200

#define QP_OPTIONS 0x80, 32
#define QPC(bit, width) 0xc0 + (bit), width
#define QP_STATE QPC(0x000, 4)
#define QP_TYPE QPC(0x008, 8)
#define QP_MIGRATION QPC(0x013, 2)
#define QP_PD QPC(0x028, 24)
#define QP_MTU QPC(0x040, 3)
#define QP_LOG_RECV_ENTRIES QPC(0x049, 4)
#define QP_LOG_SEND_ENTRIES QPC(0x051, 4)
#define QP_COUNTER_SET QPC(0x060, 8)
#define QP_UAR QPC(0x068, 24)
#define QP_LOG_PAGE QPC(0x0a3, 5)
#define QP_PEER QPC(0x0a8, 24)
#define QP_DLID QPC(0x0f0, 16)
#define QP_TIMEOUT QPC(0x100, 5)
#define QP_PORT QPC(0x1e8, 8)
#define QP_LOG_READS QPC(0x388, 3)
#define QP_RETRIES QPC(0x38d, 3)
#define QP_RNR_RETRIES QPC(0x390, 3)
#define QP_PRIVILEGED QPC(0x394, 1)
#define QP_SEND_CQ QPC(0x3e8, 24)
#define QP_LOG_ANSWERS QPC(0x488, 3)
#define QP_ATOMIC_MODE QPC(0x48c, 4)
#define QP_RIGHTS QPC(0x490, 3)
#define QP_RNR_TIMER QPC(0x4a3, 5)
#define QP_RECV_CQ QPC(0x4e8, 24)
#define QP_RECORD QPC(0x500, 64)
#define QP_QUEUE_KEY QPC(0x540, 32)
#define QP_RECV_TYPE QPC(0x565, 3)
#define QP_SRQ QPC(0x568, 24)
#define QP_ANSWERS_IN_CQE QPC(0x630, 8)
#define QP_RECEIVES_IN_CQE QPC(0x638, 8)
#define QP_RECORD_IN_UMEM QPC(0x683, 1)
#define QP_RECORD_UMEM QPC(0x720, 32)
#define QP_UMEM_OFFSET 0x800, 64
#define QP_UMEM 0x840, 32
#define QP_IN_UMEM 0x860, 1

/* Of an SQ, an RQ or an RMP. */
#define QUEUE_PRESENT_STATE 0x40, 4
#define QUEUE_STATE 0x108, 4
#define QUEUE_CQ 0x148, 24
#define WQ(bit, width) 0x280 + (bit), width
#define WQ_TYPE WQ(0x000, 4)
#define WQ_LIMIT WQ(0x030, 16)
#define WQ_PD WQ(0x048, 24)
#define WQ_UAR WQ(0x068, 24)
#define WQ_RECORD WQ(0x080, 64)
#define WQ_LOG_STRIDE WQ(0x10c, 4)
#define WQ_LOG_ENTRIES WQ(0x11b, 5)
#define WQ_IN_UMEMS WQ(0x120, 2)
#define WQ_RECORD_UMEM WQ(0x140, 32)
#define WQ_UMEM WQ(0x160, 32)

#define SEGMENT(n, bit, width) (n) * 128 + (bit), width
#define WQE_MODIFIER SEGMENT(0, 0x00, 8)
#define WQE_INDEX SEGMENT(0, 0x08, 16)
#define WQE_QPN SEGMENT(0, 0x20, 24)
#define WQE_SEGMENTS SEGMENT(0, 0x3a, 6)
#define WQE_IMMEDIATE SEGMENT(0, 0x60, 32)

#define CQE_HASH 0x060, 32
#define CQE_FRAME_SUM 0x0a0, 16
#define CQE_IMMEDIATE 0x120, 32
#define CQE_LENGTH 0x160, 32
#define CQE_VENDOR_CODE 0x1b0, 8
#define CQE_SYNDROME 0x1b8, 8
#define CQE_QPN 0x1c8, 24
#define CQE_COUNTER 0x1e0, 16
#define CQE_KIND 0x1f8, 4
#define CQE_FORMAT 0x1fc, 2

#define EQE_TYPE 0x008, 8
#define EQE_ROLE 0x1a0, 8
#define EQE_QUEUE 0x1c8, 24

#endif
