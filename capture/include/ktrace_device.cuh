// The device functions behind the macros of ktrace.cuh. Not an interface.
// It includes no standard header, since NVRTC has none.
#ifndef KTRACE_DEVICE_CUH
#define KTRACE_DEVICE_CUH

#include "ktrace_probe.h"

#define KTRACE_INLINE __device__ __forceinline__

namespace ktrace
{

typedef unsigned long long u64;

enum : unsigned {
#if defined(KTRACE_EXACT_STARTS) && KTRACE_EXACT_STARTS
    push_type = KTRACE_SITE_PUSH | KTRACE_SITE_ANCHORED,
#else
    push_type = KTRACE_SITE_PUSH,
#endif
    mark_type = KTRACE_SITE_MARK | KTRACE_SITE_ANCHORED,
    start_type = KTRACE_SITE_START | KTRACE_SITE_ANCHORED,
    end_type = KTRACE_SITE_END | KTRACE_SITE_ANCHORED,
};

template <unsigned size> struct alignas(KTRACE_SITE_ALIGNMENT) site {
    unsigned magic, type, line, text_size;
    char text[size];
};

template <unsigned payload_type> struct payload {
    u64 bits;
};
typedef payload<KTRACE_PAYLOAD_NONE> none;

template <unsigned type, class Payload, class Surplus> struct site_type {
    static_assert(!sizeof(Payload), "a ktrace annotation takes a name and at most one payload");
};
template <unsigned type, unsigned payload_type>
struct site_type<type, payload<payload_type>, none> {
    enum : unsigned {
        result = type | payload_type << KTRACE_SITE_PAYLOAD_SHIFT
    };
};

#define KTRACE_PACK(Type, payload_type, bits)                                                      \
    KTRACE_INLINE payload<KTRACE_PAYLOAD_##payload_type> pack(Type value)                          \
    {                                                                                              \
        return {(u64)(bits)};                                                                      \
    }
KTRACE_PACK(none, NONE, value.bits)
KTRACE_PACK(bool, U32, value)
KTRACE_PACK(char, I32, value)
KTRACE_PACK(signed char, I32, value)
KTRACE_PACK(short, I32, value)
KTRACE_PACK(int, I32, value)
KTRACE_PACK(long, I64, value)
KTRACE_PACK(long long, I64, value)
KTRACE_PACK(unsigned char, U32, value)
KTRACE_PACK(unsigned short, U32, value)
KTRACE_PACK(unsigned, U32, value)
KTRACE_PACK(unsigned long, U64, value)
KTRACE_PACK(unsigned long long, U64, value)
KTRACE_PACK(float, F32, __float_as_uint(value))
KTRACE_PACK(double, F64, __double_as_longlong(value))
#undef KTRACE_PACK

template <class Given> KTRACE_INLINE payload<KTRACE_PAYLOAD_POINTER> pack(Given *value)
{
    return {(u64)value};
}

// What remains are enumerations, and classes such as __half that hold a small float.
template <class Given, bool is_enum = __is_enum(Given)> struct scalar_of {
    typedef float type;
    typedef payload<KTRACE_PAYLOAD_F32> packed;
};
template <class Given> struct scalar_of<Given, true> {
    typedef __underlying_type(Given) type;
    typedef decltype(pack(type())) packed;
};
template <class Given> KTRACE_INLINE typename scalar_of<Given>::packed pack(Given value)
{
    static_assert(__is_enum(Given) || sizeof(Given) <= 2,
                  "a ktrace payload is one integer, float or pointer; pick a member or cast it");
    return pack(static_cast<typename scalar_of<Given>::type>(value));
}

// A static of an inline function exists once in a module, with or without -rdc.
KTRACE_INLINE u64 control()
{
    static __constant__ u64 KTRACE_CONTROL_NAME[KTRACE_CONTROL_SIZE / 8];
    return __cvta_generic_to_constant(KTRACE_CONTROL_NAME);
}

struct warp {
    KTRACE_INLINE warp(const unsigned *row_address, u64 site)
    {
        // Read through assembly, or the compiler would take it for its initial zero.
        unsigned row;
        asm("ld.const.u32 %0, [%1];" : "=r"(row) : "l"(__cvta_generic_to_constant(row_address)));
#if __CUDA_ARCH__ >= 900
        asm volatile(KTRACE_PTX_DECLARE KTRACE_PTX_PROLOGUE(KTRACE_PTX_CLUSTERS)::"l"(control()),
                     "r"(row), "l"(site));
#else
        asm volatile(KTRACE_PTX_DECLARE KTRACE_PTX_PROLOGUE(KTRACE_PTX_NO_CLUSTERS)::"l"(control()),
                     "r"(row), "l"(site));
#endif
    }
    KTRACE_INLINE ~warp()
    {
        asm volatile(KTRACE_PTX_EPILOGUE::"l"(control()) : "memory");
    }
};

// The memory clobbers keep the user's loads and stores on their side of a probe.
template <unsigned type, unsigned payload_type>
KTRACE_INLINE void event(u64 site, payload<payload_type> value, unsigned token = 0)
{
    asm volatile(KTRACE_PTX_EVENT::"r"((unsigned)site) : "memory");
    if ((type & KTRACE_SITE_ANCHORED) != 0)
        asm volatile(KTRACE_PTX_ANCHOR::"r"(token) : "memory");
    if (payload_type != KTRACE_PAYLOAD_NONE)
        asm volatile(KTRACE_PTX_PAYLOAD::"r"((unsigned)value.bits),
                     "r"((unsigned)(value.bits >> 32)));
}

KTRACE_INLINE void pop()
{
    // nvcc turns %% into % only in assembly that has an operand.
#if __CUDA_ARCH__ == 900
    asm volatile(KTRACE_PTX_POP_HOPPER ::"n"(0) : "memory");
#else
    asm volatile(KTRACE_PTX_POP ::"n"(0) : "memory");
#endif
}

struct scope {
    template <class Payload> KTRACE_INLINE scope(u64 site, Payload value)
    {
        event<push_type>(site, value);
    }
    KTRACE_INLINE ~scope()
    {
        pop();
    }
};

template <class Payload> KTRACE_INLINE unsigned start(u64 site, Payload value)
{
    unsigned token;
    asm volatile(KTRACE_PTX_TOKEN : "=r"(token));
    event<start_type>(site, value, token);
    return token;
}

KTRACE_INLINE void end(u64 site, unsigned token)
{
    if (token != KTRACE_NO_RANGE)
        event<end_type>(site, none(), token);
}

template <class Given> KTRACE_INLINE void await(const Given &value)
{
    static_assert(sizeof(Given) <= 64,
                  "KTRACE_AWAIT takes a value of up to 64 bytes; name the member that matters");
    unsigned words[(sizeof(Given) + 3) / 4] = {}, all = 0;
    const Given copy = value;
    memcpy(words, &copy, sizeof(Given));
#pragma unroll
    for (unsigned word : words)
        all ^= word;
    asm volatile(KTRACE_PTX_AWAIT::"r"(all) : "memory");
}

KTRACE_INLINE u64 any_lane_clock()
{
    u64 now;
    asm volatile(KTRACE_PTX_ANY_LANE_CLOCK : "=l"(now)::"memory");
    return now;
}

KTRACE_INLINE void any_lane_record(u64 site, u64 first, u64 last, u64 bits)
{
    asm volatile(KTRACE_PTX_ANY_LANE::"l"(control()), "r"((unsigned)site), "l"(first), "l"(last),
                 "l"(bits)
                 : "memory");
}

template <class Payload> KTRACE_INLINE void any_lane_mark(u64 site, Payload value)
{
    u64 now = any_lane_clock();
    any_lane_record(site, now, now, value.bits);
}

struct any_lane_scope {
    u64 site, bits, first;
    template <class Payload>
    KTRACE_INLINE any_lane_scope(u64 site, Payload value)
        : site(site), bits(value.bits), first(any_lane_clock())
    {
    }
    KTRACE_INLINE ~any_lane_scope()
    {
        any_lane_record(site, first, any_lane_clock(), bits);
    }
};

} // namespace ktrace

#endif
