/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files of strict mode share. Only its findings and settings last. */
#ifndef HCA_STRICT_STATE_H
#define HCA_STRICT_STATE_H

#include "queue/send_work.h"
#include "queue/strict_hooks.h"
#include "strict/finding.h"
#include "strict/strict.h"

/* What memory holds while it awaits its data. */
#define HCA_POISON 0xdb
/* A queue with so many requests is streaming, and its backlog makes it late. */
#define HCA_STREAM_REQUESTS 8

/* It has passed as soon as either of its times has. */
typedef struct HcaDeadline {
    int64_t guest_time; /* 0 for a short delay */
    int64_t time;       /* on the virtual clock */
    int64_t began;      /* likewise, of a long delay */
} HcaDeadline;

/* A send request, from its doorbell until it ends. */
typedef struct HcaPosted {
    uint32_t cookie;
    HcaWorkOpcode opcode;
    bool signaled;
    bool fence;
    bool streams;
    bool is_late;
    bool had_keys;   /* they were good when it was posted */
    uint32_t window; /* the key that it binds, or 0 */
    HcaDeadline earliest;
    uint64_t length;
    uint64_t low; /* all its addresses lie from here up to `high` */
    uint64_t high;

    uint32_t watched; /* its first bytes, which are copied or poisoned */
    uint32_t placed;  /* of a read: the bytes that have had their data */
    uint8_t *copy;    /* of a source, as it was posted */
    uint32_t heard;   /* HcaStrictQp.heard, when it started */

    uint32_t count;
    HcaSge sges[];
} HcaPosted;

/* The requests of one send queue, by the counts of HcaSendQueue. */
typedef struct HcaLedger {
    HcaPosted **ring; /* NULL while it is closed */
    uint32_t size;
    uint32_t first;
    uint32_t end;
    uint32_t next_cookie;
    uint32_t quiet_since; /* the cookie after the last signalled request */
    uint32_t depth;       /* of the queue, in cookies */
    uint32_t reads;
    uint32_t key_changes;
} HcaLedger;

/* How the next request waits for its start. */
typedef enum HcaHold {
    HCA_HOLD_UNDECIDED,
    HCA_HOLD_SHORT,
    HCA_HOLD_DRAINING, /* it is to be late, once all before it is complete */
    HCA_HOLD_LONG,
} HcaHold;

/* The first bytes of a message, which reach memory after the rest. */
typedef struct HcaPiece {
    HcaSge place;
    bool is_write;   /* else it belongs to a receive */
    bool in_message; /* the rest of its message is still to come */
    uint8_t bytes[];
} HcaPiece;

struct HcaStrictQp {
    HcaQp *qp;
    GList link; /* in HcaStrict.qps */
    uint64_t random;
    unsigned patience;
    HcaSoftTimer send_timer;
    HcaSoftTimer answer_timer;

    HcaLedger ledger;
    HcaHold hold;
    HcaDeadline start;
    unsigned overtaken; /* how often the next request has been */
    GList late_link;    /* in HcaStrict.late, while it has data */
    bool ended_late;    /* the request that last ended was late */
    HcaPosted *ended;   /* that one, if its completion is to take it over */
    uint32_t heard;     /* counts what the peer sends */

    uint32_t held_sends; /* completions */
    uint32_t held_receives;

    HcaPiece *piece;
    bool answers_wait;
    HcaDeadline answer;
};

/* Completions that are held back, and come out in order. */
typedef struct HcaLane {
    HcaStrict *strict;
    GQueue held;
    HcaSoftTimer timer;
} HcaLane;

struct HcaStrict {
    HcaAdapter *adapter;
    HcaStrictSettings settings;
    GQueue findings;
    uint64_t last_id;

    GQueue qps;
    GQueue late; /* the QPs whose next request is late, oldest first */
    unsigned patience;
    int64_t refilled_at;
    uint32_t posted;      /* in all ledgers */
    uint64_t watched;     /* bytes */
    GHashTable *signaled; /* by CQ: the completions that ledgers promise it */
    HcaLane sends;
    HcaLane receives;
};

