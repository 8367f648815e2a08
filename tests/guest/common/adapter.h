/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One port of any InfiniBand or RoCE adapter, and how to connect QPs on it. */
#ifndef GUEST_ADAPTER_H
#define GUEST_ADAPTER_H

#include <infiniband/verbs.h>
#include <stdbool.h>

#define ANY_GID (-1)
#define QKEY 0x1badcafe
#define MULTICAST_QPN 0xffffff
#define PSN_MASK 0xffffff
#define GRH_BYTES 40
#define REMOTE_ACCESS                                   \
    (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
     IBV_ACCESS_REMOTE_ATOMIC)

typedef struct Address {
    union ibv_gid gid;
    uint16_t lid;
} Address;

typedef struct PortChoice {
    const char *device; /* NULL for the first */
    uint8_t port;
    int gid_index;
} PortChoice;

typedef struct Adapter {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_device_attr_ex device;
    struct ibv_port_attr port;
    uint8_t port_num;
    uint8_t gid_index;
    bool over_ipv4; /* RoCE v1 has a GRH even for the GID of an IPv4 address */
    Address address;
} Adapter;

void adapter_open(Adapter *adapter, const PortChoice *choice);
void adapter_close(Adapter *adapter);
bool adapter_is_roce(const Adapter *adapter);

/* The path carries a GRH if `global` is set, and always on RoCE. */
struct ibv_ah_attr adapter_path(const Adapter *adapter, const Address *to,
                                bool global);

/* A multicast address that the subnet manager does not hand out early. */
Address adapter_group(const Adapter *adapter, uint16_t number);

/* Attributes for every step from RESET to RTS, patient enough for emulation. */
struct ibv_qp_attr adapter_qp_attr(const Adapter *adapter,
                                   struct ibv_ah_attr path, uint32_t dest_qpn);

/* Opens the XRC domain of the file `fd`, or a private one for -1. */
struct ibv_xrcd *adapter_open_xrcd(const Adapter *adapter, int fd);
struct ibv_srq *adapter_create_xrc_srq(const Adapter *adapter,
                                       struct ibv_xrcd *xrcd, struct ibv_cq *cq,
                                       struct ibv_srq_attr size);

/* The attributes that a QP of this type needs to enter INIT, RTR or RTS. */
int qp_required_mask(enum ibv_qp_type type, enum ibv_qp_state state);

/* Takes a QP from RESET up to `last`. */
void qp_bring_up(struct ibv_qp *qp, struct ibv_qp_attr attr,
                 enum ibv_qp_state last);

uint32_t mtu_bytes(enum ibv_mtu mtu);

#endif
