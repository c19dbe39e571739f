// The arenas of a function, after `plan-memory`. One whose sizes are all known when it is called
// has a single arena. Memory whose size is known only later lies in further ones.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// On an op with a result outside arena 0: the number of the arena of each result.
inline constexpr llvm::StringLiteral arenaNumbersAttr = "tenon.arenas";

/// The bytes of each arena. Empty before `plan-memory`.
SmallVector<Extent> arenasOf(FuncOp function);
void setArenas(FuncOp function, ArrayRef<Extent> bytes);

/// Which of its function's arenas holds a tensor whose place is in one. A loop's carried value
/// alternates between this and the next.
int64_t arenaNumberOf(Value value);
void setArenaNumbers(Operation *op, ArrayRef<int64_t> numbers);

} // namespace tenon
