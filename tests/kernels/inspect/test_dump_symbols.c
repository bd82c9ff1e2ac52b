#include "kernels/inspect/dump_symbols.h"
#include "tests/support/support.h"

static void check(const char *source, const char *expected)
{
    kt_strings names = {0};
    const char *text = "";
    assert_true(kt_source_kernels((const uint8_t *)source, strlen(source), &names));
    kt_array_each (name, &names)
        text = text_of("%s%s%s", text, *text ? " " : "", *name);
    kt_strings_free(&names);
    assert_string_equal(text, expected);
}

static void attributes_are_not_names(void **state)
{
    check("__global__ void __launch_bounds__((N + 1) * f(2), 1) a(int x) {}\n"
          "__global__ __cluster_dims__(2, 1, 1) __maxnreg__(64) void\nb\n(int (*p)(int)) {}\n"
          "__launch_bounds__(128) static __global__ void c() __attribute__((used)) {}\n"
          "void __global__ BOUNDS(256) d(S s = {}) noexcept(true) {}\n"
          "[[deprecated(\"x\")]] __global__ auto e() -> decltype(f()) {}\n"
          "extern \"C\" { __global__ void g(void) {} } extern \"C\" __global__ void h() {}",
          "a b c d e g h");
}

static void templates_are_listed_once_in_their_namespace(void **state)
{
    check("using namespace std; namespace x = y;\n"
          "namespace a::b { namespace { template <class T, int N = (1 > 2)> __global__ void "
          "k(T) { if (1) {} } }\n"
          "template <> __global__ void k<V<int>, (3 > 2)>(V<int>) {} }\n"
          "template __global__ void only_declared<int>(int);\n"
          "template <class T> __global__ enable_if_t<is<T>(), void> m(T) requires Ok<T> {}\n"
          "__global__ void a::n() {}",
          "a::b::k m a::n");
}

static void comments_strings_and_dead_code_hold_none(void **state)
{
    check("\xef\xbb\xbf// __global__ void a() {} \\\r\n__global__ void b() {}\r\n"
          "/* __global__ void c() {} */ char q = '\"'; int n = 1'000;\n"
          "auto s = \"\\\" __global__ void d() {}\", r = R\"x()\" __global__ void e() {})x\";\n"
          "#define K(name) \\\n __global__ void name() {}\n"
          "#if 0\n#ifdef X\n#endif\n__global__ void f() {} don't\n#else\n"
          "__global__ /* ( */ void // g(\n h() { puts(\"// }\"); }\n#endif\n"
          "int not__global__; __global__ void i(",
          "h");
}

int main(void)
{
    return RUN_TESTS(TEST(attributes_are_not_names),
                     TEST(templates_are_listed_once_in_their_namespace),
                     TEST(comments_strings_and_dead_code_hold_none));
}
