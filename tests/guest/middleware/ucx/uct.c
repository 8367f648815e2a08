/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The operations on UCT. Its arguments are a device and a transport. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../common/util.h"
#include "layer.h"
#include "peer.h"

/* Repeats a call until the transport has room for it. */
#define POST(call)                                                        \
    ({                                                                    \
        ucs_status_t status_;                                             \
        while ((status_ = (ucs_status_t)(call)) == UCS_ERR_NO_RESOURCE) { \
            progress();                                                   \
        }                                                                 \
        check_status(status_, #call);                                     \
    })

/*
 * An RC endpoint learns the key for remote flushes only from this call, whose
 * header UCX does not install.
 */
typedef struct AddressLengths {
    uint64_t field_mask;
    size_t device;
    size_t endpoint;
} AddressLengths;
ucs_status_t uct_ep_connect_to_ep_v2(uct_ep_h ep, const void *device,
                                     const void *endpoint,
                                     const AddressLengths *lengths);

static uct_component_h component;
static ucs_async_context_t *async;
static uct_worker_h worker;
static uct_md_h md;
static uct_iface_h iface;
static uct_iface_attr_t limits;
static uct_ep_h ep;
static uint8_t *local;
static uct_mem_h memory;
static uint64_t remote;
static uct_rkey_bundle_t key;

static void progress(void)
{
    uct_worker_progress(worker);
}

static void open_domain(const char *device)
{
    uct_component_h *components;
    uct_md_config_t *config;
    unsigned count;

    UCX(uct_query_components(&components, &count));
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t attr = { .field_mask =
                                          UCT_COMPONENT_ATTR_FIELD_NAME };

        UCX(uct_component_query(components[i], &attr));
        if (!strcmp(attr.name, "ib")) {
            component = components[i];
        }
    }
    uct_release_component_list(components);
    UCX(uct_md_config_read(NEED(component), NULL, NULL, &config));
    UCX(uct_md_open(component, device, config, &md));
    uct_config_release(config);
}

static void open_interface(const char *device, const char *transport)
{
    char port[UCT_DEVICE_NAME_MAX];
    uct_iface_params_t params = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                      UCT_IFACE_PARAM_FIELD_DEVICE |
                      UCT_IFACE_PARAM_FIELD_FEATURES,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = { .tl_name = transport, .dev_name = port },
        .features = UCT_IFACE_FEATURE_PUT | UCT_IFACE_FEATURE_GET |
                    UCT_IFACE_FEATURE_AMO32 | UCT_IFACE_FEATURE_AMO64 |
                    UCT_IFACE_FEATURE_FLUSH_REMOTE,
    };
    uct_iface_config_t *config;

    snprintf(port, sizeof(port), "%s:1", device);
    UCX(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async));
    UCX(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker));
    UCX(uct_md_iface_config_read(md, transport, NULL, NULL, &config));
    UCX(uct_iface_open(md, worker, &params, config, &iface));
    uct_config_release(config);
    uct_iface_progress_enable(iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    UCX(uct_iface_query(iface, &limits));
}

static void connect_endpoint(void)
{
    uct_ep_params_t params = { .field_mask = UCT_EP_PARAM_FIELD_IFACE,
                               .iface = iface };
    uint8_t ours[KIB] = { 0 };
    void *device, *address;

    UCX(uct_iface_get_device_address(iface, (void *)ours));
    device = peer_swap(ours, limits.device_addr_len);
    if (limits.cap.flags & UCT_IFACE_FLAG_CONNECT_TO_IFACE) {
        UCX(uct_iface_get_address(iface, (void *)ours));
        address = peer_swap(ours, limits.iface_addr_len);
        params.field_mask |=
            UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR;
        params.dev_addr = device;
        params.iface_addr = address;
        UCX(uct_ep_create(&params, &ep));
    } else {
        AddressLengths lengths = { BIT(0) | BIT(1), limits.device_addr_len,
                                   limits.ep_addr_len };

        UCX(uct_ep_create(&params, &ep));
        UCX(uct_ep_get_address(ep, (void *)ours));
        address = peer_swap(ours, limits.ep_addr_len);
        UCX(uct_ep_connect_to_ep_v2(ep, device, address, &lengths));
    }
    free(device);
    free(address);
}

static void share_buffer(size_t size)
{
    struct {
        uint64_t address;
        uint8_t key[KIB];
    } ours = { .address = (uintptr_t)local }, *theirs;

    UCX(uct_md_mem_reg(md, local, size, UCT_MD_MEM_ACCESS_ALL, &memory));
    UCX(uct_md_mkey_pack(md, memory, ours.key));
    theirs = peer_swap(&ours, sizeof(ours));
    remote = theirs->address;
    UCX(uct_rkey_unpack(component, theirs->key, &key));
    free(theirs);
}

