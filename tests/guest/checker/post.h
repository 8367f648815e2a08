/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef CHECKER_POST_H
#define CHECKER_POST_H

#include "options.h"

/*
 * Posts a list of requests through the interface that the options choose.
 * An atomic write's value is in wr.atomic.swap, and a flush's range has the
 * length of its first entry.
 */
void post_requests(const Options *options, struct ibv_qp *qp,
                   struct ibv_send_wr *list);

#endif
