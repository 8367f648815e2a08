/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of an iWARP connection, and its QP, need of each other. */
#ifndef HCA_TRANSPORT_IWARP_CONNECTION_H
#define HCA_TRANSPORT_IWARP_CONNECTION_H

#include "transport/iwarp/rnic.h"

#define HCA_CONNECTION_CHARGE (sizeof(HcaConnection) + HCA_TCP_OWN_BYTES)
/* After MPA's reply, this side sends first if the peer is silent so long. */
#define HCA_FIRST_WORD_DELAY HCA_SECOND

/* rnic.c */
/* NULL at the limit. */
HcaConnection *hca_connection_new(HcaRnic *rnic, unsigned port,
                                  const HcaRoute *route);
bool hca_connection_exists(HcaRnic *rnic, unsigned port, const HcaRoute *route);
void hca_connection_drop_tcp(HcaConnection *connection);
/* Frees it, if neither its TCP nor its handle is left. */
void hca_connection_reap(HcaConnection *connection);

/* endpoint.c */
/* Gives it a handle. */
HcaResult hca_endpoint_add(HcaRnic *rnic, HcaEndpoint *endpoint, size_t charge);
void hca_connection_leave_listener(HcaConnection *connection);
void hca_listener_announce(HcaConnection *connection);
void hca_endpoint_notify(HcaEndpoint *endpoint);
/* The one that takes a connection to this socket, or NULL. */
HcaListener *hca_listener_find(HcaRnic *rnic, HcaSocket socket);
/* Resets it, and frees it unless it has a handle. */
void hca_connection_discard(void *connection);

/* connection.c */
/* Acts on whatever its TCP has seen. */
void hca_connection_advance(HcaConnection *connection);
void hca_connection_timer_expired(HcaSoftTimer *timer);
void hca_connection_wait(HcaConnection *connection, int64_t delay);
/* An event of its QP, whose cause has been blamed. */
void hca_connection_raise(HcaConnection *connection, HcaAsyncEvent event);
void hca_connection_establish(HcaConnection *connection, uint8_t ird,
                              uint8_t ord);
/* Both make it CLOSED: one with a reset, and one with a FIN. */
void hca_connection_abort(HcaConnection *connection, HcaEnding ending);
void hca_connection_finish(HcaConnection *connection, HcaEnding ending);
void hca_connection_begin_closing(HcaConnection *connection, HcaQpState state);
void hca_connection_send_terminate(HcaConnection *connection,
                                   HcaTermination cause,
                                   const uint8_t *offender);
/* Sends it, and moves the QP to its TERMINATE state. */
void hca_connection_terminate(HcaConnection *connection, HcaTermination cause,
                              const uint8_t *offender);

/* handshake.c */
void hca_handshake_advance(HcaConnection *connection);

/* rdmap_in.c */
void hca_rdmap_receive(HcaConnection *connection);

/* rdmap_out.c */
/* Sends some of the current request. False if something else must happen. */
bool hca_rdmap_transmit(HcaQp *qp, HcaRequest *request,
                        const HcaSendWork *work);
void hca_rdmap_send_read_responses(HcaConnection *connection);
/* Completes the requests that have been acknowledged or answered. */
void hca_rdmap_retire(HcaConnection *connection);
void hca_rdmap_send_empty_write(HcaConnection *connection);
/* The tag and offset by which the response to a read is known. */
HcaSge hca_rdmap_sink(const HcaSendWork *work);
/* Why a peer may not do this, as RDMAP says it; or HCA_TERM_NONE. */
HcaTermination hca_rdmap_check(HcaQp *qp, uint32_t tag, uint64_t offset,
                               uint32_t length, unsigned access);

/* Whether FPDUs may still pass. */
static inline bool hca_connection_is_streaming(const HcaConnection *connection)
{
    return connection->qp && hca_qp_is_sending(connection->qp);
}

/* The part of a QP that iWARP owns. */
typedef struct HcaIwarpQp {
    HcaConnection *connection; /* from its opening to its end */
} HcaIwarpQp;

static inline HcaIwarpQp *hca_iwarp_qp(const HcaQp *qp)
{
    return (HcaIwarpQp *)qp->transport_part;
}

extern const HcaStateField hca_rnic_function_fields[]; /* of an HcaFunction */

#endif
