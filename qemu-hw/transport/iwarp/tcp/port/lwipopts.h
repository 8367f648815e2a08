/* SPDX-License-Identifier: GPL-2.0-or-later */
/* lwIP's configuration: only its TCP, without threads or timers of its own. */
#ifndef HCA_TCP_LWIPOPTS_H
#define HCA_TCP_LWIPOPTS_H

#include <stddef.h>
#include <stdint.h>

#define NO_SYS 1
#define LWIP_TIMERS 0
#define SYS_LIGHTWEIGHT_PROT 0
#define LWIP_SOCKET 0
#define LWIP_NETCONN 0
#define LWIP_STATS 0
#define LWIP_UDP 0
#define PBUF_POOL_FREE_OOSEQ 0

/* Addresses and checksums are wire/segment.c's, for both versions of IP. */
#define LWIP_IPV6 0
#define CHECKSUM_GEN_TCP 0
#define CHECKSUM_CHECK_TCP 0

#define MEM_ALIGNMENT 8
#define MEMP_MEM_MALLOC 1
#define MEM_CUSTOM_ALLOCATOR 1
#define MEM_CUSTOM_MALLOC(size) hca_lwip_allocate(size)
#define MEM_CUSTOM_CALLOC(count, size) NULL /* TCP does not use it */
#define MEM_CUSTOM_FREE(memory) hca_lwip_free(memory)

#define TCP_MSS 16000 /* above any MTU, which then decides */
#define LWIP_WND_SCALE 1
#define TCP_RCV_SCALE 5
#define TCP_WND (1 << 20)
#define TCP_SND_BUF (2 * TCP_WND)
#define TCP_SND_QUEUELEN 8192
#define TCP_OVERSIZE 0
#define LWIP_TCP_SACK_OUT 1
#define TCP_OOSEQ_BYTES_LIMIT(pcb) hca_lwip_reordering_limit()
#define TCP_OOSEQ_PBUFS_LIMIT(pcb) 1024

/* In milliseconds. lwIP's own half second would make each loss cost seconds. */
#define TCP_SLOW_INTERVAL 20
#define LWIP_TCP_RTO_TIME 400
#define TCP_SYNMAXRTX 250 /* the owner's deadline comes first */
#define LWIP_HOOK_TCP_ISN(...) hca_lwip_first_sequence()

void *hca_lwip_allocate(size_t size);
void hca_lwip_free(void *memory);
uint32_t hca_lwip_reordering_limit(void);
uint32_t hca_lwip_first_sequence(void);
void hca_lwip_complain(const char *complaint);

#endif
