#include "compiler/opencl/Prelude.h"

#include "compiler/opencl/SoftDoubles.h"

namespace tenon::opencl {
namespace {

/// Drivers for CPUs split `vloadn` into scalar loads, and do not always join them again. So there,
/// LOAD and STORE go through unaligned vector types.
constexpr llvm::StringLiteral preludeText = R"(#pragma OPENCL FP_CONTRACT ON
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#pragma clang diagnostic ignored "-Weverything"
#define LOOSE(type) typedef type __attribute__((aligned(1))) loose_##type;
#define WIDTHS(type) LOOSE(type##2) LOOSE(type##4) LOOSE(type##8) LOOSE(type##16)
WIDTHS(uchar) WIDTHS(ushort) WIDTHS(uint) WIDTHS(ulong) WIDTHS(float)
#ifdef cl_khr_fp64
WIDTHS(double)
#endif
#define LOAD(space, type, n, address) (*(space loose_##type##n *)(address))
#define STORE(space, type, n, address, value) *(space loose_##type##n *)(address) = value
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address), 0, 2)
#else
#define LOAD(space, type, n, address) vload##n(0, (space type *)(address))
#define STORE(space, type, n, address, value) vstore##n(value, 0, (space type *)(address))
#define PREFETCH(address)
#endif
)";

/// On a device without subgroups, each work-item acts as a subgroup of one, so the module still
/// runs. The runtime defines HAS_SUBGROUPS, since some compilers define the macro of an extension
/// that their device lacks.
constexpr llvm::StringLiteral subgroupText = R"(
#if defined(HAS_SUBGROUPS) && defined(cl_khr_subgroups)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#elif !defined(HAS_SUBGROUPS)
#define get_num_sub_groups() get_local_size(0)
#define get_sub_group_id() get_local_id(0)
#define get_sub_group_local_id() 0
#define sub_group_reduce_add(x) (x)
#define sub_group_reduce_max(x) (x)
#define sub_group_reduce_min(x) (x)
#endif
)";

} // namespace

std::string preludeFor(StringRef kernels) {
  return (preludeText + (kernels.contains("sub_group_") ? StringRef(subgroupText) : "") +
          (kernels.contains("EMULATE_DOUBLES") ? softDoubleLibrary() : ""))
      .str();
}

} // namespace tenon::opencl
