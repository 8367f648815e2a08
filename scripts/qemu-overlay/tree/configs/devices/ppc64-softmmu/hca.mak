# SPDX-License-Identifier: GPL-2.0-or-later
# What the qtests need on this target.
CONFIG_PSERIES=y
CONFIG_PCI_EXPRESS=y
CONFIG_HCA=y
