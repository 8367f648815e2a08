/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a text of rules, all or none, and leads each fault through its life. */
#include "base/text.h"
#include "control/control.h"
#include "control/rule.h"

#include <string.h>

#define CLEAR_ALL 0

/* What one rule asks for. */
typedef struct Step {
    HcaFault *fault; /* NULL to clear */
    uint32_t id;     /* to clear */
} Step;

typedef struct Plan {
    HcaAdapter *adapter;
    GArray *steps;
    unsigned live; /* faults that will not have ended by then */
} Plan;

void hca_fault_end(HcaFault *fault)
{
    bool was_active = fault->state == HCA_FAULT_ACTIVE;

    hca_soft_timer_cancel(&fault->timer);
    hca_soft_timer_cancel(&fault->tick);
    hca_fault_set_state(fault, HCA_FAULT_ENDED);
    if (was_active && fault->type->stop) {
        fault->type->stop(fault);
    }
}

static void tick(HcaSoftTimer *timer)
{
    HcaFault *fault = HCA_CONTAINER(timer, HcaFault, tick);

    hca_fault_start_ticks(fault);
    fault->type->tick(fault);
}

void hca_fault_start_ticks(HcaFault *fault)
{
    if (fault->type->tick && fault->state == HCA_FAULT_ACTIVE) {
        fault->tick.expired = tick;
        hca_soft_timer_set(&fault->adapter->timers, &fault->tick,
                           HCA_FAULT_TICK);
    }
}

static void start_fault(HcaFault *fault)
{
    const HcaFaultType *type = fault->type;

    hca_fault_set_state(fault, type->once ? HCA_FAULT_ENDED : HCA_FAULT_ACTIVE);
    if (fault->lasts) {
        hca_soft_timer_set(&fault->adapter->timers, &fault->timer,
                           fault->lasts);
    }
    hca_fault_start_ticks(fault);
    if (type->start) {
        type->start(fault);
    }
}

static void fault_timer_expired(HcaSoftTimer *timer)
{
    HcaFault *fault = HCA_CONTAINER(timer, HcaFault, timer);

    if (fault->state == HCA_FAULT_WAITING) {
        start_fault(fault);
    } else {
        hca_fault_end(fault);
    }
}

static void forget_oldest_ended(GPtrArray *all)
{
    for (guint i = 0; i < all->len; i++) {
        if (((HcaFault *)all->pdata[i])->state == HCA_FAULT_ENDED) {
            g_ptr_array_remove_index(all, i);
            return;
        }
    }
}

void hca_fault_enlist(HcaFault *fault)
{
    HcaFaults *faults = fault->adapter->faults;

    if (faults->all->len >= HCA_MAX_FAULTS) {
        forget_oldest_ended(faults->all);
    }
    fault->id = ++faults->last_id;
    fault->timer.expired = fault_timer_expired;
    g_ptr_array_add(faults->all, fault);
}

static void add_fault(HcaAdapter *adapter, HcaFault *fault)
{
    hca_fault_enlist(fault);
    /* A start may cause DMA, which must wait while the machine is stopped. */
    if (fault->after || (adapter->paused && fault->type->start)) {
        hca_soft_timer_set(&adapter->timers, &fault->timer, fault->after);
    } else {
        start_fault(fault);
    }
}

static void clear_faults(HcaAdapter *adapter, uint32_t id)
{
    GPtrArray *all = adapter->faults->all;

    for (guint i = all->len; i--;) {
        HcaFault *fault = all->pdata[i];

        if (id == CLEAR_ALL || fault->id == id) {
            hca_fault_end(fault);
            g_ptr_array_remove_index(all, i);
        }
    }
}

static bool fault_exists(const HcaAdapter *adapter, uint64_t id)
{
    const GPtrArray *all = adapter->faults->all;

    for (guint i = 0; i < all->len; i++) {
        if (((const HcaFault *)all->pdata[i])->id == id) {
            return true;
        }
    }
    return false;
}

static bool plan_clear(Plan *plan, char **ids, GError **error)
{
    Step step = { .id = CLEAR_ALL };

    if (!*ids) {
        g_array_append_val(plan->steps, step);
        plan->live = 0;
    }
    for (; *ids; ids++) {
        uint64_t id;

        if (!hca_parse_number(*ids, &id) || !fault_exists(plan->adapter, id)) {
            return hca_refuse(error,
                              "no fault has the id '%.40s': see "
                              "'hca-ctl show faults'",
                              *ids);
        }
        step.id = (uint32_t)id;
        g_array_append_val(plan->steps, step);
    }
    return true;
}

static bool plan_rule(Plan *plan, const char *rule, GError **error)
{
    g_auto(GStrv) words = hca_rule_words(rule);
    Step step = { 0 };

    if (!words[0]) {
        return true;
    }
    if (hca_words_equal(words[0], "clear")) {
        return plan_clear(plan, words + 1, error);
    }
    if (plan->live++ >= HCA_MAX_FAULTS) {
        return hca_refuse(error, "an adapter holds %u faults: clear some",
                          HCA_MAX_FAULTS);
    }
    step.fault = hca_rule_parse(plan->adapter, words, error);
    g_array_append_val(plan->steps, step);
    return step.fault;
}

static bool plan_line(Plan *plan, const char *line, size_t length,
                      GError **error)
{
    g_autofree char *copy = g_strndup(line, length);
    char *rest = copy;

    copy[strcspn(copy, "#")] = '\0';
    while (rest) {
        if (!plan_rule(plan, strsep(&rest, ";"), error)) {
            return false;
        }
    }
    return true;
}

static bool plan_text(Plan *plan, const char *text, GError **error)
{
    for (unsigned number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        g_autoptr(GError) refusal = NULL;

        if (!plan_line(plan, text, length, &refusal)) {
            g_autofree char *cause = hca_text_printable(refusal->message);

            return hca_refuse(error, "line %u: %s", number, cause);
        }
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
    return true;
}

static void free_step(void *step)
{
    g_clear_pointer(&((Step *)step)->fault, hca_fault_free);
}

/* NULL on failure. */
static GArray *read_rules(HcaAdapter *adapter, const char *text, GError **error)
{
    const GPtrArray *all = adapter->faults->all;
    Plan plan = {
        .adapter = adapter,
        .steps = g_array_new(FALSE, FALSE, sizeof(Step)),
    };

    g_array_set_clear_func(plan.steps, free_step);
    for (guint i = 0; i < all->len; i++) {
        plan.live += ((HcaFault *)all->pdata[i])->state != HCA_FAULT_ENDED;
    }
    if (!plan_text(&plan, text, error)) {
        g_clear_pointer(&plan.steps, g_array_unref);
    }
    return plan.steps;
}

bool hca_check_rules(HcaAdapter *adapter, const char *rules, GError **error)
{
    g_autoptr(GArray) steps = read_rules(adapter, rules, error);

    return steps;
}

bool hca_inject(HcaAdapter *adapter, const char *rules, GError **error)
{
    g_autoptr(GArray) steps = read_rules(adapter, rules, error);

    for (guint i = 0; steps && i < steps->len; i++) {
        Step *step = &g_array_index(steps, Step, i);

        if (step->fault) {
            add_fault(adapter, g_steal_pointer(&step->fault));
        } else {
            clear_faults(adapter, step->id);
        }
    }
    return steps;
}
