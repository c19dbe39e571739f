// Finds the keys that only pad a short text to the length of its batch. A mask has given them such
// low scores that their weights are exactly 0, so leaving them out changes no result.
#pragma once

#include "schedules/emit/Buffer.h"

namespace tenon {

/// How many keys come before the padding, for all of the first `queries` columns of `scores`
/// [keys, queries]. `values` is [keys, features]. Keys count as padding only if their values are
/// finite, since 0 times anything else is NaN.
Index keysBeforePadding(const Emitter &emitter, const Buffer &scores, const Index &queries,
                        const Buffer &values);

} // namespace tenon
