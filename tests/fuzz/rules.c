/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Any fault rules. Checking them gives the verdict that injecting them does. */
#include "base/text.h"
#include "control/control.h"
#include "fuzz.h"
#include "model/common/host.h"
#include "model/native/native.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    g_autofree char *clean = hca_text_clean((const char *)input, size, NULL);
    g_autofree char *rules = g_utf8_make_valid(clean ? clean : "", -1);
    HcaLink *links[HCA_MAX_PORTS] = { NULL };
    HcaMachine *m = fake_machine_new();
    g_autoptr(GError) error = NULL;
    HcaBus unused = { 0 };
    HcaAdapter *adapter;
    HcaConfig config;
    HcaHost *host;
    bool checked;

    hca_native_model.configure(&config);
    config.guid = 0x100;
    adapter = hca_adapter_new(m, &config, links);
    host = hca_host_new(adapter, 0, &unused, 1, NULL);
    checked = hca_check_rules(adapter, rules, NULL);
    g_assert_true(hca_inject(adapter, rules, &error) == checked);
    g_assert_true(checked || g_str_has_prefix(error->message, "line "));
    for (const char *c = checked ? "" : error->message; *c; c++) {
        g_assert_false(g_ascii_iscntrl(*c));
    }
    fuzz_wait(m, UINT32_MAX);
    hca_host_free(host);
    hca_adapter_free(adapter);
    fake_machine_free(m);
    return 0;
}
