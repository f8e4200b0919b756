#include "wire/tunnel.h"

#include <sys/param.h>

#include "wire/message.h"

struct flow flow_begin(uint32_t channel, size_t *growth) {
    return (struct flow){ .channel = channel,
                          .credit = TUNNEL_FIRST_WINDOW,
                          .window = TUNNEL_FIRST_WINDOW,
                          .growth = growth };
}

void flow_end(struct flow *flow) {
    *flow->growth -= flow->window - TUNNEL_FIRST_WINDOW;
}

bool flow_hear_credit(struct flow *flow, struct reader *in) {
    uint64_t bytes = get_number(in, 8);
    if (bytes == 0 || bytes > TUNNEL_MAX_WINDOW - flow->credit)
        return false;
    flow->credit += bytes;
    return true;
}

bool flow_hear_data(struct flow *flow, const struct reader *in) {
    if (in->left == 0 || in->left > flow->window - flow->arrived)
        return false;
    flow->arrived += in->left;
    return true;
}

bool flow_take(struct flow *flow, size_t size, struct buffer *out) {
    flow->taken += size;
    if (flow->taken < flow->window / 2)
        return false;
    size_t room = MIN(TUNNEL_MAX_WINDOW - flow->window, TUNNEL_SHARED_GROWTH - *flow->growth);
    size_t more = MIN(flow->taken, room);
    frame_put_number(out, flow->channel, MSG_CREDIT, flow->taken + more);
    *flow->growth += more;
    flow->window += more;
    flow->arrived -= flow->taken;
    flow->taken = 0;
    return true;
}
