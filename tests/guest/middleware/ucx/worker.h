/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The process's one UCP worker, and its endpoint to the peer. */
#ifndef UCX_WORKER_H
#define UCX_WORKER_H

#include <ucp/api/ucp.h>

extern ucp_context_h context;
extern ucp_worker_h worker;
extern ucp_ep_h ep;

void worker_open(uint64_t features);
void worker_progress(void);
void worker_close(void);

/* For calls that return a request, which must end without an error. */
#define WAIT(call) wait_for(call, #call)
void wait_for(ucs_status_ptr_t request, const char *call);

#endif
