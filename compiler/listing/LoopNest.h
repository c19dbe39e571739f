// A kernel's loops as text, read from the code that its generator has emitted:
//
//   parallel for task in range(8):
//     for i in range(3):
//       for j in range(384):  # carries 12 f32x8
//         load 2 f32x8 from weight1, 6 f32 from input0
//         compute 6 broadcast f32x8, 12 fma f32x8
//       store 12 f32x8 to result0
#pragma once

#include "ir/Ops.h"

namespace tenon {

class Kernel;

/// `function` is what the generator made of `kernel`. Arithmetic on indices is left out.
std::string printLoopNest(const Kernel &kernel, Operation *function);

} // namespace tenon
