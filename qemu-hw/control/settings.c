/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The KEY=VALUE words of a rule. */
#include "control/rule.h"
#include "fault/health.h"
#include "mad/mad.h"
#include "model/common/model.h"

#include <string.h>

/* Far beyond what a network reorders, and it bounds a rule's wait. */
#define MAX_OVERTAKERS 1024
/* Longer than any test, and far from overflowing the clock. */
#define MAX_TIME (24 * 3600 * HCA_SECOND)
#define MIN_BIT_ERROR_RATE 1e-18
#define MAX_BIT_ERROR_RATE 1e-3
#define MAX_CELSIUS 200
#define MAX_VECTOR 63
#define HANDLE_MASK 0xffffff

typedef struct Setting Setting;
struct Setting {
    const char *key;
    bool (*parse)(const Setting *setting, HcaFault *fault, const char *value,
                  GError **error);
    HcaTrait trait;
    const HcaName *names;
    uint64_t least;
    uint64_t most; /* 0 if it takes only names */
    uint32_t flag; /* that it adds to the argument */
    size_t field;  /* in HcaFault */
};

#define FIELD(setting, fault, type) \
    (*(type *)((char *)(fault) + (setting)->field))

bool hca_parse_number(const char *text, uint64_t *number)
{
    bool hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    guint64 parsed = 0;
    bool valid = g_ascii_string_to_unsigned(text + (hex ? 2 : 0), hex ? 16 : 10,
                                            0, G_MAXUINT64, &parsed, NULL);

    *number = parsed;
    return valid;
}

static bool parse_name_or_number(const HcaName *names, uint64_t least,
                                 uint64_t most, const char *text,
                                 uint64_t *value, GError **error)
{
    const HcaName *name = hca_name_find(names, text);
    g_autofree char *list = NULL;

    if (name) {
        *value = name->value;
        return true;
    }
    if (most && hca_parse_number(text, value) && *value >= least &&
        *value <= most) {
        return true;
    }
    list = names ? hca_names_list(names) : g_strdup("");
    if (!most) {
        return hca_refuse(error, "use %s", list);
    }
    if (most == UINT64_MAX) {
        return hca_refuse(error, "use a whole number from %u on%s%s",
                          (unsigned)least, names ? ", or " : "", list);
    }
    return hca_refuse(error, "use a whole number from %u to %u%s%s",
                      (unsigned)least, (unsigned)most, names ? ", or " : "",
                      list);
}

static bool parse_trait(const Setting *setting, HcaFault *fault,
                        const char *text, GError **error)
{
    uint64_t value = 0;

    if (!parse_name_or_number(setting->names, setting->least, setting->most,
                              text, &value, error)) {
        return false;
    }
    /* Directed or not, an SMP is of one class. */
    if (setting->trait == HCA_TRAIT_CLASS && value == HCA_CLASS_DIRECTED) {
        value = HCA_CLASS_SUBNET;
    }
    hca_trait_set(&fault->selects, setting->trait, (uint32_t)value);
    return true;
}

static bool parse_port(const Setting *setting, HcaFault *fault,
                       const char *text, GError **error)
{
    unsigned ports = fault->adapter->config.ports;
    uint64_t port;

    if (!hca_parse_number(text, &port) || !port || port > ports) {
        return hca_refuse(error, "the adapter has %s",
                          ports == 1 ? "only port 1" : "ports 1 and 2");
    }
    hca_trait_set(&fault->selects, HCA_TRAIT_PORT, (uint32_t)port);
    return true;
}

static bool parse_vf(const Setting *setting, HcaFault *fault, const char *text,
                     GError **error)
{
    unsigned vfs = fault->adapter->config.vfs;
    uint64_t vf;

    if (hca_words_equal(text, "none")) {
        hca_trait_set(&fault->selects, HCA_TRAIT_FUNCTION, 0);
        return true;
    }
    if (!vfs) {
        return hca_refuse(error, "the adapter has no VFs");
    }
    if (!hca_parse_number(text, &vf) || vf >= vfs) {
        return hca_refuse(error, "use a VF from 0 to %u, or none for the PF",
                          vfs - 1);
    }
    hca_trait_set(&fault->selects, HCA_TRAIT_FUNCTION, (uint32_t)vf + 1);
    return true;
}

