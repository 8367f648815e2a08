/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A function of an iWARP adapter: its listeners, and its connections. To a *
 * model, both are endpoints.
 */
#ifndef HCA_TRANSPORT_IWARP_RNIC_H
#define HCA_TRANSPORT_IWARP_RNIC_H

#include "queue/qp.h"
#include "transport/iwarp/tcp/tcp.h"
#include "wire/iwarp.h"
#include "wire/mpa.h"
#include "wire/segment.h"

/* Of each function. Connections count from their SYN to their last ACK. */
#define HCA_MAX_LISTENERS 1024
#define HCA_MAX_CONNECTIONS 4096
#define HCA_MAX_BACKLOG 1024
/* MPA's 512 bytes, less the 4 of its enhanced header. */
#define HCA_MAX_PRIVATE_DATA 508
/* For a peer that stalls while a connection opens or closes. */
#define HCA_CONNECTION_TIMEOUT (20 * HCA_SECOND)

struct HcaRnic {
    HcaFunction *function;
    HcaTcpPool pool;
    HcaTable endpoints;
    GHashTable *listeners;   /* by socket */
    GHashTable *connections; /* by HcaConnectionKey, while their TCP lives */
};

typedef struct HcaConnection HcaConnection;

typedef struct HcaEndpoint {
    HcaRnic *rnic;
    uint32_t handle; /* 0 while the model does not own it */
    bool listens;
    size_t charge;
} HcaEndpoint;

typedef struct HcaListener {
    HcaEndpoint endpoint;
    HcaSocket socket;
    bool dual_stack; /* :: stands for IPv4's addresses too */
    uint8_t traffic_class;
    uint32_t backlog;
    GQueue opening; /* connections whose request has yet to come */
    GQueue requests;
    bool announced; /* and the model has not found `requests` empty since */
} HcaListener;

typedef enum HcaConnectionState {
    HCA_CONN_OPENING,
    HCA_CONN_REQUESTED,
    HCA_CONN_ESTABLISHED,
    HCA_CONN_CLOSING,
    HCA_CONN_CLOSED, /* its TCP may still be finishing */
} HcaConnectionState;

typedef enum HcaEnding {
    HCA_ENDED_IN_ORDER,
    HCA_ENDED_BY_OWNER,
    HCA_ENDED_BY_RESET,
    HCA_ENDED_BY_TIMEOUT,
    HCA_ENDED_BY_REFUSAL,
    HCA_ENDED_BY_REJECTION,
    HCA_ENDED_BY_BAD_HANDSHAKE,
    HCA_ENDED_BY_OWN_TERMINATE,
    HCA_ENDED_BY_PEER_TERMINATE,
} HcaEnding;

typedef struct HcaConnectionKey {
    HcaSocket local;
    HcaSocket remote;
    uint16_t vlan;
    uint16_t port;
} HcaConnectionKey;

/* The message that is being sent. Messages are never interleaved. */
typedef struct HcaSending {
    bool allowed;     /* MPA lets the initiator speak first */
    bool answering;   /* this or the last message is a read response */
    bool work_waits;  /* the send queue wants the next turn */
    uint32_t offset;  /* 0 between messages */
    uint32_t msns[2]; /* the last ones, by HcaDdpQueue */
    /* By PSN, which counts messages: the stream's length after each. */
    uint32_t ends[HCA_WINDOW_REQUESTS];

    HcaReadRequest answers[HCA_MAX_READS]; /* a ring */
    uint32_t answers_due;
    uint32_t answers_sent;
} HcaSending;

typedef struct HcaReceiving {
    bool has_heard;   /* an FPDU */
    uint8_t ready_by; /* what the first one must be, if anything */
    uint32_t msns[2];
    uint32_t send_offset;
    uint32_t read_offset;

    uint32_t reads[HCA_MAX_READS]; /* a ring of the requester's counts */
    uint32_t reads_sent;
    uint32_t reads_answered;
} HcaReceiving;

struct HcaConnection {
    HcaEndpoint endpoint;
    HcaConnectionKey key;
    HcaRoute route;
    HcaTcp tcp;
    bool has_tcp;
    HcaListener *listener; /* until the model takes the request */
    HcaQp *qp;

    HcaConnectionState state;
    bool initiates;
    bool was_established;
    HcaEnding ending;
    uint16_t termination; /* HcaTermination, sent or received */
    HcaSoftTimer timer;
    HcaMpaFrame *own; /* the request, until the reply comes */
    HcaMpaFrame peer;

    HcaSending out;
    HcaReceiving in;
};

/* What one side brings to the handshake. */
typedef struct HcaOffer {
    uint8_t revision;  /* of an initiator */
    bool peer_to_peer; /* of an initiator */
    uint16_t ird;
    uint16_t ord;
    uint16_t private_length;
    const uint8_t *private_data;
} HcaOffer;

static inline bool hca_is_rnic(const HcaAdapter *adapter)
{
    return hca_has_feature(adapter, HCA_FEATURE_IWARP);
}

HcaRnic *hca_rnic_new(HcaFunction *function);
void hca_rnic_free(HcaRnic *rnic);
/* Releases every endpoint, and resets every connection. */
void hca_rnic_clear(HcaRnic *rnic);
/* Whether the frame was for a connection or a listener. */
bool hca_rnic_receive(HcaVport *vport, const uint8_t *frame, uint32_t length);

HcaEndpoint *hca_endpoint_find(HcaRnic *rnic, uint32_t handle);
/* Resets a connection that is not closed, and a listener's waiting ones. */
void hca_endpoint_release(HcaEndpoint *endpoint);

/* `params` has its socket, dual_stack, traffic_class and backlog set. */
HcaResult hca_listen(HcaRnic *rnic, const HcaListener *params,
                     uint32_t *handle);
/* `taken` is NULL if none waits. The next one is then announced. */
HcaResult hca_listener_take(HcaListener *listener, HcaConnection **taken);

/* The route's source MAC is the function's own. */
HcaResult hca_connect(HcaQp *qp, unsigned port, const HcaRoute *route,
                      const HcaOffer *offer, uint32_t *handle);
HcaResult hca_connection_accept(HcaConnection *connection, HcaQp *qp,
                                const HcaOffer *offer);
HcaResult hca_connection_reject(HcaConnection *connection,
                                const HcaOffer *offer);

#endif
