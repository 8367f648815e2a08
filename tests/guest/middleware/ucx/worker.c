/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens UCP on its default settings, and connects it to the peer. */
#include "worker.h"

#include <stdlib.h>

#include "layer.h"
#include "peer.h"

ucp_context_h context;
ucp_worker_h worker;
ucp_ep_h ep;

void worker_progress(void)
{
    while (ucp_worker_progress(worker)) {
    }
}

void wait_for(ucs_status_ptr_t request, const char *call)
{
    if (!UCS_PTR_IS_PTR(request)) {
        check_status(UCS_PTR_STATUS(request), call);
        return;
    }
    while (check_status(ucp_request_check_status(request), call) != UCS_OK) {
        worker_progress();
    }
    ucp_request_free(request);
}

static void connect_endpoint(void)
{
    ucp_ep_params_t params = { .field_mask =
                                   UCP_EP_PARAM_FIELD_REMOTE_ADDRESS };
    ucp_address_t *ours, *theirs;
    size_t size;

    UCX(ucp_worker_get_address(worker, &ours, &size));
    params.address = theirs = peer_swap(ours, size);
    UCX(ucp_ep_create(worker, &params, &ep));
    ucp_worker_release_address(worker, ours);
    free(theirs);
}

void worker_open(uint64_t features)
{
    ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
                            .features = features };

    UCX(ucp_init(&params, NULL, &context));
    UCX(ucp_worker_create(context, &(ucp_worker_params_t){ 0 }, &worker));
    connect_endpoint();
}

void worker_close(void)
{
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
}