static bool parse_opcode(const Setting *setting, HcaFault *fault,
                         const char *text, GError **error)
{
    const HcaName *names = fault->type->opcodes;
    Setting opcode = { .trait = HCA_TRAIT_OPCODE, .names = names };

    if (!names) {
        opcode.names = fault->adapter->config.model->command_names;
        opcode.most = UINT16_MAX;
    } else if (names == hca_packet_names && !hca_name_find(names, text)) {
        opcode.trait = HCA_TRAIT_BTH_OPCODE;
        opcode.most = UINT8_MAX;
    }
    return parse_trait(&opcode, fault, text, error);
}

static bool parse_direction(const Setting *setting, HcaFault *fault,
                            const char *text, GError **error)
{
    if (!parse_trait(setting, fault, text, error)) {
        return false;
    }
    if (hca_words_equal(text, "both")) {
        fault->selects.present &= ~(1U << HCA_TRAIT_INBOUND);
    }
    return true;
}

static bool parse_status(const Setting *setting, HcaFault *fault,
                         const char *text, GError **error)
{
    static const char prefix[] = "IBV_WC_";
    uint64_t status = 0;

    if (g_ascii_strncasecmp(text, prefix, strlen(prefix)) == 0) {
        text += strlen(prefix);
    }
    if (!parse_name_or_number(fault->type->statuses, 0, 0, text, &status,
                              error)) {
        return false;
    }
    fault->argument = (uint32_t)status;
    return true;
}

/* Adds bits, so that two settings can share the argument. */
static bool parse_limit(const Setting *setting, HcaFault *fault,
                        const char *text, GError **error)
{
    uint64_t lacking = 0;
    bool valid =
        parse_name_or_number(setting->names, 0, 0, text, &lacking, error);

    fault->argument |= (uint32_t)lacking;
    return valid;
}

static bool parse_argument(const Setting *setting, HcaFault *fault,
                           const char *text, GError **error)
{
    uint64_t number = 0;
    bool valid = parse_name_or_number(NULL, setting->least, setting->most, text,
                                      &number, error);

    fault->argument = (uint32_t)number | setting->flag;
    return valid;
}

static bool parse_length(const Setting *setting, HcaFault *fault,
                         const char *text, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    uint64_t shortest;
    uint64_t longest = UINT32_MAX;

    if (!ends[0] || !hca_parse_number(ends[0], &shortest) ||
        (ends[1] && *ends[1] && !hca_parse_number(ends[1], &longest)) ||
        shortest > longest || longest > UINT32_MAX) {
        return hca_refuse(error, "write a number of bytes or a range of them, "
                                 "such as 98, 0-128 or 1501-");
    }
    hca_trait_set(&fault->selects, HCA_TRAIT_LENGTH, (uint32_t)shortest);
    fault->longest = (uint32_t)(ends[1] ? longest : shortest);
    return true;
}

static bool parse_bit_error_rate(const Setting *setting, HcaFault *fault,
                                 const char *text, GError **error)
{
    char *end;

    fault->bit_error_rate = g_ascii_strtod(text, &end);
    return (!*end && fault->bit_error_rate >= MIN_BIT_ERROR_RATE &&
            fault->bit_error_rate <= MAX_BIT_ERROR_RATE) ||
           hca_refuse(error, "use a rate from 1e-18 to 1e-3, such as 1e-9");
}

static bool parse_count(const Setting *setting, HcaFault *fault,
                        const char *text, GError **error)
{
    uint64_t *count = &FIELD(setting, fault, uint64_t);

    if (!parse_name_or_number(setting->names, setting->least, UINT64_MAX, text,
                              count, error)) {
        return false;
    }
    if (hca_name_find(setting->names, text)) {
        *count = HCA_FAULT_UNLIMITED;
    }
    return true;
}

/* Digits with at most one point. Returns what follows them, or NULL. */
static const char *read_decimal(const char *text, double *number)
{
    size_t length = strspn(text, "0123456789.");
    g_autofree char *digits = g_strndup(text, length);
    char *end;

    *number = g_ascii_strtod(digits, &end);
    return length && !*end ? text + length : NULL;
}

