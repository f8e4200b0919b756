#include <criterion/criterion.h>

#include "wire/pace.h"

static unsigned take_all(struct pace *pace, uint64_t now_ms) {
    unsigned count = 0;
    while (pace_take(pace, now_ms))
        count++;
    return count;
}

Test(pace, a_rest_earns_a_second_s_worth_and_no_more) {
    struct pace pace = { .per_second = 2000 };
    cr_assert_eq(take_all(&pace, 5), 2000);
    cr_assert_eq(take_all(&pace, 105), 200);
    cr_assert_eq(take_all(&pace, 1000000), 2000);
}

Test(pace, it_says_when_the_next_is_due) {
    struct pace pace = { .per_second = 10 };
    take_all(&pace, 7000);
    cr_assert(pace_take(&pace, pace_next_ms(&pace)));
    cr_assert_eq(pace_next_ms(&pace), 7101);
    cr_assert_not(pace_take(&pace, 7100));
}
