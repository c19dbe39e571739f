// The built-in functions of OpenCL C that generated kernels call, as a GPU's driver has them, for
// compiling with clang alone.
#ifdef __NVPTX__
#define get_local_id(dimension) __nvvm_read_ptx_sreg_tid_x()
#define get_local_size(dimension) __nvvm_read_ptx_sreg_ntid_x()
#define get_group_id(dimension) __nvvm_read_ptx_sreg_ctaid_x()
#define barrier(flags) __syncthreads()
#else
#define get_local_id(dimension) __builtin_amdgcn_workitem_id_x()
#define get_local_size(dimension) __builtin_amdgcn_workgroup_size_x()
#define get_group_id(dimension) __builtin_amdgcn_workgroup_id_x()
#define barrier(flags)                                                                             \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local"), __builtin_amdgcn_s_barrier(),   \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local"))
#endif

#define min __builtin_elementwise_min
#define max __builtin_elementwise_max
#define fabs __builtin_elementwise_abs
#define sqrt __builtin_elementwise_sqrt

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define vload_half(offset, address) ((float)*(address))

#define convert_int4(x) __builtin_convertvector(x, int4)
#define convert_uint4(x) __builtin_convertvector(x, uint4)
#define convert_ulong4(x) __builtin_convertvector(x, ulong4)
#define convert_long4(x) __builtin_convertvector(x, long4)
#define convert_float4(x) __builtin_convertvector(x, float4)