static void open_layer(uint8_t *buffer, size_t size, char **arguments)
{
    if (!arguments[0] || !arguments[1]) {
        fail_usage("uct needs a device and a transport");
    }
    local = buffer;
    open_domain(arguments[0]);
    open_interface(arguments[0], arguments[1]);
    connect_endpoint();
    share_buffer(size);
}

static bool offers(const Atomic *atomic)
{
    const uint64_t flags[2][2] = {
        { limits.cap.atomic32.op_flags, limits.cap.atomic32.fop_flags },
        { limits.cap.atomic64.op_flags, limits.cap.atomic64.fop_flags },
    };

    return flags[atomic->size == 8][atomic->fetches] & BIT(atomic->op);
}

static void ignore_completion(uct_completion_t *completion)
{
}

#define COMPLETION { .func = ignore_completion, .count = 1 }

static void wait_for(uct_completion_t *completion, ucs_status_t posted)
{
    while (posted == UCS_INPROGRESS && completion->count) {
        progress();
    }
    UCX(completion->status);
}

static uct_iov_t part(size_t offset, size_t length)
{
    return (uct_iov_t){
        .buffer = local + offset, .length = length, .memh = memory, .count = 1
    };
}

static size_t pack(void *to, void *from)
{
    const uct_iov_t *iov = from;

    memcpy(to, iov->buffer, iov->length);
    return iov->length;
}

static void unpack(void *to, const void *from, size_t length)
{
    memcpy(to, from, length);
}

static void put(size_t offset, size_t length)
{
    uct_iov_t iov = part(offset, length);
    uint64_t at = remote + offset;

    if (length <= limits.cap.put.max_short) {
        POST(uct_ep_put_short(ep, iov.buffer, length, at, key.rkey));
    } else if (length <= limits.cap.put.max_bcopy) {
        ssize_t packed;

        /* This returns the length in place of UCS_OK. */
        POST((packed = uct_ep_put_bcopy(ep, pack, &iov, at, key.rkey)) < 0
                 ? packed
                 : UCS_OK);
    } else {
        POST(uct_ep_put_zcopy(ep, &iov, 1, at, key.rkey, NULL));
    }
}

static void get(size_t offset, size_t length)
{
    uct_completion_t done = COMPLETION;
    uct_iov_t iov = part(offset, length);
    uint64_t at = remote + offset;

    if (length <= limits.cap.get.max_bcopy) {
        wait_for(&done, POST(uct_ep_get_bcopy(ep, unpack, iov.buffer, length,
                                              at, key.rkey, &done)));
    } else {
        wait_for(&done,
                 POST(uct_ep_get_zcopy(ep, &iov, 1, at, key.rkey, &done)));
    }
}

static ucs_status_t start_atomic(uint64_t at, const Atomic *a, void *old,
                                 uct_completion_t *done)
{
    uct_rkey_t rkey = key.rkey;

    if (a->op == UCT_ATOMIC_OP_CSWAP) {
        return a->size == 8 ? uct_ep_atomic_cswap64(ep, a->compare, a->operand,
                                                    at, rkey, old, done)
                            : uct_ep_atomic_cswap32(ep, a->compare, a->operand,
                                                    at, rkey, old, done);
    }
    if (a->fetches) {
        return a->size == 8 ? uct_ep_atomic64_fetch(ep, a->op, a->operand, old,
                                                    at, rkey, done)
                            : uct_ep_atomic32_fetch(ep, a->op, a->operand, old,
                                                    at, rkey, done);
    }
    return a->size == 8 ? uct_ep_atomic64_post(ep, a->op, a->operand, at, rkey)
                        : uct_ep_atomic32_post(ep, a->op, a->operand, at, rkey);
}

static uint64_t atomic(size_t offset, const Atomic *request)
{
    uct_completion_t done = COMPLETION;
    uint64_t old = 0;

    wait_for(&done, POST(start_atomic(remote + offset, request, &old, &done)));
    return old;
}

static void fence(void)
{
    UCX(uct_ep_fence(ep, 0));
}

static void flush(void)
{
    uct_completion_t done = COMPLETION;

    wait_for(&done, POST(uct_ep_flush(ep, UCT_FLUSH_FLAG_REMOTE, &done)));
}

static void disconnect(void)
{
    uct_ep_destroy(ep);
}

static void close_layer(void)
{
    UCX(uct_rkey_release(component, &key));
    UCX(uct_md_mem_dereg(md, memory));
    uct_iface_close(iface);
    uct_md_close(md);
    uct_worker_destroy(worker);
    ucs_async_context_destroy(async);
}

const Layer uct_layer = {
    .open = open_layer,
    .offers = offers,
    .put = put,
    .get = get,
    .atomic = atomic,
    .fence = fence,
    .flush = flush,
    .progress = progress,
    .disconnect = disconnect,
    .close = close_layer,
};
