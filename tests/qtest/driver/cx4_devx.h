/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process on hca-cx4, which makes its objects by commands of its own. */
#ifndef HCA_QTEST_CX4_DEVX_H
#define HCA_QTEST_CX4_DEVX_H

#include "cx4_work.h"

/* The low bits of a umem's page. */
enum {
    UMEM_READ_ONLY = 1,
    UMEM_WRITABLE = 3,
};

/* A user context with a page, a PD and a key. Its EQ is for completions. */
Cx4 *cx4_process_new(Cx4 *driver, uint32_t rights);
uint32_t cx4_umem_new(Cx4 *cx, const void *start, size_t length,
                      unsigned access);

/* These lay a command out in umems of their own, for a test to add to. */
void cx4_describe_cq(Cx4 *cx, const Cx4Ring *cq);
void cx4_describe_qp(Cx4Qp *qp);
void cx4_describe_wq(Cx4Qp *queue, unsigned log_stride);

/* With its memory and its CQ, which lies in umems. */
Cx4Qp *cx4_devx_queues_new(Cx4 *cx);
/* An RC QP that is connected to itself. `more` prevails over the usual. */
Cx4Qp *cx4_devx_loop_new(Cx4 *cx, const Field *more);

/* The device's log has this text in a line that no test has read yet. */
void cx4_expect_logged(Cx4 *cx, const char *text);

#endif
