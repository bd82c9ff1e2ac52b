// Annotations for CUDA kernels; docs/annotations.md is their manual. Without -DKTRACE they vanish.
//
//   KTRACE_KERNEL();                           the first statement of a kernel
//   KTRACE_SCOPE("name"[, payload]);           a range to the end of the C++ scope
//   KTRACE_RANGE_PUSH("name"[, payload]);      a range to the matching KTRACE_RANGE_POP()
//   token = KTRACE_RANGE_START("name"[, ..]);  a range to KTRACE_RANGE_END(token); may cross others
//   KTRACE_MARK("name"[, payload]);            an instant
//   KTRACE_ROLE("name");                       what this warp is
//   KTRACE_AWAIT(value);                       the next annotation waits until the value has
//   arrived KTRACE_SCOPE_ANY_LANE, KTRACE_MARK_ANY_LANE   for branches that lane 0 may not take
#ifndef KTRACE_CUH
#define KTRACE_CUH

#ifndef __CUDACC_RTC__
#include <stdint.h> // for tokens; under NVRTC, call them unsigned
#endif

#define KTRACE_NO_RANGE 0u

// Counts as a use of the value, but does not evaluate it.
#define KTRACE_UNUSED(value) (void)(false && ktrace_unused(value))
#ifdef __CUDACC__
template <class Given> __host__ __device__ bool ktrace_unused(Given)
{
    return true;
}
#else
template <class Given> bool ktrace_unused(Given)
{
    return true;
}
#endif

#if defined(KTRACE) && defined(__CUDA_ARCH__)

#include "ktrace_device.cuh"

#define KTRACE_JOIN_(a, b) a##b
#define KTRACE_JOIN(a, b) KTRACE_JOIN_(a, b)
#ifdef __COUNTER__
#define KTRACE_SCOPE_NAME KTRACE_JOIN(ktrace_scope_, __COUNTER__)
#else // NVRTC has none, and so allows one scope a line
#define KTRACE_SCOPE_NAME KTRACE_JOIN(ktrace_scope_, __LINE__)
#endif

// The address of a description of this annotation. `"" name` admits only string literals.
#define KTRACE_SITE(type, name)                                                                    \
    ([]() -> unsigned long long {                                                                  \
        static __device__ const ::ktrace::site<sizeof("" name "\0" __FILE__)> site = {             \
            KTRACE_SITE_MAGIC, type, __LINE__, sizeof("" name "\0" __FILE__),                      \
            "" name "\0" __FILE__};                                                                \
        return (unsigned long long)__cvta_generic_to_global(&site);                                \
    }())

#if defined(KTRACE_PAYLOADS) && !KTRACE_PAYLOADS
#define KTRACE_VALUE(value) (KTRACE_UNUSED(value), ::ktrace::none())
#else
#define KTRACE_VALUE(value) (value)
#endif

// Expands to the arguments of an event: its site and its payload.
#define KTRACE_EVENT(type, ...)                                                                    \
    KTRACE_EVENT_(type, __VA_ARGS__, ::ktrace::none(), ::ktrace::none(), )
#define KTRACE_EVENT_(type, name, value, surplus, ...)                                             \
    KTRACE_SITE((::ktrace::site_type<type, decltype(::ktrace::pack(KTRACE_VALUE(value))),          \
                                     decltype(surplus)>::result),                                  \
                name),                                                                             \
        ::ktrace::pack(KTRACE_VALUE(value))

// The agent finds `row` by its symbol; see ktrace_symbols.h. As a static of the kernel itself, that
// symbol would change in an extern "C" kernel that holds a lambda.
#define KTRACE_KERNEL()                                                                            \
    struct ktrace_kernel {                                                                         \
        static KTRACE_INLINE const unsigned *row()                                                 \
        {                                                                                          \
            static __constant__ unsigned row;                                                      \
            return &row;                                                                           \
        }                                                                                          \
    };                                                                                             \
    const ::ktrace::warp ktrace_warp(ktrace_kernel::row(), KTRACE_SITE(KTRACE_SITE_KERNEL, ""))

#define KTRACE_RANGE_PUSH(...)                                                                     \
    ::ktrace::event<::ktrace::push_type>(KTRACE_EVENT(::ktrace::push_type, __VA_ARGS__))
#define KTRACE_RANGE_POP() ::ktrace::pop()
#define KTRACE_SCOPE(...)                                                                          \
    const ::ktrace::scope KTRACE_SCOPE_NAME                                                        \
    {                                                                                              \
        KTRACE_EVENT(::ktrace::push_type, __VA_ARGS__)                                             \
    }
#define KTRACE_MARK(...)                                                                           \
    ::ktrace::event<::ktrace::mark_type>(KTRACE_EVENT(::ktrace::mark_type, __VA_ARGS__))
#define KTRACE_ROLE(name) ::ktrace::event<KTRACE_SITE_ROLE>(KTRACE_EVENT(KTRACE_SITE_ROLE, name))
#define KTRACE_RANGE_START(...) ::ktrace::start(KTRACE_EVENT(::ktrace::start_type, __VA_ARGS__))
#define KTRACE_RANGE_END(token) ::ktrace::end(KTRACE_SITE(::ktrace::end_type, ""), token)
#define KTRACE_AWAIT(value) ::ktrace::await(value)
#define KTRACE_MARK_ANY_LANE(...)                                                                  \
    ::ktrace::any_lane_mark(KTRACE_EVENT(KTRACE_SITE_ANY_LANE_MARK, __VA_ARGS__))
#define KTRACE_SCOPE_ANY_LANE(...)                                                                 \
    const ::ktrace::any_lane_scope KTRACE_SCOPE_NAME                                               \
    {                                                                                              \
        KTRACE_EVENT(KTRACE_SITE_ANY_LANE_RANGE, __VA_ARGS__)                                      \
    }

#else

#define KTRACE_IGNORE(...) KTRACE_IGNORE_(__VA_ARGS__, 0, )
#define KTRACE_IGNORE_(name, value, ...) ((void)sizeof("" name), KTRACE_UNUSED(value))

#define KTRACE_KERNEL() ((void)0)
#define KTRACE_RANGE_PUSH(...) KTRACE_IGNORE(__VA_ARGS__)
#define KTRACE_RANGE_POP() ((void)0)
#define KTRACE_SCOPE(...) KTRACE_IGNORE(__VA_ARGS__)
#define KTRACE_MARK(...) KTRACE_IGNORE(__VA_ARGS__)
#define KTRACE_ROLE(name) KTRACE_IGNORE(name)
#define KTRACE_RANGE_START(...) (KTRACE_IGNORE(__VA_ARGS__), KTRACE_NO_RANGE)
#define KTRACE_RANGE_END(token) ((void)((token) + 0))
#define KTRACE_AWAIT(value) KTRACE_IGNORE("", value)
#define KTRACE_MARK_ANY_LANE(...) KTRACE_IGNORE(__VA_ARGS__)
#define KTRACE_SCOPE_ANY_LANE(...) KTRACE_IGNORE(__VA_ARGS__)

#endif
#endif
