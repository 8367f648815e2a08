/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "control.h"
#include "recorder.h"

#include "qobject/qlist.h"
#include "qobject/qnum.h"
#include "qobject/qstring.h"

static void release(void *reply)
{
    qobject_unref((QDict *)reply);
}

static const char *path_of(const Card *card)
{
    return test_format("/machine/peripheral/hca%d", card->slot);
}

const char *rule_refusal(Card *card, const char *property, const char *rules)
{
    g_autoptr(QDict) reply =
        qtest_qmp(card->vm->qts,
                  "{'execute': 'qom-set', 'arguments':"
                  " {'path': %s, 'property': %s, 'value': %s}}",
                  path_of(card), property, rules);
    const QDict *error = qdict_get_qdict(reply, "error");

    return error ? test_format("%s", qdict_get_str(error, "desc")) : NULL;
}

static void clear(void *card)
{
    g_assert_null(rule_refusal(card, "inject", "clear"));
}

void inject(Card *card, const char *format, ...)
{
    g_autofree char *rules = NULL;
    va_list arguments;

    va_start(arguments, format);
    rules = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    script_keep_text("rules", rules);
    record_begin(card, (Step){ STEP_RULES, .length = strlen(rules) }, rules);
    g_assert_cmpstr(rule_refusal(card, "inject", rules), ==, NULL);
    record_end();
    test_defer(clear, card);
}

static QList *rows_of(Card *card, const char *view)
{
    QDict *reply = qtest_qmp(
        card->vm->qts,
        "{'execute': 'qom-get', 'arguments': {'path': %s, 'property': %s}}",
        path_of(card), test_format("show-%s", view));

    test_defer(release, reply);
    g_assert_true(qdict_haskey(reply, "return"));
    return qdict_get_qlist(qdict_get_qdict(reply, "return"), "rows");
}

size_t count_rows(Card *card, const char *view)
{
    return qlist_size(rows_of(card, view));
}

static bool holds(QObject *cell, const char *value)
{
    const QNum *number = qobject_to(QNum, cell);
    const QString *text = qobject_to(QString, cell);

    if (number) {
        return qnum_get_uint(number) == g_ascii_strtoull(value, NULL, 0);
    }
    return text && g_str_equal(qstring_get_str(text), value);
}

QDict *shown_row(Card *card, const char *view, const char *column,
                 const char *value)
{
    QDict *found = NULL;

    for (const QListEntry *entry = qlist_first(rows_of(card, view)); entry;
         entry = qlist_next(entry)) {
        QDict *row = qobject_to(QDict, qlist_entry_obj(entry));

        if (!column || holds(qdict_get(row, column), value)) {
            found = row;
        }
    }
    g_assert_nonnull(found);
    return found;
}

uint64_t fault_hits(Card *card)
{
    return (uint64_t)qdict_get_int(shown_row(card, "faults", NULL, NULL),
                                   "hits");
}

void assert_why(const Qp *qp, const char *error, const char *format, ...)
{
    QDict *row = shown_row(qp->card, "errors", "error", error);
    const char *why = qdict_get_str(row, "why");
    g_autofree char *pattern = NULL;
    va_list arguments;

    va_start(arguments, format);
    pattern = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    assert_number(row, "qp", qp->qpn);
    if (!g_pattern_match_simple(pattern, why)) {
        g_error("\"%s\" does not match \"%s\"", why, pattern);
    }
}

void set_strict(Card *card, bool on)
{
    qtest_qmp_assert_success(
        card->vm->qts,
        "{'execute': 'qom-set', 'arguments':"
        " {'path': %s, 'property': 'strict', 'value': %i}}",
        path_of(card), on);
}
