// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * The transmit path of an interface. Each skb takes one request, and one
 * completion.
 */

#include <linux/tcp.h>
#include <net/gso.h>
#include <net/ipv6.h>
#include <net/netdev_queues.h>

#include "netdev/net.h"

static u32 hca_net_room(const struct hca_send_queue *sq)
{
	return sq->ring.count - READ_ONCE(sq->added) + READ_ONCE(sq->completed);
}

static u32 hca_net_room_to_wake(const struct hca_send_queue *sq)
{
	return DIV_ROUND_UP(sq->ring.count, 4);
}

static void hca_net_unmap(struct hca_channel *channel,
			  struct hca_send_slot *slot)
{
	while (slot->count) {
		const struct ib_sge *sge = &slot->sges[--slot->count];

		dma_unmap_page(channel->dma, sge->addr, sge->length,
			       DMA_TO_DEVICE);
	}
}

static int hca_net_map_part(struct hca_channel *channel,
			    struct hca_send_slot *slot, struct page *page,
			    u32 offset, u32 length)
{
	dma_addr_t address;

	if (!length)
		return 0;
	address =
		dma_map_page(channel->dma, page, offset, length, DMA_TO_DEVICE);
	if (dma_mapping_error(channel->dma, address))
		return -ENOMEM;
	slot->sges[slot->count++] = (struct ib_sge){
		.addr = address,
		.length = length,
		.lkey = channel->key,
	};
	return 0;
}

/* Maps all but the first `skip` bytes, which lie in the skb's linear part. */
static int hca_net_map(struct hca_channel *channel, struct hca_send_slot *slot,
		       struct sk_buff *skb, u32 skip)
{
	const struct skb_shared_info *shared = skb_shinfo(skb);
	void *start = skb->data + skip;
	int err, i;

	err = hca_net_map_part(channel, slot, virt_to_page(start),
			       offset_in_page(start), skb_headlen(skb) - skip);
	for (i = 0; !err && i < shared->nr_frags; i++) {
		const skb_frag_t *frag = &shared->frags[i];

		err = hca_net_map_part(channel, slot, skb_frag_page(frag),
				       skb_frag_off(frag), skb_frag_size(frag));
	}
	return err;
}

/* Fills in the next request. If that fails, the slot may have mappings. */
static int hca_net_write_wqe(struct hca_channel *channel,
			     struct hca_send_slot *slot, struct sk_buff *skb)
{
	struct hca_send_queue *sq = &channel->queue.qp.queues.send;
	u32 header = skb_is_gso(skb) ? skb_tcp_all_headers(skb) : 0;
	unsigned int flags = IB_SEND_SIGNALED;
	int err;

	if (!pskb_may_pull(skb, header) ||
	    (skb_shinfo(skb)->nr_frags >= sq->max_sges && skb_linearize(skb)))
		return -ENOMEM;
	if (skb->ip_summed == CHECKSUM_PARTIAL)
		flags |= IB_SEND_IP_CSUM;
	err = hca_send_open(sq, header ? HCA_WQE_LSO : HCA_WQE_SEND,
			    slot - channel->sends, flags);
	if (err)
		return err;
	if (skb_vlan_tag_present(skb))
		hca_send_set_vlan(sq, skb_vlan_tag_get(skb));
	if (header)
		err = hca_send_set_lso(sq, skb->data, header,
				       skb_shinfo(skb)->gso_size);
	if (!err)
		err = hca_net_map(channel, slot, skb, header);
	return err ?: hca_send_set_sges(sq, slot->sges, slot->count);
}

static void hca_net_count_send(struct hca_channel *channel, struct sk_buff *skb)
{
	u32 packets = 1, bytes = skb->len;

	if (skb_is_gso(skb)) {
		u32 header = skb_tcp_all_headers(skb);

		packets =
			DIV_ROUND_UP(bytes - header, skb_shinfo(skb)->gso_size);
		bytes += (packets - 1) * header;
		hca_net_count(channel, HCA_TX_LARGE_SENDS, 1);
	}
	hca_net_count(channel, HCA_TX_PACKETS, packets);
	hca_net_count(channel, HCA_TX_BYTES, bytes);
	if (skb->ip_summed == CHECKSUM_PARTIAL)
		hca_net_count(channel, HCA_TX_CHECKSUMS, packets);
	if (skb_vlan_tag_present(skb))
		hca_net_count(channel, HCA_TX_VLAN_TAGS, packets);
}

