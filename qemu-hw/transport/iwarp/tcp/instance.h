/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * lwIP keeps its connections and its clock in global variables. These are
 * swapped around each call, so every connection has an lwIP to itself.
 */
#ifndef HCA_TRANSPORT_IWARP_TCP_INSTANCE_H
#define HCA_TRANSPORT_IWARP_TCP_INSTANCE_H

#include "transport/iwarp/tcp/tcp.h"

#include <lwip/priv/tcp_priv.h>

/* lwIP's name for both ends of its one connection. */
extern const ip_addr_t hca_lwip_address;

/* Until it leaves, lwIP's calls and callbacks are about this connection. */
void hca_lwip_enter(HcaTcp *tcp);
void hca_lwip_leave(void);
void hca_lwip_input(struct pbuf *segment);

static inline bool hca_tcp_may_hold_more(const HcaTcp *tcp)
{
    return tcp->held < HCA_TCP_OWN_BYTES ||
           tcp->pool->held < HCA_TCP_POOL_BYTES;
}

#endif