static bool parse_time(const Setting *setting, HcaFault *fault,
                       const char *text, GError **error)
{
    static const HcaName units[] = {
        { "us", 1 }, { "ms", 1000 }, { "s", 1000000 }, { 0 }
    };
    double count;
    const char *rest = read_decimal(text, &count);
    const HcaName *unit = rest ? hca_name_find(units, rest) : NULL;
    double time = unit ? count * unit->value * HCA_US : 0;

    if (!unit) {
        return hca_refuse(error, "write a number and us, ms or s, with no "
                                 "space between them, such as 1.5s");
    }
    if (time < (double)setting->least || time > MAX_TIME) {
        return hca_refuse(error, "use a time from 1us to 86400s");
    }
    FIELD(setting, fault, int64_t) = (int64_t)time;
    return true;
}

static bool parse_rate(const Setting *setting, HcaFault *fault,
                       const char *text, GError **error)
{
    double percent;
    const char *rest = read_decimal(text, &percent);
    double rate = percent * HCA_FAULT_ALWAYS / 100;

    if (!rest || strcmp(rest, "%") != 0) {
        return hca_refuse(error, "write a percentage, such as 1%% or 0.5%%");
    }
    if (percent > 100 || (percent > 0 && rate < 1)) {
        return hca_refuse(error, "use a rate from 0.0000001%% to 100%%");
    }
    fault->rate = (uint32_t)rate;
    return true;
}

static const HcaName directions[] = {
    { "out", false }, { "in", true }, { "both", false }, { 0 }
};
static const HcaName one_way[] = { { "out", false }, { "in", true }, { 0 } };
static const HcaName no_limit[] = { { "all", 0 }, { 0 } };

/* The abilities that a link must lack to be no faster, in PortInfo's codes. */
#define LACKING(speeds, extended)           \
    ((speeds) << HCA_ABILITY_SPEEDS_SHIFT | \
     (extended) << HCA_ABILITY_EXTENDED_SPEEDS_SHIFT)
static const HcaName speeds[] = {
    { "sdr", LACKING(0xfe, 0xff) },
    { "ddr", LACKING(0xfc, 0xff) },
    { "qdr", LACKING(0, 0xff) },
    { "fdr", LACKING(0, 0xfe) },
    { "edr", LACKING(0, 0xfc) },
    { "hdr", LACKING(0, 0xf8) },
    { 0 },
};
static const HcaName widths[] = {
    { "1x", 0xfe << HCA_ABILITY_WIDTHS_SHIFT },
    { "4x", 0xfc << HCA_ABILITY_WIDTHS_SHIFT },
    { 0 },
};

static const HcaName generations[] = {
    { "1", 1 }, { "2", 2 }, { "3", 3 }, { "4", 4 }, { 0 },
};
#define LANES(count) { #count, (count) << HCA_PCIE_LANES_SHIFT }
static const HcaName lanes[] = {
    LANES(1), LANES(2), LANES(4), LANES(8), { 0 },
};

#define TRAIT(name) .parse = parse_trait, .trait = HCA_TRAIT_##name
#define COUNT(member) .parse = parse_count, .field = offsetof(HcaFault, member)
#define TIME(member) .parse = parse_time, .field = offsetof(HcaFault, member)

