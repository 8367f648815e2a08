/* SPDX-License-Identifier: GPL-2.0-or-later */
/* TCP sockets for cables. Only resolving a name blocks. */
#ifndef HCA_LINK_INET_H
#define HCA_LINK_INET_H

#include <glib.h>
#include <netdb.h>
#include <stdbool.h>

/* From HOST:PORT or [HOST]:PORT. A listener's HOST defaults to loopback. */
struct addrinfo *hca_inet_resolve(const char *address, bool listens,
                                  GError **error);

/* Whether other hosts could call one of the places, or else the listener. */
bool hca_inet_is_public(const struct addrinfo *places, int listener);

/* Each returns a socket, or -1 with errno set. */
int hca_inet_listen(const struct addrinfo *place);
/* A copy of a descriptor, which must be a TCP socket that listens. */
int hca_inet_adopt(int listener);
int hca_inet_accept(int listener);
/* The socket becomes readable when the peer speaks, or the attempt fails. */
int hca_inet_connect(const struct addrinfo *place);

/* From now on, a caller is accepted only together with its first bytes. */
void hca_inet_defer_accept(int listener);

#endif
