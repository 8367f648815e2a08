# SPDX-License-Identifier: GPL-2.0-or-later
# What the qtests need on this target.
CONFIG_ARM_VIRT=y
CONFIG_PCIE_PORT=y
CONFIG_HCA=y
