/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The QOM properties by which hca-ctl injects faults and reads views. */
#include "qemu/osdep.h"

#include "frontend/qemu/control.h"

#include "control/control.h"
#include "frontend/qemu/strict.h"
#include "qapi/error.h"
#include "qapi/visitor.h"

static bool pass_rules(HcaDevice *hca, const char *rules,
                       bool (*take)(HcaAdapter *, const char *, GError **),
                       Error **errp)
{
    g_autoptr(GError) error = NULL;

    HCA_ENTER(hca->machine);
    if (!take(hca->adapter, rules, &error)) {
        error_setg(errp, "%s", error->message);
    }
    return !error;
}

static void inject(Object *object, const char *rules, Error **errp)
{
    HcaDevice *hca = HCA(object);

    if (hca->adapter) {
        pass_rules(hca, rules, hca_inject, errp);
    } else {
        g_free(hca->first_rules);
        hca->first_rules = g_strdup(rules);
    }
}

static void check_rules(Object *object, const char *rules, Error **errp)
{
    HcaDevice *hca = HCA(object);

    if (hca->adapter) {
        pass_rules(hca, rules, hca_check_rules, errp);
    } else {
        error_setg(errp, "check-rules is for a device that exists: use inject");
    }
}

bool hca_control_start(HcaDevice *hca, Error **errp)
{
    ERRP_GUARD();

    hca_device_strict_start(hca);
    if (hca->first_rules &&
        !pass_rules(hca, hca->first_rules, hca_inject, errp)) {
        error_prepend(errp, "inject: ");
        return false;
    }
    return true;
}

/*
 * A report as {"columns": [...], "rows": [{...}, ...]}. QMP keeps no order
 * within an object, so the columns come as a list too.
 */
typedef struct VisitedReport {
    HcaReport report;
    Visitor *visitor;
    GPtrArray *columns; /* the library's constant strings */
    guint next_column;
    bool in_row;
} VisitedReport;

static VisitedReport *visited(HcaReport *report)
{
    return container_of(report, VisitedReport, report);
}

static void end_row(VisitedReport *table)
{
    if (table->in_row) {
        visit_end_struct(table->visitor, NULL);
    }
    table->in_row = false;
}

static void start_row(HcaReport *report)
{
    VisitedReport *table = visited(report);

    end_row(table);
    visit_start_struct(table->visitor, NULL, NULL, 0, &error_abort);
    table->in_row = true;
    table->next_column = 0;
}

/* One that earlier rows left out goes after its neighbour in this row. */
static void note_column(VisitedReport *table, const char *column)
{
    if (!g_ptr_array_find_with_equal_func(table->columns, column, g_str_equal,
                                          &table->next_column)) {
        g_ptr_array_insert(table->columns, (int)table->next_column,
                           (char *)column);
    }
    table->next_column++;
}

static void add_number(HcaReport *report, const char *column, uint64_t value)
{
    note_column(visited(report), column);
    visit_type_uint64(visited(report)->visitor, column, &value, &error_abort);
}

static void add_text(HcaReport *report, const char *column, const char *value)
{
    note_column(visited(report), column);
    visit_type_str(visited(report)->visitor, column, (char **)&value,
                   &error_abort);
}

static void show(Object *object, Visitor *visitor, const char *name,
                 void *opaque, Error **errp)
{
    const HcaView *view = opaque;
    HcaAdapter *adapter = HCA(object)->adapter;
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    VisitedReport table = {
        .report = { start_row, add_number, add_text },
        .visitor = visitor,
        .columns = columns,
    };

    if (!visit_start_struct(visitor, name, NULL, 0, errp)) {
        return;
    }
    visit_start_list(visitor, "rows", NULL, 0, &error_abort);
    if (adapter) {
        HCA_ENTER(HCA(object)->machine);
        view->show(adapter, &table.report);
    }
    end_row(&table);
    visit_end_list(visitor, NULL);
    visit_start_list(visitor, "columns", NULL, 0, &error_abort);
    for (guint i = 0; i < columns->len; i++) {
        visit_type_str(visitor, NULL, (char **)&columns->pdata[i],
                       &error_abort);
    }
    visit_end_list(visitor, NULL);
    visit_end_struct(visitor, NULL);
}

void hca_control_add_properties(ObjectClass *klass)
{
    object_class_property_add_str(klass, "inject", NULL, inject);
    object_class_property_set_description(
        klass, "inject", "Fault rules to apply; can be set at run time");
    object_class_property_add_str(klass, "check-rules", NULL, check_rules);
    object_class_property_set_description(
        klass, "check-rules", "Fault rules to check, at run time only");
    hca_strict_add_properties(klass);
    for (const HcaView *view = hca_views; view->name; view++) {
        g_autofree char *name = g_strconcat("show-", view->name, NULL);

        object_class_property_add(klass, name, "table", show, NULL, NULL,
                                  (void *)view);
        object_class_property_set_description(klass, name, view->description);
    }
}