static const Setting settings[HCA_SETTINGS] = {
    [HCA_SETTING_PORT] = { .key = "port", .parse = parse_port },
    [HCA_SETTING_VF] = { .key = "vf", .parse = parse_vf },
    [HCA_SETTING_QP] = { "qp", TRAIT(QP), .most = HCA_QPN_MASK },
    [HCA_SETTING_TYPE] = { "type", TRAIT(QP_TYPE), .names = hca_qp_type_names },
    [HCA_SETTING_CQ] = { "cq", TRAIT(CQ), .least = 1, .most = HANDLE_MASK },
    [HCA_SETTING_SRQ] = { "srq", TRAIT(SRQ), .least = 1, .most = HANDLE_MASK },
    [HCA_SETTING_OPCODE] = { .key = "opcode", .parse = parse_opcode },
    [HCA_SETTING_CLASS] = { "class", TRAIT(CLASS), .names = hca_class_names,
                            .most = UINT8_MAX },
    [HCA_SETTING_ATTRIBUTE] = { "attribute", TRAIT(ATTRIBUTE),
                                .names = hca_cm_attribute_names,
                                .most = UINT16_MAX },
    [HCA_SETTING_PROTOCOL] = { "protocol", TRAIT(PROTOCOL),
                               .names = hca_protocol_names },
    [HCA_SETTING_LENGTH] = { .key = "length", .parse = parse_length },
    [HCA_SETTING_PRIORITY] = { "priority", parse_argument,
                               .most = HCA_PRIORITIES - 1,
                               .flag = HCA_STORM_OF_PFC },
    [HCA_SETTING_DIR] = { "dir", parse_direction, HCA_TRAIT_INBOUND,
                          .names = directions },
    [HCA_SETTING_LOSE] = { "lose", TRAIT(INBOUND), .names = one_way },
    [HCA_SETTING_VECTOR] = { "vector", TRAIT(VECTOR), .most = MAX_VECTOR },
    [HCA_SETTING_BLOCK] = { "block", TRAIT(BLOCK), .most = UINT32_MAX },
    [HCA_SETTING_STATUS] = { .key = "status", .parse = parse_status },
    [HCA_SETTING_TIME] = { "time", TIME(time), .least = HCA_US },
    [HCA_SETTING_BY] = { "by", parse_argument, .least = 1,
                         .most = MAX_OVERTAKERS },
    [HCA_SETTING_SPEED] = { "speed", parse_limit, .names = speeds },
    [HCA_SETTING_WIDTH] = { "width", parse_limit, .names = widths },
    [HCA_SETTING_BER] = { .key = "ber", .parse = parse_bit_error_rate },
    [HCA_SETTING_CELSIUS] = { "celsius", parse_argument, .least = 1,
                              .most = MAX_CELSIUS },
    [HCA_SETTING_GEN] = { "gen", parse_limit, .names = generations },
    [HCA_SETTING_LANES] = { "lanes", parse_limit, .names = lanes },
    [HCA_SETTING_NTH] = { "nth", COUNT(first), .least = 1 },
    [HCA_SETTING_EVERY] = { "every", COUNT(every), .least = 1 },
    [HCA_SETTING_RATE] = { .key = "rate", .parse = parse_rate },
    [HCA_SETTING_SEED] = { "seed", COUNT(seed) },
    [HCA_SETTING_COUNT] = { "count", COUNT(most_hits), .names = no_limit,
                            .least = 1 },
    [HCA_SETTING_AFTER] = { "after", TIME(after) },
    [HCA_SETTING_FOR] = { "for", TIME(lasts), .least = HCA_US },
};

char *hca_settings_list(uint32_t chosen)
{
    GString *list = g_string_new(NULL);

    for (unsigned i = 0; i < HCA_SETTINGS; i++) {
        if (chosen & 1U << i) {
            const char *joint = chosen >> i == 1 ? " or " : ", ";

            g_string_append_printf(list, "%s%s=", list->len ? joint : "",
                                   settings[i].key);
        }
    }
    return g_string_free(list, FALSE);
}

bool hca_setting_parse(HcaFault *fault, const char *word, uint32_t *given,
                       GError **error)
{
    g_auto(GStrv) parts = g_strsplit(word, "=", 2);
    const HcaFaultType *type = fault->type;
    g_autofree char *list = NULL;

    for (unsigned i = 0; parts[1] && i < HCA_SETTINGS; i++) {
        const Setting *setting = &settings[i];

        if (!(type->takes & 1U << i) ||
            !hca_words_equal(setting->key, parts[0])) {
            continue;
        }
        if (*given & 1U << i) {
            return hca_refuse(error, "%s= is given twice: keep one",
                              setting->key);
        }
        *given |= 1U << i;
        if (!setting->parse(setting, fault, parts[1], error)) {
            g_prefix_error(error, "%.60s: ", word);
            return false;
        }
        return true;
    }
    list = hca_settings_list(type->takes);
    return hca_refuse(error, "%s does not take '%.60s': use %s", type->name,
                      word, list);
}
