// Multiplies a few vectors by a small matrix of constants, as Winograd's transforms do.
#pragma once

#include "ir/weights/WinogradAxis.h"
#include "schedules/emit/Emitter.h"

namespace tenon {

/// One sum for each row of `matrix`. Zeros cost nothing, and neighbouring rows or columns that
/// differ only in signs share their even and odd parts. On integers the matrix must be whole.
Values linearMap(const Coefficients &matrix, function_ref<Expr(int64_t column)> input);

/// `vertical` X `horizontal`', where X is given by `at`. Hands each row of it to `take`.
void linearMap(const Coefficients &vertical, const Coefficients &horizontal,
               function_ref<Expr(int64_t y, int64_t x)> at,
               function_ref<void(int64_t y, const Values &row)> take);

} // namespace tenon
