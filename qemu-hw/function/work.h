/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What passes between the library and a model, in no guest's layout. */
#ifndef HCA_FUNCTION_WORK_H
#define HCA_FUNCTION_WORK_H

#include "base/names.h"
#include "function/device.h"
#include "wire/dif.h"
#include "wire/flow.h"

enum {
    HCA_MAY_WRITE_LOCALLY = 1 << 0,
    HCA_MAY_WRITE = 1 << 1,
    HCA_MAY_READ = 1 << 2,
    HCA_MAY_ATOMIC = 1 << 3,
    HCA_MAY_BIND = 1 << 4,
    HCA_MAY_FLUSH_GLOBAL = 1 << 5,
    HCA_MAY_FLUSH_PERSISTENT = 1 << 6,
    HCA_MAY_RELAX = 1 << 7, /* the order in which writes land */

    HCA_MAY_REMOTE = HCA_MAY_WRITE | HCA_MAY_READ | HCA_MAY_ATOMIC,
    HCA_MAY_FLUSH = HCA_MAY_FLUSH_GLOBAL | HCA_MAY_FLUSH_PERSISTENT,
};

/* What a ConnectX makes of a scatter entry whose length is 0. */
#define HCA_LENGTH_OF_ZERO (1U << 31)

typedef struct HcaSge {
    uint64_t address;
    uint32_t length;
    uint32_t key;
} HcaSge;

typedef struct HcaScatter {
    uint32_t count;
    HcaSge sges[HCA_SCATTER_CAPACITY];
} HcaScatter;

typedef struct HcaAddress {
    uint8_t port;
    uint8_t sl;
    uint8_t static_rate;
    uint8_t source_path_bits;
    uint16_t dlid;
    bool has_grh;
    uint8_t sgid_index;
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint32_t flow_label;
    HcaGid dgid;
    HcaMac dmac;
    uint16_t udp_source_port; /* 0 leaves the choice to the library */
    /* Only with a source GID that floats */
    HcaMac smac;
    bool tagged;
    uint16_t vlan;
} HcaAddress;

#define HCA_PAGE_ENTRY_PRESENT 1
#define HCA_PAGE_ENTRY_WRITABLE 2 /* only on-demand regions need it */

/* The page of an on-demand region that an access did not find. */
typedef struct HcaPageMiss {
    uint32_t key;
    uint32_t pages; /* from that one on, those to be needed; 0 for no miss */
    uint64_t page;
    bool write;
} HcaPageMiss;

/* What a region covers. The library checks all of it. */
typedef struct HcaMapping {
    unsigned access;
    uint64_t iova; /* 0 for a zero-based region */
    uint64_t length;
    uint32_t first_byte;
    uint8_t log_page_size;
    uint32_t page_count;
    const uint64_t *pages; /* addresses, with HCA_PAGE_ENTRY_PRESENT */
} HcaMapping;

/* Bytes that lie together in DMA space, and where they start in their list. */
typedef struct HcaExtent {
    uint64_t address;
    uint64_t start;
    uint32_t length;
} HcaExtent;

typedef struct HcaSignature {
    HcaDifDomain memory;
    HcaDifDomain wire;
    uint8_t check_mask;
    uint32_t data_extents;
    uint32_t tuple_extents; /* with none, memory's tuples follow their blocks */
    uint64_t report;        /* the model gets it back with an error */
    /* Only of a list key */
    uint8_t copy_mask; /* the bytes of a tuple that pass between the domains */
    uint32_t psvs[2];  /* the model's names for the memory's and the wire's */
} HcaSignature;

/* A block that failed its check in a list key. */
typedef struct HcaBadBlock {
    uint32_t key;
    bool in_memory; /* or else on the wire */
    uint8_t guard_size;
    HcaDifError error;
} HcaBadBlock;

/* What an integrity region covers. The library checks all of it. */
typedef struct HcaIntegrityMapping {
    unsigned access;
    HcaSignature signature;
    HcaExtent extents[HCA_MAX_EXTENTS];
} HcaIntegrityMapping;

