// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The receive path of an interface. A frame is scattered over single pages. */

#include "netdev/net.h"

/* Frames up to this size are copied whole, and of others the headers. */
#define HCA_NET_COPY_SIZE 256

static bool hca_net_fill_slot(struct hca_channel *channel,
			      struct hca_recv_slot *slot)
{
	dma_addr_t address;
	struct page *page;
	u32 i;

	for (i = 0; i < channel->frame_pages; i++) {
		if (slot->pages[i])
			continue;
		page = dev_alloc_page();
		if (!page)
			return false;
		address = dma_map_page(channel->dma, page, 0, PAGE_SIZE,
				       DMA_FROM_DEVICE);
		if (dma_mapping_error(channel->dma, address)) {
			put_page(page);
			return false;
		}
		slot->pages[i] = page;
		slot->sges[i] = (struct ib_sge){
			.addr = address,
			.length = PAGE_SIZE,
			.lkey = channel->key,
		};
	}
	return true;
}

/* Posts what it can. Returns false if that leaves the ring empty. */
bool hca_net_refill(struct hca_channel *channel)
{
	struct hca_recv_queue *rq = &channel->queue.qp.queues.recv;
	struct ib_recv_wr wr = { .num_sge = channel->frame_pages };

	while (rq->posted - rq->completed < rq->ring.count) {
		const struct ib_recv_wr *list = &wr;

		wr.wr_id = hca_ring_index(&rq->ring, rq->posted);
		wr.sg_list = channel->recvs[wr.wr_id].sges;
		if (!hca_net_fill_slot(channel, &channel->recvs[wr.wr_id]) ||
		    hca_recv_post(rq, &list))
			break;
	}
	return rq->posted != rq->completed;
}

static struct page *hca_net_take_page(struct hca_channel *channel,
				      struct hca_recv_slot *slot, u32 index)
{
	struct page *page = slot->pages[index];

	dma_unmap_page(channel->dma, slot->sges[index].addr, PAGE_SIZE,
		       DMA_FROM_DEVICE);
	slot->pages[index] = NULL;
	return page;
}

static void hca_net_copy_frame(struct hca_channel *channel,
			       struct hca_recv_slot *slot, struct sk_buff *skb,
			       u32 length)
{
	dma_addr_t address = slot->sges[0].addr;

	dma_sync_single_for_cpu(channel->dma, address, length, DMA_FROM_DEVICE);
	skb_put_data(skb, page_address(slot->pages[0]), length);
	dma_sync_single_for_device(channel->dma, address, length,
				   DMA_FROM_DEVICE);
}

static void hca_net_give_pages(struct hca_channel *channel,
			       struct hca_recv_slot *slot, struct sk_buff *skb,
			       u32 length)
{
	u32 i;

	for (i = 0; length; i++) {
		struct page *page = hca_net_take_page(channel, slot, i);
		u32 part = min_t(u32, length, PAGE_SIZE);
		u32 header = 0;

		if (!i) {
			header = eth_get_headlen(channel->napi.dev,
						 page_address(page),
						 HCA_NET_COPY_SIZE);
			skb_put_data(skb, page_address(page), header);
		}
		skb_add_rx_frag(skb, i, page, header, part - header, PAGE_SIZE);
		length -= part;
	}
}

static void hca_net_note_offloads(struct hca_channel *channel,
				  const struct hca_cqe *cqe,
				  struct sk_buff *skb)
{
	netdev_features_t features = channel->napi.dev->features;
	u16 flags = le16_to_cpu(cqe->flags);

	if (flags & HCA_CQE_CHECKSUM_OK && features & NETIF_F_RXCSUM) {
		skb->ip_summed = CHECKSUM_UNNECESSARY;
		hca_net_count(channel, HCA_RX_CHECKSUMS, 1);
	}
	if (flags & (HCA_CQE_HASH_L3 | HCA_CQE_HASH_L4) &&
	    features & NETIF_F_RXHASH)
		skb_set_hash(skb, le32_to_cpu(cqe->hash),
			     flags & HCA_CQE_HASH_L4 ? PKT_HASH_TYPE_L4 :
						       PKT_HASH_TYPE_L3);
	if (flags & HCA_CQE_VLAN) {
		__vlan_hwaccel_put_tag(skb, htons(ETH_P_8021Q),
				       le16_to_cpu(cqe->vlan));
		hca_net_count(channel, HCA_RX_VLAN_TAGS, 1);
	}
}

void hca_net_receive(struct hca_channel *channel, const struct hca_cqe *cqe)
{
	struct hca_recv_queue *rq = &channel->queue.qp.queues.recv;
	struct hca_recv_slot *slot =
		&channel->recvs[hca_recv_complete(rq, le32_to_cpu(cqe->wqe))];
	u32 length = le32_to_cpu(cqe->length);
	struct sk_buff *skb;

	if (unlikely(cqe->status != HCA_CQE_SUCCESS || length < ETH_HLEN ||
		     length > channel->frame_pages * PAGE_SIZE)) {
		hca_net_count(channel, HCA_RX_ERRORS, 1);
		if (cqe->status == HCA_CQE_FLUSHED)
			hca_net_schedule(channel->net, HCA_NET_JOB_RESTART);
		return;
	}
	skb = napi_alloc_skb(&channel->napi, HCA_NET_COPY_SIZE);
	if (unlikely(!skb)) {
		hca_net_count(channel, HCA_RX_NO_MEMORY, 1);
		return;
	}
	if (length <= HCA_NET_COPY_SIZE)
		hca_net_copy_frame(channel, slot, skb, length);
	else
		hca_net_give_pages(channel, slot, skb, length);

	hca_net_note_offloads(channel, cqe, skb);
	skb_record_rx_queue(skb, channel->index);
	skb->protocol = eth_type_trans(skb, channel->napi.dev);
	hca_net_count(channel, HCA_RX_PACKETS, 1);
	hca_net_count(channel, HCA_RX_BYTES, length);
	if (skb->pkt_type == PACKET_MULTICAST)
		hca_net_count(channel, HCA_RX_MULTICASTS, 1);
	napi_gro_receive(&channel->napi, skb);
}

/* For a channel whose QP is gone. */
void hca_net_free_recvs(struct hca_channel *channel)
{
	u32 i, page;

	for (i = 0; channel->recvs && i < channel->net->config.recvs; i++) {
		struct hca_recv_slot *slot = &channel->recvs[i];

		for (page = 0; page < channel->frame_pages; page++)
			if (slot->pages[page])
				put_page(
					hca_net_take_page(channel, slot, page));
	}
	kvfree(channel->recvs);
}