/* The stack's lock on the queue stands in for the send queue's own. */
netdev_tx_t hca_net_send(struct sk_buff *skb, struct net_device *netdev)
{
	struct hca_net *net = netdev_priv(netdev);
	struct hca_channel *channel = &net->channels[skb->queue_mapping];
	struct hca_send_queue *sq = &channel->queue.qp.queues.send;
	struct hca_send_slot *slot;

	if (unlikely(!hca_net_room(sq)))
		return NETDEV_TX_BUSY;
	slot = &channel->sends[hca_ring_index(&sq->ring, sq->added)];
	if (unlikely(hca_net_write_wqe(channel, slot, skb))) {
		hca_net_unmap(channel, slot);
		hca_net_count(channel, HCA_TX_DROPPED, 1);
		dev_kfree_skb_any(skb);
		hca_send_submit(sq);
		return NETDEV_TX_OK;
	}
	slot->skb = skb;
	hca_net_count_send(channel, skb);
	skb_tx_timestamp(skb);
	hca_send_add(sq);

	if (!netif_txq_maybe_stop(channel->txq, hca_net_room(sq), 1,
				  hca_net_room_to_wake(sq)))
		hca_net_count(channel, HCA_TX_STOPS, 1);
	if (__netdev_tx_sent_queue(channel->txq, skb->len, netdev_xmit_more()))
		hca_send_submit(sq);
	return NETDEV_TX_OK;
}

/* The device finds TCP or UDP only right behind the IP header. */
static bool hca_net_can_checksum(const struct sk_buff *skb)
{
	u32 ip_header =
		skb_checksum_start_offset(skb) - skb_network_offset(skb);

	if (skb->csum_offset != offsetof(struct tcphdr, check) &&
	    skb->csum_offset != offsetof(struct udphdr, check))
		return false;
	if (vlan_get_protocol(skb) == htons(ETH_P_IPV6))
		return ip_header == sizeof(struct ipv6hdr);
	return ip_header == ip_hdrlen(skb);
}

netdev_features_t hca_net_check_features(struct sk_buff *skb,
					 struct net_device *netdev,
					 netdev_features_t features)
{
	if (skb->ip_summed == CHECKSUM_PARTIAL && !hca_net_can_checksum(skb))
		features &= ~(NETIF_F_CSUM_MASK | NETIF_F_GSO_MASK);
	if (skb_is_gso(skb) && features & NETIF_F_ALL_TSO &&
	    skb_is_gso_tcp(skb) &&
	    (skb_tcp_all_headers(skb) > HCA_MAX_LSO_HEADER ||
	     !skb_gso_validate_mac_len(skb, netdev->mtu + VLAN_ETH_HLEN)))
		features &= ~NETIF_F_GSO_MASK;
	return vlan_features_check(skb, features);
}

/* Returns the bytes that hca_net_send() reported for it. */
u32 hca_net_end_send(struct hca_channel *channel, const struct hca_cqe *cqe,
		     int budget)
{
	struct hca_send_queue *sq = &channel->queue.qp.queues.send;
	u32 count = le32_to_cpu(cqe->wqe);
	struct hca_send_slot *slot =
		&channel->sends[hca_ring_index(&sq->ring, count)];
	u32 bytes = slot->skb->len;

	/* After an error the queue only flushes. */
	if (unlikely(cqe->status != HCA_CQE_SUCCESS)) {
		hca_net_count(channel, HCA_TX_ERRORS, 1);
		hca_net_schedule(channel->net, HCA_NET_JOB_RESTART);
	}
	hca_net_unmap(channel, slot);
	napi_consume_skb(slot->skb, budget);
	slot->skb = NULL;
	hca_send_complete(sq, count);
	return bytes;
}

void hca_net_wake(struct hca_channel *channel, u32 packets, u32 bytes)
{
	struct hca_send_queue *sq = &channel->queue.qp.queues.send;

	netif_txq_completed_wake(channel->txq, packets, bytes, hca_net_room(sq),
				 hca_net_room_to_wake(sq));
}

/* For a channel whose QP is gone. */
void hca_net_free_sends(struct hca_channel *channel)
{
	u32 i;

	for (i = 0; channel->sends && i < channel->net->config.sends; i++) {
		hca_net_unmap(channel, &channel->sends[i]);
		kfree_skb(channel->sends[i].skb);
	}
	kvfree(channel->sends);
	netdev_tx_reset_queue(channel->txq);
}
