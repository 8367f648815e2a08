/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stands in for the parts of lwIP below TCP, which are not linked. */
#include "transport/iwarp/tcp/instance.h"

#include "wire/ethernet.h"

#include <lwip/timeouts.h>
#include <pthread.h>

/* First sequence numbers follow a clock, as RFC 6528 has it. */
#define SEQUENCE_NANOSECONDS 64

typedef struct Allocation {
    size_t size;
    _Alignas(MEM_ALIGNMENT) uint8_t memory[];
} Allocation;

const ip_addr_t hca_lwip_address = IPADDR4_INIT_BYTES(192, 0, 2, 1);
const ip_addr_t ip_addr_any = IPADDR4_INIT(IPADDR_ANY);
struct ip_globals ip_data;

/* Adapters run in threads of their own, and lwIP has one set of globals. */
static pthread_mutex_t globals_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local HcaTcp *current;
static struct netif interface;

void hca_lwip_enter(HcaTcp *tcp)
{
    g_assert(!current);
    pthread_mutex_lock(&globals_lock);
    current = tcp;
    tcp_active_pcbs = tcp->pcb;
    tcp_listen_pcbs.pcbs = tcp->listener;
    tcp_ticks = tcp->ticks;
    interface.mtu = (uint16_t)(tcp->mss + IP_HLEN + TCP_HLEN);
}

void hca_lwip_leave(void)
{
    g_assert(!tcp_tw_pcbs && !tcp_bound_pcbs);
    current->pcb = tcp_active_pcbs;
    current->listener = tcp_listen_pcbs.pcbs;
    current->ticks = tcp_ticks;
    current = NULL;
    pthread_mutex_unlock(&globals_lock);
}

void hca_lwip_input(struct pbuf *segment)
{
    ip_data = (struct ip_globals){
        .current_netif = &interface,
        .current_input_netif = &interface,
        .current_iphdr_src = hca_lwip_address,
        .current_iphdr_dest = hca_lwip_address,
    };
    tcp_input(segment, &interface);
}

void *hca_lwip_allocate(size_t size)
{
    Allocation *allocation = g_malloc(sizeof(*allocation) + size);

    allocation->size = size;
    current->held += size;
    current->pool->held += size;
    return allocation->memory;
}

void hca_lwip_free(void *memory)
{
    Allocation *allocation = HCA_CONTAINER(memory, Allocation, memory);

    current->held -= allocation->size;
    current->pool->held -= allocation->size;
    g_free(allocation);
}

uint32_t hca_lwip_reordering_limit(void)
{
    return hca_tcp_may_hold_more(current) ? TCP_WND : 0;
}

uint32_t hca_lwip_first_sequence(void)
{
    int64_t now = hca_now(current->pool->timers->machine);

    return current->salt + (uint32_t)(now / SEQUENCE_NANOSECONDS);
}

void hca_lwip_complain(const char *complaint)
{
    if (!current->broken) {
        hca_log(current->pool->timers->machine, HCA_LOG_GUEST,
                "resetting a TCP connection, of which lwIP says: %s",
                complaint);
    }
    current->broken = true;
}

err_t ip4_output_if(struct pbuf *p, const ip4_addr_t *src,
                    const ip4_addr_t *dest, u8_t ttl, u8_t tos, u8_t proto,
                    struct netif *netif)
{
    uint8_t copy[HCA_MAX_LINK_MTU];
    const uint8_t *segment =
        pbuf_get_contiguous(p, copy, sizeof(copy), p->tot_len, 0);

    return segment &&
                   current->pool->owner->transmit(current, segment, p->tot_len)
               ? ERR_OK
               : ERR_MEM;
}

struct netif *ip4_route(const ip4_addr_t *dest)
{
    return &interface;
}

struct netif *netif_get_by_index(u8_t idx)
{
    return &interface;
}

u8_t ip4_addr_isbroadcast_u32(u32_t addr, const struct netif *netif)
{
    return false;
}

/* tcp.c sees for itself when a connection needs its timer. */
void tcp_timer_needed(void)
{
}
