/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How two processes of one user meet at a path: whoever comes first listens on
 * a Unix socket there, and the other joins. Nothing here blocks.
 */
#ifndef HCA_LINK_RENDEZVOUS_H
#define HCA_LINK_RENDEZVOUS_H

#include <glib.h>
#include <string.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/un.h>

#define HCA_GREETING_MAGIC "hcacable"
#define HCA_CABLE_VERSION 1

typedef struct HcaRendezvous {
    struct sockaddr_un address;
    int listener;      /* -1 unless this end came first */
    struct stat bound; /* the listener's file */
} HcaRendezvous;

typedef enum HcaMeeting {
    HCA_MEETING_LISTENING,
    HCA_MEETING_JOINED,
    HCA_MEETING_CONTENDED, /* try again shortly */
    HCA_MEETING_FAILED,
} HcaMeeting;

typedef enum HcaGreetingKind {
    HCA_GREETING_OFFER = 1, /* from the listener, with the descriptors */
    HCA_GREETING_ANSWER = 2,
    HCA_GREETING_TAKEN = 3, /* from a listener that has a peer */
} HcaGreetingKind;

/* The descriptors of an offer. */
enum {
    HCA_FD_MEMORY,
    HCA_FD_WAKE_LISTENER,
    HCA_FD_WAKE_JOINER,
    HCA_OFFER_FDS,
};

/* What an end has of an earlier connection, in bytes of records. */
typedef struct HcaHistory {
    uint64_t nonce;   /* goes into the lineage, if a new one starts */
    uint64_t lineage; /* names that connection; 0 if there is none */
    uint64_t received;
    uint64_t kept_from; /* it can send again from here up to `sent` */
    uint64_t sent;
} HcaHistory;

/* Every version's messages begin with the same three fields. */
typedef struct HcaGreeting {
    char magic[8];
    uint32_t version;
    uint32_t kind;
    HcaHistory history;
} HcaGreeting;

/* Whether so many bytes are enough: another version's may be shorter. */
static inline bool hca_greeting_is_whole(const void *bytes, size_t length)
{
    HcaGreeting start;

    if (length < offsetof(HcaGreeting, history)) {
        return false;
    }
    memcpy(&start, bytes, offsetof(HcaGreeting, history));
    return start.version != HCA_CABLE_VERSION || length >= sizeof(start);
}

typedef enum HcaHeard {
    HCA_HEARD_NOTHING,
    HCA_HEARD_GREETING,
    HCA_HEARD_NONSENSE,
    HCA_HEARD_HANGUP,
} HcaHeard;

bool hca_rendezvous_init(HcaRendezvous *place, const char *path,
                         GError **error);
/* Sets `connection` if it joined, and `error` if it failed. */
HcaMeeting hca_rendezvous_meet(HcaRendezvous *place, int *connection,
                               GError **error);
/* Stops listening, if it does, and removes the socket. */
void hca_rendezvous_leave(HcaRendezvous *place);
bool hca_peer_is_same_user(int connection);

/* `history` may be NULL, and `fds` is unless this is an offer. */
bool hca_greeting_send(int connection, HcaGreetingKind kind,
                       const HcaHistory *history, const int *fds);
/* The caller closes `fds`, whatever was heard. Missing ones are -1. */
HcaHeard hca_greeting_receive(int connection, HcaGreeting *greeting,
                              int fds[HCA_OFFER_FDS]);

/* Closes those that are open, and leaves -1. */
void hca_close_fds(int *fds, unsigned count);

#endif
