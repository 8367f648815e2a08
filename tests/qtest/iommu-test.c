/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device keeps VT-d's translations no longer than VT-d may. */
#include "driver/driver.h"
#include "driver/iommu.h"

#define LENGTH 100

static Region *page_new(Card *card)
{
    Region *region = region_prepare_paged(card, LENGTH, ACCESS_ALL, 12, 0);

    assert_status(region_create(region), OK);
    return region;
}

static void post_write(Pair *p, Region *from, Region *to)
{
    post(p->a, WRITE, .sge = { sge(from, 0, LENGTH) }, .remote = remote(to, 0));
}

static void check_invalidations(const char *properties)
{
    Iommu *iommu = iommu_new(properties);
    Pair p = pair_looped(iommu->card, HCA_QP_RC);
    Region *from = page_new(iommu->card), *to = page_new(iommu->card);

    post_write(&p, from, to);
    expect_done(p.a, WRITE);
    assert_holds(to, 0, from->data, LENGTH);
    for (unsigned scope = 0; scope < 3; scope++) {
        Region *source = page_new(iommu->card), *target = page_new(iommu->card);

        iommu_map(iommu, from->data, source->data, IOMMU_READ);
        iommu_map(iommu, to->data, target->data, IOMMU_WRITE);
        if (scope == 0) {
            iommu_invalidate_page(iommu, from->data);
            iommu_invalidate_page(iommu, to->data);
        } else {
            (scope == 1 ? iommu_invalidate_domain
                        : iommu_invalidate_all)(iommu);
        }
        post_write(&p, from, to);
        expect_done(p.a, WRITE);
        assert_holds(target, 0, source->data, LENGTH);
    }
    iommu_map(iommu, to->data, to->data, 0);
    iommu_invalidate_page(iommu, to->data);
    post_write(&p, from, to);
    expect_send_error(p.a, REMOTE_ACCESS);
    eq_drain(iommu->card->async);
}

TEST(iommu, invalidations_take_effect)
{
    check_invalidations("");
}

TEST(iommu, invalidations_reach_the_thread)
{
    check_invalidations(",doorbells=iothread");
}

TEST(iommu, reading_a_page_gives_no_right_to_write_it)
{
    Iommu *iommu = iommu_new("");
    Pair p = pair_looped(iommu->card, HCA_QP_RC);
    Region *guarded = page_new(iommu->card), *other = page_new(iommu->card);

    iommu_map(iommu, guarded->data, guarded->data, IOMMU_READ);
    post_write(&p, guarded, other);
    expect_done(p.a, WRITE);
    assert_holds(other, 0, guarded->data, LENGTH);
    post_write(&p, page_new(iommu->card), guarded);
    expect_send_error(p.a, REMOTE_ACCESS);
    eq_drain(iommu->card->async);
}
