/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The states of an iWARP QP. RESET, INIT and RTR are all iWARP's Idle, SQD is
 * Closing, and SQE is Terminate.
 */
#include "core/connection.h"

#include "core/scheduler.h"

static bool has_drained(const HcaConnection *connection)
{
    const HcaRequester *requester = &connection->qp->requester;

    return connection->out.answers_sent == connection->out.answers_due &&
           (requester->oldest == requester->end ||
            connection->tcp.peer_has_closed);
}

void hca_iwarp_qp_serve(HcaQp *qp)
{
    HcaConnection *connection = qp->connection;
    bool had_room;

    if (!connection) {
        return;
    }
    hca_rdmap_answer(connection);
    if (qp->attr.state == HCA_QPS_SQD && has_drained(connection)) {
        hca_tcp_shut(&connection->tcp);
    }
    had_room = hca_tcp_has_room(&connection->tcp);
    hca_tcp_flush(&connection->tcp);
    if (!had_room && hca_tcp_has_room(&connection->tcp)) {
        hca_qp_wake(qp);
    }
}

void hca_iwarp_qp_failed(HcaQp *qp)
{
    HcaConnection *connection = qp->connection;

    if (!connection->was_established) {
        hca_connection_abort(connection, HCA_ENDED_BY_OWNER);
        return;
    }
    if (connection->termination == HCA_TERM_NONE) {
        hca_connection_send_terminate(connection, HCA_TERM_LOCAL, NULL);
    }
    hca_connection_finish(connection, HCA_ENDED_BY_OWN_TERMINATE);
}

void hca_iwarp_qp_reset(HcaQp *qp)
{
    HcaConnection *connection = qp->connection;
    bool closes_in_order =
        qp->attr.state == HCA_QPS_SQE ||
        (qp->attr.state == HCA_QPS_SQD && has_drained(connection));

    qp->connection = NULL;
    connection->qp = NULL;
    if (closes_in_order) {
        hca_connection_finish(connection, HCA_ENDED_IN_ORDER);
    } else {
        hca_connection_abort(connection, HCA_ENDED_BY_OWNER);
    }
}

static bool is_idle(HcaQpState state)
{
    return state < HCA_QPS_RTS;
}

static bool may_move(HcaQpState from, HcaQpState to)
{
    if (to == HCA_QPS_RESET || to == HCA_QPS_ERROR || to == from) {
        return true;
    }
    /* A peer may have ended the connection just before its owner does. */
    return is_idle(from) ? is_idle(to) : to > HCA_QPS_RTS;
}

static HcaResult set_attributes(HcaQp *qp, unsigned mask,
                                const HcaQpAttributes *from)
{
    HcaQpAttributes to = qp->attr;

    to.access = mask & HCA_SET_ACCESS ? from->access : to.access;
    to.port = mask & HCA_SET_PORT ? from->port : MAX(to.port, 1);
    if (mask & ~(HCA_SET_ACCESS | (is_idle(to.state) ? HCA_SET_PORT : 0)) ||
        to.access & ~HCA_MAY_REMOTE ||
        !hca_adapter_port(hca_qp_adapter(qp), to.port)) {
        return HCA_BAD_PARAMETER;
    }
    qp->attr = to;
    return HCA_OK;
}

static void move(HcaQp *qp, HcaQpState to)
{
    HcaConnection *connection = qp->connection;

    if (to == HCA_QPS_RESET) {
        hca_qp_enter_reset(qp);
    } else if (to == HCA_QPS_ERROR) {
        if (connection) {
            hca_iwarp_qp_reset(qp);
        }
        hca_qp_enter_error(qp);
    } else if (is_idle(to)) {
        qp->attr.state = to;
    } else {
        if (to == HCA_QPS_SQE) {
            hca_connection_send_terminate(connection, HCA_TERM_LOCAL, NULL);
        }
        hca_connection_begin_closing(connection, to);
    }
}

HcaResult hca_iwarp_qp_modify(HcaQp *qp, unsigned mask,
                              const HcaQpAttributes *attributes)
{
    HcaQpState from = qp->attr.state;
    HcaQpState to = mask & HCA_SET_STATE ? attributes->state : from;
    HcaResult result;

    if (to >= HCA_QP_STATES) {
        return HCA_BAD_PARAMETER;
    }
    if (!may_move(from, to)) {
        return HCA_BAD_STATE;
    }
    result = set_attributes(qp, mask & ~HCA_SET_STATE, attributes);
    if (result != HCA_OK) {
        return result;
    }
    if (from != HCA_QPS_ERROR || to != HCA_QPS_ERROR) {
        qp->last_error = 0;
    }
    if (to > from || is_idle(to)) {
        move(qp, to);
        hca_qp_doorbell(qp);
    }
    return HCA_OK;
}
