/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On iWARP, only the connection manager can connect a QP. */
#ifndef CHECKER_IWARP_H
#define CHECKER_IWARP_H

#include "endpoint.h"

void iwarp_connect(Endpoint *endpoint, Link *link);
void iwarp_disconnect(const Endpoint *endpoint, Link *link);

#endif
