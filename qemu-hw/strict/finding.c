/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names the kinds of findings, and keeps and logs the latest ones. */
#include "strict/finding.h"

#include "base/text.h"
#include "strict/state.h"

const HcaName hca_finding_names[] = {
    { "source-changed", HCA_FOUND_SOURCE_CHANGED },
    { "destination-changed", HCA_FOUND_DESTINATION_CHANGED },
    { "key-destroyed", HCA_FOUND_KEY_DESTROYED },
    { "ah-destroyed", HCA_FOUND_AH_DESTROYED },
    { "queue-destroyed", HCA_FOUND_QUEUE_DESTROYED },
    { "unfenced-read", HCA_FOUND_UNFENCED_READ },
    { "cq-overflow", HCA_FOUND_CQ_OVERFLOW },
    { "nothing-signaled", HCA_FOUND_NOTHING_SIGNALED },
    { "read-limit", HCA_FOUND_READ_LIMIT },
    { "zero-length", HCA_FOUND_ZERO_LENGTH },
    { "not-ready", HCA_FOUND_NOT_READY },
    { 0 },
};

const char *hca_finding_remedy(HcaFindingKind kind)
{
    static const char *const remedies[HCA_FINDING_KINDS] = {
        [HCA_FOUND_SOURCE_CHANGED] =
            "Poll its completion before you reuse the buffer, or send it inline",
        [HCA_FOUND_DESTINATION_CHANGED] =
            "Leave the buffer alone until you have polled its completion",
        [HCA_FOUND_KEY_DESTROYED] =
            "Poll its completion first, or move the QP to ERROR",
        [HCA_FOUND_AH_DESTROYED] =
            "Poll its completion before ibv_destroy_ah()",
        [HCA_FOUND_QUEUE_DESTROYED] =
            "Signal the last request and poll its completion, or move the QP "
            "to ERROR to cancel it",
        [HCA_FOUND_UNFENCED_READ] =
            "Set IBV_SEND_FENCE on it, or poll the earlier completion first",
        [HCA_FOUND_CQ_OVERFLOW] =
            "Make the CQ as large as all the queues that share it, or poll "
            "before you post more",
        [HCA_FOUND_NOTHING_SIGNALED] =
            "Set IBV_SEND_SIGNALED at least once in each max_send_wr requests",
        [HCA_FOUND_READ_LIMIT] =
            "Set max_rd_atomic to at least 1, and to no more than the other "
            "end's max_dest_rd_atomic",
        [HCA_FOUND_ZERO_LENGTH] = "Leave the entry out, and lower num_sge",
        [HCA_FOUND_NOT_READY] = "Move the QP to RTS before you post a send",
    };

    return remedies[kind];
}

bool hca_finding_kinds_parse(const char *text, uint32_t *kinds, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(text, ",+ ", -1);

    *kinds = 0;
    for (char **word = words; *word; word++) {
        const HcaName *name = hca_name_find(hca_finding_names, *word);

        if (name) {
            *kinds |= 1U << name->value;
        } else if (**word) {
            g_autofree char *known = hca_names_list(hca_finding_names);
            g_autofree char *shown = hca_text_printable(*word);

            return hca_refuse(error, "'%s' is no kind of finding: use %s",
                              shown, known);
        }
    }
    return true;
}

char *hca_finding_kinds_text(uint32_t kinds)
{
    GString *text = g_string_new(NULL);

    for (const HcaName *name = hca_finding_names; name->name; name++) {
        if (kinds & 1U << name->value) {
            g_string_append_printf(text, "%s%s", text->len ? "+" : "",
                                   name->name);
        }
    }
    return g_string_free(text, FALSE);
}

static void free_finding(void *finding)
{
    g_free(((HcaFinding *)finding)->why);
    g_free(finding);
}

const GQueue *hca_findings(const HcaAdapter *adapter)
{
    return &adapter->strict_state->findings;
}

void hca_findings_add(HcaAdapter *adapter, HcaFinding *finding)
{
    HcaStrict *strict = adapter->strict_state;

    if (strict->findings.length == HCA_MAX_FINDINGS) {
        free_finding(g_queue_pop_head(&strict->findings));
    }
    g_queue_push_tail(&strict->findings, finding);
    strict->last_id = MAX(strict->last_id, finding->id);
}

void hca_findings_clear(HcaAdapter *adapter)
{
    g_queue_clear_full(&adapter->strict_state->findings, free_finding);
}

bool hca_strict_looks_for(const HcaQp *qp, HcaFindingKind kind)
{
    const HcaStrictSettings *settings = &hca_strict_of(qp)->settings;

    return settings->on && !(settings->ignored & 1U << kind);
}

static bool joins_earlier(const HcaQp *qp, HcaFindingKind kind)
{
    for (GList *link = hca_strict_of(qp)->findings.tail; link;
         link = link->prev) {
        HcaFinding *earlier = link->data;

        if (earlier->kind == kind && earlier->qpn == qp->qpn &&
            earlier->function == hca_function_id(qp->object.function)) {
            earlier->count += earlier->count < INT64_MAX;
            return true;
        }
    }
    return false;
}

/* The launcher reads this line. */
static void log_finding(HcaMachine *machine, const HcaFinding *finding)
{
    g_autofree char *function = hca_function_name(finding->function);

    hca_log(machine, HCA_LOG_WARNING, "finding %s on %s: %s QP %u: %s. %s.",
            hca_name_of(hca_finding_names, finding->kind),
            machine->name ? machine->name : "hca", function, finding->qpn,
            finding->why, hca_finding_remedy(finding->kind));
}

void hca_strict_report(const HcaQp *qp, const HcaFinding *finding,
                       const char *format, ...)
{
    HcaAdapter *adapter = hca_qp_adapter(qp);
    HcaFinding *entry;
    va_list arguments;

    if (!hca_strict_looks_for(qp, finding->kind) ||
        joins_earlier(qp, finding->kind)) {
        return;
    }
    entry = g_memdup2(finding, sizeof(*finding));
    entry->id = adapter->strict_state->last_id + 1;
    entry->time = hca_now(adapter->machine);
    entry->function = hca_function_id(qp->object.function);
    entry->qpn = qp->qpn;
    entry->count = 1;
    va_start(arguments, format);
    entry->why = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    hca_findings_add(adapter, entry);
    log_finding(adapter->machine, entry);
}
