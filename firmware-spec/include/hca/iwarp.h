/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* iWARP: listeners and connections, which are both called endpoints. */
#ifndef HCA_SPEC_IWARP_H
#define HCA_SPEC_IWARP_H

#include <hca/types.h>

#define HCA_IWARP_LISTENERS 1024 /* of a function */
#define HCA_IWARP_CONNECTIONS 4096 /* of a function, from SYN to last ACK */
#define HCA_IWARP_BACKLOG 1024
#define HCA_IWARP_PRIVATE_DATA 508 /* the most bytes that it sends */
#define HCA_IWARP_TIMEOUT 20 /* seconds, for a peer to open or to close */

struct hca_socket {
	__u8 address[16]; /* IPv6, or IPv4 as ::ffff:a.b.c.d */
	__le16 port;
	__u8 reserved[2];
};
HCA_ASSERT_SIZE(hca_socket, 20);

enum hca_listen_flags {
	HCA_LISTEN_DUAL_STACK = 1 << 0, /* :: stands for IPv4's addresses too */
};

struct hca_listen {
	struct hca_socket local; /* :: and ::ffff:0.0.0.0 are wildcards */
	__le16 backlog; /* connections not yet taken: 1 to HCA_IWARP_BACKLOG */
	__u8 flags; /* enum hca_listen_flags */
	__u8 traffic_class; /* of its connections */
	__u8 reserved[8];
};
HCA_ASSERT_SIZE(hca_listen, 32);

/* What one side tells the other in MPA's request or reply. */
struct hca_offer {
	__le16 ird; /* reads that it takes at a time */
	__le16 ord; /* reads that it sends at a time */
	__le16 private_length;
	__u8 reserved[2];
	__u8 private_data[512];
};
HCA_ASSERT_SIZE(hca_offer, 520);

enum hca_connect_flags {
	HCA_CONNECT_VLAN = 1 << 0,
	HCA_CONNECT_REVISION_1 = 1 << 1, /* of MPA, instead of revision 2 */
	HCA_CONNECT_PEER_TO_PEER = 1 << 2, /* revision 2: either may send first */
};

struct hca_connect {
	__le32 qp; /* an idle RC QP */
	__u8 port;
	__u8 flags; /* enum hca_connect_flags */
	__u8 traffic_class;
	__u8 hop_limit; /* 0 stands for 64 */
	struct hca_socket local;
	struct hca_socket remote;
	__u8 dmac[6]; /* of the next hop; the function's own for loopback */
	__le16 vlan; /* with HCA_CONNECT_VLAN: the whole tag */
	__u8 reserved[8];
	struct hca_offer offer;
};
HCA_ASSERT_SIZE(hca_connect, 584);

struct hca_answer {
	__le32 connection;
	__le32 qp; /* ACCEPT: an idle RC QP. REJECT: 0 */
	struct hca_offer offer;
};
HCA_ASSERT_SIZE(hca_answer, 528);

enum hca_connection_state {
	HCA_CONNECTION_OPENING = 0, /* after CONNECT, until the reply */
	HCA_CONNECTION_REQUESTED = 1, /* it waits for ACCEPT or REJECT */
	HCA_CONNECTION_ESTABLISHED = 2,
	HCA_CONNECTION_CLOSING = 3,
	HCA_CONNECTION_CLOSED = 4,
};

enum hca_connection_end {
	HCA_END_IN_ORDER = 0, /* both sides closed it, or it has not ended */
	HCA_END_ABORTED = 1, /* its QP was moved to ERROR or RESET, or destroyed */
	HCA_END_RESET = 2, /* by the peer, or closed within a frame */
	HCA_END_TIMEOUT = 3,
	HCA_END_REFUSED = 4, /* nothing listens there */
	HCA_END_REJECTED = 5,
	HCA_END_BAD_HANDSHAKE = 6, /* not MPA, or it wants markers */
	HCA_END_SENT_TERMINATE = 7,
	HCA_END_GOT_TERMINATE = 8,
};

enum hca_connection_flags {
	HCA_CONNECTION_WAS_ESTABLISHED = 1 << 0,
	HCA_CONNECTION_HAS_DEPTHS = 1 << 1, /* the peer has stated ird and ord */
};

struct hca_connection {
	__le32 handle; /* TAKE_REQUEST: 0 if none waits */
	__u8 state; /* enum hca_connection_state */
	__u8 end; /* enum hca_connection_end */
	__u8 flags; /* enum hca_connection_flags */
	__u8 port;
	struct hca_socket local;
	struct hca_socket remote;
	__le16 terminate; /* its layer << 12 | error type << 8 | error code */
	__u8 reserved[14];
	struct hca_offer peer; /* once its request or reply has come */
};
HCA_ASSERT_SIZE(hca_connection, 584);

#endif
