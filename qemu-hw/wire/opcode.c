/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes and decodes BTH opcodes. */
#include "wire/opcode.h"

#include <glib.h>

#define TRANSPORT_SHIFT 5
#define ROW_MASK 0x1f

enum {
    MIDDLE = 0,
    FIRST = 1,
    LAST = 2,
    ONLY = FIRST | LAST
};

enum {
    DC = 1 << HCA_TRANSPORT_DC,
    RELIABLE = 1 << HCA_TRANSPORT_RC | 1 << HCA_TRANSPORT_XRC | DC,
    CONNECTED = RELIABLE | 1 << HCA_TRANSPORT_UC,
    ANY = CONNECTED | 1 << HCA_TRANSPORT_UD,
};

enum {
    DATA = HCA_HAS_PAYLOAD,
    RETH = HCA_HAS_RETH,
    AETH = HCA_HAS_AETH,
    MASKED_ATOMIC = HCA_HAS_ATOMIC_ETH | DATA,
};

typedef struct Row {
    unsigned transports;
    HcaOperation operation;
    unsigned position;
    unsigned parts;
    HcaTrailer trailer;
} Row;

#define NONE HCA_TRAILER_NONE
#define IMMEDIATE HCA_TRAILER_IMMEDIATE
#define INVALIDATE HCA_TRAILER_INVALIDATE

static const Row rows[ROW_MASK + 1] = {
    [0x00] = { CONNECTED, HCA_OP_SEND, FIRST, DATA, NONE },
    [0x01] = { CONNECTED, HCA_OP_SEND, MIDDLE, DATA, NONE },
    [0x02] = { CONNECTED, HCA_OP_SEND, LAST, DATA, NONE },
    [0x03] = { CONNECTED, HCA_OP_SEND, LAST, DATA, IMMEDIATE },
    [0x04] = { ANY, HCA_OP_SEND, ONLY, DATA, NONE },
    [0x05] = { ANY, HCA_OP_SEND, ONLY, DATA, IMMEDIATE },
    [0x06] = { CONNECTED, HCA_OP_WRITE, FIRST, RETH | DATA, NONE },
    [0x07] = { CONNECTED, HCA_OP_WRITE, MIDDLE, DATA, NONE },
    [0x08] = { CONNECTED, HCA_OP_WRITE, LAST, DATA, NONE },
    [0x09] = { CONNECTED, HCA_OP_WRITE, LAST, DATA, IMMEDIATE },
    [0x0a] = { CONNECTED, HCA_OP_WRITE, ONLY, RETH | DATA, NONE },
    [0x0b] = { CONNECTED, HCA_OP_WRITE, ONLY, RETH | DATA, IMMEDIATE },
    [0x0c] = { RELIABLE, HCA_OP_READ, ONLY, RETH, NONE },
    [0x0d] = { RELIABLE, HCA_OP_READ_RESPONSE, FIRST, AETH | DATA, NONE },
    [0x0e] = { RELIABLE, HCA_OP_READ_RESPONSE, MIDDLE, DATA, NONE },
    [0x0f] = { RELIABLE, HCA_OP_READ_RESPONSE, LAST, AETH | DATA, NONE },
    [0x10] = { RELIABLE, HCA_OP_READ_RESPONSE, ONLY, AETH | DATA, NONE },
    [0x11] = { RELIABLE, HCA_OP_ACK, ONLY, AETH, NONE },
    [0x12] = { RELIABLE, HCA_OP_ATOMIC_ACK, ONLY, AETH | HCA_HAS_ATOMIC_ACK_ETH,
               NONE },
    [0x13] = { RELIABLE, HCA_OP_COMPARE_SWAP, ONLY, HCA_HAS_ATOMIC_ETH, NONE },
    [0x14] = { RELIABLE, HCA_OP_FETCH_ADD, ONLY, HCA_HAS_ATOMIC_ETH, NONE },
    [0x15] = { DC, HCA_OP_DISCONNECT, ONLY, 0, NONE },
    [0x16] = { RELIABLE, HCA_OP_SEND, LAST, DATA, INVALIDATE },
    [0x17] = { RELIABLE, HCA_OP_SEND, ONLY, DATA, INVALIDATE },
    [0x1c] = { RELIABLE, HCA_OP_FLUSH, ONLY, HCA_HAS_FETH | RETH, NONE },
    [0x1d] = { RELIABLE, HCA_OP_ATOMIC_WRITE, ONLY, RETH | DATA, NONE },
    /* The specification reserves these two. */
    [0x1e] = { RELIABLE, HCA_OP_COMPARE_SWAP, ONLY, MASKED_ATOMIC, NONE },
    [0x1f] = { RELIABLE, HCA_OP_FETCH_ADD, ONLY, MASKED_ATOMIC, NONE },
};

/* Where the search may start, for those that are sent most. */
static const uint8_t first_rows[HCA_OP_ATOMIC_ACK + 1] = {
    [HCA_OP_WRITE] = 0x06,
    [HCA_OP_READ] = 0x0c,
    [HCA_OP_READ_RESPONSE] = 0x0d,
    [HCA_OP_ACK] = 0x11,
};

bool hca_opcode_decode(uint8_t byte, HcaOpcode *opcode)
{
    const Row *row = &rows[byte & ROW_MASK];
    unsigned transport = byte >> TRANSPORT_SHIFT;

    *opcode = (HcaOpcode){
        .transport = transport,
        .operation = row->operation,
        .trailer = row->trailer,
        .first = row->position & FIRST,
        .last = row->position & LAST,
        .masked = row->parts == MASKED_ATOMIC,
    };
    return row->transports & 1U << transport;
}

uint8_t hca_opcode_encode(const HcaOpcode *opcode)
{
    unsigned position = (opcode->first ? FIRST : 0) | (opcode->last ? LAST : 0);
    HcaTrailer trailer = opcode->last ? opcode->trailer : NONE;

    for (unsigned i = first_rows[opcode->operation]; i <= ROW_MASK; i++) {
        if (rows[i].operation == opcode->operation &&
            rows[i].position == position && rows[i].trailer == trailer &&
            (rows[i].parts == MASKED_ATOMIC) == opcode->masked &&
            rows[i].transports & 1U << opcode->transport) {
            return (uint8_t)(opcode->transport << TRANSPORT_SHIFT | i);
        }
    }
    g_assert_not_reached();
}

unsigned hca_opcode_parts(uint8_t byte)
{
    const Row *row = &rows[byte & ROW_MASK];
    unsigned transport = byte >> TRANSPORT_SHIFT;
    unsigned parts = row->parts;

    if (row->trailer != NONE) {
        parts |= HCA_HAS_TRAILER;
    }
    if (transport == HCA_TRANSPORT_UD) {
        parts |= HCA_HAS_DETH;
    }
    if (transport == HCA_TRANSPORT_XRC &&
        !hca_operation_is_response(row->operation)) {
        parts |= HCA_HAS_XRCETH;
    }
    if (transport == HCA_TRANSPORT_DC &&
        !hca_operation_is_response(row->operation)) {
        parts |= HCA_HAS_DCETH;
    }
    return parts;
}
