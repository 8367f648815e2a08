/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One TCP connection. It takes and gives segments without IP headers or
 * checksums. Its owner looks at its fields after each call.
 */
#ifndef HCA_TRANSPORT_IWARP_TCP_TCP_H
#define HCA_TRANSPORT_IWARP_TCP_TCP_H

#include "base/soft_timer.h"

/*
 * Unacknowledged and out-of-order bytes. A connection may always hold a few,
 * and up to a window each way while its pool has room.
 */
#define HCA_TCP_OWN_BYTES (16 << 10)
#define HCA_TCP_POOL_BYTES (32 << 20)
#define HCA_TCP_KEEPALIVE (10 * HCA_SECOND)
#define HCA_TCP_TAIL_PROBE HCA_MS

typedef struct HcaTcp HcaTcp;

typedef enum HcaTcpState {
    HCA_TCP_OPENING,
    HCA_TCP_OPEN,
    HCA_TCP_CLOSED, /* by both sides, in order */
    HCA_TCP_RESET,
    HCA_TCP_TIMED_OUT,
} HcaTcpState;

typedef struct HcaTcpOwner {
    /* False if there is no room now. It must not call any connection. */
    bool (*transmit)(HcaTcp *tcp, const uint8_t *segment, uint32_t length);
    /* While it is, time does not count against the peer. */
    bool (*peer_is_paused)(HcaTcp *tcp);
    /* A timer has ended the connection, which the owner may now free. */
    void (*expired)(HcaTcp *tcp);
} HcaTcpOwner;

typedef struct HcaTcpPool {
    HcaTimerList *timers;
    const HcaTcpOwner *owner;
    size_t held;
} HcaTcpPool;

struct HcaTcp {
    HcaTcpState state;
    bool peer_has_closed;
    GByteArray *input; /* what has arrived in order */
    uint32_t written;  /* these two count bytes from 0, and wrap */
    uint32_t acknowledged;
    uint16_t mss;

    /* Private */
    HcaTcpPool *pool;
    struct tcp_pcb *pcb;
    struct tcp_pcb *listener; /* until a passive open is complete */
    uint32_t ticks;
    uint32_t salt;
    size_t held;
    int64_t ignores_strays_until;
    bool ticking;
    bool broken;
    HcaSoftTimer timer;
    HcaSoftTimer tail_probe;
};

/* `salt` is a keyed hash of addresses and ports, for the sequence numbers. */
void hca_tcp_init(HcaTcp *tcp, HcaTcpPool *pool, uint16_t mss, uint32_t salt);
/* Resets the connection, unless it has ended. */
void hca_tcp_fini(HcaTcp *tcp);

void hca_tcp_open(HcaTcp *tcp, uint16_t local_port, uint16_t remote_port);
/* The next input should be a SYN. */
void hca_tcp_await(HcaTcp *tcp, uint16_t local_port);
/* The header's length must have been checked. */
void hca_tcp_input(HcaTcp *tcp, const uint8_t *segment, uint16_t length);
/* The owner is done with the first bytes of `input`. */
void hca_tcp_consume(HcaTcp *tcp, uint32_t length);

/* Whether a write of at most `mss` bytes would get a segment of its own. */
bool hca_tcp_has_room(const HcaTcp *tcp);
/* Without room it still works, for a last few kilobytes. */
void hca_tcp_write(HcaTcp *tcp, const void *data, uint16_t length);
/* Sends what found no room, and an acknowledgement that is due. */
void hca_tcp_flush(HcaTcp *tcp);
/* Sends FIN behind what was written. */
void hca_tcp_shut(HcaTcp *tcp);

static inline bool hca_tcp_has_ended(const HcaTcp *tcp)
{
    return tcp->state > HCA_TCP_OPEN;
}

#endif
