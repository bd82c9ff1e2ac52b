// Host code that the examples share.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) check_cuda(call, #call)

inline void check_cuda(cudaError_t status, const char *call)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(status));
        exit(1);
    }
}

// In [-1, 1), and the same in every run.
template <class T> std::vector<T> random_values(size_t count, unsigned seed)
{
    std::vector<T> values(count);
    for (T &value : values) {
        seed = seed * 1664525u + 1013904223u;
        value = T(float(seed >> 8) / (1 << 23) - 1);
    }
    return values;
}

// Filled with ones in every bit, which no float reads as a number.
template <class T> T *poisoned(size_t count)
{
    T *device;
    CHECK(cudaMalloc(&device, count * sizeof(T)));
    CHECK(cudaMemset(device, 0xff, count * sizeof(T)));
    return device;
}

template <class T> T *to_device(const std::vector<T> &values)
{
    T *device = poisoned<T>(values.size());
    CHECK(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

template <class T> std::vector<T> to_host(const T *device, size_t count)
{
    std::vector<T> values(count);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
}

// Whether c = a * transpose(b), all size x size: all of it written, and right in every row and
// column.
template <class T>
bool is_product(const std::vector<T> &a, const std::vector<T> &b, const std::vector<T> &c,
                size_t size, double tolerance)
{
    for (const T &value : c)
        if (!std::isfinite(float(value)))
            return false;
    for (size_t row = 0; row < size; row++) {
        size_t column = row * 977 % size;
        double sum = 0;
        for (size_t k = 0; k < size; k++)
            sum += double(float(a[row * size + k])) * float(b[column * size + k]);
        if (std::fabs(float(c[row * size + column]) - sum) > tolerance * (1 + std::fabs(sum)))
            return false;
    }
    return true;
}

// Returns the exit status.
inline int report(const char *name, bool correct)
{
    printf("%s: %s\n", name, correct ? "correct" : "WRONG");
    return !correct;
}
