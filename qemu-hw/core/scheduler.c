/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "core/scheduler.h"

#include "core/answer.h"
#include "core/errors.h"
#include "core/qp.h"
#include "core/receive.h"
#include "core/connection.h"

/* Work is measured in bytes copied, and a step costs as much as this many. */
#define STEP_COST 1024
#define TURN (HCA_MAX_BURST + STEP_COST)
#define SLICE (4LL * TURN)

#define FLUSH_POLL_PERIOD (10 * HCA_MS)
#define FLUSH_POLL_QPS 256

static void dequeue(HcaQueuePlace *place)
{
    if (place->queue) {
        g_queue_unlink(place->queue, &place->link);
        place->queue = NULL;
    }
}

static void enqueue(HcaQp *qp, HcaQueuePlace *place, GQueue *queue)
{
    if (place->queue != queue) {
        dequeue(place);
        place->queue = queue;
        place->link.data = qp;
        g_queue_push_tail_link(queue, &place->link);
    }
}

void hca_qp_wake(HcaQp *qp)
{
    HcaAdapter *adapter = hca_qp_adapter(qp);

    enqueue(qp, &qp->runnable, &adapter->runnable);
    if (!adapter->slice_due && !adapter->attention.spinning) {
        adapter->machine->task_schedule(adapter->slice);
    }
}

void hca_qp_wait_for(HcaQp *qp, HcaEgress *egress)
{
    enqueue(qp, &qp->waiting, &egress->waiting);
}

void hca_qp_spend(HcaQp *qp, uint32_t bytes)
{
    hca_qp_adapter(qp)->budget -= (int64_t)bytes + STEP_COST;
}

void hca_qp_grant_steps(HcaQp *qp, uint32_t steps)
{
    hca_qp_adapter(qp)->budget = (int64_t)steps * STEP_COST;
}

bool hca_qp_yields(HcaQp *qp)
{
    if (hca_qp_adapter(qp)->budget > 0) {
        return false;
    }
    hca_qp_wake(qp);
    return true;
}

/* Each part of a QP has a turn of its own, so that none starves another. */
static int64_t take_turn(HcaQp *qp, void (*part)(HcaQp *qp))
{
    HcaAdapter *adapter = hca_qp_adapter(qp);

    adapter->budget = TURN;
    adapter->serving = qp;
    part(qp);
    adapter->serving = NULL;
    hca_errors_forget_cause(adapter);
    return TURN - adapter->budget;
}

/* Returns what it spent. */
static int64_t serve(HcaQp *qp)
{
    int64_t spent = STEP_COST;

    if (qp->cq_failed) {
        hca_qp_fail(qp, HCA_ASYNC_QP_FATAL);
    }
    spent += take_turn(qp, hca_answers_serve);
    spent += take_turn(qp, hca_requester_serve);
    if (qp->connection) {
        spent += take_turn(qp, hca_iwarp_qp_serve);
    }
    return spent + take_turn(qp, hca_receive_flush);
}

void hca_scheduler_expect_slice(HcaAdapter *adapter)
{
    adapter->slice_due = true;
}

void hca_scheduler_run(HcaAdapter *adapter)
{
    int64_t left = adapter->paused ? 0 : SLICE;

    adapter->slice_due = true;
    while (left > 0 && adapter->runnable.head) {
        HcaQp *qp = adapter->runnable.head->data;

        dequeue(&qp->runnable);
        left -= serve(qp);
    }
    adapter->slice_due = false;

    for (unsigned i = 0; i < adapter->config.ports; i++) {
        hca_link_flush(adapter->ports[i].wire.link);
        hca_link_flush(adapter->ports[i].loopback.link);
    }
    if (adapter->runnable.head && !adapter->paused &&
        !adapter->attention.spinning) {
        adapter->machine->task_schedule(adapter->slice);
    }
}

void hca_scheduler_resume(HcaAdapter *adapter, HcaEgress *egress)
{
    while (egress->waiting.head) {
        HcaQp *qp = egress->waiting.head->data;

        dequeue(&qp->waiting);
        hca_qp_wake(qp);
    }
}

static void poll_flushing(HcaAlarm *alarm)
{
    HcaAdapter *adapter = HCA_CONTAINER(alarm, HcaAdapter, flush_poll);
    unsigned count = MIN(adapter->flushing.length, FLUSH_POLL_QPS);

    for (unsigned i = 0; i < count; i++) {
        GList *link = g_queue_pop_head_link(&adapter->flushing);

        g_queue_push_tail_link(&adapter->flushing, link);
        hca_qp_wake(link->data);
    }
    if (count) {
        hca_alarm_set(&adapter->alarms, alarm, FLUSH_POLL_PERIOD);
    }
}

void hca_qp_poll_receives(HcaQp *qp)
{
    HcaAdapter *adapter = hca_qp_adapter(qp);

    /* At the head, as late receives are likeliest just after the error. */
    qp->flushing = (HcaQueuePlace){ &adapter->flushing, { .data = qp } };
    g_queue_push_head_link(&adapter->flushing, &qp->flushing.link);
    if (!hca_alarm_is_set(&adapter->flush_poll)) {
        hca_alarm_set(&adapter->alarms, &adapter->flush_poll,
                      FLUSH_POLL_PERIOD);
    }
}

void hca_qp_unschedule(HcaQp *qp)
{
    dequeue(&qp->runnable);
    dequeue(&qp->waiting);
    dequeue(&qp->flushing);
}

static void run_task(void *opaque)
{
    hca_scheduler_run(opaque);
}

void hca_scheduler_init(HcaAdapter *adapter)
{
    HcaMachine *machine = adapter->machine;

    adapter->slice = machine->task_new(machine, run_task, adapter);
    hca_alarms_init(&adapter->alarms, machine);
    adapter->flush_poll.ring = poll_flushing;
}

void hca_scheduler_fini(HcaAdapter *adapter)
{
    hca_alarms_fini(&adapter->alarms);
    adapter->machine->task_free(adapter->slice);
}