typedef struct HcaBinding {
    unsigned access;
    bool zero_based;
    uint32_t region_key;
    uint64_t address;
    uint64_t length;
} HcaBinding;

enum {
    HCA_UPDATE_VALID = 1 << 0,
    HCA_UPDATE_KEY_BYTE = 1 << 1,
    HCA_UPDATE_PD = 1 << 2,
    HCA_UPDATE_IOVA = 1 << 3,
    HCA_UPDATE_LENGTH = 1 << 4,
    HCA_UPDATE_PAGE_SIZE = 1 << 5,
    HCA_UPDATE_BOUND = 1 << 6,
    HCA_UPDATE_INVALIDABLE = 1 << 7,
    HCA_UPDATE_SIGNED = 1 << 8,
    HCA_UPDATE_REARM = 1 << 9, /* the next bad block is reported again */
    HCA_UPDATE_PSV = 1 << 10,
};

/* A change of any parts of a mutable key. The library checks all of it. */
typedef struct HcaKeyUpdate {
    bool must_be_free;
    bool must_be_valid;
    bool must_be_own; /* bound to the QP that asks, unless it is free */

    unsigned fields; /* HCA_UPDATE_ bits */
    bool valid;
    uint8_t key_byte;
    uint32_t pd;
    uint64_t iova;
    uint64_t length;
    bool endless; /* in place of a length: as far as the entries reach */
    uint8_t log_page_size;
    bool bound;       /* to the QP that asks */
    bool invalidable; /* by a peer */
    unsigned access;
    unsigned access_mask; /* the rights that change */

    /* Entries from `first` on, of the kind that the key has. */
    uint64_t first;
    uint32_t count;
    const uint64_t *pages;
    const HcaSge *segments;
    /*
     * If set, the segments are a block that repeats, each moving by its stride.
     */
    const uint16_t *strides;
    uint32_t repeats;

    bool is_signed;                /* whether the key's signature is in use */
    const HcaSignature *signature; /* if set, it replaces the key's */
    /* The domain that has this PSV gets the seed and tags of this tuple. */
    uint32_t psv;
    uint64_t psv_tuple;
} HcaKeyUpdate;

#define HCA_TAG_HEADER 16

/* A change of an SRQ's list of tagged buffers. */
typedef struct HcaTagOperation {
    uint32_t srq;
    uint32_t cookie; /* for its report */
    uint16_t index;
    uint16_t next_index; /* the list keeps it for the model */
    uint16_t handled;    /* unexpected messages, if `syncs` */
    bool syncs;
    bool reports; /* in the SRQ's CQ */
    uint64_t tag;
    uint64_t mask;
    HcaSge buffer;
} HcaTagOperation;

typedef enum HcaTagEvent {
    /* Messages in one of the SRQ's own receives */
    HCA_TAG_NO_TAG,
    HCA_TAG_UNEXPECTED,
    /* Messages for a tagged buffer. Only the first leaves it in use. */
    HCA_TAG_MATCHED,
    HCA_TAG_DELIVERED,
    HCA_TAG_MATCHED_AND_DELIVERED,
    HCA_TAG_RENDEZVOUS_INCOMPLETE, /* the buffer has the request, not data */
    /* Changes of the list */
    HCA_TAG_ADDED,
    HCA_TAG_REMOVED,
    HCA_TAG_NOT_REMOVED,
    HCA_TAG_SYNCED,
} HcaTagEvent;

/* What a completion of an SRQ with tag matching says beyond a plain one. */
typedef struct HcaTagReport {
    HcaTagEvent event;
    uint16_t index;                 /* of the tagged buffer */
    uint16_t unexpected;            /* messages so far, after a change */
    uint8_t header[HCA_TAG_HEADER]; /* of the message, with its match */
} HcaTagReport;

