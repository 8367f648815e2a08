/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The management key, which keeps other subnet managers off a port. */
#include "mad/port.h"

enum {
    PROTECT_SETS = 0,
    PROTECT_KEY = 1,  /* Gets also pass, and read the key as 0 */
    PROTECT_GETS = 2, /* as does 3 */
};

static bool knows_key(const HcaNodePort *port, const HcaMadRequest *request)
{
    return !port->mkey || hca_get64(request->mad + HCA_SMP_MKEY) == port->mkey;
}

bool hca_mkey_admits(HcaNodePort *port, const HcaMadRequest *request)
{
    int64_t now = hca_now(port->node->machine);

    /* The key's holder has stayed away, so let its successor read the key. */
    if (port->mkey_lease_end && now >= port->mkey_lease_end) {
        port->mkey_lease_end = 0;
        port->mkey_protection = PROTECT_SETS;
    }
    if (request->ignore_mkey) {
        return true;
    }
    if (knows_key(port, request)) {
        port->mkey_lease_end = 0;
        return true;
    }
    if (request->mad[HCA_MAD_METHOD] == HCA_METHOD_GET &&
        port->mkey_protection < PROTECT_GETS) {
        return true;
    }
    if (!port->mkey_lease_end && port->mkey_lease_period) {
        port->mkey_lease_end = now + port->mkey_lease_period * HCA_SECOND;
    }
    hca_count_violation(&port->mkey_violations);
    hca_trap_bad_mkey(port, request);
    return false;
}

bool hca_mkey_is_readable(const HcaNodePort *port, const HcaMadRequest *request)
{
    /* A Set was admitted by the old key, and its reply shows the new one. */
    return request->ignore_mkey || knows_key(port, request) ||
           request->mad[HCA_MAD_METHOD] == HCA_METHOD_SET ||
           port->mkey_protection < PROTECT_KEY;
}
