/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The view of iWARP's listeners and connections. */
#include "control/show.h"
#include "transport/iwarp/rnic.h"

#include <arpa/inet.h>

#define IPV4_START 12

static void show_socket(HcaReport *report, const char *column,
                        const HcaSocket *socket)
{
    bool ipv4 = hca_socket_is_ipv4(socket);
    char address[INET6_ADDRSTRLEN];
    g_autofree char *text = NULL;

    inet_ntop(ipv4 ? AF_INET : AF_INET6,
              socket->address.raw + (ipv4 ? IPV4_START : 0), address,
              sizeof(address));
    text = g_strdup_printf(ipv4 ? "%s:%u" : "[%s]:%u", address, socket->port);
    report->text(report, column, text);
}

static void show_listener(const void *entry, HcaReport *report)
{
    const HcaListener *listener = entry;

    report->text(report, "state", "LISTENING");
    show_socket(report, "local", &listener->socket);
}

static void show_connection(const void *entry, HcaReport *report)
{
    static const char *const states[] = {
        [HCA_CONN_OPENING] = "OPENING",
        [HCA_CONN_REQUESTED] = "REQUESTED",
        [HCA_CONN_ESTABLISHED] = "ESTABLISHED",
        [HCA_CONN_CLOSING] = "CLOSING",
        [HCA_CONN_CLOSED] = "CLOSED",
    };
    const HcaConnection *connection = entry;
    const HcaTcp *tcp = &connection->tcp;

    report->text(report, "state", states[connection->state]);
    show_socket(report, "local", &connection->key.local);
    show_socket(report, "remote", &connection->key.remote);
    if (connection->qp) {
        report->number(report, "qp", connection->qp->qpn);
    }
    report->number(report, "mss", tcp->mss);
    report->number(report, "unacknowledged", tcp->written - tcp->acknowledged);
}

static void show_table(unsigned function, GHashTable *table,
                       void (*show)(const void *entry, HcaReport *report),
                       HcaReport *report)
{
    g_autoptr(GList) entries = g_hash_table_get_values(table);

    for (GList *entry = entries; entry; entry = entry->next) {
        report->row(report);
        hca_report_function(report, (uint8_t)function);
        show(entry->data, report);
    }
}

void hca_show_connections(HcaAdapter *adapter, HcaReport *report)
{
    for (unsigned index = 0; index < HCA_MAX_FUNCTIONS; index++) {
        const HcaFunction *function = adapter->functions[index];

        if (function && function->rnic) {
            show_table(index, function->rnic->listeners, show_listener, report);
            show_table(index, function->rnic->connections, show_connection,
                       report);
        }
    }
}
