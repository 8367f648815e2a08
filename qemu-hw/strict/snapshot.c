/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of strict mode: its settings and its findings. */
#include "base/text.h"
#include "strict/state.h"

#include <string.h>

#define MAX_WHY 1024

static const HcaStateField settings_fields[] = {
    HCA_NUMBER("on", HcaStrictSettings, on),
    HCA_NUMBER("seed", HcaStrictSettings, seed),
    HCA_NUMBER("ignored", HcaStrictSettings, ignored),
    { 0 },
};

static void save_settings(HcaSaver *saver, void *owner)
{
    HcaStrict *strict = ((HcaAdapter *)owner)->strict_state;

    if (strict->settings.on) {
        hca_save_fields(saver, settings_fields, &strict->settings);
    }
}

/* A state that was saved without the mode can be loaded into it. */
static bool load_settings(HcaLoader *loader, void *owner)
{
    HcaStrictSettings settings = { 0 };

    if (hca_load_fields(loader, settings_fields, &settings) && settings.on) {
        hca_strict_configure(owner, &settings);
    }
    return true;
}

static const HcaStateField finding_fields[] = {
    HCA_UP_TO("kind", HcaFinding, kind, HCA_FINDING_KINDS - 1),
    HCA_UP_TO("opcode", HcaFinding, opcode, HCA_WORK_RECV),
    HCA_NUMBER("address", HcaFinding, address),
    HCA_NUMBER("has_byte", HcaFinding, has_byte),
    HCA_NUMBER("byte", HcaFinding, byte),
    HCA_UP_TO("id", HcaFinding, id, INT64_MAX / 2),
    HCA_TIME("time", HcaFinding, time),
    HCA_NUMBER("function", HcaFinding, function),
    HCA_NUMBER("qpn", HcaFinding, qpn),
    HCA_UP_TO("count", HcaFinding, count, INT64_MAX),
    HCA_BY_HOOK(HcaFinding, why),
    { 0 },
};

static void save_findings(HcaSaver *saver, void *owner)
{
    for (GList *link = hca_findings(owner)->head; link; link = link->next) {
        HcaFinding *finding = link->data;

        hca_save_next(saver);
        hca_save_fields(saver, finding_fields, finding);
        hca_save_array(saver, "why", finding->why,
                       MIN(strlen(finding->why), MAX_WHY), 1);
    }
}

static bool load_finding(HcaLoader *loader, void *owner)
{
    char why[MAX_WHY + 1] = { 0 };
    HcaFinding finding = { 0 };

    if (!hca_load_fields(loader, finding_fields, &finding) ||
        !hca_load_array(loader, "why", why, MAX_WHY, 1)) {
        return false;
    }
    if (!hca_load_index(loader)) {
        hca_findings_clear(owner);
    }
    finding.why = hca_text_printable(why);
    hca_findings_add(owner, g_memdup2(&finding, sizeof(finding)));
    return true;
}

const HcaStateField hca_strict_fields[] = {
    HCA_COMPUTED_RECORD("strict", save_settings, load_settings),
    HCA_COMPUTED_LIST("findings", HCA_MAX_FINDINGS, save_findings,
                      load_finding),
    { 0 },
};