typedef enum HcaWorkOpcode {
    HCA_WORK_SEND,
    HCA_WORK_SEND_IMMEDIATE,
    HCA_WORK_SEND_INVALIDATE,
    HCA_WORK_WRITE,
    HCA_WORK_WRITE_IMMEDIATE,
    HCA_WORK_READ,
    HCA_WORK_COMPARE_SWAP,
    HCA_WORK_FETCH_ADD,
    HCA_WORK_ATOMIC_WRITE,
    HCA_WORK_FLUSH,
    HCA_WORK_LSO,
    HCA_WORK_REGISTER,
    HCA_WORK_INVALIDATE,
    HCA_WORK_BIND,
    HCA_WORK_REGISTER_INTEGRITY,
    HCA_WORK_MASKED_COMPARE_SWAP,
    HCA_WORK_MASKED_FETCH_ADD,
    HCA_WORK_NOP,
    HCA_WORK_SET_PSV,
    HCA_WORK_TAG_ADD,
    HCA_WORK_TAG_REMOVE,
    HCA_WORK_TAG_SYNC,
    /* Only in completions */
    HCA_WORK_RECV,
    HCA_WORK_RECV_WRITE,
} HcaWorkOpcode;

/* As libibverbs has them, for rules and reports. */
extern const HcaName hca_work_names[];

static inline bool hca_work_is_receive(HcaWorkOpcode opcode)
{
    return opcode == HCA_WORK_RECV || opcode == HCA_WORK_RECV_WRITE;
}

static inline bool hca_work_is_tag_operation(HcaWorkOpcode opcode)
{
    return opcode >= HCA_WORK_TAG_ADD && opcode <= HCA_WORK_TAG_SYNC;
}

/*
 * A send request. The library zeroes all but `data.sges` before it asks for
 * one. Pointers stay good until the model is next asked for a request.
 */
typedef struct HcaSendWork {
    uint32_t next_cookie; /* names the request after this one */
    HcaWorkOpcode opcode;
    bool signaled;
    bool solicited;
    bool fence;
    bool checksum;
    uint32_t immediate; /* as a number: its top byte is first on the wire */
    uint32_t key;       /* to invalidate, register or bind */
    uint32_t xrc_srq;
    /* The opcode says which of these is set. */
    union {
        struct {
            uint64_t address;
            uint32_t key;
            uint64_t swap_or_add;
            uint64_t compare;
            uint64_t swap_mask; /* or the top bit of each field of a sum */
            uint64_t compare_mask;
            /* Above 8 bytes, those two or four, each of that size. */
            const uint8_t *operands;
            uint16_t masked_size;
            uint32_t flush_length;
            uint8_t flush_placement; /* 1: global, 2: persistent */
            bool flush_whole_region;
        } remote;           /* RDMA, atomics and flushes */
        HcaMapping mapping; /* HCA_WORK_REGISTER */
        HcaBinding binding; /* HCA_WORK_BIND */
        /* HCA_WORK_REGISTER_INTEGRITY; NULL if it could not be read */
        const HcaIntegrityMapping *integrity;
        HcaTagOperation tag; /* HCA_WORK_TAG_ */
    };
    struct {
        HcaAddress address;
        uint32_t qpn;
        uint32_t qkey;
        uint64_t dc_key; /* a DC initiator has these too */
        uint16_t pkey_index;
        uint16_t mss;         /* of a raw QP too */
        bool force_loopback;  /* whatever its LID, and the port's state */
        bool lost_its_handle; /* the program has destroyed its AH */
    } datagram;
    struct {
        bool may_be_udp;   /* of a large send */
        bool skips_sender; /* its function gets no copy of it */
        bool insert_vlan;
        uint16_t vlan;
    } frame;

    const HcaKeyUpdate *update; /* if set, it is all that is done to the key */

    /* The payload is the inline bytes (for LSO, the headers), then the SGEs. */
    const uint8_t *inline_data;
    uint32_t inline_length;
    HcaScatter data;
} HcaSendWork;

#define HCA_MAX_FRAME_PADDING 2

