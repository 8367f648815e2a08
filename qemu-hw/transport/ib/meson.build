# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'completer.c',
  'datagram.c',
  'dc.c',
  'dcqcn.c',
  'diagnosis.c',
  'egress.c',
  'ingress.c',
  'multicast.c',
  'qp.c',
  'requester.c',
  'responder.c',
  'responder_resources.c',
  'roce.c',
  'snapshot.c',
  'transport.c',
)
