/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Strict mode: the adapter is as late and as disorderly as the rules allow, and
 * reports the bugs that it can prove. See docs/reference/strict.md.
 */
#ifndef HCA_STRICT_STRICT_H
#define HCA_STRICT_STRICT_H

#include "base/snapshot.h"
#include "function/function.h"

typedef struct HcaStrictSettings {
    bool on;
    uint64_t seed;
    uint32_t ignored; /* bit N is HcaFindingKind N */
} HcaStrictSettings;

HcaStrict *hca_strict_new(HcaAdapter *adapter);
void hca_strict_free(HcaStrict *strict);

const HcaStrictSettings *hca_strict_settings(const HcaAdapter *adapter);
/* At any time, even under traffic. */
void hca_strict_configure(HcaAdapter *adapter,
                          const HcaStrictSettings *settings);
/* Does all that it has put off, so that a saved state needs none of it. */
void hca_strict_settle(HcaAdapter *adapter);
/* The function is being reset, which is no fault of its programs. */
void hca_strict_forget_function(HcaFunction *function);

/* Of an HcaAdapter: the settings and the findings. */
extern const HcaStateField hca_strict_fields[];

#endif
