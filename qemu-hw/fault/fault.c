/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Matches an occasion against the active faults, and counts their hits. */
#include "fault/fault.h"

#include "base/trace.h"

G_STATIC_ASSERT(HCA_FAULT_KINDS <= 32 && HCA_TRAITS <= 32);

void hca_fault_free(void *fault)
{
    hca_soft_timer_fini(&((HcaFault *)fault)->timer);
    hca_soft_timer_fini(&((HcaFault *)fault)->tick);
    g_free(((HcaFault *)fault)->rule);
    g_free(fault);
}

HcaFaults *hca_faults_new(void)
{
    HcaFaults *faults = g_new0(HcaFaults, 1);

    faults->all = g_ptr_array_new_with_free_func(hca_fault_free);
    return faults;
}

void hca_faults_free(HcaFaults *faults)
{
    g_ptr_array_unref(faults->all);
    g_free(faults);
}

void hca_fault_set_state(HcaFault *fault, HcaFaultState state)
{
    HcaFaults *faults = fault->adapter->faults;

    fault->state = state;
    faults->active_kinds = 0;
    for (guint i = 0; i < faults->all->len; i++) {
        const HcaFault *other = faults->all->pdata[i];

        if (other->state == HCA_FAULT_ACTIVE) {
            faults->active_kinds |= 1U << other->kind;
        }
    }
}

bool hca_fault_selects(const HcaFault *fault, const HcaTraits *occasion)
{
    const HcaTraits *wanted = &fault->selects;

    for (unsigned trait = 0; trait < HCA_TRAITS; trait++) {
        uint32_t most =
            trait == HCA_TRAIT_LENGTH ? fault->longest : wanted->values[trait];

        if (hca_has_trait(wanted, trait) &&
            (!hca_has_trait(occasion, trait) ||
             occasion->values[trait] < wanted->values[trait] ||
             occasion->values[trait] > most)) {
            return false;
        }
    }
    return true;
}

const HcaFault *hca_fault_latest(const HcaAdapter *adapter, HcaFaultKind kind)
{
    const GPtrArray *all = adapter->faults->all;

    for (guint i = all->len; hca_faults_active(adapter, 1U << kind) && i--;) {
        const HcaFault *fault = all->pdata[i];

        if (fault->kind == kind && fault->state == HCA_FAULT_ACTIVE) {
            return fault;
        }
    }
    return NULL;
}

/* SplitMix64's output function. Users store seeds, so it must never change. */
static uint64_t mix(uint64_t bits)
{
    bits += 0x9e3779b97f4a7c15ULL;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
    return bits ^ bits >> 31;
}

uint64_t hca_fault_random(const HcaFault *fault, unsigned purpose)
{
    return mix(mix(mix(fault->seed) + purpose) + fault->matches);
}

void hca_fault_count_hit(HcaFault *fault)
{
    fault->hits++;
    HCA_TRACE(fault->adapter->machine, fault, fault->id, fault->rule);
}

static bool count_match(HcaFault *fault)
{
    fault->matches++;
    if (fault->matches < fault->first ||
        (fault->matches - fault->first) % fault->every ||
        hca_fault_random(fault, 0) % HCA_FAULT_ALWAYS >= fault->rate) {
        return false;
    }
    hca_fault_count_hit(fault);
    if (fault->hits == fault->most_hits) {
        hca_fault_set_state(fault, HCA_FAULT_ENDED);
    }
    return true;
}

bool hca_fault_names_qps(const HcaFault *fault)
{
    return hca_has_trait(&fault->selects, HCA_TRAIT_QP) ||
           hca_has_trait(&fault->selects, HCA_TRAIT_QP_TYPE);
}

const HcaFault *hca_fault_strike_if(HcaAdapter *adapter, HcaFaultKind kind,
                                    const HcaTraits *occasion,
                                    bool only_if_named)
{
    const GPtrArray *all = adapter->faults->all;
    const HcaFault *struck = NULL;

    for (guint i = 0; i < all->len; i++) {
        HcaFault *fault = all->pdata[i];

        /*
         * Each counts its own matches, so nth= does not depend on other rules.
         */
        if (fault->kind == kind && fault->state == HCA_FAULT_ACTIVE &&
            (!only_if_named || hca_fault_names_qps(fault)) &&
            hca_fault_selects(fault, occasion) && count_match(fault) &&
            !struck) {
            struck = fault;
        }
    }
    return struck;
}

const HcaFault *hca_fault_strike(HcaAdapter *adapter, HcaFaultKind kind,
                                 const HcaTraits *occasion)
{
    return hca_faults_active(adapter, 1U << kind)
               ? hca_fault_strike_if(adapter, kind, occasion, false)
               : NULL;
}

const HcaFault *hca_fault_strike_function(HcaFaultKind kind,
                                          const HcaFunction *function,
                                          HcaTrait trait, uint32_t value)
{
    HcaTraits occasion = { 0 };

    hca_trait_set(&occasion, HCA_TRAIT_FUNCTION, function->index);
    hca_trait_set(&occasion, HCA_TRAIT_PORT, function->pf + 1U);
    hca_trait_set(&occasion, trait, value);
    return hca_fault_strike(function->adapter, kind, &occasion);
}
