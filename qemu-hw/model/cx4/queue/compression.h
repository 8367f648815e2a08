/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * CQE compression. Frames that follow each other closely, and differ only in
 * their length, hash and sum, share one CQE and get 8 bytes each. They are
 * counted at once; only the writing waits until their session ends.
 */
#ifndef HCA_CX4_COMPRESSION_H
#define HCA_CX4_COMPRESSION_H

#include "base/snapshot.h"
#include "model/common/cq.h"

/* Bounds the CQEs that are held back, and the time for which they are. */
#define CX4_MAX_SESSION 64
#define CX4_SESSION_TIMEOUT_US 16
#define CX4_MINI_CQE 8

/* What a mini CQE has beside the length: the card's format code, plus one. */
enum {
    CX4_MINI_HASH = 1,
    CX4_MINI_SUM = 2,
    CX4_MINI_SUM_AND_COUNTER = 4,
};

/* A function has one at a time. */
typedef struct HcaCx4Session {
    uint32_t cq;           /* a handle */
    uint32_t first;        /* the CQ's count at its start */
    uint32_t count;        /* 0 while there is none */
    uint16_t next_counter; /* that an entry must have to join */
    int64_t last_frame_at;
    uint8_t title[64];
    uint8_t minis[CX4_MAX_SESSION * CX4_MINI_CQE];
    HcaSoftTimer timer;
} HcaCx4Session;

extern const HcaStateField hca_cx4_session_fields[];

/* Returns whether a session has taken the CQE of this frame. */
bool hca_cx4_compress(HcaCq *cq, const uint8_t *entry);
/* Writes its entries, if there is one. */
void hca_cx4_end_session(HcaHost *host);
/* Drops them. */
void hca_cx4_session_reset(HcaHost *host);

#endif
