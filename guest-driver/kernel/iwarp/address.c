// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * What offloaded connections share with the kernel's stack: ports and routes.
 */

#include <net/ipv6.h>
#include <net/route.h>
#include <rdma/ib_addr.h>

#include "iwarp/iwarp.h"

/*
 * Longer than the kernel's own three probes, so that its verdict comes first.
 */
#define HCA_NEIGHBOUR_TIMEOUT_MS 10000

/*
 * A socket that is bound and does nothing, so that no other gets its port. All
 * functions share one, as a wildcard listener listens on each of them.
 */
struct hca_reservation {
	struct list_head entry;
	unsigned int users;
	struct hca_socket name;
	struct net *net;
	struct socket *socket;
};

static LIST_HEAD(hca_reservations);
static DEFINE_MUTEX(hca_reservations_lock);

void hca_socket_from_address(struct hca_socket *socket,
			     const struct sockaddr_storage *address)
{
	const struct sockaddr_in6 *ipv6 = (const void *)address;
	const struct sockaddr_in *ipv4 = (const void *)address;
	struct in6_addr ip = ipv6->sin6_addr;

	if (address->ss_family == AF_INET)
		ipv6_addr_set_v4mapped(ipv4->sin_addr.s_addr, &ip);
	*socket = (struct hca_socket){
		.port = cpu_to_le16(be16_to_cpu(ipv4->sin_port)),
	};
	memcpy(socket->address, &ip, sizeof(ip));
}

void hca_socket_to_address(const struct hca_socket *socket,
			   const struct net_device *netdev,
			   struct sockaddr_storage *address)
{
	struct sockaddr_in6 *ipv6 = (void *)address;
	struct sockaddr_in *ipv4 = (void *)address;
	struct in6_addr ip;

	memcpy(&ip, socket->address, sizeof(ip));
	memset(address, 0, sizeof(*address));
	ipv4->sin_port = cpu_to_be16(le16_to_cpu(socket->port));
	if (ipv6_addr_v4mapped(&ip)) {
		ipv4->sin_family = AF_INET;
		ipv4->sin_addr.s_addr = ip.s6_addr32[3];
	} else {
		ipv6->sin6_family = AF_INET6;
		ipv6->sin6_addr = ip;
		ipv6->sin6_scope_id = ipv6_iface_scope_id(&ip, netdev->ifindex);
	}
}

static int hca_bind(struct socket *socket, struct iw_cm_id *id, bool any_port)
{
	struct sockaddr *address = (struct sockaddr *)&id->m_local_addr;
	int err;

	if (address->sa_family == AF_INET6)
		socket->sk->sk_ipv6only = id->afonly;
	err = kernel_bind(socket, (struct hca_bind_address *)address,
			  rdma_addr_size(address));
	if (err != -EADDRINUSE || !any_port)
		return err;

	/* The CM chose the port without asking TCP. */
	((struct sockaddr_in *)address)->sin_port = 0;
	err = kernel_bind(socket, (struct hca_bind_address *)address,
			  rdma_addr_size(address));
	return err ?: min(kernel_getsockname(socket, address), 0);
}

static struct hca_reservation *
hca_reserve_new(struct net *net, struct iw_cm_id *id, bool any_port)
{
	struct hca_reservation *held = kzalloc(sizeof(*held), GFP_KERNEL);
	int err;

	if (!held)
		return ERR_PTR(-ENOMEM);
	err = sock_create_kern(net, id->m_local_addr.ss_family, SOCK_STREAM,
			       IPPROTO_TCP, &held->socket);
	if (!err) {
		err = hca_bind(held->socket, id, any_port);
		if (err)
			sock_release(held->socket);
	}
	if (err) {
		kfree(held);
		return ERR_PTR(err);
	}
	held->users = 1;
	held->net = get_net(net);
	hca_socket_from_address(&held->name, &id->m_local_addr);
	list_add(&held->entry, &hca_reservations);
	return held;
}

/*
 * With any_port, it may change the ID's mapped port for one that is free. Gives
 * NULL if iwpmd has reserved the port.
 */
struct hca_reservation *hca_reserve_tcp_port(struct hca_dev *dev,
					     struct iw_cm_id *id, bool any_port)
{
	struct net *net = dev_net(hca_netdev(dev, 1));
	struct hca_reservation *held;
	struct hca_socket name;

	if (id->mapped)
		return NULL;
	hca_socket_from_address(&name, &id->m_local_addr);

	guard(mutex)(&hca_reservations_lock);
	list_for_each_entry(held, &hca_reservations, entry) {
		if (held->net == net &&
		    !memcmp(&held->name, &name, sizeof(name))) {
			held->users++;
			return held;
		}
	}
	return hca_reserve_new(net, id, any_port);
}

struct hca_reservation *hca_reservation_get(struct hca_reservation *held)
{
	guard(mutex)(&hca_reservations_lock);
	if (held)
		held->users++;
	return held;
}

void hca_reservation_put(struct hca_reservation *held)
{
	guard(mutex)(&hca_reservations_lock);
	if (!held || --held->users)
		return;
	list_del(&held->entry);
	sock_release(held->socket);
	put_net(held->net);
	kfree(held);
}

struct hca_resolution {
	struct completion done;
	int status;
};

static void hca_resolution_done(int status, struct sockaddr *source,
				struct rdma_dev_addr *hop, void *context)
{
	struct hca_resolution *resolution = context;

	resolution->status = status;
	complete(&resolution->done);
}

static int hca_set_egress_port(struct hca_dev *dev, struct net_device *netdev,
			       struct hca_connect *connect)
{
	u32 port;

	if (is_vlan_dev(netdev)) {
		u32 priority = rt_tos2priority(connect->traffic_class);

		connect->flags |= HCA_CONNECT_VLAN;
		connect->vlan = cpu_to_le16(
			vlan_dev_vlan_id(netdev) |
			vlan_dev_get_egress_qos_mask(netdev, priority));
		netdev = vlan_dev_real_dev(netdev);
	}
	rdma_for_each_port(&dev->ibdev, port)
		if (netdev == hca_netdev(dev, port))
			connect->port = port;
	return connect->port ? 0 : -ENETUNREACH;
}

/* Fills in the port, the VLAN, the MAC and the hop limit. */
int hca_find_next_hop(struct hca_dev *dev, struct iw_cm_id *id,
		      struct hca_connect *connect)
{
	const struct sockaddr_in6 *ipv6 = (const void *)&id->m_remote_addr;
	struct rdma_dev_addr hop = { .net = dev_net(hca_netdev(dev, 1)) };
	struct hca_resolution resolution;
	struct net_device *netdev;
	int err;

	if (ipv6->sin6_family == AF_INET6 &&
	    ipv6_addr_type(&ipv6->sin6_addr) & IPV6_ADDR_LINKLOCAL)
		hop.bound_dev_if = ipv6->sin6_scope_id;
	init_completion(&resolution.done);
	err = rdma_resolve_ip((struct sockaddr *)&id->m_local_addr,
			      (struct sockaddr *)&id->m_remote_addr, &hop,
			      HCA_NEIGHBOUR_TIMEOUT_MS, hca_resolution_done,
			      false, &resolution);
	if (err)
		return err;
	wait_for_completion(&resolution.done);
	if (resolution.status)
		return resolution.status;

	memcpy(connect->dmac, hop.dst_dev_addr, sizeof(connect->dmac));
	connect->hop_limit = hop.hoplimit;
	netdev = dev_get_by_index(hop.net, hop.bound_dev_if);
	err = netdev ? hca_set_egress_port(dev, netdev, connect) : -ENODEV;
	dev_put(netdev);
	return err;
}
