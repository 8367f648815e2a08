# SPDX-License-Identifier: GPL-2.0-or-later
# Makes the part of UCX's test/gtest that runs on RC, UD and DC.
CPPFLAGS = -DHAVE_CONFIG_H -I. -I.. -I../.. -I../../src
CXXFLAGS = -std=c++11 -w
MODULES = /usr/lib/x86_64-linux-gnu/ucx
LDLIBS = -L$(MODULES) -Wl,-rpath,$(MODULES) -luct_ib_mlx5 -luct_ib \
	-lucp -luct -lucs -lucm -lmlx5 -libverbs
SOURCES = $(wildcard common/googletest/*.cc uct/ib/*.cc uct/test_amo*.cc \
		uct/test_p2p_*.cc) \
	$(patsubst %,common/%.cc,main mem_buffer test test_helpers) \
	$(patsubst %,uct/%.cc,uct_test uct_p2p_test) \
	$(patsubst %,uct/test_%.cc,event fence flush many2one_am md \
		peer_failure pending uct_ep zcopy_comp)

ucx-gtest: $(SOURCES:.cc=.o)
	$(CXX) -s -o $@ $^ $(LDLIBS)
