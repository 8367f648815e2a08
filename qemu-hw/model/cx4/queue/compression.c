/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gathers receive CQEs into a title and arrays of mini CQEs. */
#include "model/cx4/queue/compression.h"

#include "model/cx4/queue/cqe.h"
#include "model/cx4/queue/ring.h"

#define MINIS_IN_ENTRY (CX4_BLOCK / CX4_MINI_CQE)
#define TIMEOUT (CX4_SESSION_TIMEOUT_US * HCA_US)
#define COMPRESSED 3

/* In a short entry. */
enum {
    MINI_HASH = CX4_FIELD(0x00, 32),
    MINI_SUM = CX4_FIELD(0x00, 16),
    MINI_COUNTER = CX4_FIELD(0x10, 16),
    MINI_LENGTH = CX4_FIELD(0x20, 32),
};

static HcaCx4Session *session_of(HcaHost *host)
{
    return &hca_cx4(host)->session;
}

/* The first list follows the title, and each other one is in its own place. */
static bool write_mini_cqe_arrays(HcaHost *host, const HcaRing *ring,
                                  const HcaCx4Session *session, uint32_t count)
{
    for (uint32_t i = 0; i < count; i += MINIS_IN_ENTRY) {
        uint64_t entry = hca_ring_address(ring, session->first + MAX(i, 1));

        if (!hca_ring_publish(host, entry + hca_ring_stride(ring) - CX4_BLOCK,
                              session->minis + i * CX4_MINI_CQE, CX4_BLOCK)) {
            return false;
        }
    }
    return true;
}

void hca_cx4_end_session(HcaHost *host)
{
    HcaCx4Session *session = session_of(host);
    uint32_t count = session->count;
    HcaCq *cq =
        count
            ? hca_cq(hca_object_find(&host->function, HCA_KIND_CQ, session->cq))
            : NULL;

    session->count = 0;
    if (!cq) {
        return;
    }
    hca_soft_timer_cancel(&session->timer);
    if (count > 1) {
        hca_put32(session->title + CX4_BYTE(CX4_CQE_LENGTH), count);
        cx4_put(session->title, CX4_CQE_FORMAT, COMPRESSED);
    }
    if ((count > 1 &&
         !write_mini_cqe_arrays(host, &cq->ring, session, count)) ||
        !hca_cx4_write_entry(host, &cq->ring, session->first, session->title)) {
        hca_cq_fail(cq);
    }
}

static void session_expired(HcaSoftTimer *timer)
{
    hca_cx4_end_session(
        &HCA_CONTAINER(timer, HcaCx4, session.timer)->firmware.host);
}

static bool matches_title(const HcaCx4Session *session, const uint8_t *entry)
{
    static const unsigned own[] = { CX4_CQE_HASH, CX4_CQE_FRAME_SUM,
                                    CX4_CQE_LENGTH, CX4_CQE_TIMESTAMP,
                                    CX4_CQE_COUNTER };
    uint8_t alike[CX4_BLOCK];

    memcpy(alike, entry, sizeof(alike));
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++) {
        memcpy(alike + CX4_BYTE(own[i]), session->title + CX4_BYTE(own[i]),
               CX4_WIDTH(own[i]) / CHAR_BIT);
    }
    return cx4_get(entry, CX4_CQE_COUNTER) == session->next_counter &&
           !memcmp(alike, session->title, sizeof(alike));
}

static void begin_session(HcaCq *cq, const uint8_t *entry)
{
    HcaCx4Session *session = session_of(hca_host_of(&cq->object));

    session->cq = cq->object.handle;
    session->first = cq->producer;
    memcpy(session->title, entry, CX4_BLOCK);
    memset(session->minis, 0, sizeof(session->minis));
    hca_soft_timer_set(&cq->object.function->adapter->timers, &session->timer,
                       TIMEOUT);
}

static void append_mini_cqe(HcaCx4Session *session, unsigned form,
                            const uint8_t *entry)
{
    uint8_t *mini = session->minis + session->count++ * CX4_MINI_CQE;
    uint32_t counter = cx4_get(entry, CX4_CQE_COUNTER);

    if (form == CX4_MINI_HASH) {
        cx4_put(mini, MINI_HASH, cx4_get(entry, CX4_CQE_HASH));
    } else {
        cx4_put(mini, MINI_SUM, cx4_get(entry, CX4_CQE_FRAME_SUM));
        cx4_put(mini, MINI_COUNTER,
                form == CX4_MINI_SUM_AND_COUNTER ? counter : 0);
    }
    cx4_put(mini, MINI_LENGTH, cx4_get(entry, CX4_CQE_LENGTH));
    session->next_counter =
        (uint16_t)(counter + MAX(cx4_get(entry, CX4_CQE_STRIDES), 1));
}

/* DPDK counts on no session going round the ring's end. */
static bool is_at_ring_start(const HcaCq *cq)
{
    return cq->producer % hca_ring_entries(&cq->ring) == 0;
}

/* Do not hold back a lone frame, or one that must raise an event. */
bool hca_cx4_compress(HcaCq *cq, const uint8_t *entry)
{
    HcaHost *host = hca_host_of(&cq->object);
    HcaCx4Session *session = session_of(host);
    int64_t now = hca_host_clock(host);
    bool follows = now - session->last_frame_at < TIMEOUT;

    session->last_frame_at = now;
    if (!follows || cq->arming != HCA_NOT_ARMED) {
        return false;
    }
    if (session->count &&
        (session->cq != cq->object.handle ||
         session->count >= CX4_MAX_SESSION || is_at_ring_start(cq) ||
         !matches_title(session, entry))) {
        hca_cx4_end_session(host);
    }
    if (!session->count) {
        begin_session(cq, entry);
    }
    append_mini_cqe(session, cq->compression, entry);
    return true;
}

void hca_cx4_session_reset(HcaHost *host)
{
    hca_soft_timer_fini(&session_of(host)->timer);
    *session_of(host) = (HcaCx4Session){ .timer.expired = session_expired };
}

const HcaStateField hca_cx4_session_fields[] = {
    HCA_NUMBER("cq", HcaCx4Session, cq),
    HCA_NUMBER("first", HcaCx4Session, first),
    HCA_UP_TO("count", HcaCx4Session, count, CX4_MAX_SESSION),
    HCA_NUMBER("next_counter", HcaCx4Session, next_counter),
    HCA_TIME("last_frame_at", HcaCx4Session, last_frame_at),
    HCA_ARRAY("title", HcaCx4Session, title),
    HCA_ARRAY("minis", HcaCx4Session, minis),
    HCA_TIMER("alarm", HcaCx4Session, timer),
    { 0 },
};