typedef struct HcaRecvWork {
    uint32_t cookie;
    uint32_t left; /* entries that the queue holds after this one */
    HcaScatter data;

    /*
     * For a raw QP whose requests hold several frames. The library sets the
     * first.
     */
    uint32_t frame_length; /* 0 for a flush */
    uint8_t padding;       /* zeroes before the frame */
    bool is_filler; /* it completes empty, and the frame takes the next */
} HcaRecvWork;

typedef enum HcaDoorbellMode {
    HCA_DOORBELL_REQUIRED,
    HCA_DOORBELL_SUPPRESSED,
    HCA_DOORBELL_DEFERRED, /* so a guest that waits should ring */
} HcaDoorbellMode;

typedef enum HcaFetch {
    HCA_FETCH_OK,
    HCA_FETCH_EMPTY,
    HCA_FETCH_MALFORMED, /* only the cookies are set; it completes in error */
    HCA_FETCH_BROKEN,    /* the queue itself is unusable */
} HcaFetch;

typedef enum HcaWorkStatus {
    HCA_WC_SUCCESS,
    HCA_WC_LOCAL_LENGTH,
    HCA_WC_LOCAL_OPERATION,
    HCA_WC_LOCAL_PROTECTION,
    HCA_WC_FLUSHED,
    HCA_WC_KEY_OPERATION,
    HCA_WC_BAD_RESPONSE,
    HCA_WC_LOCAL_ACCESS,
    HCA_WC_REMOTE_INVALID,
    HCA_WC_REMOTE_ACCESS,
    HCA_WC_REMOTE_OPERATION,
    HCA_WC_RETRIES_EXCEEDED,
    HCA_WC_RNR_RETRIES_EXCEEDED,
    HCA_WORK_STATUSES,
} HcaWorkStatus;

typedef struct HcaSrq HcaSrq;

#define HCA_MAX_COMPLETION_DATA 64

typedef struct HcaCompletion {
    HcaQp *qp;
    HcaSrq *srq; /* where a receive came from, if not from the QP's own queue */
    uint32_t cookie;
    HcaWorkOpcode opcode;
    HcaWorkStatus status;
    uint32_t length;
    const void *data; /* the bytes as on the wire, if they are not in memory */
    HcaTrailer trailer;
    uint32_t immediate; /* or the invalidated key */
    bool solicited;
    bool has_grh;
    bool checksum_ok;
    HcaHash hash;
    /* Only of a frame that the model has steered */
    uint32_t flow_tag;
    uint32_t layers;    /* HCA_FRAME_HAS_ bits */
    uint16_t frame_sum; /* RFC 1071's, of all behind the first 14 bytes */
    uint32_t source_qpn;
    uint16_t slid;
    uint16_t pkey_index;
    uint8_t sl;
    uint8_t dlid_path_bits;
    HcaFraming framing;
    HcaMac smac;
    bool has_vlan; /* its priority is in `sl` */
    uint16_t vlan;
    /* With either, the completion may belong to no request of the QP. */
    const HcaTagReport *tag;
    const HcaBadBlock *bad_block;
} HcaCompletion;

typedef struct HcaGroupMember {
    HcaQp *qp;
    bool blocks_loopback; /* of what it has sent itself */
} HcaGroupMember;

/* A raw QP that is to get a frame. */
typedef struct HcaDestination {
    HcaQp *qp;
    HcaHash hash;
    uint32_t flow_tag;
} HcaDestination;

#define HCA_MAX_DESTINATIONS 512

typedef enum HcaAsyncEvent {
    HCA_ASYNC_QP_FATAL,
    HCA_ASYNC_QP_REQUEST_ERROR,
    HCA_ASYNC_QP_ACCESS_ERROR,
    HCA_ASYNC_QP_ESTABLISHED,
    HCA_ASYNC_QP_DRAINED,
    HCA_ASYNC_QP_MIGRATED,
    HCA_ASYNC_QP_MIGRATION_ERROR,
    HCA_ASYNC_QP_LAST_WQE,
    HCA_ASYNC_SRQ_LIMIT,
    HCA_ASYNC_SRQ_ERROR,
} HcaAsyncEvent;

#endif