static inline HcaStrict *hca_strict_of(const HcaQp *qp)
{
    return hca_qp_adapter(qp)->strict_state;
}

/* NULL if the ledger lacks it. */
static inline HcaPosted *hca_posted_at(const HcaLedger *ledger, uint32_t count)
{
    return count - ledger->first < ledger->end - ledger->first
               ? ledger->ring[count & (ledger->size - 1)]
               : NULL;
}

static inline HcaDataFlow hca_posted_flow(const HcaPosted *posted)
{
    return hca_work_kind(posted->opcode)->flow;
}

/* delay.c */

/* Made on first use. NULL for a QP that strict mode leaves alone. */
HcaStrictQp *hca_strict_qp(HcaQp *qp);
/* Whether the QP can afford a long delay of this cost, which it then pays. */
bool hca_strict_spend(HcaStrictQp *s, unsigned cost);
int64_t hca_strict_random(HcaStrictQp *s, int64_t least, int64_t most);
HcaDeadline hca_short_deadline(HcaStrictQp *s);
HcaDeadline hca_long_deadline(HcaStrictQp *s);
/* If it has not, this sets the timer for another look. */
bool hca_deadline_has_passed(HcaStrict *strict, const HcaDeadline *deadline,
                             HcaSoftTimer *timer);

/* ledger.c */

/* Enters what the guest has posted. Returns false if the queue is broken. */
bool hca_ledger_update(HcaStrictQp *s);
void hca_ledger_retire(HcaStrictQp *s, HcaWorkStatus status);
void hca_ledger_close(HcaStrictQp *s);
/* For one that has left the ledger, or NULL. */
void hca_posted_free(HcaStrict *strict, HcaPosted *posted);

/* checks.c */

/* For a request that is not yet in the ledger. */
void hca_check_posted(HcaStrictQp *s, const HcaPosted *posted,
                      const HcaSendWork *work);
/* Whether each key that it names is good. If not, `lost` is one that is not. */
bool hca_posted_has_keys(const HcaQp *qp, const HcaPosted *posted,
                         uint32_t *lost);
void hca_check_address(HcaQp *qp, const HcaPosted *posted);
void hca_check_failed(HcaQp *qp, const HcaPosted *posted);
/* For a request that has ended, just before its completion. */
void hca_check_completed(HcaStrictQp *s, HcaPosted *posted);
void hca_check_abandoned(HcaQp *qp);
void hca_check_receive(HcaQp *qp);
void hca_check_failed_receive(HcaQp *qp);
/* Reports it as "a send of 64 bytes at 0x1000", and then `what`. */
void hca_report_posted(HcaQp *qp, const HcaPosted *posted, HcaFinding finding,
                       const char *format, ...) G_GNUC_PRINTF(4, 5);

/* watch.c */

/* Copies its source, or poisons its destination, before it is in the ledger. */
void hca_watch_begin(HcaStrictQp *s, HcaPosted *posted,
                     const HcaSendWork *work);
void hca_watch_end(HcaStrict *strict, HcaPosted *posted);
/* Compares the source with its copy once more. */
void hca_watch_again(HcaStrictQp *s, HcaPosted *posted);
void hca_watch_gathered(HcaQp *qp, uint32_t offset, const uint8_t *data,
                        uint32_t length);

/* pacing.c */

bool hca_pacing_doorbell(HcaQp *qp);
bool hca_pacing_may_fetch(HcaQp *qp);
void hca_pacing_retiring(HcaQp *qp, HcaWorkStatus status);
/* Forgets how the next request was to wait. */
void hca_pacing_reset(HcaStrictQp *s);

/* completions.c */

void hca_lane_init(HcaLane *lane, HcaStrict *strict);
bool hca_completions_hold(HcaObject *cq, const HcaCompletion *completion);
void hca_completions_release(HcaAdapter *adapter);
void hca_completions_drop(HcaStrict *strict, const HcaFunction *function);

/* placement.c */

/* Puts the QP's piece into memory, if it has one. */
void hca_piece_land(HcaStrictQp *s);
/* The same for all pieces in a region that may be about to lose pages. */
void hca_pieces_land_in(HcaQp *qp, uint32_t key);

#endif
