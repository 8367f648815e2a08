/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The operations on UCP, which chooses its devices and transports itself. */
#include <stdlib.h>
#include <ucp/api/ucp.h>

#include "../../common/util.h"
#include "layer.h"
#include "peer.h"
#include "worker.h"

static const ucp_atomic_op_t opcodes[] = {
    [UCT_ATOMIC_OP_ADD] = UCP_ATOMIC_OP_ADD,
    [UCT_ATOMIC_OP_AND] = UCP_ATOMIC_OP_AND,
    [UCT_ATOMIC_OP_OR] = UCP_ATOMIC_OP_OR,
    [UCT_ATOMIC_OP_XOR] = UCP_ATOMIC_OP_XOR,
    [UCT_ATOMIC_OP_SWAP] = UCP_ATOMIC_OP_SWAP,
    [UCT_ATOMIC_OP_CSWAP] = UCP_ATOMIC_OP_CSWAP,
};
static const ucp_request_param_t plain;

static uint8_t *local;
static ucp_mem_h memory;
static uint64_t remote;
static ucp_rkey_h key;

static void share_buffer(size_t size)
{
    ucp_mem_map_params_t params = {
        .field_mask =
            UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = local,
        .length = size,
    };
    uint64_t *address = peer_swap(&local, sizeof(local));
    void *ours, *theirs;

    remote = *address;
    free(address);
    UCX(ucp_mem_map(context, &params, &memory));
    UCX(ucp_rkey_pack(context, memory, &ours, &size));
    theirs = peer_swap(ours, size);
    UCX(ucp_ep_rkey_unpack(ep, theirs, &key));
    ucp_rkey_buffer_release(ours);
    free(theirs);
}

static void open_layer(uint8_t *buffer, size_t size, char **arguments)
{
    local = buffer;
    worker_open(UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64);
    share_buffer(size);
    WAIT(ucp_ep_flush_nbx(ep, &plain));
}

static bool offers(const Atomic *atomic)
{
    return atomic->fetches || atomic->op < UCT_ATOMIC_OP_SWAP;
}

static void put(size_t offset, size_t length)
{
    ucs_status_ptr_t request =
        ucp_put_nbx(ep, local + offset, length, remote + offset, key, &plain);

    if (UCS_PTR_IS_PTR(request)) {
        ucp_request_free(request); /* It goes on by itself. */
    } else {
        UCX(UCS_PTR_STATUS(request));
    }
}

static void get(size_t offset, size_t length)
{
    WAIT(ucp_get_nbx(ep, local + offset, length, remote + offset, key, &plain));
}

static uint64_t atomic(size_t offset, const Atomic *request)
{
    /* A compare-and-swap takes its new value from where the old one goes. */
    bool compares = request->op == UCT_ATOMIC_OP_CSWAP;
    uint64_t reply = compares ? request->operand : 0;
    ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE |
                        (request->fetches ? UCP_OP_ATTR_FIELD_REPLY_BUFFER : 0),
        .datatype = ucp_dt_make_contig(request->size),
        .reply_buffer = &reply,
    };

    WAIT(ucp_atomic_op_nbx(ep, opcodes[request->op],
                           compares ? &request->compare : &request->operand, 1,
                           remote + offset, key, &param));
    return reply;
}

static void fence(void)
{
    UCX(ucp_worker_fence(worker));
}

static void flush(void)
{
    /* Only a fence makes UCP ask UCT for a remote flush. */
    fence();
    WAIT(ucp_ep_flush_nbx(ep, &plain));
}

static void disconnect(void)
{
    ucp_rkey_destroy(key);
    WAIT(ucp_ep_close_nbx(ep, &plain));
}

static void close_layer(void)
{
    UCX(ucp_mem_unmap(context, memory));
    worker_close();
}

const Layer ucp_layer = {
    .open = open_layer,
    .offers = offers,
    .put = put,
    .get = get,
    .atomic = atomic,
    .fence = fence,
    .flush = flush,
    .progress = worker_progress,
    .disconnect = disconnect,
    .close = close_layer,
};
