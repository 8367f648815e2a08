/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Ethernet ports, as the rest of the driver sees them. */
#ifndef HCA_ETHERNET_H
#define HCA_ETHERNET_H

#include <hca/ethernet.h>

#include "hca.h"

static inline bool hca_is_ethernet(const struct hca_dev *dev, u32 port)
{
	return hca_port_is_ethernet(&dev->limits, port);
}

static inline bool hca_is_iwarp(const struct hca_dev *dev, u32 port)
{
	return hca_is_ethernet(dev, port) &&
	       dev->ethernet[port - 1].protocol == HCA_PROTOCOL_IWARP;
}

/* NULL for an InfiniBand port. */
static inline struct net_device *hca_netdev(const struct hca_dev *dev, u32 port)
{
	return hca_is_ethernet(dev, port) ? dev->ethernet[port - 1].netdev :
					    NULL;
}

/* netdev/net.c */
int hca_net_attach(struct hca_dev *dev);
void hca_net_detach(struct hca_dev *dev);
void hca_net_on_port(struct hca_dev *dev, u32 port, u32 changes);

/* netdev/roce.c */
extern const struct ib_device_ops hca_roce_ops;
int hca_ethernet_bind_interfaces(struct hca_dev *dev);
void hca_ethernet_describe_port(struct hca_dev *dev, u32 port,
				struct ib_port_attr *attr);
void hca_roce_describe_immutable(struct hca_dev *dev,
				 struct ib_port_immutable *immutable);
void hca_roce_describe_completion(const struct hca_cqe *cqe, struct ib_wc *wc);
void hca_ethernet_report_link(struct hca_dev *dev, u32 port, bool up);

#endif
